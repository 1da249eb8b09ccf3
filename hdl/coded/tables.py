"""A design's numbers in hardware: constants, or in a reloadable build, registers and RAM."""

from typing import Any

import numpy as np
from amaranth.hdl import Const, Module, Mux, Shape, ShapeLike, Signal, Value
from amaranth.lib import data
from amaranth.utils import ceil_log2

from sparserx.hdl.coded.shape import CodedShape
from sparserx.hdl.primitives import add_ram, delay_line, registered
from sparserx.hdl.reload import loads
from sparserx.model.arrays import IntArray

_SETTINGS = 0
"""The first of `CodedShape.regions`. The tables follow in order."""
_DEEP_BITS = 11
"""A table with this many address bits fills whole block RAMs."""


class Tables:
    """Gives module `m` the shape's settings and tables. `load` is its `LOAD` port."""

    def __init__(self, m: Module, shape: CodedShape, load: Any) -> None:
        self._m, self._shape, self._load = m, shape, load

    def setting(self, name: str, any_value: ShapeLike) -> Value:
        """One of `CodedShape.settings`. `any_value` holds it for any design that loads."""
        settings, load = self._shape.own_settings, self._load
        if not self._shape.reloadable:
            return Const(settings[name])
        register = Signal(any_value, init=settings[name], name=name, reset_less=True)
        with self._m.If(loads(load, _SETTINGS) & (load.address == list(settings).index(name))):
            self._m.d.sync += register.eq(load.data)
        return register

    def look_up(self, name: str, any_value: ShapeLike, row: Value) -> list[Value]:
        """Each lane of a row of one of `CodedShape.tables`, two clocks later."""
        if self._shape.reloadable:
            return self._loaded(name, any_value, row)
        table = self._shape.own_tables[name]
        bits = len(table).bit_length() - 1
        if bits < _DEEP_BITS or not 0 < len(table) - (1 << bits) <= 1 << (bits - 2):
            return self._constant(name, table, row)
        # A few rows past a power of two would cost another block RAM, and a slow choice after it.
        most = self._constant(name, table[: 1 << bits], row[:bits])
        rest = np.resize(table[1 << bits :], (1 << ceil_log2(len(table) - (1 << bits)), len(most)))
        rests = self._constant(f"{name}_rest", rest, row[: ceil_log2(len(rest))])
        beyond = delay_line(self._m, row[bits], 2, f"{name}_beyond")[-1]
        return [Mux(beyond, *pair) for pair in zip(rests, most, strict=True)]

    def _constant(self, name: str, table: IntArray, row: Value) -> list[Value]:
        """One wide table, in which each lane is only as long as its entries."""
        entries = [range(min(lane.min(), 0), max(lane.max(), 1) + 1) for lane in table.T]
        layout = data.StructLayout({f"lane_{n}": Shape.cast(r) for n, r in enumerate(entries)})
        rows = [dict(zip(layout.members, words, strict=True)) for words in table.tolist()]
        read = add_ram(self._m, name, layout, max(len(rows), 2), rows, constant=True).read_port()
        self._m.d.comb += read.addr.eq(row)
        # A bit that is 1 in every row must start as 1. Else it stays a register, and synthesis
        # merges all such registers of the chip into one.
        words = Signal(layout, name=f"{name}_row", init=rows[0], reset_less=True)
        self._m.d.sync += words.eq(read.data)
        return [words[lane] for lane in layout.members]

    def _loaded(self, name: str, any_value: ShapeLike, row: Value) -> list[Value]:
        m, load, tables = self._m, self._load, self._shape.own_tables
        table, region = tables[name], 1 + list(tables).index(name)
        bits = ceil_log2(len(table))
        depth = max(len(table) if table.shape[1] == 1 else 1 << bits, 2)
        words = []
        for number, lane in enumerate(table.T):
            ram = add_ram(m, f"{name}_{number}", any_value, depth, lane.tolist())
            write, read = ram.write_port(), ram.read_port()
            m.d.comb += [
                write.addr.eq(load.address[:bits]),
                write.data.eq(load.data),
                write.en.eq(loads(load, region) & (load.address[bits:] == number)),
                read.addr.eq(row),
            ]
            words.append(registered(m, read.data, f"{name}_lane_{number}"))
        return words


def clamped(value: Value, high: Value) -> Value:
    """`value` saturated to the signed word whose greatest value is `high`."""
    negative = value[-1]
    size = Mux(negative, ~value, value).as_unsigned()
    return Mux((size | high) != high, Mux(negative, -1 - high, high), value)
