"""Takes a build's output to a second clock."""

from amaranth.hdl import ClockDomain, ClockSignal, Module, ResetSignal, ShapeLike, Signal, Value
from amaranth.lib import cdc, fifo, wiring

from sparserx.hdl.streams import stream_ports

OUTPUT_DOMAIN = "m"
"""Its clock is the port `m_clk`."""
_DEPTH = 16
"""More than the pointers' round trip, so that the slower side never waits."""


class ClockCrossing(wiring.Component):
    """An asynchronous FIFO to the output's clock, which may be faster or slower.

    The output side has no reset of its own. One clock of `rst` starts a handshake that stops the
    output, empties the FIFO and only then lets beats in again, whatever the two clocks are.

    Ports:
        i (in, `shape`): on `clk`.
        o (out, `shape`): on the domain `OUTPUT_DOMAIN`, about `delay` of its clocks later.
    """

    delay = 5

    def __init__(self, shape: ShapeLike) -> None:
        super().__init__(stream_ports(shape, shape))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        stop = Signal(reset_less=True)
        stopped = Signal()
        emptying = Signal()
        # Four stages keep the FIFO in reset until its zeroed pointers have crossed both ways.
        m.submodules.ask = cdc.FFSynchronizer(stop, stopped, o_domain=OUTPUT_DOMAIN, stages=4)
        m.submodules.answer = cdc.FFSynchronizer(stopped, emptying)
        m.d.sync += stop.eq(~emptying & (stop | ResetSignal()))

        m.domains.writing = writing = ClockDomain(local=True)
        m.d.comb += [writing.clk.eq(ClockSignal()), writing.rst.eq(emptying)]
        m.submodules.fifo = queue = fifo.AsyncFIFO(
            width=len(Value.cast(i.p)), depth=_DEPTH, w_domain="writing", r_domain=OUTPUT_DOMAIN
        )
        running, advance = ~stop & ~emptying, ~o.valid | o.ready
        m.d.comb += [
            i.ready.eq(queue.w_rdy & running),
            queue.w_en.eq(i.valid & running),
            queue.w_data.eq(i.p),
            queue.r_en.eq(advance & ~stopped),
        ]
        with m.If(stopped):
            m.d[OUTPUT_DOMAIN] += o.valid.eq(0)
        with m.Elif(advance):
            m.d[OUTPUT_DOMAIN] += [o.valid.eq(queue.r_rdy), o.p.eq(queue.r_data)]
        return m
