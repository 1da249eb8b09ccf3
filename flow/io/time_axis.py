"""Which axis of an array is time."""

from pathlib import Path
from typing import Any

import numpy as np

from sparserx.flow.io.csv_table import even_step
from sparserx.flow.io.formats import Contents
from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError

__all__ = ["find_time_axis", "time_vector"]

_SHORTEST = 16
"""An axis shorter than this counts channels or parts."""
_TIME_NAMES = {"t", "time", "times", "time_s", "time_axis", "timebase", "time_vector"}


def time_vector(contents: Contents, length: int) -> tuple[str, float] | None:
    """The name and step of a variable that lists this many evenly spaced times."""
    for name, values in contents.named(_TIME_NAMES, length).items():
        if step := even_step(values):
            return name, step
    return None


def find_time_axis(path: Path, contents: Contents, array: Any) -> tuple[int, str]:
    """The time axis and the reason for it. Where the evidence is divided, the user is asked."""
    shape = array.shape
    axes = [axis for axis, size in enumerate(shape) if size >= min(_SHORTEST, max(shape))]
    if contents.time_axis is not None:
        return contents.time_axis, "as the file says"
    if len(axes) == 1:
        return axes[0], "the only long one"
    timed = [(axis, found[0]) for axis in axes if (found := time_vector(contents, shape[axis]))]
    if len(timed) == 1:
        return timed[0][0], f"as long as {timed[0][1]}"
    if len({shape[axis] for axis in axes}) > 1 and not timed:
        votes = {axis: _votes(array, axis, axes[-1]) for axis in axes[:-1]}
        rivals = [axis for axis in votes if max(votes[axis]) > 0 and axis == 0]
        # NumPy files are (frames, samples) by this product's own convention.
        by_convention = path.suffix.lower() == ".npy"
        if not rivals or (by_convention and min(votes[0]) < 0):
            return axes[-1], "the last, and nothing suggests another"
        if min(votes[0]) >= 0 and not by_convention:
            return 0, "the samples look like echoes along it"
    choices = " or ".join(f"{axis} ({shape[axis]} samples a trace)" for axis in axes)
    raise InputError(
        f"it is not clear which axis of the {' x '.join(map(str, shape))} array in {path} is time; "
        f"set time_axis to {choices}"
    )


def _votes(array: Any, axis: int, last: int) -> tuple[int, int]:
    """Two tests, each 1 for `axis`, -1 for the last axis, or 0.

    A pulse makes samples predictable along time, and echoes make their power vary along it.
    """
    corner = tuple(slice(1024) if i in (axis, last) else 0 for i in range(array.ndim))
    plane = np.nan_to_num(np.asarray(array[corner]).real.astype(float), posinf=0, neginf=0)
    plane = plane - np.median(plane)
    down, across = _prediction_db(plane.T), _prediction_db(plane)
    smooth = int(down > across + 3) - int(across > down + 3)
    down_spread, across_spread = _spread(plane.T), _spread(plane)
    uneven = int(down > 3 and down_spread > 2 * across_spread) - int(
        across_spread > 2 * down_spread
    )
    return smooth, uneven


def _prediction_db(rows: FloatArray) -> float:
    """How well four samples predict the next, once what all rows or all columns share is gone."""
    rows = rows - rows.mean(axis=0)
    rows = (rows - rows.mean(axis=1, keepdims=True))[:: len(rows) // 100 + 1]
    runs = np.lib.stride_tricks.sliding_window_view(rows, 5, axis=1).reshape(-1, 5)
    miss = runs[:, 4] - runs[:, :4] @ np.linalg.lstsq(runs[:, :4], runs[:, 4])[0]
    return float(10 * np.log10((runs[:, 4].var() + 1e-300) / (miss.var() + 1e-300)))


def _spread(rows: FloatArray) -> float:
    """The level of the loud columns over that of the quiet ones."""
    quiet, loud = np.quantile(np.sqrt((rows**2).mean(axis=0)), [0.1, 0.98])
    return float(loud / (quiet + 1e-3 * loud + 1e-300))
