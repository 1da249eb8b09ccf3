"""The filter bank of a coded front end."""

from typing import Any

from amaranth.hdl import Array, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.coded.baseline import BaselineFinder
from sparserx.hdl.coded.shape import CodedShape
from sparserx.hdl.coded.stores import FrameStore, Pacer, frame_port
from sparserx.hdl.coded.sums import WeightedSum
from sparserx.hdl.coded.tables import Tables
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, delay_line, held, registered
from sparserx.hdl.reload import LOAD
from sparserx.model.design.arithmetic import round_shift
from sparserx.model.design.codec import FINE_BITS
from sparserx.model.status import TUSER_BITS

_VALUE_DELAY = FrameStore.delay + 1
"""Clocks from a read of the store to the filter's input."""


def _sum_delay(shape: CodedShape) -> int:
    bank = shape.codec.bank
    return WeightedSum.least_delay(bank.taps.shape[1], shape.filter_clocks, bank.tap_bits)


def stepped_word(
    m: Module, shape: CodedShape, tables: Tables, size: Value, negative: Value
) -> Value:
    """A fine size and its sign as a whole number of steps, two clocks later."""
    size = (size + tables.setting("rounding", FINE_BITS))[FINE_BITS:]
    size = registered(m, size[: shape.sizes.word_bits - 1], "size")
    word = Signal(signed(shape.sizes.word_bits), reset_less=True)
    m.d.sync += word.eq(Mux(registered(m, negative, "sign"), -size, size))
    return word


class FilterBank(wiring.Component):
    """Stores each frame, takes its baseline from it, and gives the words of `link.bank.filtered`.

    The filters wrap round, so a pass starts near the frame's end. It fills their window during the
    pass's `lead`, and then reads one more value for each word that it gives.

    Ports:
        i (in, `frame_port`): ADC codes, committed with the last. The header is the status.
        o (out, `frame_port`): the shape's `fine` words, `filter_clocks` apart, and its `header`.
        opens (out, 1): `lead` clocks before a frame's first word. The header is steady from the
            next clock until the next frame opens.
        go (in, 1): while it is low, no further word or frame starts. One takes `delay` clocks.
        load (in, `LOAD`): writes the taps and the settings of a reloadable build.
    """

    def __init__(self, shape: CodedShape, multipliers: Multipliers, lead: int) -> None:
        self._shape, self._multipliers, self._lead = shape, multipliers, lead
        self._sample = data.ArrayLayout(signed(shape.codec.bank.input_bits), shape.codec.bank.parts)
        i, o = frame_port(self._sample, TUSER_BITS), frame_port(shape.fine, shape.header)
        super().__init__({"i": In(i), "o": Out(o), "opens": Out(1), "go": In(1), "load": In(LOAD)})

    @staticmethod
    def delay(shape: CodedShape) -> int:
        return _VALUE_DELAY + _sum_delay(shape) + 3

    def _store(self, m: Module) -> FrameStore:
        shape, bank, i = self._shape, self._shape.codec.bank, self.i
        m.submodules.store = store = FrameStore(self._sample, bank.samples, shape.header)
        wait = BaselineFinder.delay if bank.baseline else 0
        m.d.comb += [
            i.room.eq(store.i.room),
            i.roomy.eq(store.i.roomy),
            store.i.claim.eq(i.claim),
            store.i.valid.eq(i.valid),
            store.i.word.eq(i.word),
            store.i.commit.eq(delay_line(m, i.commit, wait, "commit", reset=True)[-1]),
            store.i.header.status.eq(delay_line(m, i.header, wait, "status")[-1]),
        ]
        if bank.baseline:
            m.submodules.baseline = finder = BaselineFinder(shape, bank.baseline)
            wiring.connect(m, wiring.flipped(self.load), finder.load)
            m.d.comb += [
                finder.valid.eq(i.valid),
                finder.sample.eq(i.word),
                store.i.header.baselines.eq(finder.baselines),
            ]
        return store

    def _reads(self, m: Module, pacer: Pacer) -> tuple[Value, Value]:
        """Whether a value is read in this clock, and its place in the frame."""
        bank, words = self._shape.codec.bank, self._shape.codec.words
        filling = Signal()
        if window := bank.taps.shape[1] - 1:
            _, filled = count(m, window, filling, "filled")
            m.d.sync += filling.eq(pacer.start | (filling & ~filled))
        reads = filling | pacer.tick
        place = Signal(range(max(words, 2)), reset_less=True)
        with m.If(pacer.start):
            m.d.sync += place.eq(-(bank.span // 2) * bank.bands % words)
        with m.Elif(reads):
            m.d.sync += place.eq(Mux(place == words - 1, 0, place + 1))
        return reads, place

    def _value(self, m: Module, store: FrameStore, place: Value, header: Any) -> Value:
        """The filter's input, `_VALUE_DELAY` clocks after its place is read."""
        shape, bank, tables = self._shape, self._shape.codec.bank, Tables(m, self._shape, self.load)
        fraction, code = shape.sizes.fraction_bits, signed(bank.input_bits)
        part, sample = place[: bank.parts - 1], place[bank.parts - 1 :]
        m.d.comb += store.address.eq(sample)
        left = tables.setting("baseline_left", 5) if bank.baseline else 0
        levels, fills = [], []
        for n, own in enumerate(header.baselines):
            levels.append(Signal(signed(shape.value_bits), name=f"level_{n}", reset_less=True))
            offset = tables.setting(f"offset_{n}", code).shift_left(fraction)
            m.d.sync += levels[n].eq(offset + (own << left))
            fills.append(tables.setting(f"fill_{n}", code).shift_left(fraction))

        parts = delay_line(m, part, 2, "part") if bank.parts > 1 else [0] * 3
        taken = Array(levels)[parts[1]]
        if bank.padding:
            padded = registered(m, sample >= bank.samples - bank.padding, "padded")
            taken = Mux(padded, Array(fills)[parts[1]], taken)
        value = Signal(signed(shape.value_bits), reset_less=True)
        m.d.sync += value.eq(
            store.word[parts[2]].shift_left(fraction) - registered(m, taken, "taken")
        )
        if bank.samples % bank.stride:
            with m.If(delay_line(m, sample >= bank.samples, 2, "beyond")[-1]):
                m.d.sync += value.eq(0)
        return value

    def _window(self, m: Module, value: Value, comes: Value, last: Value) -> Value:
        """The values that the filters cover, which move on a whole block at a time.

        `comes` and `last` are a clock before their value.
        """
        bank, bits = self._shape.codec.bank, len(value)
        window = Signal(bits * bank.taps.shape[1], reset_less=True)
        block = value
        if bank.bands > 1:
            gathered = Signal(bits * (bank.bands - 1), reset_less=True)
            block = Cat(gathered, value)
            with m.If(registered(m, comes, "arrives")):
                m.d.sync += gathered.eq(block[bits:])
        # A pass ends one value short of a whole block.
        _, whole = count(m, bank.bands, comes, "band", restart=last)
        with m.If(registered(m, comes & whole, "moves")):
            m.d.sync += window.eq(Cat(window[len(block) :], block))
        return window

    def _fine(self, m: Module, total: Value) -> None:
        """Round the sum and split off its sign, in three clocks."""
        shape, word = self._shape, self.o.word
        left = Tables(m, shape, self.load).setting("sum_left", range(shape.longest_shift + 4))
        moved = Signal(signed(shape.longest_shift + shape.fine.size), reset_less=True)
        fine = Signal(signed(shape.fine.size), reset_less=True)
        m.d.sync += [moved.eq(total << left), fine.eq(round_shift(moved, shape.longest_shift))]
        m.d.comb += word.eq(registered(m, Cat(abs(fine)[:-1], fine[-1]), "sign_and_size"))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, bank, o = self._shape, self._shape.codec.bank, self.o
        store = self._store(m)
        m.submodules.pacer = pacer = Pacer(shape.codec.words, self._lead, shape.filter_clocks)
        m.submodules.sums = sums = WeightedSum(
            shape,
            "taps",
            self._multipliers,
            values=data.ArrayLayout(signed(shape.value_bits), bank.taps.shape[1]),
            weight=signed(bank.tap_bits),
            sum_bits=shape.longest_shift + shape.fine.size,
            delay=_sum_delay(shape),
        )
        wiring.connect(m, wiring.flipped(self.load), sums.load)
        header = shape.header(held(m, store.header, pacer.start, "header"))
        reads, place = self._reads(m, pacer)
        value = self._value(m, store, place, header)
        ticks, lasts, opens = (
            delay_line(m, flag, self.delay(shape), flag.name, reset=True)
            for flag in (pacer.tick, pacer.last, pacer.opens)
        )
        comes = delay_line(m, reads, _VALUE_DELAY - 1, "comes", reset=True)[-1]
        self._fine(m, sums.sum)
        # At a word a clock, the pacer is idle before the store has let the frame go.
        idle = pacer.idle if shape.filter_clocks > 1 else pacer.idle & ~pacer.last
        m.d.comb += [
            pacer.start.eq(idle & store.ready & o.room & self.go),
            pacer.clocks.eq(shape.filter_clocks),
            pacer.go.eq(self.go),
            store.release.eq(pacer.last),
            sums.start.eq(ticks[_VALUE_DELAY]),
            sums.values.eq(self._window(m, value, comes, lasts[_VALUE_DELAY - 1])),
            self.opens.eq(opens[-1]),
            o.claim.eq(pacer.opens),
            o.valid.eq(ticks[-1]),
            o.commit.eq(lasts[-1]),
            o.header.eq(held(m, header, opens[-1], "leaving")),
        ]
        return m
