"""The front end's arithmetic for one channel: a systolic row of accumulators."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.front_end.shape import FrontEndShape
from sparserx.hdl.timing import delay_line, registered

__all__ = ["Lanes"]

_LUT_INPUTS = 4


class Lanes(wiring.Component):
    """Sums tap times sample in each lane. It never stalls, and `clear` is its only reset.

    Samples move one lane a clock, so no signal fans out and the lanes finish in turn. A lane
    shows its sum for one clock and zero otherwise, so a tree of ORs collects the sums in order.
    Lane `l`'s is on `sum`, `lane_latency + l` clocks after the last sample.

    With one-bit taps, a lane adds only the samples that meet +1, which needs no negation. Twice
    that, less the sum of all the samples, is the result.

    Ports:
        sample: the parts of an offset-free sample, and zero between samples.
        clear: the sample is the last of its pass.
        taps: one for each lane, when the sample reaches that lane.
        sum: the parts of an exact sum.
    """

    def __init__(self, shape: FrontEndShape, channel: int) -> None:
        self._shape = shape
        self._hard_products = shape.hard_products - channel * shape.lanes * shape.design.parts**2
        self._signs = shape.design.tap_bits == 1
        parts = shape.design.parts
        super().__init__(
            {
                "sample": In(data.ArrayLayout(shape.sample, parts)),
                "clear": In(1),
                "taps": In(data.ArrayLayout(shape.tap, shape.lanes)),
                "sum": Out(data.ArrayLayout(signed(shape.sum_bits), parts)),
            }
        )

    def _times(self, tap: Value, sample: Value) -> Value:
        if self._signs:
            return Mux(tap, Const(0, sample.shape()), sample)
        if self._hard_products > 0:
            self._hard_products -= 1
            return tap * sample
        rows = [Mux(bit, sample, 0).shift_left(place) for place, bit in enumerate(tap)]
        return (sum(rows[1:-1], rows[0]) - rows[-1])[: len(tap) + len(sample)].as_signed()

    def _product(self, m: Module, tap: Any, sample: Any, name: str) -> list[Value]:
        """The parts of a product, as many clocks later as there are parts."""
        parts = range(self._shape.design.parts)
        sample = data.ArrayLayout(self._shape.sample, len(parts))(Value.cast(sample))
        terms = [
            registered(m, self._times(tap[a], sample[b]), f"{name}_{a}{b}")
            for a in parts
            for b in parts
        ]
        if len(parts) == 1:
            return terms
        real, imaginary = terms[0] - terms[3], terms[1] + terms[2]
        return [registered(m, real, f"{name}_i"), registered(m, imaginary, f"{name}_q")]

    def _accumulate(self, m: Module, term: Value, clear: Value, bits: int, name: str) -> Value:
        """The sum so far, this term included."""
        total = Signal(signed(bits), name=name, reset_less=True)
        with_term = Signal(signed(bits), name=f"{name}_next")
        m.d.comb += with_term.eq(total + term)
        m.d.sync += total.eq(Mux(clear, 0, with_term))
        return with_term

    def _collect(self, m: Module, words: list[Value]) -> Value:
        for level in range(self._shape.tree_levels):
            groups = [words[n : n + _LUT_INPUTS] for n in range(0, len(words), _LUT_INPUTS)]
            words = [
                registered(m, reduce(or_, group), f"collected_{level}_{number}")
                for number, group in enumerate(groups)
            ]
        return words[0]

    def _all_samples(self, m: Module, sample: Any, clear: Value) -> list[Value]:
        """What a lane whose taps were all +1 would give, held until the next pass ends."""
        plus = self._shape.tap.const([0] * self._shape.design.parts)
        taps = self._shape.tap(Value.cast(plus))
        held = []
        for part, term in enumerate(self._product(m, taps, sample, "any_sample")):
            total = self._accumulate(m, term, clear, self._shape.sum_bits, f"all_{part}")
            held.append(Signal.like(total, name=f"all_held_{part}", reset_less=True))
            with m.If(clear):
                m.d.sync += held[-1].eq(total)
        return held

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes, parts = self._shape.lanes, self._shape.design.parts
        samples = delay_line(m, self.sample, lanes - 1, "sample")
        clears = delay_line(m, self.clear, parts + lanes - 1, "clear")[parts:]
        # Its own inverted line lets a register's reset pin do the blanking, with no LUT.
        blanks = delay_line(m, ~self.clear, parts + lanes - 1, "blank")[parts:]
        # A sum that is about to be doubled needs no top bit.
        bits = self._shape.sum_bits - self._signs

        shown = []
        for lane in range(lanes):
            terms = self._product(m, self.taps[lane], samples[lane], f"product_{lane}")
            totals = Cat(
                self._accumulate(m, term, clears[lane], bits, f"total_{lane}_{part}")
                for part, term in enumerate(terms)
            )
            shown.append(registered(m, Mux(blanks[lane], 0, totals), f"shown_{lane}"))
        collected = self._collect(m, shown)

        if not self._signs:
            m.d.comb += self.sum.eq(collected)
            return m
        late = self._shape.tree_levels
        sums = [
            (collected.word_select(part, bits).shift_left(1) - total)[: bits + 1]
            for part, total in enumerate(self._all_samples(m, samples[late], clears[late]))
        ]
        m.d.comb += self.sum.eq(registered(m, Cat(sums), "signed_sum"))
        return m
