"""Finds the traces in a file, and reads any of them as (traces, samples) values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparserx.flow.io.csv_table import even_step
from sparserx.flow.io.files import chunk_slices
from sparserx.flow.io.formats import Contents, choose_variable, shape_text
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError

__all__ = ["Traces", "find_traces", "time_vector"]

_CHUNK_SAMPLES = 1 << 20
_SHORTEST = 16
"""An axis shorter than this counts channels or parts."""
_TIME_NAMES = {"t", "time", "times", "time_s", "time_axis", "timebase", "time_vector"}


@dataclass(frozen=True)
class Traces:
    """A file's `count` traces of `samples` values, however they are laid out in it."""

    path: Path
    count: int
    samples: int
    layout: Layout
    """With the variable and time axis that were used."""
    inferred: dict[str, str]
    _rows: Callable[[int, int], FloatArray]
    _array: Any

    def chunks(self, gate: tuple[int, int] | None = None) -> Iterator[tuple[int, FloatArray]]:
        """Each run of gated traces, after the number of its first. A NaN or infinity is refused."""
        first, last = gate or (0, self.samples)
        if last > self.samples:
            raise InputError(
                f"the gate ends at sample {last}, but the traces in {self.path} have "
                f"{self.samples}; check gate and time_axis"
            )
        for rows in chunk_slices(self.count, self.samples, _CHUNK_SAMPLES, source=self._array):
            start, values = rows.start, self._rows(rows.start, rows.stop)[:, first:last]
            if values.dtype.kind in "fc" and not np.isfinite(values).all():
                frame, sample = np.argwhere(~np.isfinite(values))[0]
                raise InputError(
                    f"{self.path} holds a NaN or infinity ({values[frame, sample]}) at frame "
                    f"{start + frame}, sample {first + sample}, counted from 0; repair or remove it"
                )
            yield start, values

    def take(self, numbers: IntArray, gate: tuple[int, int] | None = None) -> FloatArray:
        """The traces with these sorted numbers."""
        return np.concatenate(
            [
                values[numbers[(numbers >= start) & (numbers < start + len(values))] - start]
                for start, values in self.chunks(gate)
            ]
        )

    def first(self, count: int) -> FloatArray:
        """The first traces, ungated and unchecked."""
        return self._rows(0, min(count, self.count))


def find_traces(
    path: Path, contents: Contents, layout: Layout, lengths: tuple[int, ...] = ()
) -> Traces:
    """Infer what `layout` leaves out. `lengths` are those a trace may have, likeliest first."""
    name = choose_variable(path, contents, layout.variable)
    array, inferred = contents.variables[name], dict(contents.notes)
    if layout.variable is None and len(contents.variables) > 1:
        inferred["variable"] = name
    if not array.ndim:
        raise InputError(f"{name} in {path} is one number, not a capture")
    axis = layout.time_axis
    if axis is not None and not -array.ndim <= axis < array.ndim:
        raise InputError(f"time_axis is {axis}, but the array in {path} has shape {array.shape}")
    if axis is None and contents.time_axis is None:
        known = (i for n in lengths for i in reversed(range(array.ndim)) if array.shape[i] == n)
        axis = next(known, None)
    if axis is None:
        axis, reason = _find_time_axis(path, contents, array)
        if array.ndim > 1:
            inferred["time axis"] = f"{axis}, {reason}"
    layout = layout.replace(variable=name, time_axis=axis % array.ndim)
    if layout.iq:
        array, axis = _paired(path, array, axis % array.ndim)
    count, samples, rows = _rows(array, axis % array.ndim)
    if layout.period is not None:
        count, samples, rows = _cut(path, rows(0, count), layout.period, layout)
    return Traces(path, count, samples, layout, inferred, rows, array)


def _paired(path: Path, array: Any, axis: int) -> tuple[Any, int]:
    """Join I and Q: the two entries of the last axis of length 2, or else neighbours in time."""
    if array.dtype.kind == "c":
        return array, axis
    values = np.moveaxis(np.asarray(array), axis, -1)
    pairs = [i for i in range(values.ndim - 1) if values.shape[i] == 2]
    if pairs:
        i, q = np.moveaxis(values, pairs[-1], 0)
    elif values.shape[-1] % 2 == 0:
        i, q = values[..., 0::2], values[..., 1::2]
    else:
        raise InputError(
            f"iq is set, but the values of shape {array.shape} in {path} do not pair up"
        )
    return i + np.complex64(1j) * q, i.ndim - 1


_Rows = tuple[int, int, Callable[[int, int], FloatArray]]


def _rows(array: Any, axis: int) -> _Rows:
    samples = array.shape[axis]
    if array.ndim != 2:
        array, axis = np.moveaxis(np.asarray(array), axis, -1).reshape(-1, samples), 1

    def read(start: int, stop: int) -> FloatArray:
        return np.asarray(array[start:stop] if axis else array[:, start:stop].T)

    return array.shape[1 - axis], samples, read


def _cut(path: Path, channels: FloatArray, period: float, layout: Layout) -> _Rows:
    """Cut (channels, time) by the period. The traces of one period follow each other."""
    if layout.channel is not None:
        if layout.channel >= len(channels):
            raise InputError(f"channel is {layout.channel}, but {path} has {len(channels)}, from 0")
        channels = channels[layout.channel : layout.channel + 1]
    samples = int(period)
    periods = int((channels.shape[1] - layout.start - samples + 0.49) // period) + 1
    if periods < 1:
        raise InputError(
            f"{path} has {channels.shape[1]} samples, less than a period of {period:g}"
        )
    windows = np.lib.stride_tricks.sliding_window_view(channels, samples, axis=1)

    def read(start: int, stop: int) -> FloatArray:
        which, channel = np.divmod(np.arange(start, stop), len(channels))
        return windows[channel, layout.start + np.rint(which * period).astype(int)]

    return periods * len(channels), samples, read


def time_vector(contents: Contents, length: int) -> tuple[str, float] | None:
    """The name and step of a variable that lists this many evenly spaced times."""
    for name, values in contents.named(_TIME_NAMES, length).items():
        if step := even_step(values):
            return name, step
    return None


def _find_time_axis(path: Path, contents: Contents, array: Any) -> tuple[int, str]:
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
        f"it is not clear which axis of the {shape_text(array)} array in {path} is time; "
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
