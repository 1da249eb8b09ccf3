"""The two Toeplitz operators in torch: the compression filter and the pulse."""

import math

import torch
from scipy.fft import next_fast_len
from torch import Tensor

__all__ = ["compress", "compress_by_fft", "compress_directly", "convolve", "operations"]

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
