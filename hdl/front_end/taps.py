"""Hands each lane its taps."""

import numpy as np
from amaranth.hdl import Array, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.front_end.shape import FrontEndShape, stored_taps
from sparserx.hdl.primitives import add_ram, count, delay_line, registered
from sparserx.hdl.reload import LOAD, loaded, loads
from sparserx.model.arrays import IntArray

_TAP_STARTS, _TAPS = 1, 2
"""Positions in `FrontEndShape.regions`."""

_ROWS_PER_REGISTER = 32
"""About how many rows of a table cost as much as one more register in a delay line."""


class TapStore(wiring.Component):
    """Gives lane `l` the tap for a sample `delay + l` clocks after that sample's `valid`.

    A lane needs the taps that the lane before it had `stride` samples ago. So with a short stride
    and one pass, there is one table, and the taps move along a delay line that each frame's end
    sets back to its constants. Otherwise each lane has a table.

    Ports:
        valid (in, 1): a sample is here.
        clear (in, 1): the sample ends a pass, or a reset has just ended.
        taps (out, lanes x parts x `tap_bits`): one for each lane.
        load (in, `LOAD`): writes the tables of a reloadable front end.
    """

    delay = 3

    def __init__(self, shape: FrontEndShape) -> None:
        self._shape = shape
        super().__init__(
            {
                "valid": In(1),
                "clear": In(1),
                "taps": Out(data.ArrayLayout(shape.tap, shape.lanes)),
                "load": In(LOAD),
            }
        )

    def _row(self, m: Module, starts: list[int]) -> Value:
        """The table row of the sample that is here."""
        shape = self._shape
        sample = Signal(range(shape.samples), reset_less=True)
        with m.If(self.clear):
            m.d.sync += sample.eq(0)
        with m.Elif(self.valid):
            m.d.sync += sample.eq(sample + 1)
        row = Signal(range(shape.rows))
        if shape.passes == 1:
            m.d.comb += row.eq(sample)
            return row
        firsts: list[int | Value] = list(starts)
        if shape.reloadable:
            firsts = loaded(m, self.load, _TAP_STARTS, [row.shape()] * len(starts), starts, "start")
        number, _ = count(m, shape.passes, self.valid & self.clear, "pass")
        m.d.comb += row.eq(Array(firsts)[number] + sample)
        return row

    def _narrow_table(self, m: Module, lane: int, taps: IntArray, row: Value) -> Value:
        """A constant table in LUTs, whose look-up is split between the two clocks."""
        groups = np.resize(taps, (-(-len(taps) // 4), 4, taps.shape[1]))
        group = data.ArrayLayout(self._shape.tap, 4)
        read = add_ram(m, f"table_{lane}", group, len(groups), groups.tolist()).read_port()
        m.d.comb += read.addr.eq(row[2:])
        return registered(m, read.data[registered(m, row[:2], f"column_{lane}")], f"tap_{lane}")

    def _table(self, m: Module, lane: int, taps: IntArray, row: Value) -> Value:
        shape = self._shape
        if shape.tap.size <= 2 and shape.rows > 4 and not shape.reloadable:
            return self._narrow_table(m, lane, taps, row)
        table = add_ram(
            m, f"table_{lane}", shape.tap, shape.rows, taps.tolist(), constant=not shape.reloadable
        )
        read = table.read_port()
        m.d.comb += read.addr.eq(row)
        if shape.reloadable:
            write, bits = table.write_port(granularity=1), ceil_log2(shape.rows)
            parts = shape.design.parts
            for part in range(parts):
                chosen = self.load.address[bits:] == lane * parts + part
                m.d.comb += write.en[part].eq(loads(self.load, _TAPS) & chosen)
                m.d.comb += write.data[part].eq(self.load.data)
            m.d.comb += write.addr.eq(self.load.address)
        return registered(m, read.data, f"tap_{lane}")

    def _pass_along(self, m: Module, tap: Value) -> list[Value]:
        """Each lane's tap leaves from a plain register, which can sit beside its multiplier."""
        shape, stride = self._shape, self._shape.design.filter.stride
        valid, clear = (
            delay_line(m, flag, self.delay + shape.lanes - 2, flag.name)[self.delay - 1 :]
            for flag in (self.valid, self.clear)
        )
        taps = [registered(m, tap, "lane_0")]
        for lane in range(1, shape.lanes):
            tap, lags = taps[-1], stride * (lane - 1) + np.arange(1, stride + 1)
            for age, first in enumerate(stored_taps(shape.design, lags).tolist()):
                older = Signal(len(tap), name=f"tap_{lane}_{age}", reset_less=True)
                with m.If(clear[lane]):
                    m.d.sync += older.eq(shape.tap.const(first))
                with m.Elif(valid[lane]):
                    m.d.sync += older.eq(tap)
                tap = older
            taps.append(registered(m, tap, f"lane_{lane}"))
        return taps

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape = self._shape
        starts, table = shape.tap_table(shape.design)
        row = self._row(m, starts)
        short = (shape.design.filter.stride + 1) * _ROWS_PER_REGISTER <= max(shape.rows, 64)
        if short and shape.passes == 1 and not shape.reloadable:
            taps = self._pass_along(m, self._table(m, 0, table[:, 0], row))
        else:
            rows = delay_line(m, row, shape.lanes, "row")[1:]
            taps = [self._table(m, lane, table[:, lane], row) for lane, row in enumerate(rows)]
        m.d.comb += [self.taps[lane].eq(tap) for lane, tap in enumerate(taps)]
        return m
