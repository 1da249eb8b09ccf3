"""Which of an array's axes is time, from what the file says or from the samples themselves."""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from sparserx.flow.io.contents import LARGEST, Contents, shape_text
from sparserx.flow.io.timing import Ramp, ramp, words
from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError

__all__ = ["find_time_axis", "time_vector"]

_SHORTEST = 16
"""An axis shorter than this counts channels or parts."""
_TIME_WORDS = {"t", "time", "times", "timebase"}
_SIDE = 1024


def time_vector(contents: Contents, length: int) -> tuple[str, str, Ramp] | None:
    """The name, unit and step of a variable that lists this many evenly spaced times."""
    for name, values in contents.variables.items():
        own = words(name.replace("/", ".").split(".")[-1])
        rest = " ".join(word for word in own[1:] if word not in ("axis", "vec", "vector", "base"))
        named = values.size == length and own and own[0] in _TIME_WORDS and "stamp" not in rest
        if named and (step := ramp(np.ravel(values))) and step.step > 0:
            return name, rest, step
    return None


def find_time_axis(path: Path, contents: Contents, array: Any) -> tuple[int, str]:
    """The time axis and the reason for it. Where the evidence is divided, the user is asked."""
    shape = array.shape
    axes = [axis for axis, size in enumerate(shape) if size >= min(_SHORTEST, max(shape))]
    judged = len({shape[axis] for axis in axes}) > 1 and min(shape[axis] for axis in axes) > 4
    if contents.time_axis is not None:
        shown = _by_samples(path, contents, array, axes) if contents.unsure and judged else None
        if shown is None or shown[0] == contents.time_axis:
            return contents.time_axis, "as the file says"
    elif len(axes) == 1:
        return axes[0], "the only long one"
    else:
        timed = [(axis, named[0]) for axis in axes if (named := time_vector(contents, shape[axis]))]
        if len(timed) == 1:
            return timed[0][0], f"as long as {timed[0][1]}"
        if judged and not timed and (shown := _by_samples(path, contents, array, axes)):
            return shown
    choices = " or ".join(f"{axis} ({shape[axis]} samples a trace)" for axis in axes)
    raise InputError(
        f"it is not clear which axis of the {shape_text(array)} array in {path} is time; "
        f"set time_axis to {choices}"
    )


def _by_samples(
    path: Path, contents: Contents, array: Any, axes: list[int]
) -> tuple[int, str] | None:
    votes = {pair: _votes(_plane(array, *pair)) for pair in combinations(axes, 2)}
    votes |= {(b, a): (-smooth, -uneven) for (a, b), (smooth, uneven) in votes.items()}
    against = {a: [votes[a, b] for b in axes if b != a] for a in axes}
    winners = [a for a in axes if all(min(v) >= 0 and max(v) > 0 for v in against[a])]
    last = axes[-1]
    # NumPy files are (frames, samples) by this product's own convention.
    by_convention = path.suffix.lower() == ".npy"
    if winners == [last] or (winners and not by_convention):
        return winners[0], "the samples look like echoes along it"
    # MATLAB's traces are usually columns, so there the last axis needs evidence.
    if contents.unsure or path.suffix.lower() == ".mat":
        return None
    if all(min(v) >= 0 or (by_convention and max(v) > 0) for v in against[last]):
        return last, "the last, and nothing suggests another"
    return None


def _plane(array: Any, down: int, across: int) -> FloatArray:
    """A real slice along two axes, through the middle of the others."""
    corner = tuple(
        slice(_SIDE) if axis in (down, across) else size // 2
        for axis, size in enumerate(array.shape)
    )
    plane = np.asarray(array[corner]).real.astype(float)
    plane = np.where(abs(plane) < LARGEST, plane, 0)
    return plane - np.median(plane)


def _votes(plane: FloatArray) -> tuple[int, int]:
    """Two tests, each 1 for time running down the plane, -1 for across it, or 0.

    Echoes make the power vary along time far more than from trace to trace. A pulse makes samples
    predictable, but so does a fine scan across its traces, so that counts only where the other
    direction is not predictable at all.
    """
    down, across = _prediction_db(plane.T), _prediction_db(plane)
    smooth = int(across < 1.5 and down > across + 3) - int(down < 1.5 and across > down + 3)
    ratio = _spread(plane.T) / _spread(plane)
    return smooth, int(ratio > 2.5) - int(ratio < 1 / 2.5)


def _prediction_db(rows: FloatArray) -> float:
    """How well four samples predict the next, once what all rows or all columns share is gone."""
    rows = rows - rows.mean(axis=0)
    rows = (rows - rows.mean(axis=1, keepdims=True))[:: len(rows) // 100 + 1]
    runs = np.lib.stride_tricks.sliding_window_view(rows, 5, axis=1).reshape(-1, 5)
    miss = runs[:, 4] - runs[:, :4] @ np.linalg.lstsq(runs[:, :4], runs[:, 4])[0]
    return float(10 * np.log10((runs[:, 4].var() + 1e-300) / (miss.var() + 1e-300)))


def _spread(rows: FloatArray) -> float:
    """The level of the loud columns over that of the quiet ones, about each row's own baseline."""
    rows = rows - np.median(rows, axis=1, keepdims=True)
    quiet, loud = np.quantile(np.sqrt((rows**2).mean(axis=0)), [0.1, 0.98])
    return float((loud + 1e-300) / (quiet + 1e-3 * loud + 1e-300))
