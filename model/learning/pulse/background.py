"""Finds what frames hold besides echoes, so that the pulse is learned from the echoes alone."""

import numpy as np

from sparserx.model.arrays import FloatArray, split_parts
from sparserx.model.design.measured import Background
from sparserx.model.levels import (
    NEAREST_RAIL,
    NO_RAIL,
    filled,
    noise_power,
    own_baselines,
    padding_fill,
    piled_extremes,
    trailing,
    transmit_bang,
)

_LEAST_FRAMES, _LEAST_SAMPLES = 8, 16
_ALIKE = 0.6
"""A baseline is a frame's own if two halves of the frame agree on it this well."""
_WORTH = 0.3
"""Baselines matter once they vary by this share of the noise."""
_FLAT, _CHANNEL_SPREAD = 4, 0.1
"""So many samples at one extreme are clipped, and channels' rails differ by at most this share."""
_AUDIBLE = 6
"""Noise alone seldom reaches this many times its rms."""


def find_background(frames: FloatArray) -> Background | None:
    """From (frames, samples) offset-free codes. It is None if they hold only echoes and noise."""
    found = Background()
    if len(frames) < _LEAST_FRAMES or frames.shape[1] < _LEAST_SAMPLES:
        return None
    if (fill := padding_fill(frames)) is not None:
        runs = filled(frames, fill)
        padding = int(trailing(runs).sum(axis=1).min()), int(runs.sum(axis=1).max())
        found = Background(fill=split_parts(np.array(fill)), padding=padding)
    missing = found.missing(frames, 0)
    own = own_baselines(frames, missing)
    levelled = np.where(missing, 0, frames - own[:, np.newaxis])
    live = frames.shape[1] - found.padding[1]
    found = found.replace(bang=_bang(levelled[:, : max(live, frames.shape[1] // 2)]))
    noise = noise_power(_live_frames(levelled, ~missing, found.bang))
    if _vary(_live_frames(frames, ~missing, found.bang, apart=True), noise):
        found = found.replace(baseline_rms=np.sqrt(np.mean(abs(own) ** 2)))
    rails = piled_extremes(split_parts(frames[~missing]), NEAREST_RAIL * noise**0.5)
    if rails == (-NO_RAIL, NO_RAIL):
        rails = _channel_rails(split_parts(frames * ~missing), NEAREST_RAIL * noise**0.5)
    if rails != (-NO_RAIL, NO_RAIL):
        found = found.replace(rails=rails)
    return None if found == Background() else found


def _channel_rails(values: FloatArray, nearest: float) -> tuple[float, float]:
    """The innermost rails of an array whose channels each clip, both ways, at their own levels.

    A clipped frame holds its extreme several times, and far more often than the codes beside it.
    """
    rails = []
    for side in (-values, values):
        tops = side.max(axis=(1, 2), keepdims=True)
        flat, near = ((side >= tops - reach).sum(axis=(1, 2)) for reach in (0, 4))
        loud = tops.ravel() > max((1 - _CHANNEL_SPREAD) * tops.max(), nearest)
        clipped = loud & (flat >= _FLAT) & (4 * flat > 3 * near)
        if clipped.sum() < max(_LEAST_FRAMES, loud.sum() / 2) or np.ptp(tops[clipped]) == 0:
            return -NO_RAIL, NO_RAIL
        rails.append(float(tops[clipped].min()))
    return -rails[0], rails[1]


def echo_frames(frames: FloatArray, background: Background | None, shortest: int) -> FloatArray:
    """What the pulse is learned from: frames of at least `shortest` samples, with no background."""
    if background is None:
        return frames
    levelled, live = background.removed(frames, 0), ~background.missing(frames, 0)
    for first in (background.bang, 0):
        cut = _live_frames(levelled, live, first)
        # Where only noise follows the bang, the bang is all that there is to learn from.
        audible = np.quantile(abs(cut).max(axis=1), 0.9) ** 2 > _AUDIBLE**2 * noise_power(cut)
        if cut.shape[1] >= shortest and (audible or not first):
            return cut
    return levelled


def notes(background: Background) -> dict[str, str]:
    """What was found, for the user to check."""
    found, (fewest, most) = {}, background.padding
    if background.baseline_rms:
        found["baselines"] = f"each frame has its own, {background.baseline_rms:,.3g} codes rms"
    if background.fill is not None:
        count = f"{fewest} to {most}" if most > fewest else most
        found["padding"] = f"{count} samples of a frame, left out of learning and scores"
    if background.bang:
        found["bang in the gate"] = (
            f"its first {background.bang} samples; the pulse is learned, and echoes are scored, "
            "after them"
        )
    return found


def _live_frames(
    frames: FloatArray, live: FloatArray, first: int, apart: bool = False
) -> FloatArray:
    """The `live` samples from `first` on, as frames of one length.

    Frames of unequal length are joined and cut again, or if they must stay `apart`, the longer
    half are cut short.
    """
    frames, live = frames[:, first:], live[:, first:]
    counts = live.sum(axis=1)
    length = max(int(np.median(counts[counts > 0])), 1) if counts.any() else 1
    if apart:
        live = live & (live.cumsum(axis=1) <= length) & (counts >= length)[:, np.newaxis]
    values = frames[live]
    return values[: len(values) // length * length].reshape(-1, length)


def _bang(frames: FloatArray) -> int:
    """The bang's length, with the ring-down that most frames hold beneath their echoes."""
    if not (end := transmit_bang(frames)):
        return 0
    level = np.median(abs(frames), axis=0)
    quiet = max(float(np.median(level)), 0.5)
    # Where the ring-down never ends, it is clutter.
    later = range(end, min(3 * end, len(level) // 2))
    return next((n for n in later if level[n : n + 8].max() < 5 * quiet), end)


def _vary(frames: FloatArray, noise: float) -> bool:
    """Whether frames have baselines of their own. Echoes would not move both halves alike."""
    if frames.shape[1] < _LEAST_SAMPLES:
        return False
    early, late = (own_baselines(half) for half in np.array_split(frames, 2, axis=1))
    early, late = early - early.mean(), late - late.mean()
    shared = np.mean((early * late.conj()).real)
    each = np.mean(abs(early) ** 2 + abs(late) ** 2) / 2
    return bool(shared > max(_ALIKE * each, _WORTH**2 * noise, 0.25))
