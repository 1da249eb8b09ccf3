"""The core's two ends, which deal frames out to the engines in turn and collect them in order."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.core.messages import Messages, send
from sparserx.hdl.core.pipeline import Multipliers, Pipeline, any_of, clip, level_term
from sparserx.hdl.core.shape import CoreShape
from sparserx.hdl.core.stores import Stores
from sparserx.hdl.queue import Queue
from sparserx.hdl.timing import count
from sparserx.model.design.arithmetic import round_shift
from sparserx.model.design.core import WEIGHT_SHIFT
from sparserx.model.status import Status

__all__ = ["Loader", "Unloader"]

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

    Ports:
        i: whole frames.
        freed: a pulse for each frame that has left its slot.
        input, start: for each engine.
        empty: no slot holds a frame.
    """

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
        fills = takes & p.last
        with m.If(fills != self.freed):
            m.d.sync += [
                used.eq(Mux(fills, used + 1, used - 1)),
                full.eq(fills & (used == slots - 1)),
            ]
        m.d.comb += [self.i.ready.eq(~full), self.empty.eq(used == 0)]

        p.step(word=list(self.i.p.data[0]), status=self.i.p.status)
        p.step(word=[round_shift(part, core.input_shift) for part in p.word])
        word, saturated = clip(p.word, core.word_bits)
        p.step(word=word, saturated=saturated)
        for number, port in enumerate(self.input):
            send(m, port, p, valid=p.valid & (p.engine == number))
        p.gather("saturated", p.saturated, 1, lambda a, b: a | b)
        p.step(term=level_term(p.word))
        p.gather("level", p.term, core.word_bits + shape.index_bits + core.parts)
        p.step(
            valid=p.valid & p.last, status=p.status | Mux(p.saturated, Status.SATURATED.value, 0)
        )
        p.logarithm("level", p.level)
        p.step()
        p.step()
        for number, start in enumerate(self.start):
            send(m, start.p, p)
            m.d.comb += start.valid.eq(p.valid & (p.engine == number))
        return m


class Unloader(wiring.Component):
    """Reads finished frames out, at a word a clock, and weights each position.

    Ports:
        finished, result, status: from each engine. The last two follow `address` by a clock.
        address: a position, then a slot.
        freed: a pulse for each frame that has been read.
        o: every position of every frame. If its layout has an index, zeros are left out, except
            at the last position, which ends the frame.
        empty: no word is on its way out.
    """

    def __init__(
        self, shape: CoreShape, layout: data.StructLayout, stores: Stores, multipliers: Multipliers
    ) -> None:
        self._shape, self._stores, self._multipliers = shape, stores, multipliers
        word = data.ArrayLayout(signed(shape.core.word_bits), shape.core.parts)
        super().__init__(
            {
                "finished": In(shape.engines),
                "result": In(word).array(shape.engines),
                "status": In(len(Status)).array(shape.engines),
                "address": Out(shape.index_bits + shape.slot_bits),
                "freed": Out(1),
                "o": Out(stream.Signature(layout)),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, core = self._shape, self._shape.core
        dropped = Signal()
        p = self._read(m, dropped)
        p.step(index=p.index | Const(0, shape.index_bits))
        m.d.comb += [self.address.eq(Cat(p.index, p.slot)), self.freed.eq(p.valid & p.last)]
        p.put(1, words=[list(word) for word in self.result], statuses=list(self.status))
        p.step()
        if shape.weighted:
            p.put(1, weight=self._stores.read(m, "weights", p.index)[0])
        p.step()
        parts = [Array(choices)[p.engine] for choices in zip(*p.words, strict=True)]
        p.step(word=[part.as_signed() for part in parts], status=Array(p.statuses)[p.engine])
        if shape.weighted:
            product = self._multipliers.product
            p.put(2, word=[product(m, w, p.weight, f"weighted_{n}") for n, w in enumerate(p.word)])
            p.step()
            p.step()
            p.step(word=[round_shift(part, WEIGHT_SHIFT)[: core.word_bits] for part in p.word])

        if len(self.o.p.index):
            wanted = p.last | Cat(p.word).any()
            m.d.sync += dropped.eq(p.valid & ~wanted)
            p.step(valid=p.valid & wanted)

        m.submodules.queue = queue = Queue(self.o.p.shape(), _QUEUED_WORDS)
        beat = queue.i.p
        m.d.comb += [beat.data.eq(Cat(p.word)), beat.index.eq(p.index), beat.last.eq(p.last)]
        m.d.comb += [beat.status.eq(Mux(p.last, p.status, 0)), queue.i.valid.eq(p.valid)]
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        return m

    def _read(self, m: Module, dropped: Signal) -> Pipeline:
        """Reads a word whenever the oldest frame has finished and the queue will have room."""
        shape = self._shape
        reads, left = Signal(), Signal()
        p = Pipeline(m, valid=reads, **_frame_counters(m, shape, shape.core.positions, reads))
        ready = []
        for number, finished in enumerate(self.finished):
            waiting, any_waiting = (
                Signal(range(shape.slots + 1), name=f"waiting_{number}"),
                Signal(),
            )
            turn = p.engine == number
            with m.If(finished != (reads & p.last & turn)):
                m.d.sync += waiting.eq(Mux(finished, waiting + 1, waiting - 1))
                m.d.sync += any_waiting.eq(finished | (waiting != 1))
            ready.append(turn & any_waiting)
        queued = Signal(range(_QUEUED_WORDS + 1))
        m.d.sync += left.eq(self.o.valid & self.o.ready)
        others = queued - left - dropped
        m.d.sync += queued.eq(Mux(reads, others + 1, others))
        m.d.comb += [reads.eq(any_of(ready) & ~queued[-1]), self.empty.eq(queued == 0)]
        return p
