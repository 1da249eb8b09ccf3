"""Tells whether a frame is one that the design was made for, and whether it clipped.

A decoder that is exact down to the noise tests its residual, with `explains`. Measured frames
always leave more than the noise, so `WaveformCheck` compares them with the training frames.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray, split_parts
from sparserx.model.design import Design, Problem, Signal
from sparserx.model.design.measured import Background
from sparserx.model.status import Status

_BANDS = 16
_WINDOW = 16
_USUAL = 0.995
_SHARE_MARGIN = 0.2
"""This much more of a frame's power may lie to one side of a band than in training frames."""
_SURE = 2
"""A shift counts once it is this many times the error that it would have with no echo decoded."""
_ANY_SHIFT = 100
"""In times the frames' own rms."""
_FAINT = 20
"""A frame with this many times less power than the faintest training frames has lost something."""
_EVEN = 0.25
"""The quiet parts of noise hold more than this share of its mean power."""
_MARGIN = 3.0
"""A frame may have this many times the power that nearly all training frames stayed within."""
_NOISE_MARGIN = 4.0
"""Twice the design's noise is a misfit."""


def explains(residual: FloatArray, allowed: FloatArray | float = 0) -> BoolArray:
    """Whether each row of a whitened residual is within twice the noise, plus `allowed` energy."""
    count = residual.shape[1]
    limit = max(_NOISE_MARGIN * count, count + 5 * count**0.5 + 10)
    return (abs(residual) ** 2).sum(axis=1) <= limit + allowed


def at_rails(traces: FloatArray, rails: tuple[float, float], error: float) -> BoolArray:
    """(frames, samples): true where traces, rebuilt with about this rms error, were clipped."""
    parts, (low, high) = split_parts(traces), rails
    beyond = (parts <= low + min(3 * error, -low / 8)) | (parts >= high - min(3 * error, high / 8))
    return beyond[..., 0] | beyond[..., -1]


class _Look:
    """What is measured of (frames, samples) traces, without their bang, baselines and padding."""

    def __init__(self, signal: Signal, traces: FloatArray, bands: int) -> None:
        background = signal.background or Background()
        traces = traces.astype(np.complex64 if signal.parts == 2 else np.float32, copy=False)
        self.missing = background.missing(traces, signal.noise_rms)
        self.baselines = background.baselines(traces, self.missing)
        live = slice(background.bang, signal.samples - background.padding[0])
        levelled, missing = traces[:, live] - self.baselines[:, np.newaxis], self.missing[:, live]
        levelled[missing] = 0
        self.bands = _band_powers(levelled, bands)
        """(frames, bands): what each band adds to the mean power of a sample."""
        width = min(_WINDOW, max(levelled.shape[1] // 8, 1))
        whole = levelled.shape[1] // width * width
        windows = levelled[:, :whole].reshape(len(traces), -1, width)
        powers = np.einsum("ijk,ijk->ij", windows, windows.conj()).real / width
        powers[missing[:, :whole:width] | missing[:, width - 1 : whole : width]] = np.inf
        powers.sort(axis=1)
        quartile = powers[np.arange(len(powers)), np.isfinite(powers).sum(axis=1) // 4]
        self.quiet = np.nan_to_num(quartile, posinf=0)
        """(frames,): the power that a quarter of a frame's stretches stay below."""


def _band_count(signal: Signal) -> int:
    return min(_BANDS, max(signal.samples // 8, 2))


def _band_powers(rows: FloatArray, bands: int) -> FloatArray:
    import scipy.fft

    size = scipy.fft.next_fast_len(max(rows.shape[1], 2 * bands), real=True)
    is_complex = np.iscomplexobj(rows)
    spectra = (scipy.fft.fft if is_complex else scipy.fft.rfft)(rows, size)
    owner = np.arange(spectra.shape[1]) * bands // spectra.shape[1]
    members = (owner.repeat(2)[:, np.newaxis] == np.arange(bands)).astype(spectra.real.dtype)
    squares = np.square(spectra.view(members.dtype))
    return squares @ members * ((2 - is_complex) / size / rows.shape[1])


def _sides(bands: FloatArray) -> FloatArray:
    """The sums up to each band, and then those from each band on."""
    return np.c_[bands.cumsum(axis=1), bands[:, ::-1].cumsum(axis=1)[:, ::-1]]


def usual_limits(signal: Signal, frames: FloatArray) -> dict[str, Any]:
    """The fields of a `Profile` that `WaveformCheck` reads, from offset-free training frames."""
    look, noise = _Look(signal, frames, _band_count(signal)), signal.noise_rms**2
    power = look.bands.sum(axis=1) + noise
    shares = (look.bands - 2 * noise / look.bands.shape[1]).clip(0) / power[:, np.newaxis]
    evenness = np.where(look.quiet > _NOISE_MARGIN * noise, look.quiet / power, 0)
    return {
        "shares": (_MARGIN * np.quantile(shares, _USUAL, axis=0) + 0.002).clip(max=1).round(4),
        "sides": (np.quantile(_sides(shares), _USUAL, axis=0) + _SHARE_MARGIN).round(3),
        "quiet": max(_MARGIN * np.quantile(look.quiet, _USUAL), _NOISE_MARGIN * noise),
        "evenness": max(1.5 * np.quantile(evenness, _USUAL), _EVEN),
        "faintest": np.quantile(look.bands.sum(axis=1), 1 - _USUAL) / _FAINT,
    }


def clipped(design: Design, traces: FloatArray) -> IntArray:
    """(frames,): `Status.CLIPPED` where rebuilt offset-free traces reach the ADC's limits."""
    signal, (low, high) = design.signal, design.rails
    # A few words rebuild a clipped echo less well than a code does.
    error = signal.noise_rms if design.codec else max(signal.noise_rms, signal.clutter_rms)
    values = np.ascontiguousarray(traces).view(traces.real.dtype)
    rows = np.flatnonzero((values.min(axis=1) < 0.8 * low) | (values.max(axis=1) > 0.8 * high))
    missing = (signal.background or Background()).missing(traces[rows], signal.noise_rms)
    status = np.zeros(len(traces), np.int64)
    status[rows] = (at_rails(traces[rows], (low, high), error) & ~missing).any(axis=1)
    return status * Status.CLIPPED


class WaveformCheck:
    """Tells which rebuilt (frames, samples) offset-free traces fit a signal.

    A frame is a misfit if its power lies in other bands than the pulse's, if even its quiet parts
    are loud, or if its baseline has moved where the training frames' did not.
    """

    def __init__(self, signal: Signal) -> None:
        self._signal = signal
        if profile := signal.rebuilt_profile or signal.profile:
            self._shares, self._quiet = profile.shares, profile.quiet
            return
        if signal.autocovariance is not None:
            # Decimation spreads an echo along the frame, by a share that was not measured.
            self._shares, self._quiet = np.ones(1), _MARGIN * signal.autocovariance[0].real
            return
        pulse, prior = np.pad(signal.require_pulse(), (0, 8 * _BANDS))[np.newaxis], signal.prior
        pulse = pulse / abs(pulse).max()
        powers = _band_powers(pulse, _band_count(signal))[0]
        # Overlapping echoes may favour any band of the pulse, and measured ones stray from it.
        self._shares = 2 * _MARGIN * powers / powers.sum() + (0.1 if signal.measured else 0.002)
        crowded = prior.echoes * (_WINDOW + 2 * (abs(pulse) ** 2).sum()) > signal.samples / 2
        echoes = crowded * prior.rms**2 * prior.echoes / signal.samples
        self._quiet = _NOISE_MARGIN * (signal.noise_rms**2 + signal.clutter_rms**2 + echoes)

    def __call__(self, traces: FloatArray) -> BoolArray:
        signal, bands = self._signal, len(self._shares)
        look, background = _Look(signal, traces, bands), signal.background or Background()
        allowed = self._shares * look.bands.sum(axis=1, keepdims=True)
        misfit = (look.bands > allowed + 2 * self._quiet / bands).any(axis=1)
        misfit |= look.quiet > self._quiet
        if profile := signal.rebuilt_profile or signal.profile:
            power = look.bands.sum(axis=1)
            noise = _NOISE_MARGIN * (signal.profile or profile).noise ** 2
            misfit |= (power > 0) & (power < profile.faintest)
            misfit |= look.quiet > np.maximum(profile.evenness * power, noise)
            if len(profile.sides):
                white = _sides(np.full((1, bands), noise / bands))
                allowed = profile.sides * power[:, np.newaxis] + white
                misfit |= (_sides(look.bands) > allowed).any(axis=1)
        if not background.baseline_rms:
            misfit |= abs(look.baselines) ** 2 > 4 * np.maximum(look.quiet, signal.noise_rms**2) + 1
        return ~misfit


class BaselineShift:
    """Looks past a baseline that has moved, in the words of a design that expects none to.

    A decoder would take such a shift for a row of weak echoes, so it solves `problem` instead.
    """

    def __init__(self, problem: Problem, samples: int) -> None:
        matrix, prior, ones = problem.matrix, problem.prior, np.ones(samples)
        words = ones if problem.compression is None else problem.compression @ ones
        level = prior.rms**2 * prior.echoes / matrix.shape[1] + problem.clutter_rms**2
        covariance = problem.noise + level * matrix @ matrix.conj().T
        weights = np.linalg.lstsq(covariance, words)[0]
        self._variance = 1 / max(float(np.vdot(words, weights).real), 1e-30)
        self._weights, self._energy = weights.conj() * self._variance, covariance.trace().real
        self._words, self._echo_weights = words, matrix.T @ self._weights
        shifted = _ANY_SHIFT**2 * level * np.outer(words, words.conj())
        self.problem = replace(problem, noise=problem.noise + shifted)
        """With a shift of any size as part of the noise."""

    def __call__(self, z: FloatArray, echoes: FloatArray) -> FloatArray:
        """(frames,): each one's shift in codes, or 0 where other echoes could have given it."""
        shifts = z @ self._weights - echoes @ self._echo_weights
        rest = (abs(z - np.outer(shifts, self._words)) ** 2).sum(axis=1)
        doubt = self._variance * np.maximum(rest / self._energy, 1)
        return np.where(abs(shifts) ** 2 > _SURE**2 * doubt + 1, shifts, 0)
