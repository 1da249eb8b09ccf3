"""The `plate` case: a simulated ultrasound scan of a steel plate with flaws.

It has what a measured capture has and the papers' cases lack. Echoes fall between samples, the
pulse loses its high frequencies with depth, grain scatters, and the ADC is imperfect.
"""

from collections.abc import Iterator

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design.arithmetic import limits

__all__ = ["ADC_BITS", "SAMPLE_RATE", "TRAINING_TRACES", "held_out_scan", "training_scan"]

SAMPLE_RATE, SAMPLES, ADC_BITS = 40e6, 512, 10
TRAINING_TRACES, HELD_OUT_TRACES = 1200, 400

_PROBE_HZ, _BANDWIDTH = 5e6, 0.6
_THICKNESS_MM, _PITCH_MM, _BEAM_MM = 15.0, 0.25, 1.5
_SAMPLES_A_MM = 2 * SAMPLE_RATE / 5.9e6
"""There and back, in steel."""
_LOSS_A_MM = 0.02
"""In nepers for each millimetre of depth, at the probe's frequency. It grows as the square."""
_FLAWED_MM = 100
"""Each such length of plate has four holes, a lamination and a corroded patch."""

# Amplitudes are shares of the ADC's full scale.
_FRONT, _BACK, _REFLECTED, _GRAIN = 0.85, -0.6, 0.45, 0.004
_NOISE, _OFFSET, _DISTORTION, _JITTER = 0.002, -0.013, 0.01, 0.002

_FREQUENCY = np.fft.rfftfreq(2 * SAMPLES, 1 / SAMPLE_RATE) / _PROBE_HZ
_TRAINING_STREAM, _HELD_OUT_STREAM = 1100, 1101


def training_scan(seed: int, bits: int, traces: int) -> IntArray:
    """(traces, samples, 1) codes along one plate."""
    return _scan(traces, bits, np.random.default_rng([seed, _TRAINING_STREAM]))


def held_out_scan(seed: int = 0, bits: int = ADC_BITS) -> IntArray:
    """(traces, samples, 1) codes along a second plate, whose flaws and grain are its own."""
    return _scan(HELD_OUT_TRACES, bits, np.random.default_rng([seed, _HELD_OUT_STREAM]))


def _scan(traces: int, bits: int, rng: np.random.Generator) -> IntArray:
    along = _PITCH_MM * np.arange(traces)
    spectra = _grain(along, rng)
    for depths, amplitudes in _reflectors(along, rng):
        spectra += amplitudes[:, np.newaxis] * _path(depths)
    # The plate is not flat, and the coupling varies.
    surface = 40 + 4 * _smooth(along, 30, rng) + rng.normal(0, _JITTER, (traces, 1))
    spectra *= (1 + 0.04 * _smooth(along, 4, rng)) * _delay(surface) * _pulse()
    return _convert(np.fft.irfft(spectra)[:, :SAMPLES], bits, rng)


def _reflectors(
    along: FloatArray, rng: np.random.Generator
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """The depth in millimetres and the amplitude of each echo, at each place along the scan."""
    wall, lit = np.full(len(along), _THICKNESS_MM), np.ones(len(along))
    yield 0 * wall, _FRONT * lit
    for start in np.arange(0, along[-1], _FLAWED_MM):
        *holes, lamination, patch = start + _FLAWED_MM * (rng.permutation(6) + 0.5) / 6
        for place, size in zip(holes, (0.3, 0.15, 0.08, 0.04), strict=True):
            depth, aside = rng.uniform(3, 12.5), along - place
            beam = _BEAM_MM + 0.2 * depth
            yield np.hypot(depth, aside), -size * np.exp(-((aside / beam) ** 2))
        covered = 0.35 * (1 - np.tanh((abs(along - lamination) - 5) / _BEAM_MM))
        depth = rng.uniform(5, 9) + 0.04 * (along - lamination).clip(-10, 10)
        yield depth, _BACK * covered
        yield 2 * depth, _BACK * _REFLECTED * covered**2
        corroded = np.exp(-(((along - patch) / 5) ** 2))
        wall -= rng.uniform(1.5, 3) * corroded
        lit *= (1 - covered) * (1 - 0.5 * corroded)
    yield wall, _BACK * lit
    yield 2 * wall, _BACK * _REFLECTED * lit**2


def _grain(along: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Spectra of scatterers at every depth. Neighbouring traces share those in the beam."""
    depths = np.arange(0, SAMPLES) / _SAMPLES_A_MM
    return _GRAIN * _smooth(along, _BEAM_MM / 2, rng, len(depths)) @ _path(depths)


def _smooth(
    along: FloatArray, length: float, rng: np.random.Generator, count: int = 1
) -> FloatArray:
    """(traces, count) Gaussian values of unit variance, which change over `length`."""
    knots = np.arange(-2 * length, along[-1] + 2 * length, length / 2)
    weights = np.exp(-(((along[:, np.newaxis] - knots) / length) ** 2))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return weights @ rng.standard_normal((len(knots), count))


def _pulse() -> FloatArray:
    """The spectrum of a pulse that rises fast and rings down, with a peak of 1."""
    cycles = np.arange(2 * SAMPLES) * _PROBE_HZ / SAMPLE_RATE
    pulse = np.gradient(cycles**3 * np.exp(-6 * _BANDWIDTH * cycles) * np.sin(2 * np.pi * cycles))
    return np.fft.rfft(pulse / abs(pulse).max())


def _path(depths: FloatArray) -> FloatArray:
    """(depths, frequencies): the delay and the loss on the way to each depth and back."""
    depths = depths[:, np.newaxis]
    return np.exp(-_LOSS_A_MM * depths * _FREQUENCY**2) * _delay(_SAMPLES_A_MM * depths)


def _delay(samples: FloatArray) -> FloatArray:
    return np.exp(-2j * np.pi * samples * _FREQUENCY * _PROBE_HZ / SAMPLE_RATE)


def _convert(analogue: FloatArray, bits: int, rng: np.random.Generator) -> IntArray:
    """Through an ADC with an offset, noise, a third harmonic and rails."""
    low, high = limits(bits)
    seen = analogue - _DISTORTION * analogue**3 + _OFFSET + rng.normal(0, _NOISE, analogue.shape)
    return np.rint(high * seen).clip(low, high).astype(np.int64)[..., np.newaxis]
