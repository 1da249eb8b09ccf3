"""The two ways in which a build's input becomes whole frames: by `tlast`, or by a trigger."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import cdc, data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.primitives import count, delay_line, held, registered
from sparserx.hdl.streams import every_channel, stream_ports
from sparserx.model.status import Status

_COMMON = {"hold": In(1), "busy": Out(1), "pulse": Out(1), "served": Out(1), "starts": Out(1)}


class Framer(wiring.Component):
    """Pads a short frame, cuts a long one, and flags either as `BAD_LENGTH`.

    One frame leaves for each `last` that enters. Good frames pass at one beat a clock, one clock
    late. The input waits while a short frame is padded. Flags that enter with `last` are kept,
    except those of a long frame, which has left by then.

    Ports:
        i (in), o (out): streams of `layout`, a `beat_layout`.
        fill (in, as a beat's data): what a short frame is padded with.
        hold (in, 1): start no further frame.
        busy (out, 1): some of a frame has yet to leave.
        pulse, served (out, 1): a frame's first beat enters.
        starts (out, 1): one clock later.
    """

    delay = 1

    def __init__(self, layout: data.StructLayout, length: int) -> None:
        self._length = length
        fill = In(layout["data"].shape)
        super().__init__(stream_ports(layout, layout, fill=fill, **_COMMON))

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
        m.d.comb += [self.pulse.eq(takes & ~started), self.served.eq(self.pulse)]
        m.d.sync += self.starts.eq(self.pulse)
        given = Mux(padding, held(m, i.p.status, ~padding, "given"), Mux(i.p.last, i.p.status, 0))
        bad_length = Mux(padding | ~i.p.last, Status.BAD_LENGTH.value, 0)
        with m.If(advance):
            m.d.sync += [
                o.valid.eq(offered),
                o.p.data.eq(Mux(padding, self.fill, i.p.data)),
                o.p.last.eq(at_end),
                o.p.status.eq(Mux(at_end, given | every_channel(bad_length, given), 0)),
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
    `delay` clocks after it enters. To `synchronise` a trigger from another clock takes
    `synchroniser_delay` more, by which the samples wait too.

    Ports:
        i (in), o (out): streams of `layout`. `i` is always ready, and its `last` is unused.
        trigger (in, 1): marks a pulse.
        skip (in, `skip_bits`): where the gate opens, in samples.
        frame_ready (in, 1): `o` will take a frame that starts in the next clock, with no stall.
        hold (in, 1), busy (out, 1): as on `Framer`.
        pulse (out, 1): the trigger rises. It is `served` (out, 1) unless another pulse waits.
        starts (out, 1): the gate opens on the pulse that was last served.
        dropped (out, 1): a pulse is dropped.
    """

    delay, synchroniser_delay = 2, 2

    def __init__(
        self, layout: data.StructLayout, length: int, skip_bits: int, *, synchronise: bool = False
    ) -> None:
        self._length, self._synchronise = length, synchronise
        gate = {"trigger": In(1), "skip": In(skip_bits), "frame_ready": In(1)}
        super().__init__(stream_ports(layout, layout, **gate, **_COMMON, dropped=Out(1)))

    def _inputs(self, m: Module) -> tuple[Value, Value, Value]:
        """The trigger, whether a sample is here, and the sample."""
        if not self._synchronise:
            return self.trigger, self.i.valid, Cat(self.i.p.data)
        trigger, clocks = Signal(name="synchronised"), self.synchroniser_delay
        m.submodules.synchroniser = cdc.FFSynchronizer(self.trigger, trigger, reset_less=False)
        valid = delay_line(m, self.i.valid, clocks, "early_valid", reset=True)
        return trigger, valid[-1], delay_line(m, self.i.p.data, clocks, "early_sample")[-1]

    def _wait(self, m: Module, trigger: Value, valid: Value) -> tuple[Value, Value]:
        """One clock late: whether a sample opens the gate, and whether a pulse fell in the wait."""
        edge = trigger & ~registered(m, trigger, "trigger_before", reset=True)
        waiting = Signal()
        missed = Signal()
        remaining = Signal.like(self.skip)
        left = Mux(waiting, remaining, self.skip)
        due = valid & (left == 0)
        m.d.comb += [self.pulse.eq(edge), self.served.eq(edge & ~waiting)]
        opens = registered(m, (waiting | edge) & due, "opens", reset=True)
        m.d.sync += [
            waiting.eq((waiting | edge) & ~due),
            remaining.eq(left - valid),
            missed.eq((waiting & edge) | (missed & ~opens)),
        ]
        return opens, missed

    def elaborate(self, platform: object) -> Module:
        m = Module()
        trigger, valid, sample = self._inputs(m)
        opens, missed = self._wait(m, trigger, valid)
        valid = registered(m, valid, "valid", reset=True)
        gating = Signal()
        dropped = Signal()
        dropped_before = Signal()
        starts = opens & ~gating & self.frame_ready & ~self.hold
        passes = starts | (gating & valid)
        _, at_end = count(m, self._length, passes, "beat")
        flagged = at_end & Mux(starts, dropped, dropped_before)

        m.d.comb += [self.i.ready.eq(1), self.busy.eq(gating | self.o.valid)]
        m.d.comb += self.starts.eq(starts)
        m.d.comb += self.dropped.eq((self.pulse & ~self.served) | (opens & ~starts))
        m.d.sync += [
            self.o.valid.eq(passes),
            self.o.p.data.eq(registered(m, sample, "sample")),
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
