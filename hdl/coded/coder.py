"""The range coder: from symbols to the digits of a frame's code."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.coded.carries import DIGITS
from sparserx.hdl.coded.shape import RANGE_BITS, CodedShape
from sparserx.hdl.coded.symbols import flush_bytes, symbol_port
from sparserx.hdl.coded.tables import Tables
from sparserx.hdl.multipliers import Multipliers, multiplier_cost
from sparserx.hdl.primitives import count, delay_line, held, kept_copy, registered
from sparserx.hdl.reload import LOAD
from sparserx.model.design.codec import PROBABILITY_BITS, symbol_edges

_FULL_WIDTH = (1 << RANGE_BITS) - 1
_BELOW_CODE = RANGE_BITS - 2
"""The bits of `low` that lie below the code's last byte, were the frame to end now."""
_NARROW, _NORMALISE, _PLACE, _ALIGN, _ADD = range(6, 11)
"""How many clocks after a symbol enters each step of its work is done."""


class RangeCoder(wiring.Component):
    """Codes each frame's symbols as docs/code.md defines, but leaves the carries unsettled.

    Only `width` feeds back: a multiplication in one clock and a shift in the next. `low` follows
    behind. It moves a byte at a time, and what is added to it is shifted to match.

    Ports:
        i (in, `symbol_port`): after each symbol, a clock for each byte that it can add, and at
            least two. After a frame's last, `word_bytes + flush_bytes + 1` clocks.
        o (out, `DIGITS`): a frame's last digit leaves `delay` clocks after its last symbol.
        load (in, `LOAD`): writes the table of a reloadable build.
    """

    def __init__(self, shape: CodedShape, multipliers: Multipliers) -> None:
        self._shape, self._multipliers = shape, multipliers
        super().__init__({"i": In(symbol_port(shape)), "o": Out(DIGITS), "load": In(LOAD)})

    @staticmethod
    def delay(shape: CodedShape) -> int:
        return shape.sizes.word_bytes + _ADD + flush_bytes(shape) + 1

    @staticmethod
    def multipliers(shape: CodedShape) -> int:
        return 2 + multiplier_cost(RANGE_BITS, shape.raw_bits)

    def _product(self, m: Module, width: Value, factor: Value, low_bits: int, name: str) -> Value:
        product = self._multipliers.combinational(width, factor)
        return registered(m, product[low_bits : len(width) + len(factor)], name)

    def _interval(self, m: Module, ends: Value) -> tuple[Value, Value, Value]:
        """At `_NARROW`: the symbol's start, its frequency, and that frequency's leading zeros."""
        i, symbols = self.i, len(symbol_edges(self._shape.sizes.word_bits)) - 1
        # The table holds only starts. A symbol stops at the next one's, read in the next clock.
        row = held(m, i.row, i.valid, "row")
        symbol = Signal.like(i.symbol, reset_less=True)
        following = Mux(ends | (symbol == symbols - 1), 0, symbol + 1)
        m.d.sync += symbol.eq(Mux(i.valid, i.symbol, following))
        tables = Tables(m, self._shape, self.load)
        (edge,) = tables.look_up("starts", PROBABILITY_BITS, Cat(row, symbol))
        starts = delay_line(m, edge, 3, "start")
        frequency = registered(m, (edge - starts[1])[:PROBABILITY_BITS], "difference")
        zeros = Signal(range(PROBABILITY_BITS), reset_less=True)
        for place, bit in enumerate(frequency):
            with m.If(bit):
                m.d.sync += zeros.eq(PROBABILITY_BITS - 1 - place)
        return starts[3], registered(m, frequency, "frequency"), zeros

    def _narrow(
        self, m: Module, frequency: Value, zeros: Value, valid: Value, ends: Value
    ) -> tuple[Value, Value]:
        """The range's width, and at `_PLACE`, how far a symbol has shifted it."""
        width = Signal(RANGE_BITS, init=_FULL_WIDTH)
        narrowed = self._product(m, width, frequency, PROBABILITY_BITS, "narrowed")
        # The product is as long as the frequency or a bit longer, which leaves little to search.
        zeros = registered(m, zeros, "known_zeros")
        nearly = (narrowed << zeros)[:RANGE_BITS]
        with m.If(ends):
            m.d.sync += width.eq(_FULL_WIDTH)
        with m.Elif(valid):
            m.d.sync += width.eq(Mux(nearly[-1], nearly, nearly << 1))
        return width, registered(m, zeros, "zeros_shifted") + registered(m, ~nearly[-1], "further")

    def _addend(self, m: Module, width: Value, start: Value, ends: Value) -> Value:
        """At `_ALIGN`: the symbol's start and the raw bits of the one before, times the width."""
        raw = Signal.like(self.i.raw)
        with m.If(self.i.valid | ends):
            m.d.sync += raw.eq(Mux(ends, 0, self.i.raw))
        earlier = delay_line(m, raw, _NORMALISE, "raw")[-1]
        widths = [kept_copy(m, width, f"width_for_{use}") for use in ("start", "raw")]
        start = registered(m, start, "old_start")
        for_start = self._product(m, widths[0], start, PROBABILITY_BITS, "for_start")
        for_raw = self._product(m, widths[1], earlier, 0, "for_raw")
        return registered(m, (for_start + for_raw)[: len(for_raw)], "addend")

    def _accumulate(self, m: Module, addend: Value, adds: Value, moves: Value, ends: Value) -> None:
        """Add to `low`, and then send `moves` of its bytes, one a clock."""
        o, flush = self.o, flush_bytes(self._shape)
        low = Signal(_BELOW_CODE + 8 * flush + 1)
        pending = Signal(max(flush, len(self.i.raw) // 8 + 3))
        moving = pending[0]
        m.d.sync += [
            pending.eq(Mux(adds, ~(-1 << moves), pending >> 1)),
            low.eq(Mux(moving, low[:-9].shift_left(8), low) + addend),
        ]
        done = delay_line(m, ends, flush, "flushing", reset=True)[-1]
        with m.If(done):
            m.d.sync += low.eq(0)
        # The first bytes to leave lie before the code's start.
        begun = Signal()
        _, skipped = count(m, flush - 1, moving & ~begun, "skipped")
        m.d.sync += [
            begun.eq((begun | (moving & skipped)) & ~done),
            o.valid.eq(moving & begun),
            o.last.eq(done),
        ]
        digit = registered(m, low[-9:], "digit")
        m.d.comb += [o.byte.eq(digit[:8]), o.carry.eq(digit[8])]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, i = self._shape, self.i
        # A frame ends with one more step, whose start is 0, to add the last symbol's raw bits.
        ending = delay_line(m, i.last, shape.sizes.word_bytes, "last", reset=True)[-1]
        ends = delay_line(m, ending, _ADD, "ends", reset=True)
        steps = delay_line(m, i.valid | ending, _ADD, "steps", reset=True)
        start, frequency, zeros = self._interval(m, ending)
        width, shift = self._narrow(m, frequency, zeros, steps[_NORMALISE], ends[_NORMALISE])
        addend = self._addend(m, width, start, ending)

        # The code's length in bits, plus 1, modulo 8. It gains a byte as this wraps.
        place = Signal(3, init=1)
        moved = place + shift + delay_line(m, i.raw_bits, _PLACE, "raw_bits")[-1]
        with m.If(steps[_PLACE]):
            m.d.sync += place.eq(Mux(ends[_PLACE], 1, moved))
        moves = registered(m, Mux(ends[_PLACE], flush_bytes(shape), moved[3:6]), "moves")
        aligned = Signal(len(addend) + 7)
        alignment = registered(m, ~place, "alignment")
        with m.If(steps[_ALIGN]):
            m.d.sync += aligned.eq(addend << alignment)
        with m.Else():
            # The code is `low` rounded up. This is added as the first byte of the flush leaves.
            m.d.sync += aligned.eq(Mux(ends[_ADD], ((1 << _BELOW_CODE) - 1) << 8, 0))
        moves = registered(m, moves, "moves_due")
        self._accumulate(m, aligned, steps[_ADD], moves, ends[_ADD])

        status = delay_line(m, i.status, _ADD, "status")[-1]
        m.d.comb += self.o.status.eq(held(m, status, ends[_ADD], "ended_status"))
        return m
