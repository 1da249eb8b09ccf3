"""The search for the finest level at which a frame fits its budget."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.coded.shape import CodedShape, Stage
from sparserx.hdl.coded.stores import FrameStore, Pacer, frame_port
from sparserx.hdl.coded.symbols import Predictor, symbol_port
from sparserx.hdl.coded.tables import Tables
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, delay_line, registered
from sparserx.hdl.reload import LOAD
from sparserx.model.design.codec import COST_SHIFT

_COST_BITS = COST_SHIFT + 6
_VERDICT_DELAY = 4
"""Clocks from a pass's last symbol to whether the frame fitted."""


class SearchStage(wiring.Component):
    """Stores a frame's filtered words, and makes some steps of the bisection for its level.

    Each step is a trial: a pass that adds up what the frame's symbols would cost at one level.
    Stage `number` of the shape hands the words on during its last trial. The final stage instead
    makes one more pass, for the coder.

    Ports:
        i (in, `frame_port`): `fine` words. The header's level is the finest that may still fit.
        o (out): the same for the next stage, or from the final one, a `symbol_port`.
        go (in, 1): a clock after it falls, no further word starts towards the coder.
        load (in, `LOAD`): writes the tables and settings of a reloadable build.
    """

    def __init__(
        self, shape: CodedShape, number: int, for_step: Multipliers, for_means: Multipliers
    ) -> None:
        self._shape, self._stage = shape, shape.stages[number]
        self._final = number == len(shape.stages) - 1
        self._later = sum(stage.trials for stage in shape.stages[number + 1 :])
        self._predictor = Predictor(shape, self._stage.clocks, for_step, for_means)
        frames = frame_port(shape.fine, shape.header)
        o = symbol_port(shape) if self._final else frames
        super().__init__({"i": In(frames), "o": Out(o), "go": In(1), "load": In(LOAD)})

    @staticmethod
    def pass_clocks(shape: CodedShape, stage: Stage, final: bool) -> list[int]:
        """The clocks that each of the stage's passes spends on a word."""
        return [stage.clocks] * stage.trials + [max(stage.clocks, shape.sizes.word_bytes)] * final

    @staticmethod
    def cycles(shape: CodedShape, stage: Stage, final: bool) -> int:
        """Clocks from one frame to the next."""
        ends = FrameStore.delay + Predictor.delay(shape, stage.clocks) + _VERDICT_DELAY
        around = Predictor.lead(shape) + ends + 2
        passes = SearchStage.pass_clocks(shape, stage, final)
        return sum(around + (shape.codec.words - 1) * clocks for clocks in passes) + 2

    def _too_long(self, m: Module, opens: Value) -> Value:
        """Whether the symbols since `opens` pass the budget, `_VERDICT_DELAY` clocks late."""
        shape, o, tables = self._shape, self._predictor.o, Tables(m, self._shape, self.load)
        (cost,) = tables.look_up("costs", _COST_BITS, Cat(o.row, o.symbol))
        values = shape.codec.words + len(shape.codec.header_rows)
        total = Signal(len(cost) + values.bit_length(), reset_less=True)
        costed = delay_line(m, o.valid, 2, "costed", reset=True)[-1]
        with m.If(opens):
            m.d.sync += total.eq(0)
        with m.Elif(costed):
            m.d.sync += total.eq(total + cost)
        limit = tables.setting("cost_limit", range((8 * shape.sizes.longest_code) << COST_SHIFT))
        return registered(m, total >= limit, "too_long")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, stage, o, words = self._shape, self._stage, self.o, self._shape.codec.words
        slowest = self.pass_clocks(shape, stage, self._final)[-1]
        m.submodules.store = store = FrameStore(shape.fine, words, shape.header)
        m.submodules.pacer = pacer = Pacer(words, Predictor.lead(shape), slowest)
        m.submodules.predictor = predictor = self._predictor
        wiring.connect(m, wiring.flipped(self.i), store.i)
        wiring.connect(m, wiring.flipped(self.load), predictor.load)

        # `step` is the bit of the level that this trial decides, and 0 in the coder's pass.
        low = Signal.like(store.header.level, reset_less=True)
        step = Signal.like(low, reset_less=True)
        tried = Signal(shape.header, reset_less=True)
        busy = Signal()
        waiting = Signal()
        finished = Signal()
        last_pass = Signal(reset_less=True)
        begins = ~busy & store.ready & (1 if self._final else o.room)
        judged = delay_line(m, predictor.o.last, _VERDICT_DELAY, "judged", reset=True)[-1]
        coding = last_pass if self._final else 0
        m.d.sync += [
            busy.eq(begins | (busy & ~finished)),
            waiting.eq(begins | (judged & ~last_pass) | (waiting & ~pacer.idle)),
            finished.eq(judged & last_pass),
        ]
        with m.If(begins):
            first_step = (1 << (self._later + stage.trials)) >> 1
            m.d.sync += [low.eq(store.header.level), step.eq(first_step)]
        if stage.trials:
            too_long = self._too_long(m, pacer.opens)
            with m.If(judged):
                m.d.sync += [low.eq(low | Mux(too_long, step, 0)), step.eq(step >> 1)]
        with m.If(waiting):
            m.d.sync += [
                tried.eq(store.header),
                tried.level.eq(Mux(step == 0, low, low | (step - 1))),
                last_pass.eq(step == (0 if self._final else 1 << self._later)),
            ]

        valid, last, opens = (
            delay_line(m, flag, FrameStore.delay, flag.name, reset=True)[-1]
            for flag in (pacer.tick, pacer.last, pacer.opens)
        )
        m.d.comb += [
            pacer.start.eq(waiting & pacer.idle),
            pacer.clocks.eq(Mux(coding, slowest, stage.clocks)),
            pacer.go.eq(registered(m, Mux(coding, self.go, 1), "may_go")),
            store.address.eq(count(m, words, pacer.tick, "address")[0]),
            store.release.eq(finished),
            predictor.opens.eq(opens),
            predictor.header.eq(tried),
            predictor.valid.eq(valid),
            predictor.last.eq(last),
            predictor.fine.eq(store.word),
        ]
        if self._final:
            m.d.comb += [getattr(o, n).eq(getattr(predictor.o, n)) for n in o.signature.members]
            m.d.comb += [
                o.valid.eq(predictor.o.valid & coding),
                o.last.eq(predictor.o.last & coding),
            ]
        else:
            m.d.comb += [
                o.claim.eq(pacer.opens & last_pass),
                o.valid.eq(valid & last_pass),
                o.word.eq(store.word),
                o.commit.eq(finished),
                o.header.eq(tried),
                o.header.level.eq(low),
            ]
        return m
