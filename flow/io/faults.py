"""What a user should hear about a capture before trusting a design made from it."""

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.levels import clipped_samples

__all__ = ["clipping_note", "likely_period", "transmit_bang"]


def clipping_note(frames: FloatArray, first: int) -> str | None:
    """How much of these frames clips, and where. `first` is the number of their first sample."""
    clipped = clipped_samples(frames)
    if not clipped.any():
        return None
    where = first + np.flatnonzero(clipped.any(axis=0))
    return (
        f"{100 * clipped.mean():.2g}% of samples, in {100 * clipped.any(axis=1).mean():.3g}% of "
        f"traces, between samples {where[0]} and {where[-1]}"
    )


def transmit_bang(frames: FloatArray) -> int:
    """How many samples at the start of offset-free frames hold a bang or header words, if any."""
    level = np.quantile(abs(frames), 0.99, axis=0)
    usual, opening = np.median(level), level[: max(len(level) // 25, 2)].max()
    if opening < max(4 * usual, 0.7 * level.max()):
        return 0
    ahead = np.lib.stride_tricks.sliding_window_view(level, 8).max(axis=1)
    start = int((level == opening).argmax())
    quiet = np.flatnonzero(ahead[start:] <= 1.5 * usual)
    return start + int(quiet[0]) if len(quiet) and quiet[0] < len(level) / 2 else 0


def likely_period(recording: FloatArray) -> int | None:
    """The lag at which a continuous recording's power repeats, if it clearly does."""
    values = np.nan_to_num(recording[:1_000_000], posinf=0, neginf=0)
    power = abs(values - values.mean()) ** 2
    spectrum = abs(np.fft.rfft(power - power.mean(), 2 * len(power))) ** 2
    likeness = np.fft.irfft(spectrum)[: len(power) // 2]
    likeness = likeness / max(likeness[0], 1e-300)
    # The lags within one echo are alike too.
    likeness[: max(int(np.argmax(likeness < 0)), 16)] = 0
    return int(likeness.argmax()) if likeness.max() > 0.3 else None
