"""The error measure, and what counts as success."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, split_parts

SUCCESS_DB = -50.0
SUCCESS_SHARE = 0.995
_ENOUGH_TRUSTED = 0.05
_FLOOR = 1e-30


def error_db(truth: FloatArray, estimate: FloatArray, axis: int | None = None) -> FloatArray:
    """`20 log10(|truth - estimate| / |truth|)`: pooled, or for each frame with `axis=1`."""
    error = (abs(truth - estimate) ** 2).sum(axis=axis)
    power = (abs(truth) ** 2).sum(axis=axis)
    return 10 * np.log10(np.maximum(error / np.maximum(power, _FLOOR), _FLOOR))


def signal_power(traces: FloatArray) -> float:
    """The mean power of a sample of (frames, samples) traces, about their median."""
    parts = split_parts(traces)
    return float(((parts - np.median(parts, axis=(0, 1))) ** 2).sum() / traces.size)


def waveform_db(traces: FloatArray, rebuilt: FloatArray) -> float:
    """The pooled error of measured traces, against `signal_power`, which no offset flatters."""
    error = float((abs(traces - rebuilt) ** 2).mean())
    return 10 * math.log10(max(error / max(signal_power(traces), _FLOOR), _FLOOR))


def aligned(
    truth: FloatArray, estimate: FloatArray, trusted: BoolArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Both on one axis, after the one shift and scale of `estimate` that fit the whole set best.

    Blind learning leaves these two open. Echoes that the shift moves out of range stay as errors.
    If enough frames are `trusted`, they alone set the scale: one wrong frame in a hundred would
    otherwise put it out by enough that no frame succeeds.
    """
    size = truth.shape[1] + estimate.shape[1]
    cross = (np.fft.fft(truth, size) * np.fft.fft(estimate, size).conj()).sum(axis=0)
    lag = int(abs(np.fft.ifft(cross)).argmax())
    lag -= size * (lag >= truth.shape[1])
    first, last = min(lag, 0), max(truth.shape[1], lag + estimate.shape[1])
    truth = np.pad(truth, [(0, 0), (-first, last - truth.shape[1])])
    estimate = np.pad(estimate, [(0, 0), (lag - first, last - lag - estimate.shape[1])])
    # In single precision the scale alone would be wrong by -100 dB or more.
    estimate = estimate.astype(np.result_type(estimate, np.float64))
    rows = trusted if trusted is not None and trusted.mean() > _ENOUGH_TRUSTED else slice(None)
    power = max(np.vdot(estimate[rows], estimate[rows]).real, _FLOOR)
    return truth, estimate * np.vdot(estimate[rows], truth[rows]) / power


@dataclass(frozen=True)
class Score:
    pooled_db: float
    share: float
    """The share of frames that each reach the target."""

    @classmethod
    def of(cls, truth: FloatArray, estimate: FloatArray, target_db: float = SUCCESS_DB) -> Self:
        reached = error_db(truth, estimate, axis=1) <= target_db
        return cls(float(error_db(truth, estimate)), float(reached.mean()))

    @property
    def succeeds(self) -> bool:
        return self.share >= SUCCESS_SHARE
