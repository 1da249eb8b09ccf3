"""The paper's settings, which are the defaults."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design.signal import Amplitudes

__all__ = [
    "FILTER_TRAINING",
    "FILTER_UNFOLDING",
    "FINE_UNFOLDING",
    "PULSE_TRAINING",
    "UNFOLDING",
    "Training",
    "Unfolding",
    "filter_training",
]


@dataclass(frozen=True)
class Unfolding:
    """FISTA, whose threshold in iteration t is `step * penalty * decay**t`."""

    iterations: int = 15_000
    step: float = 0.05
    """The paper's alpha. A matrix that it would make unstable gets the longest stable step."""
    penalty: float = 0.1
    """The paper's lambda."""
    decay: float = 0.99937
    """The paper's c."""
    amplitudes: Amplitudes = "positive"
    """Positive amplitudes get a ReLU, and others a two-sided threshold."""
    traced: int = 100
    """How many of the last iterations the gradient goes through."""

    @property
    def penalties(self) -> FloatArray:
        return self.penalty * self.decay ** np.arange(self.iterations)

    @property
    def momenta(self) -> FloatArray:
        return _momenta(self.iterations)


@cache
def _momenta(iterations: int) -> FloatArray:
    s = [1.0]
    for _ in range(iterations):
        s.append((1 + (1 + 4 * s[-1] ** 2) ** 0.5) / 2)
    return (np.array(s[:-1]) - 1) / s[1:]


@dataclass(frozen=True)
class Training:
    """Adam, at a learning rate that falls by a tenth every `period` epochs."""

    frames: int
    rate: float
    epsilon: float
    epochs: int = 1_000
    period: int = 100
    batch: int = 100
    unit_gradient: bool = False
    """Give every batch the same weight. The paper does not, and there a batch with one badly
    decoded frame has a gradient a thousand times longer than the rest."""

    def rate_at(self, epoch: int) -> float:
        return self.rate * 0.9 ** (epoch // self.period)


UNFOLDING = Unfolding()
# For stage two the paper gives only ranges of lambda and c. These lie within them.
FILTER_UNFOLDING = Unfolding(penalty=0.3, decay=0.9992)
"""For training a filter: the threshold must end high enough to leave a gradient."""
FINE_UNFOLDING = Unfolding(decay=0.999)
"""For targets and validation: an earlier fall leaves time to part close echoes."""
PULSE_TRAINING = Training(frames=100, rate=0.03, epsilon=1e-2)
FILTER_TRAINING = Training(frames=10_000, rate=1e-3, epsilon=1e-8)


def filter_training(epochs: int) -> Training:
    """The paper's settings for its number of epochs. In a short run they barely move the filter,
    so fewer epochs get a higher rate that falls sooner, and gradients of unit length."""
    training = replace(FILTER_TRAINING, epochs=epochs)
    if epochs >= FILTER_TRAINING.epochs:
        return training
    # With a smaller epsilon, Adam would spend the filter's norm on taps that meet only silence.
    return replace(training, rate=1e-2, epsilon=1e-2, period=-(-epochs // 20), unit_gradient=True)
