"""Lets a pipeline that cannot stall feed a stream that can."""

from amaranth.hdl import Module, Mux, ShapeLike, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.ram import add_ram

__all__ = ["Queue"]


class Queue(wiring.Component):
    """A FIFO whose writer keeps count, and never has more than `capacity` beats inside.

    With no full flag and no level to compare, it runs as fast as the adders that feed it.

    Ports:
        i: a stream that is always ready.
        o: the same beats, `latency` clocks later at the soonest.
    """

    latency = 3

    def __init__(self, shape: ShapeLike, capacity: int) -> None:
        self._shape, self._capacity = shape, capacity
        super().__init__(
            {
                "i": In(stream.Signature(shape, always_ready=True)),
                "o": Out(stream.Signature(shape)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = max(2, 1 << ceil_log2(self._capacity))
        beats = add_ram(m, "beats", len(self.i.p.as_value()), depth)
        write, read = beats.write_port(), beats.read_port()
        pointer = range(self._capacity + 1)
        head, tail, after_tail = Signal(pointer), Signal(pointer), Signal(pointer, init=1)
        waiting = Signal()
        advance = ~self.o.valid | self.o.ready
        reads = waiting & advance

        m.d.comb += [
            write.addr.eq(head),
            write.data.eq(self.i.p),
            write.en.eq(self.i.valid),
            read.addr.eq(tail),
            read.en.eq(advance),
            self.o.p.eq(read.data),
        ]
        m.d.sync += waiting.eq(Mux(reads, head != after_tail, head != tail))
        with m.If(self.i.valid):
            m.d.sync += head.eq(head + 1)
        with m.If(reads):
            m.d.sync += [tail.eq(after_tail), after_tail.eq(after_tail + 1)]
        with m.If(advance):
            m.d.sync += self.o.valid.eq(waiting)
        return m
