"""The strides and periods worth trying, and the taps to start from."""

import math
from typing import NamedTuple

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Signal
from sparserx.model.design.compression import MAX_PERIOD, CompressionOptions
from sparserx.model.errors import InputError

__all__ = ["Shape", "pulse_spectrum", "random_phase_taps", "shapes"]


class Shape(NamedTuple):
    stride: int
    period: int


def shapes(signal: Signal, options: CompressionOptions, outputs: int) -> list[Shape]:
    """Candidates, the likeliest first.

    A period shorter than the range of positions would make two positions look the same. When the
    outputs step evenly through one period, their tones alias in separate groups, so any taps give
    well-conditioned outputs.
    """
    even = math.ceil(signal.positions / outputs)
    strides = [even, even + 1, 2 * even, max(even - 1, 1), 1]
    if options.stride != "auto":
        strides = [options.stride]
    found = []
    for stride in strides:
        span = signal.samples + (outputs - 1) * stride
        periods = [period for period in [stride * outputs] if period >= signal.positions]
        if options.stride != "auto":
            periods += [signal.positions + 1, span]
        if options.period != "auto":
            periods = [span if options.period == "none" else options.period]
        found += [Shape(stride, min(period, span)) for period in periods or [span]]
    usable = [s for s in found if s.period <= MAX_PERIOD and _distinct_rows(s) >= outputs]
    if not usable:
        raise InputError(
            f"a stride of {found[0].stride} and a period of {found[0].period} do not give "
            f"{outputs} different outputs from at most {MAX_PERIOD} taps; set compression.stride "
            'and compression.period to "auto"'
        )
    return list(dict.fromkeys(usable))


def _distinct_rows(shape: Shape) -> int:
    return shape.period // math.gcd(*shape)


def pulse_spectrum(signal: Signal, period: int) -> FloatArray:
    """The pulse's magnitude at each tone of this period."""
    assert signal.pulse is not None
    folded = np.pad(signal.pulse, (0, -len(signal.pulse) % period)).reshape(-1, period).sum(axis=0)
    return abs(np.fft.fft(folded))


def random_phase_taps(magnitude: FloatArray, parts: int, rng: np.random.Generator) -> FloatArray:
    """One period of taps whose tones have these magnitudes."""
    tones = np.fft.fft(
        rng.standard_normal(len(magnitude) * parts).view([float, complex][parts - 1])
    )
    taps = np.fft.ifft(magnitude * tones / abs(tones))
    return taps if parts == 2 else taps.real
