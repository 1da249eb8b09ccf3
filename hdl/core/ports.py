"""The core's two ends, which deal frames out to the engines in turn and collect them in order."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.core.pipeline import Pipeline, any_of, level_term
from sparserx.hdl.core.shape import CoreShape, Messages
from sparserx.hdl.core.stores import Stores
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count
from sparserx.hdl.streams import Queue
from sparserx.model.design.arithmetic import round_shift
from sparserx.model.design.core import WEIGHT_SHIFT
from sparserx.model.status import TUSER_BITS, Status

_QUEUED_WORDS = 16
"""More than the clocks from a read to the output, so that a word can leave on every clock."""


def _frame_counters(m: Module, shape: CoreShape, words: int, step: Any) -> dict[str, Any]:
    """Where a word belongs, as frames go round the engines and then round their slots."""
    index, last = count(m, words, step, "index")
    engine, last_engine = count(m, shape.engines, step & last, "engine")
    slot, _ = count(m, shape.slots, step & last & last_engine, "slot")
    return {"index": index, "last": last, "engine": engine, "slot": slot}


class Loader(wiring.Component):
    """Writes each frame into a free slot, at a word a clock, and measures its level.

        word = saturate(round(input / 2**input_shift)), and level = log(sum of |I| + |Q|)

    Ports:
        i (in, parts x `input_bits`): whole frames.
        freed (in, 1): a pulse for each frame that has left its slot.
        input, start (out, `Messages`): for each engine. `start` is `delay` after the last word.
        empty (out, 1): no slot holds a frame.
    """

    delay = 7

    def __init__(self, shape: CoreShape, layout: data.StructLayout) -> None:
        self._shape, messages = shape, Messages(shape)
        start = stream.Signature(messages.start, always_ready=True)
        super().__init__(
            {
                "i": In(stream.Signature(layout)),
                "freed": In(1),
                "input": Out(messages.input).array(shape.engines),
                "start": Out(start).array(shape.engines),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, core = self._shape, self._shape.core
        takes, slots = self.i.valid & self.i.ready, shape.engines * shape.slots
        p = Pipeline(m, valid=takes, **_frame_counters(m, shape, core.inputs, takes))
        used, full = Signal(range(slots + 1)), Signal()
        fills = takes & p.now("last")
        with m.If(fills != self.freed):
            m.d.sync += used.eq(Mux(fills, used + 1, used - 1))
            m.d.sync += full.eq(fills & (used == slots - 1))
        m.d.comb += [self.i.ready.eq(~full), self.empty.eq(used == 0)]

        p.step(word=list(self.i.p.data[0]), status=self.i.p.status)
        p.round("word", core.input_shift)
        p.saturate("word", core.word_bits)
        for number, port in enumerate(self.input):
            p.send(port, valid=p.now("valid") & (p.now("engine") == number))
        p.accumulate("saturated", p.now("saturated"), 1, lambda a, b: a | b)
        p.step(term=level_term(p.now("word")))
        p.accumulate("level", p.now("term"), core.word_bits + shape.index_bits + core.parts)
        valid, last, status, saturated = p.values("valid", "last", "status", "saturated")
        p.step(valid=valid & last, status=status | Mux(saturated, Status.SATURATED.value, 0))
        p.logarithm("level", p.now("level"))
        p.wait(2)
        assert p.delay == self.delay
        for number, start in enumerate(self.start):
            p.send(start.p)
            m.d.comb += start.valid.eq(p.now("valid") & (p.now("engine") == number))
        return m


class Unloader(wiring.Component):
    """Reads finished frames out, at a word a clock, and weights each position.

        word[n] = round(estimate[n] * weight[n] / 2**WEIGHT_SHIFT)

    Ports:
        finished (in, 1 an engine): a pulse for each finished frame.
        address (out, `address_bits`): a position, then a slot.
        result (in, parts x `word_bits`), status (in, 4): from each engine, a clock after `address`,
            and twice the shape's `distance` more.
        freed (out, 1): a pulse for each frame that has been read.
        o (out, parts x `word_bits`): every position, `delay` after it is read. If the layout has an
            index, zeros are left out, except at the last position, which ends the frame.
        empty (out, 1): no word is on its way out.
    """

    def __init__(
        self, shape: CoreShape, layout: data.StructLayout, stores: Stores, multipliers: Multipliers
    ) -> None:
        self._shape, self._stores, self._multipliers = shape, stores, multipliers
        self._capacity = _QUEUED_WORDS * (2 if shape.distance else 1)
        super().__init__(
            {
                "finished": In(shape.engines),
                "result": In(shape.word).array(shape.engines),
                "status": In(TUSER_BITS).array(shape.engines),
                "address": Out(shape.address_bits),
                "freed": Out(1),
                "o": Out(stream.Signature(layout)),
                "empty": Out(1),
            }
        )

    @staticmethod
    def delay(weighted: bool, indexed: bool) -> int:
        return 4 + 3 * weighted + indexed + Queue.delay

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, core = self._shape, self._shape.core
        dropped = Signal()
        p = self._read(m, dropped)
        p.step(index=p.now("index") | Const(0, shape.index_bits))
        m.d.comb += self.address.eq(Cat(p.values("index", "slot")))
        m.d.comb += self.freed.eq(p.now("valid") & p.now("last"))
        p.wait(2 * shape.distance)
        p.put(1, words=[list(word) for word in self.result], statuses=list(self.status))
        p.wait(1)
        if shape.weighted:
            p.put(1, weight=self._stores.read(m, "weights", p.now("index"))[0])
        p.wait(1)
        engine, words, statuses = p.values("engine", "words", "statuses")
        word = [Array(choices)[engine].as_signed() for choices in zip(*words, strict=True)]
        p.step(word=word, status=Array(statuses)[engine])
        if shape.weighted:
            p.put(2, word=self._multipliers.scale(m, p.now("word"), p.now("weight"), "weighted"))
            p.wait(2)
            p.step(word=[round_shift(w, WEIGHT_SHIFT)[: core.word_bits] for w in p.now("word")])

        if len(self.o.p.index):
            wanted = p.now("last") | Cat(p.now("word")).any()
            m.d.sync += dropped.eq(p.now("valid") & ~wanted)
            p.step(valid=p.now("valid") & wanted)

        usual = self.delay(shape.weighted, len(self.o.p.index) > 0)
        assert p.delay + Queue.delay == usual + 2 * shape.distance
        m.submodules.queue = queue = Queue(self.o.p.shape(), self._capacity)
        status = Mux(p.now("last"), p.now("status"), 0)
        p.send(queue.i.p, data=[Cat(p.now("word"))], status=status)
        m.d.comb += queue.i.valid.eq(p.now("valid"))
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        return m

    def _read(self, m: Module, dropped: Signal) -> Pipeline:
        """Reads a word whenever the oldest frame has finished and the queue will have space."""
        shape = self._shape
        reads, left = Signal(), Signal()
        p = Pipeline(m, valid=reads, **_frame_counters(m, shape, shape.core.positions, reads))
        ready = []
        for number, finished in enumerate(self.finished):
            waiting = Signal(range(shape.slots + 1), name=f"waiting_{number}")
            any_waiting = Signal()
            turn = p.now("engine") == number
            with m.If(finished != (reads & p.now("last") & turn)):
                m.d.sync += waiting.eq(Mux(finished, waiting + 1, waiting - 1))
                m.d.sync += any_waiting.eq(finished | (waiting != 1))
            ready.append(turn & any_waiting)
        queued = Signal(range(self._capacity + 1))
        m.d.sync += left.eq(self.o.valid & self.o.ready)
        others = queued - left - dropped
        m.d.sync += queued.eq(Mux(reads, others + 1, others))
        m.d.comb += [reads.eq(any_of(ready) & ~queued[-1]), self.empty.eq(queued == 0)]
        return p
