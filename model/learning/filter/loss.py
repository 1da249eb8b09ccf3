"""How well a filter's taps serve a sparse decoder, as a differentiable number.

With `A` the filter times the pulse and `Cn` the noise in its outputs, a decoder finds echoes by
the Gram matrix `G = A' inv(A A' + Cn / tau) A`, whose rows are orthonormal down to the noise, and
measures them by `H = A' inv(Cn) A`. The loss is low when the columns of `G` are unlike each other
and `H` amplifies little noise.
"""

import torch
from torch import Tensor

from sparserx.model.decoders.sl0 import whiten
from sparserx.model.design import Signal
from sparserx.model.design.arithmetic import limits
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.link.front_end import HEADROOM

_CREST = 4.5
"""The peak of the training outputs over their root mean square."""
_NOISE_WEIGHT = 0.3
_RANK_WEIGHT = 4
_HOST_FAINTEST_DB = -45
"""The host finds echoes in the whitened measurements and then measures them without that noise,
so it gains from a wide band."""
_CORE_FAINTEST_DB = {"positive": -66, "signed": -57, "complex": -57}
"""That noise is the core's error. Without positivity to help it, the core needs a wider band."""
_ENOUGH = 0.1
"""An error this far below the faintest useful level needs no more improving."""


def faintest_power(signal: Signal, options: CompressionOptions) -> float:
    """`tau`: a measurement whose noise, as an echo's power, is above this is of little use."""
    column_power = float((abs(signal.dictionary) ** 2).sum(axis=0).max())
    prior = signal.prior
    core = options.favours_core(options.outputs_for(signal.samples), prior.echoes)
    level_db = _CORE_FAINTEST_DB[prior.amplitudes] if core else _HOST_FAINTEST_DB
    faint = prior.rms**2 * 10 ** (level_db / 10)
    return max(faint, 8 * signal.noise_rms**2 / column_power)


class FilterLoss:
    """The loss of (outputs, samples) filter matrices for one signal."""

    def __init__(self, signal: Signal, options: CompressionOptions) -> None:
        power = (abs(signal.dictionary) ** 2).sum(axis=0)
        # Echoes that are mostly outside the gate cannot be seen through any filter.
        seen = signal.dictionary[:, power >= power.max() / 2]
        self._dictionary = torch.tensor(seen.astype(complex if signal.parts == 2 else float))
        self._others = 1 - torch.eye(seen.shape[1], dtype=torch.float64)
        self._positive = signal.prior.amplitudes == "positive"
        self._density = min(signal.prior.echoes / signal.positions, 1)
        tau = faintest_power(signal, options)
        self._adc_noise = max(signal.noise_rms**2 / tau, 1e-9)
        word_step = HEADROOM * _CREST / limits(options.output_bits)[1]
        self._word_noise = word_step**2 / 12 * self._density * signal.prior.rms**2 / tau

    def __call__(self, compression: Tensor) -> Tensor:
        matrix = compression @ self._dictionary
        rows = matrix @ matrix.mH
        rounding = self._word_noise * rows.diagonal().real.mean() * torch.eye(len(rows))
        noise = self._adc_noise * compression @ compression.mH + rounding
        gram = _gram(matrix, rows + noise)
        useful_outputs = gram.diagonal().real.sum()
        return (
            self._confusion(gram).log()
            - _RANK_WEIGHT * (useful_outputs / len(rows)).log()
            + _NOISE_WEIGHT * (self._noise_gain(_gram(matrix, noise)) + _ENOUGH).log()
        )

    def _confusion(self, gram: Tensor) -> Tensor:
        """A high norm of what each echo leaks into the other positions."""
        own = gram.diagonal().real
        leak = _power(gram) * self._others / own**2
        confusion = ((leak**2).sum() / len(gram) + 1e-9).sqrt()
        if self._positive:
            # Knowing the sum of positive echoes makes sparsity follow from positivity alone.
            confusion = confusion * (2 - gram.sum().real / len(gram))
        return confusion

    def _noise_gain(self, gram: Tensor) -> Tensor:
        """The error of least squares on the true positions, counting echoes in pairs."""
        own = gram.diagonal().real
        alike = _power(gram) * self._others / torch.outer(own, own)
        return ((1 + self._density * (alike / (1 + 1e-9 - alike)).sum(dim=1)) / own).mean()


def _gram(matrix: Tensor, covariance: Tensor) -> Tensor:
    floor = 1e-13 * covariance.diagonal().real.mean() * torch.eye(len(covariance))
    white = whiten(covariance + floor, matrix)
    return white.mH @ white


def _power(values: Tensor) -> Tensor:
    return values.real**2 + values.imag**2 if values.is_complex() else values**2


def on_grid(taps: Tensor, bits: int) -> Tensor:
    """Taps rounded to this many bits, through which gradients pass unchanged."""
    parts = torch.view_as_real(taps) if taps.is_complex() else taps
    if bits == 1:
        scaled = parts / parts.abs().mean()
        rounded = torch.where(scaled < 0, -1.0, 1.0)
    else:
        scaled = parts * limits(bits)[1] / parts.abs().max()
        rounded = scaled.round()
    parts = rounded + (scaled - scaled.detach())
    return torch.view_as_complex(parts) if taps.is_complex() else parts
