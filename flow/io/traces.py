"""Finds the traces in a file, and reads any of them as (traces, samples) values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from sparserx.flow.io.axes import find_time_axis
from sparserx.flow.io.contents import LARGEST, Contents, Lazy, choose_variable
from sparserx.flow.io.files import chunk_slices
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError
from sparserx.model.levels import trailing

__all__ = ["Traces", "find_traces"]

_CHUNK_SAMPLES = 1 << 20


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
    _source: Any

    def chunks(self, gate: tuple[int, int] | None = None) -> Iterator[tuple[int, FloatArray]]:
        """Each run of gated traces, after the number of its first. A NaN or infinity is refused."""
        first, last = gate or (0, self.samples)
        if last > self.samples:
            raise InputError(
                f"the gate ends at sample {last}, but the traces in {self.path} have "
                f"{self.samples}; check gate and time_axis"
            )
        for rows in chunk_slices(self.count, self.samples, _CHUNK_SAMPLES, source=self._source):
            start, values = rows.start, self._padded(rows.start, rows.stop)[:, first:last]
            if values.dtype.kind in "fc" and not float(abs(values).max()) < LARGEST:
                frame, sample = np.argwhere(~(abs(values).astype(float) < LARGEST))[0]
                what = (
                    "an overflow mark"
                    if np.isfinite(values[frame, sample])
                    else "a NaN or infinity"
                )
                raise InputError(
                    f"{self.path} holds {what} ({values[frame, sample]}) at frame "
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
        return self._padded(0, min(count, self.count))

    def _padded(self, start: int, stop: int) -> FloatArray:
        """With 0 for the NaNs that make a short trace as long as the others."""
        values = self._rows(start, stop)
        if values.dtype.kind not in "fc" or not np.isnan(values[:, -1]).any():
            return values
        ends = trailing(np.isnan(values))
        return np.where(ends & ~ends[:, :1], 0, values)


def find_traces(
    path: Path, contents: Contents, layout: Layout, lengths: tuple[int, ...] = ()
) -> Traces:
    """Infer what `layout` leaves out. `lengths` are those a trace may have, likeliest first."""
    name = choose_variable(path, contents, layout.variable)
    array, inferred = contents[name], dict(contents.notes)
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
    rows = _Rows.of(path, array, axis % array.ndim, layout.iq)
    source = array.base if isinstance(array, Lazy) else array
    if layout.period is None:
        return Traces(path, rows.count, rows.samples, layout, inferred, rows.read, source)
    count, read = _cut(path, rows, layout.period, layout)
    return Traces(path, count, int(layout.period), layout, inferred, read, source)


@dataclass(frozen=True)
class _Rows:
    """An array of any shape as rows along its time axis. Only what is asked for is read."""

    array: Any
    axis: int
    parts_axis: int | None
    """The axis of length 2 that holds I and Q."""
    interleaved: bool
    """Whether I and Q are neighbours in time instead."""

    @classmethod
    def of(cls, path: Path, array: Any, axis: int, iq: bool) -> "_Rows":
        if not iq or array.dtype.kind == "c":
            return cls(array, axis, None, False)
        pairs = [i for i, size in enumerate(array.shape) if size == 2 and i != axis]
        if not pairs and array.shape[axis] % 2:
            raise InputError(
                f"iq is set, but the values of shape {array.shape} in {path} do not pair up"
            )
        return cls(array, axis, max(pairs, default=None), not pairs)

    @property
    def samples(self) -> int:
        return self.array.shape[self.axis] // (1 + self.interleaved)

    @property
    def count(self) -> int:
        return prod(self.array.shape[axis] for axis in self._counting)

    @property
    def _counting(self) -> list[int]:
        return [i for i in range(self.array.ndim) if i not in (self.axis, self.parts_axis)]

    def read(self, start: int, stop: int, span: tuple[int, int] | None = None) -> FloatArray:
        """(rows, samples): these rows, whole or within a `span` of samples."""
        index = [slice(None)] * self.array.ndim
        if span:
            index[self.axis] = slice(*(end * (1 + self.interleaved) for end in span))
        values = self._block(index, self._counting, start, stop)
        if self.interleaved:
            return values[:, 0::2] + np.complex64(1j) * values[:, 1::2]
        if self.parts_axis is None:
            return values
        return values[:, 0] + np.complex64(1j) * values[:, 1]

    def _block(self, index: list[slice], axes: list[int], start: int, stop: int) -> FloatArray:
        """Rows of the part of the array at `index`, whose `axes` are still whole."""
        inner = prod(self.array.shape[axis] for axis in axes[1:])
        first, last = start // inner, -(-stop // inner)

        def narrowed(low: int, high: int) -> list[slice]:
            return [slice(low, high) if [i] == axes[:1] else part for i, part in enumerate(index)]

        if inner > stop - start:  # Whole steps of this axis would be far more than is wanted.
            ends = [
                (n, max(start - n * inner, 0), min(stop - n * inner, inner))
                for n in range(first, last)
            ]
            pieces = [self._block(narrowed(n, n + 1), axes[1:], low, high) for n, low, high in ends]
            return np.concatenate(pieces)
        kept = [self.axis] if self.parts_axis is None else [self.parts_axis, self.axis]
        values = np.asarray(self.array[tuple(narrowed(first, last))])
        values = values.transpose(self._counting + kept)
        values = values.reshape(-1, *values.shape[-len(kept) :])
        return values[start - first * inner : stop - first * inner]


def _cut(
    path: Path, rows: _Rows, period: float, layout: Layout
) -> tuple[int, Callable[[int, int], FloatArray]]:
    """Cut each row, a channel, by the period. The traces of one period follow each other."""
    if layout.channel is not None and layout.channel >= rows.count:
        raise InputError(f"channel is {layout.channel}, but {path} has {rows.count}, from 0")
    first, channels = (0, rows.count) if layout.channel is None else (layout.channel, 1)
    samples = int(period)
    periods = int((rows.samples - layout.start - samples + 0.49) // period) + 1
    if periods < 1:
        raise InputError(f"{path} has {rows.samples} samples, less than a period of {period:g}")

    def read(start: int, stop: int) -> FloatArray:
        which, channel = np.divmod(np.arange(start, stop), channels)
        starts = layout.start + np.rint(which * period).astype(int)
        span = rows.read(first, first + channels, (int(starts[0]), int(starts[-1]) + samples))
        windows = np.lib.stride_tricks.sliding_window_view(span, samples, axis=1)
        return windows[channel, starts - starts[0]]

    return periods * channels, read
