"""Lets several channels take turns on a block that serves one."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring

from sparserx.hdl.primitives import buffer_ram, count
from sparserx.hdl.streams import FrameBuffer, beat_layout, stream_ports
from sparserx.model.status import TUSER_BITS


class SplitChannels(wiring.Component):
    """Turns a frame of `channels` channels into that many frames of one, channel 0 first.

    Ports:
        i (in, channels x parts x bits): frames of `length` beats, at up to a beat a clock.
        o (out, parts x bits): starts `delay` after a frame's end. Each gets the frame's
            status, or with `own_flags`, its channel's.
    """

    delay = 3

    def __init__(
        self, bits: int, parts: int, channels: int, length: int, own_flags: bool = False
    ) -> None:
        self._channels, self._length, self._own_flags = channels, length, own_flags
        self._layout = beat_layout(bits, parts, channels=channels, own_flags=own_flags)
        super().__init__(stream_ports(self._layout, beat_layout(bits, parts)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.buffer = buffer = FrameBuffer(self._layout, self._length, self._channels)
        wiring.connect(m, wiring.flipped(self.i), buffer.i)
        wide, o = buffer.o, self.o
        channel, _ = count(m, self._channels, wide.valid & wide.ready & wide.p.last, "channel")
        status = wide.p.status
        status = status.word_select(channel, TUSER_BITS) if self._own_flags else status
        m.d.comb += wide.ready.eq(~o.valid | o.ready)
        with m.If(wide.ready):
            m.d.sync += [
                o.valid.eq(wide.valid),
                o.p.data[0].eq(wide.p.data[channel]),
                o.p.last.eq(wide.p.last),
                o.p.status.eq(status),
            ]
        return m


class JoinChannels(wiring.Component):
    """Undoes `SplitChannels`. A beat leaves `delay` clocks after its last channel enters.

    Ports:
        i (in, parts x bits): a frame of `length` beats for each channel in turn.
        o (out, channels x parts x bits): one frame, with the flags of all its channels.
    """

    delay = 1

    def __init__(
        self, bits: int, parts: int, channels: int, length: int, own_flags: bool = False
    ) -> None:
        self._channels, self._length, self._own_flags = channels, length, own_flags
        wide = beat_layout(bits, parts, channels=channels, own_flags=own_flags)
        super().__init__(stream_ports(beat_layout(bits, parts), wide))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        word = i.p.data.as_value()
        takes = i.valid & i.ready
        beat, _ = count(m, self._length, takes, "beat")
        channel, final = count(m, self._channels, takes & i.p.last, "channel")

        earlier = []
        for number in range(self._channels - 1):
            write = beat, word, takes & (channel == number)
            earlier.append(buffer_ram(m, f"ram_{number}", 1 << len(beat), write, (beat, i.ready)))

        newest = Signal.like(word, reset_less=True)
        status = Signal.like(o.p.status)
        joined = Cat(status[TUSER_BITS:], i.p.status) if self._own_flags else status | i.p.status
        m.d.comb += [i.ready.eq(~o.valid | o.ready), o.p.data.eq(Cat(*earlier, newest))]
        with m.If(i.ready):
            m.d.sync += [
                newest.eq(word),
                o.valid.eq(i.valid & final),
                o.p.last.eq(i.p.last),
                o.p.status.eq(Mux(i.p.last, joined, 0)),
            ]
        with m.If(takes & i.p.last):
            m.d.sync += status.eq(Mux(final, 0, joined))
        return m


class SkipZeros(wiring.Component):
    """Leaves out the beats that are zero in every channel, except a frame's last.

    Ports:
        i (in, `layout`): frames of `length` beats.
        o (out): the other beats, `delay` clocks later, each with its position as `index`.
    """

    delay = 1

    def __init__(self, layout: data.StructLayout, length: int) -> None:
        self._length = length
        indexed = data.StructLayout({**layout.members, "index": range(length)})
        super().__init__(stream_ports(layout, indexed))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        position, _ = count(m, self._length, i.valid & i.ready, "position")
        m.d.comb += i.ready.eq(~o.valid | o.ready)
        with m.If(i.ready):
            m.d.sync += [
                o.valid.eq(i.valid & (i.p.last | Cat(i.p.data).any())),
                o.p.eq(Cat(i.p.data, position, i.p.last, i.p.status)),
            ]
        return m
