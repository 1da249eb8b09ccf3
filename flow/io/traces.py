"""Finds the traces in a file, and reads any of them as (traces, samples) values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparserx.flow.io.formats import Contents, release
from sparserx.flow.io.time_axis import find_time_axis
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError

__all__ = ["Traces", "choose_variable", "find_traces", "listing"]

_CHUNK_SAMPLES = 1 << 20


@dataclass(frozen=True)
class Traces:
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
        step = max(_CHUNK_SAMPLES // self.samples, 1)
        for start in range(0, self.count, step):
            values = self._rows(start, min(start + step, self.count))[:, first:last]
            if values.dtype.kind in "fc" and not np.isfinite(values).all():
                frame, sample = np.argwhere(~np.isfinite(values))[0]
                raise InputError(
                    f"{self.path} holds a NaN or infinity ({values[frame, sample]}) at frame "
                    f"{start + frame}, sample {first + sample}, counted from 0; repair or remove it"
                )
            yield start, values
            release(self._array)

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


def listing(variables: dict[str, Any]) -> str:
    """Names and shapes, largest first, for a message."""
    names = sorted(variables, key=lambda name: -variables[name].size)
    shown = [f"{n} ({' x '.join(map(str, variables[n].shape)) or '1'})" for n in names[:12]]
    return ", ".join(shown + ["..."] * (len(names) > 12))


def choose_variable(path: Path, contents: Contents, name: str | None) -> str:
    """The named variable, or the only one large enough to be the data."""
    variables = contents.variables
    if not variables:
        raise InputError(f"{path} holds no array of numbers")
    if name is not None:
        for spelling in (name, name.strip("/"), name.replace(".", "/"), name.replace("/", ".")):
            if spelling in variables:
                return spelling
        raise InputError(f'{path} has no variable "{name}"; it has {listing(variables)}')
    largest = max(variables.values(), key=lambda values: values.size)
    # Times, element numbers and settings lie beside the data. They are rows, or very small.
    rivals = {
        name: values
        for name, values in variables.items()
        if values.size > largest.size / 2 or sum(size >= 16 for size in values.shape) > 1
    }
    if len(rivals) > 1:
        raise InputError(f"{path} holds several arrays; set variable to one of {listing(rivals)}")
    return next(iter(rivals))


def find_traces(
    path: Path, contents: Contents, layout: Layout, lengths: tuple[int, ...] = ()
) -> Traces:
    """`lengths` are those that a trace is known to have, the likeliest first."""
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
        axis, reason = find_time_axis(path, contents, array)
        if array.ndim > 1:
            inferred["time axis"] = f"{axis}, {reason}"
    layout = layout.replace(variable=name, time_axis=axis % array.ndim)
    if layout.iq:
        array, axis = _paired(path, array, axis % array.ndim)
    count, samples, rows = _rows(array, axis % array.ndim)
    if layout.period is not None:
        count, samples, rows = _cut(path, rows(0, count), layout)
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


def _cut(path: Path, channels: FloatArray, layout: Layout) -> _Rows:
    """Cut (channels, time) by the period. The traces of one period follow each other."""
    assert layout.period is not None
    if layout.channel is not None:
        if layout.channel >= len(channels):
            raise InputError(f"channel is {layout.channel}, but {path} has {len(channels)}, from 0")
        channels = channels[layout.channel : layout.channel + 1]
    period, samples = layout.period, int(layout.period)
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
