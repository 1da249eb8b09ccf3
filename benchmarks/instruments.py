"""Simulated instruments unlike the standard cases.

Each gives (frames, samples) ADC codes as a user would save them. Echoes fall between samples.
"""

import numpy as np


def _digitise(frames, noise, bits, rng, baseline=0):
    codes = np.rint(frames + baseline + noise * rng.standard_normal(frames.shape))
    return codes.clip(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1).astype(np.int16)


def echo_train(shape, times, amplitudes, samples):
    """(frames, samples) sums of `shape(t)`, from (frames, echoes) times and amplitudes."""
    return (amplitudes[..., None] * shape(np.arange(samples) - times[..., None])).sum(axis=1)


def tone_burst(width, period):
    return lambda t: np.exp(-(t**2) / (2 * width**2)) * np.cos(2 * np.pi * t / period)


def lidar_pulse(t):
    """A fast rise and a slow fall."""
    return np.exp(-(t**2) / (2 * np.where(t < 0, 1.3, 3.0) ** 2))


def ricker(width):
    return lambda t: (1 - (t / width) ** 2) * np.exp(-((t / width) ** 2) / 2)


def immersion(count, rng):
    """A plate under water at 10 samples a cycle: a front wall that clips, reverberations, grain."""
    order = np.arange(6)
    times = rng.uniform(120, 200, (count, 1)) + order * rng.normal(130, 3, (count, 1))
    gains = np.array([2400, -1100, -600, -330, -180, -100]) * rng.uniform(0.7, 1, (count, 1))
    frames = sum(
        echo_train(tone_burst(6 + 0.4 * k, 10 + 0.25 * k), times[:, [k]], gains[:, [k]], 1024)
        for k in order
    )
    grain = rng.uniform(times[:, :1], 1024, (count, 30)), rng.normal(0, 12, (count, 30))
    return _digitise(frames + echo_train(tone_burst(6, 10), *grain, 1024), 3, 12, rng, -14)


def lidar(count, rng):
    """One to four positive returns on a baseline, with shot noise."""
    present = np.arange(4) < rng.integers(1, 5, (count, 1))
    heights = present * rng.lognormal(5, 0.6, (count, 4))
    frames = echo_train(lidar_pulse, rng.uniform(0, 256, (count, 4)), heights, 256)
    return _digitise(frames, np.sqrt(2 + 0.05 * frames), 12, rng, 210)


def oversampled(count, rng):
    """Five Ricker wavelets, each about 100 samples long."""
    times, heights = rng.uniform(0, 1000, (count, 5)), rng.normal(0, 3000, (count, 5))
    return _digitise(echo_train(ricker(14), times, heights, 1000), 20, 16, rng)


def speckle(count, rng):
    """Tissue: a scatterer at every sample, so nothing is sparse."""
    pulse = tone_burst(5, 6.5)(np.arange(-20, 21))
    scatterers = rng.normal(0, 60, (count, 440))
    return _digitise(np.array([np.convolve(s, pulse, "valid") for s in scatterers]), 2, 12, rng)


INSTRUMENTS = {f.__name__: f for f in (immersion, lidar, oversampled, speckle)}
