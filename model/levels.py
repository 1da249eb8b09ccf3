"""A capture's baseline, padding, bang, clipping and noise, found without knowing its pulse.

`frames` are (frames, samples) codes, real or complex: `noise_power(frames - baseline(frames))`.
"""

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, split_parts

NEAREST_RAIL = 12
"""A limit within this many times the noise of the baseline is where counts end, and no clipping."""
NO_RAIL = float(1 << 26)
"""Further from the baseline than any code."""
_WINDOW = 16
_RUN = 8
"""Noise does not hold one value for this many samples."""
_LEAST_FRAMES = 16
"""Fewer frames could end alike by chance."""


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


def piled_extremes(values: FloatArray, nearest: float) -> tuple[float, float]:
    """The lowest and the highest of some offset-free codes, where they were clipped there.

    More codes must lie at such a rail than at the next four values, and it must be `nearest` or
    more from the baseline. A side that did not clip is given as `NO_RAIL` away.
    """
    rails = []
    for side in (-values, values):
        top = side.max(initial=0)
        near = side[side >= top - 4]
        piled = 2 * np.count_nonzero(near == top) > len(near) + _RUN and top > nearest
        # One echo of a steady height also piles up, but then nothing lies just below it.
        crowded = piled and len(np.unique(side[(side > 0.7 * top) & (side < top)])) >= 8
        rails.append(float(top) if crowded else NO_RAIL)
    return -rails[0], rails[1]


def _windows(frames: FloatArray) -> FloatArray:
    width = min(_WINDOW, frames.shape[1])
    return frames[:, : frames.shape[1] // width * width].reshape(-1, width)


def baseline(frames: FloatArray) -> float:
    """The level of real frames where they are quiet. The mean would rise with positive echoes."""
    if (fill := padding_fill(frames)) is not None:
        frames = frames[~filled(frames, fill)][np.newaxis]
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


def own_baselines(frames: FloatArray, missing: BoolArray | None = None) -> FloatArray:
    """(frames,): the level that each frame's samples crowd about, leaving out `missing` ones.

    It is the mean of the samples near the shortest range that holds two fifths of them. Unlike the
    median, that does not rise with positive echoes.
    """
    if np.iscomplexobj(frames):
        return own_baselines(frames.real, missing) + 1j * own_baselines(frames.imag, missing)
    values = frames.astype(np.float32)
    counts = np.full(len(values), values.shape[1])
    if missing is not None and missing.any():
        missing = missing & ~missing.all(axis=1, keepdims=True)
        values[missing], counts = np.float32(1e30), counts - missing.sum(axis=1)
    values.sort(axis=1)
    rows, spans = np.arange(len(values))[:, np.newaxis], 2 * counts[:, np.newaxis] // 5
    starts = (counts[:, np.newaxis] - spans) * np.arange(32) // 32
    lows, highs = values[rows, starts], values[rows, starts + spans]
    best = (highs - lows).argmin(axis=1)[:, np.newaxis]
    low, high = lows[rows, best], highs[rows, best]
    reach = 2 * (high - low) + 1
    near = (values >= low - reach) & (values <= high + reach)
    return np.einsum("ij,ij->i", values, near.astype(np.float32)) / np.count_nonzero(near, axis=1)


def trailing(marks: BoolArray) -> BoolArray:
    """(frames, samples): the marks that run on to the end of their frame."""
    return np.logical_and.accumulate(marks[:, ::-1], axis=1)[:, ::-1]


def filled(frames: FloatArray, fill: complex, tolerance: float = 0) -> BoolArray:
    """(frames, samples): true where a frame holds `fill` to its end, or for a long run."""
    marks = abs(frames - fill) <= tolerance
    found = trailing(marks).copy()
    if frames.shape[1] >= _RUN:
        starts = frames.shape[1] - _RUN + 1
        runs = np.logical_and.reduce([marks[:, n : n + starts] for n in range(_RUN)])
        for n in range(_RUN):
            found[:, n : n + starts] |= runs
    return found


def padding_fill(frames: FloatArray) -> complex | None:
    """The one value that pads short traces or stands for missing samples, if there is any."""
    frames = spread_out(frames, 500)
    if len(frames) < _LEAST_FRAMES or frames.shape[1] < 2 * _RUN:
        return None
    steady = frames[:, 1:][filled(np.diff(frames, axis=1), 0)]
    for pool in (frames[:, -1], steady):
        values, counts = np.unique(pool, return_counts=True)
        if len(values) and _pads(frames, fill := values[counts.argmax()].item()):
            return fill
    return None


def _pads(frames: FloatArray, fill: complex) -> bool:
    """Whether runs of a value are padding, and not silence between echoes or a clipped echo."""
    runs = filled(frames, fill)
    common = (runs.sum(axis=1) >= _RUN).mean() >= 0.02 or runs[:, -1].all()
    live = frames[~runs]
    if not common or len(live) < frames.size / 10 or (live == fill).mean() > 0.25:
        return False
    centre = own_baselines(live[np.newaxis])[0]
    distance, scatter = abs(centre - fill), np.median(abs(live - centre))
    if distance < 3 * scatter:
        # Silence would also lie before the echoes and between them.
        return bool(trailing(runs).sum() > 0.95 * runs.sum())
    # An echo rises to the ADC's limit, or sinks into silence. Padding starts with a jump.
    before = frames[:, :-2][runs[:, 2:] & ~runs[:, 1:-1]]
    return bool(len(before)) and bool(np.median(abs(before - fill)) > distance / 2)


def levelled(frames: FloatArray) -> FloatArray:
    """The frames less their own baselines, with 0 for any padding."""
    fill = padding_fill(frames)
    missing = np.zeros(frames.shape, bool) if fill is None else filled(frames, fill)
    return np.where(missing, 0, frames - own_baselines(frames, missing)[:, np.newaxis])


def transmit_bang(frames: FloatArray) -> int:
    """How many samples at the start of `levelled` frames hold a bang or header words, if any.

    A bang starts nearly every frame, is about the strongest thing in it, and then only decays. So
    it ends where it sinks to the usual level, or before an echo rises out of its tail.
    """
    level = np.quantile(abs(frames), 0.99, axis=0)
    first = max(len(level) // 25, 2)
    usual, opening = np.median(level), level[:first].max()
    always = np.quantile(abs(frames[:, :first]).max(axis=1), 0.25) > 2 * usual
    if opening < max(4 * usual, 0.7 * level.max()) or not always or len(level) < _RUN:
        return 0
    start = int((level == opening).argmax())
    quiet = np.flatnonzero(_ahead(level)[start:] <= 1.5 * usual)
    if not len(quiet) or quiet[0] >= len(level) / 2:
        return 0
    return bang_end(level, start + int(quiet[0]))


def bang_end(level: FloatArray, latest: int) -> int:
    """Where a bang's `level`, by sample, is lowest before an echo rises out of it, or `latest`."""
    if not latest:
        return 0
    start = int(level[:latest].argmax())
    ahead = _ahead(level)[start:latest]
    risen = np.flatnonzero(ahead > 2 * np.minimum.accumulate(ahead))
    return start + int(ahead[: risen[0]].argmin()) if len(risen) else latest


def _ahead(level: FloatArray) -> FloatArray:
    """The most in each sample and the next few, which bridges the carrier's zero crossings."""
    return np.lib.stride_tricks.sliding_window_view(level, _RUN).max(axis=1)
