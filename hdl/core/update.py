"""One SL0 step at each position: move by the residual, then shrink by the gain curve."""

import operator
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.core.messages import Messages, fields_of, send
from sparserx.hdl.core.pipeline import Multipliers, Pipeline, any_of, clip, level_term
from sparserx.hdl.core.shape import BACK, CoreShape
from sparserx.hdl.core.stores import Ram, Stores
from sparserx.model.design.arithmetic import magnitude, round_shift
from sparserx.model.design.core import COEFFICIENT_SHIFT, CURVE_ENTRIES, ECHO_ENTRY, GAIN_SHIFT

__all__ = ["Update"]


class Update(wiring.Component):
    """Takes one element a clock. It lists the non-zero results and sums up each pass.

    In the `Q` form, passes other than `back` go through unchanged, and so are listed too.

    Ports:
        element: the residual.
        setup: writes a slot's next step.
        entry: the list for the next pass.
        summary: follows a pass's last entry.
        result_address, result: read a finished slot's estimate, one clock later.
    """

    def __init__(self, shape: CoreShape, stores: Stores, multipliers: Multipliers) -> None:
        self._shape, self._stores, self._multipliers = shape, stores, multipliers
        messages, core = Messages(shape), shape.core
        self._address_bits = shape.index_bits + shape.slot_bits
        self._sum_bits = core.word_bits + shape.index_bits + core.parts
        super().__init__(
            {
                "element": In(messages.element),
                "setup": In(messages.setup),
                "entry": Out(messages.entry),
                "summary": Out(messages.summary),
                "result_address": In(self._address_bits),
                "result": Out(data.ArrayLayout(signed(core.word_bits), core.parts)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core = self._shape.core
        word = [signed(core.word_bits)] * core.parts
        estimates = Ram(m, "estimates", word, self._address_bits)
        memories = Ram(m, "memories", word, self._address_bits)
        m.d.comb += self.result.eq(Cat(estimates.read(self.result_address)))

        p = Pipeline(m, **fields_of(self.element))
        p.put(steps=p.table == BACK if core.back else Const(1))
        self._recall(m, p, estimates, memories)
        self._move(m, p, memories)
        self._measure(p)
        self._shrink(m, p)
        estimates.write(Cat(p.index, p.slot), p.shrunk, p.valid & p.steps)
        self._report(m, p)
        return m

    def _setup(self, m: Module, p: Pipeline, *names: str) -> None:
        """Looks these fields of the slot's step up, for the next stage."""
        fields = [self.setup[name] for name in names]
        ram = Ram(m, f"{names[0]}s", [field.shape() for field in fields], self._shape.slot_bits)
        ram.write(self.setup.slot, fields, self.setup.valid)
        p.put(1, **dict(zip(names, ram.read(p.slot), strict=True)))

    def _products(self, m: Module, parts: list[Any], factor: Any, name: str) -> list[Any]:
        product = self._multipliers.product
        return [product(m, part, factor, f"{name}_{n}") for n, part in enumerate(parts)]

    def _recall(self, m: Module, p: Pipeline, estimates: Ram, memories: Ram) -> None:
        address = Cat(p.index, p.slot)
        p.put(1, estimate=estimates.read(address), memory=memories.read(address))
        self._setup(m, p, "rate", "decay", "carry", "first")
        p.step(term=level_term(p.word))
        p.gather("level", p.term, self._sum_bits)
        p.step()
        p.logarithm("level", p.level)
        kept = p.steps & ~p.first
        p.put(
            estimate=[part & kept.replicate(len(part)).as_signed() for part in p.estimate],
            memory=[part & kept.replicate(len(part)).as_signed() for part in p.memory],
            rate=Mux(p.steps, p.rate, 1 << COEFFICIENT_SHIFT),
        )

    def _move(self, m: Module, p: Pipeline, memories: Ram) -> None:
        """The guess `s`, and the next step's memory."""
        bits = self._shape.core.word_bits
        p.put(
            2,
            move=self._products(m, p.word, p.rate, "move"),
            kept=self._products(m, p.memory, p.decay, "kept"),
            carried=self._products(m, p.word, p.carry, "carried"),
        )
        p.step()
        p.step(guess=list(map(operator.add, p.estimate, p.memory)))
        p.step(
            move=[round_shift(part, COEFFICIENT_SHIFT) for part in p.move],
            memory=list(map(operator.add, p.kept, p.carried)),
        )
        p.step(
            guess=list(map(operator.add, p.guess, p.move)),
            memory=[round_shift(part, COEFFICIENT_SHIFT) for part in p.memory],
        )
        guess, too_far = clip(p.guess, bits)
        zeroed = self._stores.settings(m)["positive"] & p.steps & p.guess[0][-1]
        p.step(
            guess=[Mux(zeroed, 0, part) for part in guess],
            memory=clip(p.memory, bits)[0],
            saturated=p.saturated | too_far & ~zeroed,
        )
        memories.write(Cat(p.index, p.slot), p.memory, p.valid & p.steps)

    def _measure(self, p: Pipeline) -> None:
        """The logarithm of `|s|`, which follows in two stages."""
        p.step(size=[abs(part) for part in p.guess])
        if len(p.size) == 2:
            p.step(swap=p.size[0] < p.size[1])
            p.step(size=[Mux(p.swap, *reversed(p.size)), Mux(p.swap, *p.size)])
            p.step(size=[magnitude(*p.size)[: len(p.size[0]) + 1]])
        p.logarithm("size", p.size[0])

    def _shrink(self, m: Module, p: Pipeline) -> None:
        self._setup(m, p, "threshold", "curve")
        p.step()
        p.step()
        p.gather("peak", p.size, len(p.size), lambda a, b: Mux(a > b, a, b))
        p.step(entry=p.size - p.threshold)
        entry_bits = (CURVE_ENTRIES - 1).bit_length()
        entry = Mux(p.entry[entry_bits:].any(), CURVE_ENTRIES - 1, p.entry[:entry_bits])
        p.step(entry=Mux(p.entry[-1], 0, entry))
        p.gather("echoes", p.entry >= ECHO_ENTRY, len(self.summary.echoes))
        p.put(1, gain=self._stores.read(m, "curves", Cat(p.entry, p.curve))[0])
        p.step()
        p.step()
        gain = Mux(p.steps, p.gain, 1 << GAIN_SHIFT)
        p.put(2, shrunk=self._products(m, p.guess, gain, "shrunk"))
        p.step()
        p.step()
        p.step(shrunk=[round_shift(part, GAIN_SHIFT) for part in p.shrunk])
        shrunk, saturated = clip(p.shrunk, self._shape.core.word_bits)
        p.step(shrunk=shrunk, saturated=p.saturated | saturated)

    def _report(self, m: Module, p: Pipeline) -> None:
        p.step(
            listed=any_of(part.any() for part in p.shrunk),
            moved=list(map(operator.sub, p.shrunk, p.estimate)),
            half=~p.half,
        )
        place = Signal.like(self.summary.count)
        m.d.sync += place.eq(Mux(p.valid & p.last, 0, place + (p.valid & p.listed)))
        send(m, self.entry, p, valid=p.valid & p.listed, place=place, word=p.shrunk)
        p.gather("saturated", p.saturated, 1, operator.or_)
        p.step(count=place + p.listed, moved=level_term(p.moved))
        p.gather("moved", p.moved, self._sum_bits)
        p.step(valid=p.valid & p.last)
        p.logarithm("moved", p.moved)
        p.step()
        p.step()
        send(m, self.summary, p)
