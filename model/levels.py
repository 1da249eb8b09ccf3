"""A capture's baseline, clipped samples and noise, found without knowing its pulse.

`frames` are (frames, samples) codes, real or complex: `noise_power(frames - baseline(frames))`.
"""

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, split_parts

_WINDOW = 16


def spread_out(frames: FloatArray, most: int) -> FloatArray:
    """At most this many frames, from all over the capture."""
    if len(frames) <= most:
        return frames
    # A regular step could keep pace with an array's elements, and see only some of them.
    return frames[np.sort(np.random.default_rng(0).choice(len(frames), most, replace=False))]


def clipped_samples(frames: FloatArray) -> BoolArray:
    """(frames, samples): true for samples that pile up at an extreme value.

    Echoes of one height do that too, so other samples must crowd up to it, or the two extremes must
    be a whole ADC's range apart.
    """
    parts = split_parts(frames)
    centre = np.median(spread_out(parts, 200))
    full = np.log2(np.ptp(parts) + 1) in range(6, 25)
    clipped = np.zeros(parts.shape, bool)
    for side in (parts - centre, centre - parts):
        rail = side.max()
        piled, below = side == rail, np.unique(side[(side > 0.7 * rail) & (side < rail)])
        # The silence between positive echoes is an extreme too, but near the median, and common.
        far = rail > np.ptp(parts) / 4 and piled.mean() < 0.2
        if far and piled.sum() >= 3 and (len(below) >= 8 or full):
            clipped |= piled
    return clipped[..., 0] | clipped[..., -1]


def _windows(frames: FloatArray) -> FloatArray:
    width = min(_WINDOW, frames.shape[1])
    return frames[:, : frames.shape[1] // width * width].reshape(-1, width)


def baseline(frames: FloatArray) -> float:
    """The level of real frames where they are quiet. The mean would rise with positive echoes."""
    windows = _windows(frames)
    clear = ~_windows(clipped_samples(frames)).any(axis=1)
    windows = windows[clear] if clear.any() else windows
    spread = windows.var(axis=1)
    levels = windows[spread <= np.quantile(spread, 0.2)].mean(axis=1)
    # A signal that never falls silent is flattest at its crests, which lie far apart.
    scatter, swing = (np.ptp(np.quantile(values, [0.25, 0.75])) for values in (levels, windows))
    return float(np.median(windows if scatter > swing / 3 > 0 else levels))


def power_spectrum(frames: FloatArray, size: int) -> FloatArray:
    """The mean power in each of `size` FFT bins, scaled so that white noise gives its variance."""
    size = min(size, frames.shape[1])
    pieces = np.lib.stride_tricks.sliding_window_view(frames, size, axis=1)[:, :: max(size // 2, 1)]
    taper = np.blackman(size + 2)[1:-1]
    return (abs(np.fft.fft(pieces * taper)) ** 2).mean(axis=(0, 1)) / (taper**2).sum()


def noise_power(frames: FloatArray) -> float:
    """White noise in a sample, judged from the quietest frequencies or the quietest stretches."""
    parts = 2 if np.iscomplexobj(frames) else 1
    windows = _windows(frames)
    freedom = max(windows.shape[1] - 1, 1) * parts
    # The lower quartile of a chi-squared law over its mean, by Wilson and Hilferty's cube.
    quartile = (1 - 2 / (9 * freedom) - 0.6745 * np.sqrt(2 / (9 * freedom))) ** 3
    quiet = np.quantile(windows.var(axis=1), 0.25) * windows.shape[1] * parts / freedom / quartile
    return float(max(min(quiet, np.quantile(power_spectrum(frames, 64), 0.25)), parts / 12))
