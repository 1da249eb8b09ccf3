"""The strides and periods worth trying, and the taps that each starts from."""

import math
from collections.abc import Iterator
from itertools import count, islice, zip_longest
from typing import NamedTuple

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Filter, Signal
from sparserx.model.design.compression import MAX_PERIOD, CompressionOptions
from sparserx.model.errors import InputError
from sparserx.model.learning.filter.loss import faintest_power
from sparserx.model.learning.filter.tones import best_stride, choose_tones

_TONE_PERIODS = 3
_TONE_BITS = 6
"""Shorter taps cannot keep tones pure."""
_FOLLOWING = 0.65
"""The power of the pulse's spectrum that gave the least waveform error on ultrasound and lidar."""


class Start(NamedTuple):
    """Training changes `white`, whose spectrum times `emphasis` is the spectrum of the taps."""

    white: Filter
    emphasis: FloatArray
    rate: float
    """How boldly training may change it."""


def starts(signal: Signal, options: CompressionOptions, rng: np.random.Generator) -> list[Start]:
    """Candidates, the likeliest first."""
    outputs = options.outputs_for(signal.samples)

    def start(stride: int, spectrum: FloatArray, rate: float) -> Start:
        white = Filter(
            taps=_random_phases(spectrum, signal.parts, rng),
            stride=stride,
            samples=signal.samples,
            outputs=outputs,
        )
        return Start(white, _emphasis(signal, len(spectrum), options), rate)

    noises = [
        start(stride, np.ones(period), 0.2) for stride, period in _shapes(signal, options, outputs)
    ]
    sums = []
    for period in _tone_periods(signal, options, outputs):
        noise = _tone_noise(signal, period, options)
        tones = choose_tones(signal, noise, outputs, rng)
        stride = best_stride(tones, signal.samples)
        flat = tones * np.sqrt(noise) / _emphasis(signal, period, options)
        sums.append(start(stride, flat, 0.02))
    return [one for pair in zip_longest(noises, sums) for one in pair if one is not None]


def _shapes(signal: Signal, options: CompressionOptions, outputs: int) -> list[tuple[int, int]]:
    """Strides and periods.

    A period shorter than the range of positions would make two positions look the same. When the
    outputs step evenly through one period, their tones alias in separate groups, so any taps give
    well-conditioned outputs.
    """
    even = math.ceil(signal.positions / outputs)
    strides = [even, even + 1, max(even - 1, 1), 2 * even, 1]
    found = []
    for stride in strides if options.stride == "auto" else [options.stride]:
        span = signal.samples + (outputs - 1) * stride
        periods = [period for period in [stride * outputs] if period >= signal.positions]
        if options.stride != "auto":
            periods += [signal.positions + 1, span]
        if options.period != "auto":
            periods = [span if options.period == "none" else options.period]
        found += [(stride, min(period, span)) for period in periods or [span]]
    usable = [
        (stride, period)
        for stride, period in found
        if period <= MAX_PERIOD and period // math.gcd(stride, period) >= outputs
    ]
    if not usable:
        raise InputError(
            f"a stride of {found[0][0]} and a period of {found[0][1]} do not give {outputs} "
            f"different outputs from at most {MAX_PERIOD} taps; set compression.stride and "
            'compression.period to "auto"'
        )
    return list(dict.fromkeys(usable))


def _tone_periods(signal: Signal, options: CompressionOptions, outputs: int) -> Iterator[int]:
    """Primes, so that every stride reaches every tap."""
    free = options.stride == options.period == "auto"
    wanted = free and options.tap_bits >= _TONE_BITS and not signal.measured
    numbers = count(max(signal.positions, outputs, 2) + 1)
    primes = (n for n in numbers if all(n % d for d in range(2, math.isqrt(n) + 1)))
    return islice(primes, _TONE_PERIODS * wanted)


def _pulse_spectrum(signal: Signal, period: int) -> FloatArray:
    pulse = signal.require_pulse()
    folded = np.pad(pulse, (0, -len(pulse) % period)).reshape(-1, period).sum(axis=0)
    return abs(np.fft.fft(folded)).clip(1e-9)


def _tone_noise(signal: Signal, period: int, options: CompressionOptions) -> FloatArray:
    """Each tone's noise once the pulse is divided out, with 1 for barely useful."""
    noise = max(4 * signal.noise_rms**2 / faintest_power(signal, options), 1e-8)
    return noise / _pulse_spectrum(signal, period) ** 2


def _emphasis(signal: Signal, period: int, options: CompressionOptions) -> FloatArray:
    """Undo the pulse as far as the noise allows. For measured traces, follow the pulse."""
    if signal.measured:
        return _pulse_spectrum(signal, period) ** _FOLLOWING
    if options.tap_bits <= 2:
        return np.ones(period)
    noise = _tone_noise(signal, period, options)
    emphasis = np.sqrt(noise) / (1 + noise)
    return np.maximum(emphasis / emphasis.max(), 0.5**options.tap_bits)


def _random_phases(magnitudes: FloatArray, parts: int, rng: np.random.Generator) -> FloatArray:
    """Taps of unit power whose tones have these relative magnitudes."""
    noise = rng.standard_normal(len(magnitudes) * parts)
    tones = np.fft.fft(noise.view(complex) if parts == 2 else noise)
    taps: FloatArray = np.fft.ifft(magnitudes * tones / abs(tones))
    taps = taps if parts == 2 else taps.real
    return taps / np.sqrt(np.mean(abs(taps) ** 2))
