"""The front end's arithmetic for one channel: a systolic row of accumulators."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.front_end.shape import FrontEndShape
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import delay_line, held, kept_copy, registered

_LUT_INPUTS = 4


class Lanes(wiring.Component):
    """Sums tap times sample in each lane. It never stalls, and `clear` is its only reset.

        sum[l] = sum over a pass's samples n of taps[l][n] * sample[n]

    Samples move one lane a clock, so no signal fans out and the lanes finish in turn. A lane
    shows its sum for one clock and zero otherwise, so a tree of ORs collects the sums in order.
    Lane `l`'s is on `sum`, `lane_delay + l` clocks after the last sample.

    With one-bit taps, a lane adds only the samples that meet +1, which needs no negation. Twice
    that, less the sum of all the samples, is the result. The last sample is added
    after the tree, so that each adder feeds one register and shares its logic cell.

    Ports:
        sample (in, parts x `shape.sample`): a code less the offset, and zero between samples.
        clear (in, 1): the sample is the last of its pass.
        taps (in, lanes x parts x `tap_bits`): each lane's, when the sample reaches that lane.
        sum (out, parts x `sum_bits`): an exact sum.
    """

    def __init__(self, shape: FrontEndShape, multipliers: Multipliers) -> None:
        self._shape, self._multipliers = shape, multipliers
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
        return self._multipliers.combinational(sample, tap)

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
        """The sum of the earlier terms, and with multi-bit taps, of this one too."""
        total = Signal(signed(bits), name=name, reset_less=True)
        with_term = (total + term)[:bits]
        m.d.sync += total.eq(Mux(clear, 0, with_term))
        return total if self._signs else with_term

    def _collect(self, m: Module, words: list[Any], blanks: list[Value], name: str) -> Value:
        """Each lane's word in turn, from the one clock in which that lane is not blank."""
        words = [
            registered(m, Mux(blank, 0, word), f"{name}_selected_{lane}")
            for lane, (word, blank) in enumerate(zip(words, blanks, strict=False))
        ]
        for level in range(self._shape.tree_levels):
            groups = [words[n : n + _LUT_INPUTS] for n in range(0, len(words), _LUT_INPUTS)]
            words = [
                registered(m, reduce(or_, group), f"{name}_{level}_{number}")
                for number, group in enumerate(groups)
            ]
        return words[0]

    def _all_samples(self, m: Module, sample: Any, clear: Value) -> list[Value]:
        """What a lane whose taps were all +1 would give, held until the next pass ends."""
        plus = self._shape.tap(Const(0, self._shape.tap.size))
        bits, sums = self._shape.sum_bits, []
        for part, term in enumerate(self._product(m, plus, sample, "any_sample")):
            total = self._accumulate(m, term, clear, bits, f"all_{part}")
            both = held(m, total, clear, f"earlier_{part}") + held(m, term, clear, f"final_{part}")
            sums.append(registered(m, both[:bits], f"all_samples_{part}"))
        return sums

    def _signed_sums(
        self, m: Module, totals: Value, samples: list[Any], clears: list[Any], blanks: list[Any]
    ) -> Value:
        """Finish what the lanes of one-bit taps began."""
        shape = self._shape
        late, parts, bits = shape.tree_levels, shape.design.parts, shape.sum_bits - 1
        tap = shape.tap(self._collect(m, list(self.taps), blanks, "last_tap"))
        sample = held(m, samples[late], clears[late], "last_sample")
        terms = self._product(m, tap, sample, "last_product")
        everything = self._all_samples(m, samples[late], clears[late + parts])
        sums = []
        for part, term in enumerate(terms):
            plus = registered(m, (totals.word_select(part, bits) + term)[:bits], f"plus_{part}")
            sums.append((plus.shift_left(1) - everything[part])[: bits + 1])
        return registered(m, Cat(sums), "signed_sums")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes, parts = self._shape.lanes, self._shape.design.parts
        samples = delay_line(m, self.sample, lanes - 1, "sample")
        taps, clear = list(self.taps), self.clear
        if self._shape.copies_operands:
            taps = [
                self._shape.tap(kept_copy(m, tap, f"own_tap_{n}")) for n, tap in enumerate(taps)
            ]
            samples = [kept_copy(m, sample, f"own_sample_{n}") for n, sample in enumerate(samples)]
            clear = registered(m, clear, "clear")
        clears = delay_line(m, clear, parts + lanes - 1, "clear")
        # Its own inverted line lets a register's reset pin do the blanking, with no LUT.
        blanks = delay_line(m, ~clear, parts + lanes - 1, "blank")
        # A sum that is about to be doubled needs no top bit.
        bits = self._shape.sum_bits - self._signs

        totals = []
        for lane in range(lanes):
            terms = self._product(m, taps[lane], samples[lane], f"product_{lane}")
            totals.append(
                Cat(
                    self._accumulate(m, term, clears[parts + lane], bits, f"total_{lane}_{part}")
                    for part, term in enumerate(terms)
                )
            )
        sums = self._collect(m, totals, blanks[parts:], "totals")
        if self._signs:
            sums = self._signed_sums(m, sums, samples, clears, blanks)
        m.d.comb += self.sum.eq(sums)
        return m
