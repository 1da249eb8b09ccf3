"""The core's tables. One whose rows repeat stores a single period of them."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, model_validator

from sparserx.model.arrays import FloatArray, IntArray, multiply_parts
from sparserx.model.design.arithmetic import signed_bits
from sparserx.model.design.base import Integers, Record

__all__ = ["MAX_TABLE_SHIFT", "Repeat", "Table", "toeplitz_stride"]

MAX_TABLE_SHIFT = 31
_LONGEST = 1 << 16
_MOST_SPARE = 4
"""A Toeplitz table's ring is at most this many times as long as its positions."""


class Repeat(Record):
    """Where the stored rows go. Row `i` is stored row `i % period`, from column `start(i)` on.

    A Toeplitz table's rows go once round a ring of columns, and a banded table's are short.

    >>> Repeat(rows=2, columns=4, period=1, width=2, first=-1).expanded(np.array([[7, 8]]))
    array([[8, 0, 0, 0],
           [7, 8, 0, 0]])
    """

    rows: int = Field(ge=1, le=_LONGEST)
    columns: int = Field(ge=1, le=_LONGEST)
    period: int = Field(ge=1, le=_LONGEST)
    width: int = Field(ge=1, le=_LONGEST)
    """Of a stored row."""
    first: int = Field(default=0, ge=-_LONGEST, le=_LONGEST)
    slope: int = Field(default=1, ge=1, le=_LONGEST)
    """Rows for each column that they move to the right."""
    ring: tuple[int, int] | None = None
    """The first column of a circle, and its length. Other entries past an end are dropped."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ring and not (self.ring[0] >= 0 and self.width <= self.ring[1] <= _LONGEST):
            raise ValueError("a table's ring must hold a whole row")
        return self

    @classmethod
    def toeplitz(cls, outputs: int, positions: int, stride: int) -> tuple[Self, Self]:
        """Those of the transform `B` and of `G`, for an `A` with this `toeplitz_stride`."""
        both, ring = {"rows": positions, "period": stride}, stride * outputs
        transform = {"columns": outputs, "width": outputs, "ring": (0, outputs), "slope": stride}
        model = {"columns": positions, "width": ring, "ring": (0, ring)}
        return cls.model_validate(both | transform), cls.model_validate(both | model)

    def start(self, rows: IntArray) -> IntArray:
        """The column of each row's first entry, before it wraps."""
        return self.first + rows // self.slope

    def wrapped(self, columns: IntArray) -> IntArray:
        return columns if self.ring is None else self.ring[0] + columns % self.ring[1]

    def _places(self) -> tuple[tuple[IntArray, IntArray], tuple[IntArray, IntArray]]:
        """Each entry's row and column in the whole table, and then in the stored one."""
        rows, entries = np.indices((self.rows, self.width))
        columns = self.wrapped(self.start(rows) + entries)
        inside = (columns >= 0) & (columns < self.columns)
        rows, entries, columns = rows[inside], entries[inside], columns[inside]
        return (rows, columns), (rows % self.period, entries)

    def expanded(self, stored: FloatArray) -> FloatArray:
        """(rows, columns, ...) from (period, width, ...)."""
        whole, (place, source) = (
            np.zeros((self.rows, self.columns, *stored.shape[2:]), stored.dtype),
            self._places(),
        )
        whole[place] = stored[source]
        return whole

    def folded(self, whole: FloatArray) -> FloatArray:
        """The (period, width) rows whose expansion is nearest to a (rows, columns) matrix."""
        place, source = self._places()
        sums, counts = (np.zeros((self.period, self.width), kind) for kind in (whole.dtype, int))
        np.add.at(sums, source, whole[place])
        np.add.at(counts, source, 1)
        return sums / counts.clip(min=1)


def toeplitz_stride(matrix: FloatArray) -> int | None:
    """The `D` for which entry (i, j) depends only on `D i - j`, modulo `D` times the rows."""
    outputs, positions = matrix.shape
    least, tolerance = -(-positions // outputs), 1e-9 * abs(matrix).max()
    for stride in range(least, min(_MOST_SPARE * least, positions // 2) + 1):
        if abs(matrix[1:, stride:] - matrix[:-1, :-stride]).max(initial=0) <= tolerance:
            repeat, _ = Repeat.toeplitz(outputs, positions, stride)
            if abs(repeat.expanded(repeat.folded(matrix.T)) - matrix.T).max() <= tolerance:
                return stride
    return None


class Table(Record):
    """Its product with words is `saturate(round_shift(table.times(words), shift))`."""

    values: Integers
    """(rows, columns, parts), or with `repeat`, (period, width, parts).

    Four parts are a real 2 x 2 matrix by rows, for I and Q that are not filtered alike.
    """
    shift: int = Field(ge=0, le=MAX_TABLE_SHIFT)
    repeat: Repeat | None = Field(default=None, json_schema_extra={"format": 2})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values.ndim != 3 or not self.values.size or self.bits > 24:
            raise ValueError("a table is (rows, columns, parts) words of at most 24 bits")
        if self.repeat and self.values.shape[:2] != (self.repeat.period, self.repeat.width):
            raise ValueError("a table that repeats holds one period of its rows")
        return self

    @cached_property
    def bits(self) -> int:
        return signed_bits(int(abs(self.values).max()))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        if self.repeat:
            return self.repeat.rows, self.repeat.columns
        return self.values.shape[0], self.values.shape[1]

    @property
    def parts(self) -> int:
        return min(self.values.shape[2], 2)

    @cached_property
    def dense(self) -> IntArray:
        """(rows, columns, parts), with every row written out."""
        return self.repeat.expanded(self.values) if self.repeat else self.values

    def times(self, words: IntArray) -> IntArray:
        """The exact (frames, rows, parts) products with (frames, columns, parts) words."""
        repeat = self.repeat
        if repeat is None or repeat.slope > 1 or 8 * repeat.width > repeat.columns:
            return multiply_parts(self.dense, words)
        # Some periods at once make a small dense table, which slides along the words.
        size = repeat.period * -(-repeat.width // repeat.period)
        width, blocks = size + repeat.width - 1, -(-repeat.rows // size)
        block = repeat.replace(rows=size, columns=width, first=0, ring=None).expanded(self.values)
        columns = repeat.wrapped(repeat.first + np.arange((blocks - 1) * size + width))
        inside = (columns >= 0) & (columns < repeat.columns)
        line = words.take(columns, axis=1, mode="clip") * inside[:, np.newaxis]
        windows = sliding_window_view(line, width, axis=1)[:, ::size].swapaxes(2, 3)
        products = multiply_parts(block, windows.reshape(-1, width, self.parts))
        return products.reshape(len(words), blocks * size, self.parts)[:, : repeat.rows]
