"""Trains a codec for the fewest bits at an error, or the least error at a number of bits.

The loss is bits plus `weight` times the squared error, and `weight` is steered until the real,
rounded words meet the aim. Rounding is relaxed to a smooth staircase with noise, which hardens as
training goes on (as in C3: Kim and others, 2024).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from sparserx.model.arrays import FloatArray
from sparserx.model.learning.coded.network import FloatCodec, rounded
from sparserx.model.learning.coded.optimiser import Soap

_BATCH_VALUES = 8_000
_LONGEST_CUT = 1024
"""Values of a frame in one example."""
_RATE, _SETTLE_RATE = 0.008, 0.15
_SOFTNESS, _NOISE = (0.3, 0.1), (1.0, 0.5)
"""At the start and the end of training."""
_STEERING, _MOST_WEIGHT = 0.25, 25
"""How briskly the weight follows a batch's excess, and a limit past which it would not help."""
_TAP_RATE, _HIGH_PEAK = 0.5, 100
"""The taps learn at this share of the rate, and more slowly where echoes pass this many units."""
_BLINDNESS = 0.3
_STEER_EVERY = 6
_GAIN_SPREAD = 0.2
"""Under a budget, frames come at different steps, so training varies their level by this share."""


@dataclass(frozen=True)
class Aim:
    """A mean squared error or a mean length, for one real value of a frame."""

    of: Literal["error", "bits"]
    value: float


class Trainer:
    """Holds a codec of one shape. `values` are (frames, samples, parts), in units of about a step.

    Every example is turned by a random delay, and for I/Q by a random phase, so that nothing learns
    where this scene's echoes lie.
    """

    def __init__(self, values: FloatArray, stride: int, span: int, aim: Aim, seed: int) -> None:
        self._random = torch.Generator().manual_seed(seed)
        _, samples, self._parts = values.shape
        padded = torch.nn.functional.pad(torch.tensor(values), (0, 0, 0, -samples % stride))
        self._frames, self._aim, self._stride = padded.float(), aim, stride
        self._filled = samples / padded.shape[1]
        self.weight = 4.0
        example = self._examples(8 * _BATCH_VALUES)
        self.codec = codec = FloatCodec(example, self._parts, span, self._random)
        peak = max(float(example.abs().max()), _HIGH_PEAK)
        tap_rate = _RATE * _TAP_RATE * (_HIGH_PEAK / peak) ** 0.5
        scalars = codec.log_scales, codec.log_floors, codec.law
        self._optimisers = [
            Soap(codec.shapes, tap_rate * (4 / codec.bands) ** 0.5),
            *(Soap(matrix, _RATE) for matrix in [codec.means, *codec.layers]),
            # Quicker gains would swing against the steering, and leave the prediction behind.
            Soap(codec.log_gains, 0.5 * _RATE, rotate=False),
            *(Soap(values, 3 * _RATE, rotate=False) for values in scalars),
        ]

    def train(self, steps: int, tick: Callable[[], None]) -> None:
        """One whole cycle of the learning rate and the softness. It may be run again."""
        codec = self.codec
        for step in range(steps):
            done, blocks, taps = step / steps, self._examples(_BATCH_VALUES), codec.taps
            exact, inverse = codec.filtered(blocks, taps), codec.inverse(taps)
            bits, error = self._measure(blocks, self._relaxed(exact, done), inverse)
            blindness = _BLINDNESS * bits.detach() * codec.blindness(taps, inverse)
            rate = min((step + 1) / 30, 1, 2 * (1 - done))
            self._descend(bits + self.weight * error + blindness, rate)
            if step % _STEER_EVERY == 0:
                with torch.no_grad():
                    excess = self._excess(*self._measure(blocks, rounded(exact), inverse))
                self.weight *= math.exp(_STEERING * min(max(excess, -0.2), 0.2) * max(rate, 0.2))
                self.weight = min(self.weight, _MOST_WEIGHT)
            tick()

    def settle(self, taps: Tensor, steps: int, tick: Callable[[], None]) -> None:
        """Fit the prediction and the decoder to the real words of these final, rounded taps."""
        inverse = self.codec.inverse(taps)
        for step in range(steps):
            blocks = self._examples(2 * _BATCH_VALUES)
            bits, error = self._measure(blocks, rounded(self.codec.filtered(blocks, taps)), inverse)
            self._descend(bits + self.weight * error, _SETTLE_RATE * (1 - step / steps))
            tick()

    def _descend(self, loss: Tensor, rate: float) -> None:
        loss.backward()
        if torch.nn.utils.clip_grad_norm_(self.codec.parameters(), 1.0).isfinite():
            for optimiser in self._optimisers:
                optimiser.step(rate)
        self.codec.zero_grad()

    @torch.no_grad()
    def scores(self, values: FloatArray) -> tuple[float, float]:
        """The mean bits and squared error of a value, in some other frames."""
        codec, (count, samples, _) = self.codec, values.shape
        padded = torch.nn.functional.pad(torch.tensor(values), (0, 0, 0, -samples % self._stride))
        blocks = padded.float().reshape(count, -1, codec.bands)
        words = rounded(codec.filtered(blocks, codec.taps))
        bits, error = self._measure(blocks, words, codec.inverse(codec.taps))
        return float(bits), float(error) + 1e-12

    def _measure(self, blocks: Tensor, words: Tensor, inverse: Tensor) -> tuple[Tensor, Tensor]:
        error = (self.codec.filtered(self.codec.placed(words), inverse) - blocks).square().mean()
        return self.codec.bits(words).mean() / self._filled, error / self._filled

    def _excess(self, bits: Tensor, error: Tensor) -> float:
        """Above 0 when the error should count for more."""
        aim = self._aim
        return float(1 - bits / aim.value if aim.of == "bits" else error / aim.value - 1)

    def _relaxed(self, exact: Tensor, done: float) -> Tensor:
        softness, noise = (first + done * (last - first) for first, last in [_SOFTNESS, _NOISE])
        shaken = noise * (torch.rand(exact.shape, generator=self._random) - 0.5)
        return _staircase(_staircase(exact, softness) + shaken, softness)

    def _examples(self, values: int) -> Tensor:
        frames, samples, parts = self._frames.shape
        length = min(samples, _LONGEST_CUT // (parts * self._stride) * self._stride)
        size, random = (-(-values // (length * parts)), 1), self._random
        times = torch.randint(samples, size, generator=random) + torch.arange(length)
        cut = self._frames[torch.randint(frames, size, generator=random), times % samples]
        if parts == 2:
            turns = torch.exp(2j * math.pi * torch.rand(size, generator=random))
            cut = torch.view_as_real(torch.view_as_complex(cut) * turns)
        if self._aim.of == "bits":
            cut = cut * (_GAIN_SPREAD * torch.randn((*size, 1), generator=random)).exp()
        return cut.reshape(len(cut), -1, self._stride * parts)


def _staircase(values: Tensor, softness: float) -> Tensor:
    """Rounding, with each riser smoothed over about this width."""
    middle = values.detach().floor() + 0.5
    return middle + torch.tanh((values - middle) / softness) * (0.5 / math.tanh(0.5 / softness))
