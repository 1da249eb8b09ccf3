"""Stores whole frames, and plays each one several times."""

from amaranth.hdl import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.ram import add_ram
from sparserx.hdl.timing import count

__all__ = ["FrameBuffer"]


class FrameBuffer(wiring.Component):
    """Takes frames of `length` beats at one beat a clock, and sends each one `passes` times.

    A frame starts to leave two clocks after its last beat enters. Every pass ends with `last`
    and the frame's status.

    Ports:
        i, o: streams of `layout`, a `beat_layout`.
        room: once the frame now entering has ended, another will be taken without a stall.
    """

    def __init__(self, layout: data.StructLayout, length: int, passes: int) -> None:
        self._length, self._passes = length, passes
        # A single pass frees its slot a few clocks too late for the frame after next.
        self._slots = 2 if passes > 1 and length > 2 else 4
        super().__init__(
            {"i": In(stream.Signature(layout)), "o": Out(stream.Signature(layout)), "room": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o, slots = self.i, self.o, self._slots
        stored = Signal(range(slots + 1))
        advance = ~o.valid | o.ready
        writes, reads = i.valid & i.ready, advance & (stored != 0)

        write_beat, _ = count(m, self._length, writes, "write_beat")
        write_slot, _ = count(m, slots, writes & i.p.last, "write_slot")
        read_beat, pass_ends = count(m, self._length, reads, "read_beat")
        _, final_pass = count(m, self._passes, reads & pass_ends, "pass")
        frees = reads & pass_ends & final_pass
        read_slot, _ = count(m, slots, frees, "read_slot")

        frames = add_ram(m, "frames", len(i.p.data.as_value()), slots << len(write_beat))
        write, read = frames.write_port(), frames.read_port()
        status = Array(Signal.like(i.p.status, name=f"status_{slot}") for slot in range(slots))
        m.d.comb += [
            i.ready.eq(stored != slots),
            self.room.eq((stored != slots) & ~(i.valid & (stored == slots - 1))),
            write.addr.eq(Cat(write_beat, write_slot)),
            write.data.eq(i.p.data),
            write.en.eq(writes),
            read.addr.eq(Cat(read_beat, read_slot)),
            read.en.eq(advance),
            o.p.data.eq(read.data),
        ]
        with m.If((writes & i.p.last) != frees):
            m.d.sync += stored.eq(stored + Mux(frees, -1, 1))
        with m.If(writes):
            m.d.sync += status[write_slot].eq(i.p.status)
        with m.If(advance):
            m.d.sync += [
                o.valid.eq(reads),
                o.p.last.eq(pass_ends),
                o.p.status.eq(Mux(pass_ends, status[read_slot], 0)),
            ]
        return m
