"""The filters of a banded core: their widths, lanes and weights, and the time that a pass takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from amaranth.utils import ceil_log2

from sparserx.hdl.core.shape import CoreShape
from sparserx.hdl.multipliers import multiplier_cost
from sparserx.hdl.sums import SumOfProducts, in_lanes, lanes_for, paces
from sparserx.model.arrays import IntArray, real_matrix
from sparserx.model.design.arithmetic import signed_bits
from sparserx.model.design.tables import Repeat, Table

_STORED_POSITIONS = 2048
"""An engine holds several frames only while they have this many positions in all."""


class Sweep(NamedTuple):
    """The ticks of one pass. The last of them give the elements."""

    first_row: int
    """The tick that gives row 0 of the residual. Those before it fill the first filter."""
    ticks: int


@dataclass(frozen=True)
class BandShape(CoreShape):
    """`lanes` are the products that the `forward` filter makes at once, for each part of a word.

    `pass_delay` leaves out the filters, whose delay follows from the lanes.
    """

    @property
    def _tables(self) -> dict[str, list[Table]]:
        transform, model, back = self.core.tables
        return {"forward": [transform, model], "back": [back]}

    @property
    def repeats(self) -> list[Repeat]:
        return [table.repeat for table in self.core.tables if table.repeat]

    @property
    def ring(self) -> tuple[int, int]:
        """The first input word after the header, and how many there are."""
        return self.repeats[0].ring or (0, self.core.inputs)

    @cached_property
    def widths(self) -> dict[str, int]:
        transform, model, back = self.repeats
        return {"forward": max(transform.width, model.width), "back": back.width}

    def _terms(self, name: str) -> int:
        return self.widths[name] * self.core.parts

    @property
    def pace(self) -> int:
        """Clocks for each position."""
        return -(-self._terms("forward") // self.lanes)

    @property
    def useful_lanes(self) -> list[int]:
        terms = self._terms("forward")
        return [lanes_for(terms, pace) for pace in reversed(paces(terms, 1))]

    def lanes_of(self, name: str) -> int:
        return lanes_for(self._terms(name), self.pace)

    def is_constant(self, name: str) -> bool:
        """Whether each lane has only one weight, and so is a few adders."""
        return name == "back" and self.lanes_of(name) == self._terms(name)

    def _bits(self, name: str) -> int:
        return max(table.bits for table in self._tables[name])

    def _rows(self, name: str) -> IntArray:
        """(rows, parts, terms): the transform's period and then the model's row, or `back`'s."""
        spare = [self.widths[name] - table.values.shape[1] for table in self._tables[name]]
        pairs = zip(self._tables[name], spare, strict=True)
        rows = [real_matrix(np.pad(table.values, [(0, 0), (0, n), (0, 0)])) for table, n in pairs]
        return np.concatenate(rows).reshape(-1, self.core.parts, self._terms(name))

    @cached_property
    def weights(self) -> dict[str, list[IntArray]]:
        """For each filter and part, (rows x phases, lanes). Each row starts at a power of two."""
        weights: dict[str, list[IntArray]] = {name: [] for name in self.widths}
        for name, parts in weights.items():
            for rows in self._rows(name).swapaxes(0, 1):
                lanes = in_lanes(rows, self.pace)
                spare = (1 << ceil_log2(lanes.shape[1])) - lanes.shape[1]
                parts.append(
                    np.pad(lanes, [(0, 0), (0, spare), (0, 0)]).reshape(-1, lanes.shape[2])
                )
        return weights

    def stored_tables(self, core: object) -> dict[str, tuple[IntArray, int]]:
        return {
            f"{name}_{part}": (rows, self._bits(name))
            for name, parts in self.weights.items()
            for part, rows in enumerate(parts)
        }

    def sum_bits(self, name: str) -> int:
        return signed_bits(
            max(int(abs(self._rows(name)).sum(axis=2).max()), 1) << self.core.word_bits - 1
        )

    def filter_delay(self, name: str) -> int:
        return SumOfProducts.least_delay(self._terms(name), self.pace, self._bits(name))

    @property
    def product_delay(self) -> int:
        """Clocks from a tick to its element."""
        fetch, finish, send = 2, 6, 2
        return fetch + finish + send + sum(map(self.filter_delay, self.widths))

    @property
    def sweep(self) -> Sweep:
        back = self.repeats[-1]
        first_row = max(self.widths["forward"] - 1, -back.first)
        return Sweep(first_row, first_row + back.first + back.width - 1 + back.rows)

    @property
    def stored_bits(self) -> int:
        return self.core.table_bits

    @property
    def _product_multipliers(self) -> int:
        return self.core.parts * sum(
            self.lanes_of(name) * multiplier_cost(self.core.word_bits, self._bits(name))
            for name in self.widths
            if not self.is_constant(name)
        )

    def _passes(self, iterations: int, listed: int) -> list[tuple[int, int]]:
        clocks = self.sweep.ticks * self.pace
        return [(1, clocks), (iterations - 1, clocks)]

    @property
    def _ring_delay(self) -> int:
        return self.pass_delay + self.product_delay

    @property
    def _drain(self) -> int:
        return 0

    @property
    def _most_slots(self) -> int:
        return min(max(_STORED_POSITIONS >> self.index_bits, 1), super()._most_slots)
