"""Stage one: the pulse from full-rate frames, by an autoencoder that does not compress."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sparserx.model.arrays import FloatArray
from sparserx.model.lsmbd.encoder import Encoder, convolve
from sparserx.model.lsmbd.settings import PULSE_TRAINING, UNFOLDING, Training, Unfolding
from sparserx.model.lsmbd.training import PLAIN_JOB, History, Job, Task, to_device, train, unit

__all__ = ["WARM_UP", "Round", "learn_pulse", "pulse_error"]


@dataclass(frozen=True)
class Round:
    """Epochs with a short encoder whose lambda falls from `first` to `last`."""

    epochs: int
    iterations: int
    first: float
    last: float
    recentre: bool = False
    """Afterwards, move the pulse to the shift that fits the frames best."""

    def shorten(self, unfolding: Unfolding) -> Unfolding:
        decay = (self.last / self.first) ** (1 / self.iterations)
        return replace(
            unfolding, iterations=self.iterations, penalty=self.first, decay=decay, traced=0
        )


WARM_UP = (
    *[Round(60, 100, 0.3, 0.3, recentre=True)] * 4,
    *[Round(60, 200, 0.15, 0.15, recentre=True)] * 2,
    Round(100, 200, 0.1, 0.06, recentre=True),
    Round(100, 400, 0.1, 0.03, recentre=True),
    Round(100, 800, 0.1, 0.01, recentre=True),
    Round(60, 1_500, 0.1, 3e-3),
    Round(40, 3_000, 0.1, 1e-3),
    Round(40, 5_000, 0.1, 2e-4),
    Round(40, 8_000, 0.1, 4e-5),
)
"""Not in the paper, whose recipe is slower and can stall: its lambda ends so near zero that many
pulses explain the frames, while a larger one prefers the pulse that needs the fewest echoes."""


class _PulseTask(Task):
    name = "pulse"

    def __init__(
        self, frames: FloatArray, start: FloatArray, unfolding: Unfolding, rounds: Sequence[Round]
    ) -> None:
        positions = frames.shape[1] - len(start) + 1
        self._frames = to_device(frames[np.newaxis])
        self._identity = to_device(np.eye(positions))
        self.weights = [unit(to_device(start[np.newaxis]))]
        self.settings = (unfolding, tuple(rounds))
        unfoldings = [*(each.shorten(unfolding) for each in rounds), unfolding]
        self._encoders = [Encoder([each], self._frames) for each in unfoldings]
        self._ends = np.cumsum([each.epochs for each in rounds])
        self._recentred = self._ends[[each.recentre for each in rounds]]

    def _misfit(self, epoch: int, pulse: Tensor, frames: Tensor) -> Tensor:
        encoder = self._encoders[np.searchsorted(self._ends, epoch, side="right")]
        echoes = encoder(convolve(pulse, self._identity).mT, frames)
        return (convolve(pulse, echoes) - frames).square().sum(dim=-1).mean(dim=-1) / 2

    def loss(self, epoch: int, frames: Tensor) -> Tensor:
        return self._misfit(epoch, self.weights[0], self._frames[:, frames])

    def review(self, epoch: int) -> list[float]:
        # A shifted pulse cannot reach echoes at one end of the frame, and no gradient says so.
        if epoch + 1 in self._recentred:
            pulse = self.weights[0]
            length = pulse.shape[1]
            padded = torch.nn.functional.pad(pulse, (length // 2, length // 2))
            shifts = unit(padded.unfold(1, length, 1)).unbind(dim=1)
            pulse.copy_(min(shifts, key=lambda s: self._misfit(epoch, s, self._frames).item()))
        return []


def learn_pulse(
    frames: FloatArray,
    length: int,
    *,
    unfolding: Unfolding = UNFOLDING,
    training: Training = PULSE_TRAINING,
    warm_up: Sequence[Round] = WARM_UP,
    job: Job = PLAIN_JOB,
) -> tuple[FloatArray, History]:
    """A unit-norm pulse, from a random start and real frames of whole echoes up to about 1.

    `frames` is (frames, samples) and the pulse is (length,). The `warm_up` comes before
    `training.epochs`, so `learn_pulse(frames, 99, warm_up=())` is the paper's recipe.
    """
    start = np.random.default_rng(job.seed).standard_normal(length)
    epochs = sum(each.epochs for each in warm_up) + training.epochs
    task = _PulseTask(frames, start, unfolding, warm_up)
    history = train(task, replace(training, frames=len(frames), epochs=epochs), job)
    pulse = history.taps[-1][0].double().numpy()
    return pulse / np.linalg.norm(pulse), history


def pulse_error(truth: FloatArray, estimate: FloatArray) -> float:
    """The paper's `sqrt(1 - <s, s_hat>)` for unit norms, at the best shift and sign."""
    estimate = estimate.astype(float)
    overlap = abs(np.correlate(estimate, truth, "full")).max()
    return max(1 - float(overlap / np.linalg.norm(truth) / np.linalg.norm(estimate)), 0) ** 0.5
