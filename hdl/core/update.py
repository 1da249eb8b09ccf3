"""One SL0 step at each position: move by the residual, then shrink by the gain curve."""

import operator

from amaranth.hdl import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.core.pipeline import Pipeline, any_of, clip, fields_of, level_term
from sparserx.hdl.core.shape import BACK, CoreShape, Messages
from sparserx.hdl.core.stores import Ram, Stores
from sparserx.hdl.multipliers import Multipliers
from sparserx.model.design.arithmetic import magnitude, round_shift
from sparserx.model.design.core import COEFFICIENT_SHIFT, CURVE_ENTRIES, ECHO_ENTRY, GAIN_SHIFT


class Update(wiring.Component):
    """Takes one element a clock. It lists the non-zero results and sums up each pass.

        s      = u + memory + rate * e          e is the element, and u the estimate
        memory = decay * memory + carry * e
        u      = s * curve[log |s| - threshold]

    With `most_nonzeros`, the estimate is zero after that many.
    In the `Q` form, passes other than `back` go through unchanged, and so are listed too.
    In the banded form, zeros are sent as well.

    Ports:
        element (in, `Messages`): the residual, of parts x `word_bits`.
        setup (in, `Messages`): writes a slot's next step.
        entry, summary (out, `Messages`): the list for the next pass, and after it the pass's sums.
        result_address (in, `address_bits`): a position of a finished slot.
        result (out, parts x `word_bits`): the estimate there, one clock later.
    """

    def __init__(self, shape: CoreShape, stores: Stores, multipliers: Multipliers) -> None:
        self._shape, self._stores, self._multipliers = shape, stores, multipliers
        messages = Messages(shape)
        self._sum_bits = shape.core.word_bits + shape.index_bits + shape.core.parts
        super().__init__(
            {
                "element": In(messages.element),
                "setup": In(messages.setup),
                "entry": Out(messages.entry),
                "summary": Out(messages.summary),
                "result_address": In(shape.address_bits),
                "result": Out(shape.word),
            }
        )

    @staticmethod
    def delay(parts: int) -> int:
        """Clocks from a pass's last element to its summary."""
        recall, move, measure, shrink, report = 2, 5, 4 if parts == 2 else 1, 10, 5
        return recall + move + measure + shrink + report

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, core = self._shape, self._shape.core
        word = [signed(core.word_bits)] * core.parts
        estimates = Ram(m, "estimates", word, shape.depth)
        memories = Ram(m, "memories", word, shape.depth)
        m.d.comb += self.result.eq(Cat(estimates.read(self.result_address)))

        p = Pipeline(m, **fields_of(self.element))
        p.put(steps=p.now("table") == BACK if core.form == "Q" else Const(1))
        self._recall(m, p, estimates, memories)
        self._move(m, p, memories)
        self._measure(p)
        self._shrink(m, p)
        self._report(m, p, estimates)
        assert p.delay == self.delay(core.parts)
        return m

    def _setup(self, m: Module, p: Pipeline, *names: str) -> None:
        """Looks these fields of the slot's step up, for the next stage."""
        fields = [self.setup[name] for name in names]
        ram = Ram(m, f"{names[0]}s", [field.shape() for field in fields], self._shape.slots)
        ram.write(self.setup.slot, fields, self.setup.valid)
        p.put(1, **dict(zip(names, ram.read(p.now("slot")), strict=True)))

    def _store(self, p: Pipeline, ram: Ram, name: str) -> None:
        ram.write(Cat(p.values("index", "slot")), p.now(name), p.now("valid") & p.now("steps"))

    def _recall(self, m: Module, p: Pipeline, estimates: Ram, memories: Ram) -> None:
        address = Cat(p.now("index"), p.now("slot"))
        p.put(1, estimate=estimates.read(address), memory=memories.read(address))
        self._setup(m, p, "rate", "decay", "carry", "first")
        p.step(term=level_term(p.now("word")))
        p.accumulate("level", p.now("term"), self._sum_bits)
        p.wait(1)
        p.logarithm("level", p.now("level"))
        kept = p.now("steps") & ~p.now("first")
        p.put(
            estimate=[part & kept.replicate(len(part)).as_signed() for part in p.now("estimate")],
            memory=[part & kept.replicate(len(part)).as_signed() for part in p.now("memory")],
            rate=Mux(p.now("steps"), p.now("rate"), 1 << COEFFICIENT_SHIFT),
        )

    def _move(self, m: Module, p: Pipeline, memories: Ram) -> None:
        """The guess `s`, and the next step's memory."""
        bits, scale = self._shape.core.word_bits, self._multipliers.scale
        p.put(
            2,
            move=scale(m, p.now("word"), p.now("rate"), "move"),
            kept=scale(m, p.now("memory"), p.now("decay"), "kept"),
            carried=scale(m, p.now("word"), p.now("carry"), "carried"),
        )
        p.wait(1)
        p.step(guess=list(map(operator.add, p.now("estimate"), p.now("memory"))))
        p.step(
            move=[round_shift(part, COEFFICIENT_SHIFT) for part in p.now("move")],
            memory=list(map(operator.add, p.now("kept"), p.now("carried"))),
        )
        p.step(
            guess=list(map(operator.add, p.now("guess"), p.now("move"))),
            memory=[round_shift(part, COEFFICIENT_SHIFT) for part in p.now("memory")],
        )
        guess, overflowed = clip(p.now("guess"), bits)
        zeroed = self._stores.settings(m)["positive"] & p.now("steps") & p.now("guess")[0][-1]
        p.step(
            guess=[Mux(zeroed, 0, part) for part in guess],
            memory=clip(p.now("memory"), bits)[0],
            saturated=p.now("saturated") | overflowed & ~zeroed,
        )
        self._store(p, memories, "memory")

    def _measure(self, p: Pipeline) -> None:
        """The logarithm of `|s|`, which follows in two stages."""
        p.step(size=[abs(part) for part in p.now("guess")])
        if len(p.now("size")) == 2:
            p.step(swap=operator.lt(*p.now("size")))
            swap, (real, imaginary) = p.values("swap", "size")
            p.step(size=[Mux(swap, imaginary, real), Mux(swap, real, imaginary)])
            larger, smaller = p.now("size")
            p.step(size=[magnitude(larger, smaller)[: len(larger) + 1]])
        p.logarithm("size", p.now("size")[0])

    def _shrink(self, m: Module, p: Pipeline) -> None:
        self._setup(m, p, "threshold", "curve")
        p.wait(2)
        p.accumulate("peak", p.now("size"), len(p.now("size")), lambda a, b: Mux(a > b, a, b))
        p.step(entry=p.now("size") - p.now("threshold"))
        entry, bits = p.now("entry"), (CURVE_ENTRIES - 1).bit_length()
        p.step(entry=Mux(entry[-1], 0, Mux(entry[bits:].any(), CURVE_ENTRIES - 1, entry[:bits])))
        p.accumulate("echoes", p.now("entry") >= ECHO_ENTRY, len(self.summary.echoes))
        p.put(1, gain=self._stores.read(m, "curves", Cat(p.now("entry"), p.now("curve")))[0])
        p.wait(2)
        gain = Mux(p.now("steps"), p.now("gain"), 1 << GAIN_SHIFT)
        p.put(2, shrunk=self._multipliers.scale(m, p.now("guess"), gain, "shrunk"))
        p.wait(2)
        p.round("shrunk", GAIN_SHIFT)
        p.saturate("shrunk", self._shape.core.word_bits)

    def _report(self, m: Module, p: Pipeline, estimates: Ram) -> None:
        p.step(
            listed=any_of(part.any() for part in p.now("shrunk")),
            moved=list(map(operator.sub, p.now("shrunk"), p.now("estimate"))),
            half=~p.now("half"),
        )
        place = Signal.like(self.summary.count)
        valid, last, listed = p.values("valid", "last", "listed")
        m.d.sync += place.eq(Mux(valid & last, 0, place + (valid & listed)))
        sent = valid if self._shape.core.form == "banded" else valid & listed
        p.send(self.entry, valid=sent, place=place, word=p.now("shrunk"))
        p.put(kept=p.now("shrunk"))
        if (most := self._shape.core.most_nonzeros) is not None:
            # The list still takes every word. `Control` has the next pass read only the first.
            full = Signal()
            with m.If(valid):
                m.d.sync += full.eq(~last & (full | listed & (place == most - 1)))
            p.put(kept=[Mux(full, 0, part) for part in p.now("shrunk")])
        self._store(p, estimates, "kept")
        p.accumulate("saturated", p.now("saturated"), 1, operator.or_)
        p.step(count=place + p.now("listed"), moved=level_term(p.now("moved")))
        p.accumulate("moved", p.now("moved"), self._sum_bits)
        p.step(valid=p.now("valid") & p.now("last"))
        p.logarithm("moved", p.now("moved"))
        p.wait(2)
        p.send(self.summary)
