"""Finds each frame's baseline while the frame is being stored."""

from amaranth.hdl import Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.coded.shape import CodedShape
from sparserx.hdl.coded.tables import Tables, clamped
from sparserx.hdl.primitives import count, delay_line, held, registered
from sparserx.hdl.reload import LOAD
from sparserx.model.design.arithmetic import round_shift
from sparserx.model.design.codec import Baseline


class BaselineFinder(wiring.Component):
    """Gives the mean of a frame's flattest window, as `link.bank.baselines` does.

    Ports:
        valid (in, 1), sample (in, parts x `input_bits`): whole frames, at up to a sample a clock.
        baselines (out, as in the shape's `header`): `delay` clocks after a frame's last sample.
        load (in, `LOAD`): writes the settings of a reloadable build.
    """

    delay = 7

    def __init__(self, shape: CodedShape, baseline: Baseline) -> None:
        self._shape, self._window, bank = shape, baseline.window, shape.codec.bank
        self._windows = (bank.samples - bank.padding) // baseline.window
        sample = data.ArrayLayout(signed(bank.input_bits), bank.parts)
        baselines = shape.header["baselines"].shape
        super().__init__(
            {"valid": In(1), "sample": In(sample), "baselines": Out(baselines), "load": In(LOAD)}
        )

    def _flattest(
        self, m: Module, code: Value, valid: Value, first: Value, ends: list[Value], early: Value
    ) -> Value:
        """Whether the window that ended two clocks ago is the flattest of its frame so far."""
        least = Signal.like(code, name="least", reset_less=True)
        most = Signal.like(code, name="most", reset_less=True)
        with m.If(valid & (first | (code < least))):
            m.d.sync += least.eq(code)
        with m.If(valid & (first | (code > most))):
            m.d.sync += most.eq(code)
        swing = registered(m, (most - least)[: len(code)], "swing")
        best = Signal.like(swing, name="best", reset_less=True)
        better = ends[2] & (early | (swing < best))
        with m.If(better):
            m.d.sync += best.eq(swing)
        return better

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, bank, tables = self._shape, self._shape.codec.bank, Tables(m, self._shape, self.load)
        bits = self._window.bit_length() - 1
        place, _ = count(m, bank.samples, self.valid, "place")
        within, number = place[:bits], place[bits:]
        valid = registered(m, self.valid, "valid")
        first = registered(m, within == 0, "first")
        whole = self.valid & within.all() & (number < self._windows)
        ends = delay_line(m, whole, 3, "ends")[1:]
        early = delay_line(m, number == 0, 3, "early")[-1]
        window_left = tables.setting("window_left", 5)
        high = tables.setting("baseline_high", shape.sizes.word_bits - 1)

        for part, sample in enumerate(self.sample):
            offset = tables.setting(f"offset_{part}", signed(bank.input_bits))
            code = registered(m, (sample - offset)[: len(sample) + 1].as_signed(), f"code_{part}")
            total = Signal(signed(len(code) + bits), name=f"total_{part}", reset_less=True)
            with m.If(valid):
                m.d.sync += total.eq(Mux(first, 0, total) + code)
            keeps = ends[2]
            if self._windows > 1:
                keeps = self._flattest(m, code, valid, first, ends, early)
            kept = held(m, registered(m, total, f"ended_{part}"), keeps, f"kept_{part}")
            moved = registered(m, kept << window_left, f"moved_{part}")
            mean = round_shift(moved, bits + shape.sizes.baseline_shift)
            word = registered(m, mean[: len(code) + 4].as_signed(), f"mean_{part}")
            m.d.sync += self.baselines[part].eq(clamped(word, high))
        return m
