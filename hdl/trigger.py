"""Cuts frames out of an ADC stream that cannot wait."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.timing import count, registered
from sparserx.model.status import Status

__all__ = ["RangeGate"]


class RangeGate(wiring.Component):
    """On each rising edge of `trigger`, skips `skip` samples and passes the next `length`.

    The sample in the clock of the edge, or else the first after it, is sample 0. A pulse that
    cannot be served is dropped whole, and the next frame is flagged as `DROPPED`. A sample leaves
    two clocks after it enters.

    Ports:
        i, o: streams of `layout`, a `beat_layout`. `i` is always ready, and its `last` is unused.
        trigger: marks a pulse.
        skip: where the gate opens, in samples.
        room: `o` will take a frame that starts in the next clock, and never stall it.
        hold: start no further frame.
        busy: some of a frame has yet to leave.
    """

    def __init__(self, layout: data.StructLayout, length: int, skip_bits: int) -> None:
        self._length = length
        super().__init__(
            {
                "i": In(stream.Signature(layout)),
                "o": Out(stream.Signature(layout)),
                "trigger": In(1),
                "skip": In(skip_bits),
                "room": In(1),
                "hold": In(1),
                "busy": Out(1),
            }
        )

    def _wait(self, m: Module) -> tuple[Value, Value]:
        """One clock late: whether a sample opens the gate, and whether a pulse fell in the wait."""
        edge = self.trigger & ~registered(m, self.trigger, "trigger_before", reset=True)
        waiting = Signal()
        missed = Signal()
        remaining = Signal.like(self.skip)
        left = Mux(waiting, remaining, self.skip)
        due = self.i.valid & (left == 0)
        opens = registered(m, (waiting | edge) & due, "opens", reset=True)
        m.d.sync += [
            waiting.eq((waiting | edge) & ~due),
            remaining.eq(left - self.i.valid),
            missed.eq((waiting & edge) | (missed & ~opens)),
        ]
        return opens, missed

    def elaborate(self, platform: object) -> Module:
        m = Module()
        opens, missed = self._wait(m)
        valid = registered(m, self.i.valid, "valid", reset=True)
        gating = Signal()
        dropped = Signal()
        dropped_before = Signal()
        starts = opens & ~gating & self.room & ~self.hold
        passes = starts | (gating & valid)
        _, at_end = count(m, self._length, passes, "beat")
        flagged = at_end & Mux(starts, dropped, dropped_before)

        m.d.comb += [self.i.ready.eq(1), self.busy.eq(gating | self.o.valid)]
        m.d.sync += [
            self.o.valid.eq(passes),
            self.o.p.data.eq(registered(m, self.i.p.data, "sample")),
            self.o.p.last.eq(at_end),
            self.o.p.status.eq(Mux(flagged, Status.DROPPED.value, 0)),
        ]
        with m.If(passes):
            m.d.sync += gating.eq(~at_end)
        with m.If(starts):
            m.d.sync += [dropped_before.eq(dropped), dropped.eq(missed)]
        with m.Elif(opens):
            m.d.sync += dropped.eq(1)
        return m
