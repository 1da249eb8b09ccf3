"""Makes every frame of a stream the right length."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.timing import count
from sparserx.model.status import Status

__all__ = ["Framer"]


class Framer(wiring.Component):
    """Pads a short frame, cuts a long one, and flags either as `BAD_LENGTH`.

    One frame leaves for each `last` that enters. Good frames pass at one beat a clock, one clock
    late. The input waits while a short frame is padded.

    Ports:
        i, o: streams of `layout`, a `beat_layout`.
        fill: the data with which a short frame is padded.
        hold: start no further frame.
        busy: some of a frame has yet to leave.
    """

    def __init__(self, layout: data.StructLayout, length: int) -> None:
        self._length = length
        super().__init__(
            {
                "i": In(stream.Signature(layout)),
                "o": Out(stream.Signature(layout)),
                "fill": In(layout["data"].shape),
                "hold": In(1),
                "busy": Out(1),
            }
        )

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
