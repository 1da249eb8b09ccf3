"""The codec in floating point, so that gradients reach its filters, its prediction and its decoder.

Tensors are (frames, blocks, bands). Samples are in units of about one step, and words in steps.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import conv1d, pad

from sparserx.model.conventional import mdct_basis
from sparserx.model.design.arithmetic import limits
from sparserx.model.design.codec import CELL, FINE_BITS, MEAN_BITS, PROBABILITY_BITS, WEIGHT_SHIFT

ROUNDING = 7
"""Sixteenths of a step. Just under a half, as a zero is the cheapest word."""
_OUTLIERS = 0.003
"""The share of words that lie far beyond their spread, as at an echo's start."""
_LOUD = 3
"""The power, in units, from which a direction of the signal counts as loud."""
_HIDDEN = 32
_EXTRA_SPAN = 8
"""The inverse of the filter bank covers this many more blocks."""
_COARSEST = 6.0
"""No band's step may be more than this many units, so that every band carries a new echo."""
_LEAST_MEMORY = 0.08
"""The least weight of a band's last word in the spread of its next."""
_FIRST_GAIN = 0.7


def rounded(exact: Tensor) -> Tensor:
    """The words that the front end makes of its filters' outputs."""
    return exact.sign() * (exact.abs() + (ROUNDING + 0.5) / 2**FINE_BITS).floor()


def windows(blocks: Tensor, span: int) -> Tensor:
    """Each block beside its neighbours, the earliest first, wrapping round the frame."""
    count = blocks.shape[1]
    around = blocks[:, (torch.arange(count + span - 1) - span // 2) % count]
    return torch.cat([around[:, k : k + count] for k in range(span)], dim=2)


class FloatCodec(torch.nn.Module):
    """It starts as an MDCT with its strongest bands first, and a decoder that adds nothing."""

    def __init__(self, example: Tensor, parts: int, span: int, generator: torch.Generator) -> None:
        super().__init__()
        self.bands = bands = example.shape[2]
        self.span, stride = span, bands // parts
        # The Vorbis window in place of the sine: it leaks far less of a loud echo into other bands.
        sine = np.sin(np.pi * (np.arange(2 * stride)[:, np.newaxis] + 0.5) / (2 * stride))
        basis = mdct_basis(stride) * np.sin(np.pi / 2 * sine**2) / sine
        basis = np.pad(basis, [((span - 2) * stride // 2, 0), (0, 0)])
        taps = torch.tensor(np.kron(basis, np.eye(parts)), dtype=torch.float32)
        taps = pad(taps, (0, 0, 0, span * bands - len(taps)))
        seen = windows(example, span).flatten(0, 1)
        self._start = taps[:, (seen @ taps).abs().mean(dim=0).argsort(descending=True)]
        # A tap's change is scaled down in the directions where the signal is loud, or else each
        # step of training would spill the loudest echoes into every band.
        powers, axes = torch.linalg.eigh((seen.T @ seen).double() / len(seen))
        self._caution = (axes * (1 + powers.clamp(min=0) / _LOUD) ** -0.5 @ axes.T).float()
        self.shapes = Parameter(torch.zeros_like(taps))
        self.log_gains = Parameter(torch.full((bands,), math.log(_FIRST_GAIN)))

        self.lags = lags = min(max(2 * bands, 8), 64)
        self.means = Parameter(torch.zeros(lags, bands))
        self.log_scales = Parameter(torch.full((lags, bands), -math.log(lags)))
        self.log_floors = Parameter(torch.full((bands,), -2.0))
        self.law = Parameter(torch.tensor([0.0, 1.0, 0.0, 0.0, 0.0]))
        """How the tail's exponent and width follow the spread; see `tail`."""
        # Where each weight goes among the words of a block and the blocks before it.
        self._reach = -(-lags // bands)
        self._places = self._reach * bands + torch.arange(bands) - 1 - torch.arange(lags)[:, None]

        # Likewise, a loud band's weight in the prediction of a quiet one must be small.
        sizes = (seen @ self._start).square().mean(dim=0).sqrt() + 1
        self._mean_scale = (sizes / sizes[self._places % bands]).clamp(max=1)

        self.widths = (5, 3, 3) if bands <= 4 else (3, 3, 3)
        shapes = pairwise([3 * bands, _HIDDEN, _HIDDEN, bands])
        layers = [
            torch.randn(width * inputs, outputs, generator=generator) / (width * inputs) ** 0.5
            for width, (inputs, outputs) in zip(self.widths, shapes, strict=True)
        ]
        self.layers = torch.nn.ParameterList([*layers[:-1], 0.05 * layers[-1]])

    @property
    def taps(self) -> Tensor:
        """(span * bands, bands)."""
        return (self._start + self._caution @ self.shapes) * self.log_gains.exp()

    @property
    def scales(self) -> Tensor:
        """(lags, bands). A band that is silent in training still widens once it is not."""
        own_band = torch.arange(self.lags)[:, None] == self.bands - 1
        return self.log_scales.exp() + _LEAST_MEMORY * own_band

    def mean_words(self) -> Tensor:
        """(lags, bands): the prediction's weights as the coder holds them."""
        return (
            (self.means.detach() * self._mean_scale * 2**WEIGHT_SHIFT)
            .round()
            .clamp(*limits(MEAN_BITS))
        )

    def inverse(self, taps: Tensor, extra: int = _EXTRA_SPAN) -> Tensor:
        """The filters that undo `taps`, cut to `extra` more blocks."""
        span = self.span + extra
        # On a circle of `span` blocks, the bank is one matrix at each frequency.
        bank = pad(taps.view(self.span, self.bands, self.bands), (0, 0, 0, 0, 0, extra))
        spectrum = torch.fft.rfft(bank.roll(-(self.span // 2), 0), dim=0)
        inverse = torch.fft.irfft(torch.linalg.inv(spectrum), span, dim=0)
        return inverse.roll(span // 2, 0).flatten(0, 1)

    def blindness(self, taps: Tensor, inverse: Tensor) -> Tensor:
        """The share of white noise that the filters lose, plus a penalty on too coarse a band."""
        back = inverse.view(-1, self.bands, self.bands)
        forth = taps.view(self.span, self.bands, self.bands).permute(1, 2, 0).flip(2)
        both = conv1d(forth, back.permute(2, 1, 0), padding=len(back) - 1)
        lost = both - pad(torch.eye(self.bands)[..., None], [both.shape[2] // 2] * 2)
        coarseness = (back.square().sum(dim=(0, 2)).log() / 2 - math.log(_COARSEST)).relu()
        return lost.square().sum() / self.bands + coarseness.square().sum()

    def bits(self, words: Tensor) -> Tensor:
        """Each word's length under a two-sided Weibull tail about its prediction."""
        count, past = words.shape[1], pad(words, (0, 0, self._reach, 0))
        past = torch.cat([past[:, k : k + count] for k in range(self._reach + 1)], dim=2)
        empty, means = torch.zeros(past.shape[2], self.bands), self.means * self._mean_scale
        # Large words feel the weights' rounding, so training sees it. Gradients pass through.
        means = means + (self.mean_words() / 2**WEIGHT_SHIFT - means.detach())
        mean = past @ empty.scatter(0, self._places, means)
        spread = past.abs() @ empty.scatter(0, self._places, self.scales)
        spread = spread + self.log_floors.exp()
        away = (words - mean).abs()
        ends = torch.stack([(away - 0.5).abs() + 1e-6, away + 0.5])
        near, far = self.tail(ends, spread) / 2
        chance = torch.where(away < 0.5, 1 - near, near) - far
        # The counted tables have heavier tails than this law, and a floor under every symbol.
        chance = chance + _OUTLIERS * spread / (spread + away) ** 2 * (away > 1)
        return -(chance + 2.0**-PROBABILITY_BITS / (1 + away)).log2()

    def tail(self, distance: Tensor, spread: Tensor) -> Tensor:
        """The chance of lying further than this from the prediction."""
        log_power, slope, offset, bend, sharpening = self.law
        size = spread.log()
        turn = size.tanh()
        ratio = distance.log() - slope * size - offset - bend * turn
        return (-(ratio * (log_power + sharpening * turn).exp()).clamp(max=5).exp()).exp()

    def placed(self, words: Tensor) -> Tensor:
        """Each word moved to where the decoder expects it within its step."""
        sizes = words.abs()
        level = 1 + windows(sizes.detach().mean(dim=2, keepdim=True), 3).mean(dim=2, keepdim=True)
        squeeze = 1 / (1 + sizes)
        hidden = torch.cat([words / level, words * squeeze, sizes * squeeze], dim=2)
        for n, (layer, width) in enumerate(zip(self.layers, self.widths, strict=True)):
            output = windows(hidden, width) @ layer
            hidden = hidden + output.relu() if 0 < n < len(self.widths) - 1 else output.relu()
        return words + CELL * output * (1 + output.square()).rsqrt()

    def filtered(self, blocks: Tensor, taps: Tensor) -> Tensor:
        """Through the bank or its inverse."""
        return windows(blocks, len(taps) // self.bands) @ taps
