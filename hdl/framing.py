"""The two ways in which a build's input becomes whole frames: by `tlast`, or by a trigger."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.primitives import count, registered
from sparserx.hdl.streams import stream_ports
from sparserx.model.status import Status


class Framer(wiring.Component):
    """Pads a short frame, cuts a long one, and flags either as `BAD_LENGTH`.

    One frame leaves for each `last` that enters. Good frames pass at one beat a clock, one clock
    late. The input waits while a short frame is padded.

    Ports:
        i (in), o (out): streams of `layout`, a `beat_layout`.
        fill (in, as a beat's data): what a short frame is padded with.
        hold (in, 1): start no further frame.
        busy (out, 1): some of a frame has yet to leave.
    """

    delay = 1

    def __init__(self, layout: data.StructLayout, length: int) -> None:
        self._length = length
        fill = In(layout["data"].shape)
        super().__init__(stream_ports(layout, layout, fill=fill, hold=In(1), busy=Out(1)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        started = Signal()
        padding = Signal()
        cutting = Signal()
        closed = self.hold & ~started & ~cutting
        advance = ~o.valid | o.ready
        offered = padding | (i.valid & ~cutting & ~closed)
        takes = advance & offered
        _, at_end = count(m, self._length, takes, "beat")

        m.d.comb += i.ready.eq(advance & ~padding & ~closed)
        m.d.comb += self.busy.eq(started | o.valid)
        with m.If(advance):
            m.d.sync += [
                o.valid.eq(offered),
                o.p.data.eq(Mux(padding, self.fill, i.p.data)),
                o.p.last.eq(at_end),
                o.p.status.eq(Mux(at_end & (padding | ~i.p.last), Status.BAD_LENGTH.value, 0)),
            ]
        ends, last = takes & at_end, i.valid & i.p.last
        m.d.sync += [
            started.eq((started | takes) & ~ends),
            padding.eq((padding | (takes & i.p.last)) & ~ends),
            cutting.eq((ends & ~padding & ~i.p.last) | (cutting & ~(advance & last))),
        ]
        return m


class RangeGate(wiring.Component):
    """On each rising edge of `trigger`, skips `skip` samples and passes the next `length`.

    The sample in the clock of the edge, or else the first after it, is sample 0. A pulse that
    cannot be served is dropped whole, and the next frame is flagged as `DROPPED`. A sample leaves
    `delay` clocks after it enters.

    Ports:
        i (in), o (out): streams of `layout`. `i` is always ready, and its `last` is unused.
        trigger (in, 1): marks a pulse.
        skip (in, `skip_bits`): where the gate opens, in samples.
        frame_ready (in, 1): `o` will take a frame that starts in the next clock, with no stall.
        hold (in, 1), busy (out, 1): as on `Framer`.
    """

    delay = 2

    def __init__(self, layout: data.StructLayout, length: int, skip_bits: int) -> None:
        self._length = length
        gate = {"trigger": In(1), "skip": In(skip_bits), "frame_ready": In(1)}
        super().__init__(stream_ports(layout, layout, **gate, hold=In(1), busy=Out(1)))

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
        starts = opens & ~gating & self.frame_ready & ~self.hold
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
