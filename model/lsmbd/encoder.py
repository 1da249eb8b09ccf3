"""The network's layers in torch: the filter, the pulse, and the encoder of unfolded FISTA."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from sparserx.model.lsmbd.fista import iterate
from sparserx.model.lsmbd.settings import Unfolding

__all__ = ["Encoder", "compress", "convolve", "operations", "shrink", "stable_step"]

_FFT_COST = 8
"""The time of a product inside an FFT, in products of a matrix multiplication."""
_LAYOUT_FRAMES = 50
"""Laying the matrix out takes as long as applying it to this many frames."""


def compress(taps: Tensor, frames: Tensor, stride: int = 1) -> Tensor:
    """(..., frames, outputs) from (..., taps) and (..., frames, samples), by the faster way.

    These are the outputs where filter and frame overlap fully, as in `Filter`.
    """
    count, samples = frames.shape[-2:]
    direct, by_fft = operations(samples, (taps.shape[-1] - samples) // stride + 1, stride)
    if direct * (count + _LAYOUT_FRAMES) <= _FFT_COST * by_fft * count:
        return compress_directly(taps, frames, stride)
    return compress_by_fft(taps, frames, stride)


def compress_directly(taps: Tensor, frames: Tensor, stride: int = 1) -> Tensor:
    return frames @ taps.unfold(-1, frames.shape[-1], stride).flip(-1).mT


def compress_by_fft(taps: Tensor, frames: Tensor, stride: int = 1) -> Tensor:
    # What a circular convolution of this length wraps around lands on outputs that are dropped.
    size = next_fast_len(taps.shape[-1], real=True)
    spectra = torch.fft.rfft(taps.unsqueeze(-2), size) * torch.fft.rfft(frames, size)
    return torch.fft.irfft(spectra, size)[..., frames.shape[-1] - 1 : taps.shape[-1] : stride]


def convolve(pulse: Tensor, echoes: Tensor) -> Tensor:
    """(..., frames, samples) whole echoes of a pulse, from (..., frames, positions)."""
    margin = echoes.shape[-1] - 1
    return compress(torch.nn.functional.pad(pulse, (margin, margin)), echoes)


def operations(samples: int, outputs: int, stride: int = 1) -> tuple[int, int]:
    """Real products for one frame: applied directly, and by two radix-2 real FFTs."""
    size = next_fast_len(samples + (outputs - 1) * stride, real=True)
    return samples * outputs, round(2 * size * math.log2(size) + 2 * size)


def shrink(sums: Tensor, threshold: Tensor, *, positive: bool) -> Tensor:
    """The soft threshold: a ReLU, or two-sided."""
    above = torch.relu(sums - threshold)
    return above if positive else above - torch.relu(-threshold - sums)


@torch.no_grad()
def stable_step(gram: Tensor, step: float) -> Tensor:
    """(runs, 1, 1): `step`, or less where FISTA would diverge on a (runs, n, n) Gram matrix."""
    # Repeated squaring bounds the largest eigenvalue closely, and never waits for the device.
    bound: Tensor | float = 1.0
    for squarings in range(9):
        norm = torch.linalg.matrix_norm(gram, keepdim=True)
        bound = bound * norm ** (0.5**squarings)
        gram = (gram / norm) @ (gram / norm)
    return torch.reciprocal(torch.as_tensor(bound)).clamp(max=step)


class Encoder:
    """FISTA on real data, with a gradient through its last iterations.

    Several runs go side by side, and their unfoldings may differ only in the thresholds. `like`
    gives the precision and the device. For one run: `Encoder([Unfolding()], z)(matrix, z)`.
    """

    def __init__(self, unfoldings: Sequence[Unfolding], like: Tensor) -> None:
        self._unfolding = first = unfoldings[0]
        self._settled = max(first.iterations - first.traced, 0)
        self._penalties = like.new_tensor(np.array([each.penalties for each in unfoldings]))
        self._momenta = like.new_tensor(first.momenta)

    def __call__(self, matrix: Tensor, z: Tensor) -> Tensor:
        """(runs, frames, positions) from (runs, outputs, positions) and (runs, frames, outputs)."""
        layer = self.layer(matrix, z)
        return self.trace(*layer, *self.settle(*layer))

    def layer(self, matrix: Tensor, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The transition, drive and thresholds of `new = shrink(point @ transition + drive)`."""
        gram = matrix.mT @ matrix
        step = stable_step(gram, self._unfolding.step)
        identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
        return identity - step * gram, step * (z @ matrix), step[:, 0] * self._penalties

    @torch.no_grad()
    def settle(
        self, transition: Tensor, drive: Tensor, thresholds: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`x` and the next `point` after the iterations that the gradient takes as constant."""
        thresholds, momenta = thresholds[:, : self._settled], self._momenta[: self._settled]
        amplitudes = self._unfolding.amplitudes
        # These run on the CPU, whose loop skips zeros. A GPU would wait on thousands of launches.
        arrays = (each.numpy(force=True) for each in (transition, drive, thresholds))
        runs = [
            iterate(matrix, frames, levels, momenta.numpy(force=True), amplitudes)
            for matrix, frames, levels in zip(*arrays, strict=True)
        ]
        x, point = torch.from_numpy(np.stack(runs, axis=1)).to(drive.device)
        return x, point

    def trace(
        self, transition: Tensor, drive: Tensor, thresholds: Tensor, x: Tensor, point: Tensor
    ) -> Tensor:
        """The last iterations, which autograd records."""
        positive = self._unfolding.amplitudes == "positive"
        last = thresholds.T[self._settled :, :, None, None]
        for threshold, momentum in zip(last, self._unfolding.momenta[self._settled :], strict=True):
            new = shrink(torch.baddbmm(drive, point, transition), threshold, positive=positive)
            x, point = new, torch.lerp(new, x, -float(momentum))
        return x
