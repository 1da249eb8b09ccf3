"""Lets several channels take turns on a block that serves one."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.beats import beat_layout
from sparserx.hdl.frame_buffer import FrameBuffer
from sparserx.hdl.ram import add_ram
from sparserx.hdl.timing import count

__all__ = ["JoinChannels", "SplitChannels"]


class SplitChannels(wiring.Component):
    """Turns a frame of `channels` channels into that many frames of one, channel 0 first.

    Ports:
        i, o: streams of frames of `length` beats. Each channel's frame carries the whole status.
    """

    def __init__(self, bits: int, parts: int, channels: int, length: int) -> None:
        self._channels, self._length = channels, length
        self._layout = beat_layout(bits, parts, channels=channels)
        super().__init__(
            {
                "i": In(stream.Signature(self._layout)),
                "o": Out(stream.Signature(beat_layout(bits, parts))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.buffer = buffer = FrameBuffer(self._layout, self._length, self._channels)
        wiring.connect(m, wiring.flipped(self.i), buffer.i)
        wide, o = buffer.o, self.o
        channel, _ = count(m, self._channels, wide.valid & wide.ready & wide.p.last, "channel")
        m.d.comb += wide.ready.eq(~o.valid | o.ready)
        with m.If(wide.ready):
            m.d.sync += [
                o.valid.eq(wide.valid),
                o.p.data[0].eq(wide.p.data[channel]),
                o.p.last.eq(wide.p.last),
                o.p.status.eq(wide.p.status),
            ]
        return m


class JoinChannels(wiring.Component):
    """Undoes `SplitChannels`. A beat leaves one clock after its last channel enters.

    Ports:
        i, o: streams of frames of `length` beats. A flag on any channel flags the frame.
    """

    def __init__(self, bits: int, parts: int, channels: int, length: int) -> None:
        self._channels, self._length = channels, length
        super().__init__(
            {
                "i": In(stream.Signature(beat_layout(bits, parts))),
                "o": Out(stream.Signature(beat_layout(bits, parts, channels=channels))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        word = i.p.data.as_value()
        takes = i.valid & i.ready
        beat, _ = count(m, self._length, takes, "beat")
        channel, final = count(m, self._channels, takes & i.p.last, "channel")

        earlier = []
        for number in range(self._channels - 1):
            frame = add_ram(m, f"channel_{number}", len(word), 1 << len(beat))
            write, read = frame.write_port(), frame.read_port()
            m.d.comb += [
                write.addr.eq(beat),
                write.data.eq(word),
                write.en.eq(takes & (channel == number)),
                read.addr.eq(beat),
                read.en.eq(i.ready),
            ]
            earlier.append(read.data)

        newest = Signal.like(word, reset_less=True)
        status = Signal.like(i.p.status)
        m.d.comb += [i.ready.eq(~o.valid | o.ready), o.p.data.eq(Cat(*earlier, newest))]
        with m.If(i.ready):
            m.d.sync += [
                newest.eq(word),
                o.valid.eq(i.valid & final),
                o.p.last.eq(i.p.last),
                o.p.status.eq(Mux(i.p.last, status | i.p.status, 0)),
            ]
        with m.If(takes & i.p.last):
            m.d.sync += status.eq(Mux(final, 0, status | i.p.status))
        return m
