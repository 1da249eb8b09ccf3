"""The sending end of a link: from beats to bytes, and from bytes to packets."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.link.shape import COUNTS, CRC_START, ENTRY, PacketShape, crc_step, tag_layout
from sparserx.hdl.primitives import count, registered
from sparserx.hdl.streams import beat_layout, stream_ports, tdata
from sparserx.model.link.packets import (
    CRC_BYTES,
    ENTRY_BYTES,
    FRAME_BITS,
    PREFIX_BYTES,
    PULSE_BITS,
    overhead,
)
from sparserx.model.link.wire import StreamFormat
from sparserx.model.status import TUSER_BITS

PULSE_BYTES = data.StructLayout({"byte": 8, "flags": TUSER_BITS, "counted": 1, "last": 1})
"""A pulse's payload. One byte for each channel, in turn, is `counted` and brings its flags."""


class Serialiser(wiring.Component):
    """Sends each beat's `tdata` a byte a clock, lowest first, with each channel's flags.

    Ports:
        i (in, `layout`): beats of `wire`. A pulse has `lasts` frames, each with its `last`.
        o (out, `PULSE_BYTES`): starts one clock later.
    """

    def __init__(self, layout: data.StructLayout, wire: StreamFormat, lasts: int = 1) -> None:
        self._wire, self._lasts = wire, lasts
        super().__init__(stream_ports(layout, PULSE_BYTES))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o, wire = self.i, self.o, self._wire
        octets = Signal(wire.width, reset_less=True)
        flags = Signal(TUSER_BITS * wire.channels, reset_less=True)
        counted = Signal(wire.channels, reset_less=True)
        ends_pulse = Signal(reset_less=True)
        _, last_byte = count(m, wire.beat_bytes, o.valid & o.ready, "place")
        _, last_frame = count(m, self._lasts, i.valid & i.ready & i.p.last, "frame")
        m.d.comb += [
            i.ready.eq(~o.valid | (o.ready & last_byte)),
            o.p.eq(Cat(octets[:8], flags[:TUSER_BITS], counted[0], ends_pulse & last_byte)),
        ]
        with m.If(i.ready):
            m.d.sync += [
                o.valid.eq(i.valid),
                octets.eq(tdata(i.p, wire)),
                flags.eq(Mux(i.p.last, i.p.status, 0)),
                counted.eq(i.p.last.replicate(wire.channels)),
                ends_pulse.eq(i.p.last & last_frame),
            ]
        with m.Elif(o.ready):
            m.d.sync += [octets.eq(octets[8:]), flags.eq(flags[TUSER_BITS:])]
            m.d.sync += counted.eq(counted[1:])
        return m


class PacketSender(wiring.Component):
    """Stores pulses, and sends them in packets with a header and a CRC-32.

    A packet is stored whole, so its length leads it and its bytes leave with no gap. It closes
    when it is full, before a gap in the pulses' numbers, or after `shape.wait` idle clocks.

    Ports:
        i (in, `PULSE_BYTES`): whole pulses.
        tag (in, `tag_layout`): one for each pulse, taken after its last byte.
        prefix (in, 48): the first bytes of each packet.
        o (out, 8): packets. `last` ends each, with the OR of its flags as `status`.
        idle (out, 1): no whole pulse is inside.
    """

    def __init__(self, shape: PacketShape) -> None:
        self._shape = shape
        tag = In(stream.Signature(tag_layout(shape.stamped)))
        others = {"tag": tag, "prefix": In(8 * PREFIX_BYTES), "idle": Out(1)}
        super().__init__(stream_ports(PULSE_BYTES, beat_layout(8, 1), **others))
        # `size` counts the bytes of the entries and of the payload.
        sizes = {"size": range(shape.largest_body + 1), "entries": range(shape.most_entries + 1)}
        self._totals = data.StructLayout(sizes | {"flags": TUSER_BITS})

    def _sum(self, name: str, m: Module, first: Any, second: Any) -> Any:
        total = Signal(self._totals, name=name)
        m.d.comb += [
            total.size.eq(first.size + second.size),
            total.entries.eq(first.entries + second.entries),
            total.flags.eq(first.flags | second.flags),
        ]
        return total

    def _store(self, m: Module, payload: Any, entries: Any) -> tuple[Signal, Any]:
        """Queue the bytes and the flags. Gives whether a whole pulse is pending, and its totals."""
        i, flagged = self.i, self.i.p.flags.any()
        pending = Signal()
        frame = Signal(FRAME_BITS)
        byte, so_far = Signal(self._totals, name="one_byte"), Signal(self._totals, name="so_far")
        pulse = Signal(self._totals, name="pulse", reset_less=True)
        takes = i.valid & i.ready
        m.d.comb += [
            i.ready.eq(payload.w_rdy & entries.w_rdy & ~(pending & i.p.last)),
            payload.w_en.eq(takes),
            payload.w_data.eq(i.p.byte),
            entries.w_en.eq(takes & flagged),
            entries.w_data.eq(Cat(frame, i.p.flags)),
            byte.size.eq(Mux(flagged, 1 + ENTRY_BYTES, 1)),
            byte.entries.eq(flagged),
            byte.flags.eq(i.p.flags),
        ]
        total = self._sum("with_byte", m, so_far, byte)
        with m.If(self.tag.ready):
            m.d.sync += pending.eq(0)
        with m.If(takes):
            m.d.sync += [frame.eq(frame + i.p.counted), so_far.eq(Mux(i.p.last, 0, total))]
            with m.If(i.p.last):
                m.d.sync += [pulse.eq(total), pending.eq(1)]
        return pending, pulse

    def _gather(self, m: Module, pending: Value, pulse: Any, free: Value) -> tuple[Any, ...]:
        """Add each pulse to the open packet, or close that. Gives when it closes, and its parts."""
        shape, tag = self._shape, self.tag
        opened, judged, fits = Signal(name="opened"), Signal(name="judged"), Signal(name="fits")
        packet = Signal(self._totals, name="packet")
        first_tag = Signal(tag.p.shape(), reset_less=True)
        first_frame = Signal(FRAME_BITS, reset_less=True)
        next_frame = Signal(FRAME_BITS)
        next_pulse = Signal(PULSE_BITS, reset_less=True)
        waited = Signal(range(shape.wait + 1))
        expired = waited == shape.wait
        full = packet.size + shape.least > shape.room
        due = registered(m, opened & (full | expired) & ~tag.ready, "due", reset=True)
        closes = opened & free & Mux(judged, ~fits, due)

        m.d.comb += tag.ready.eq(judged & (fits | ~opened))
        m.d.sync += waited.eq(Mux(tag.ready, 0, waited + ~expired))
        with m.If(~judged):
            follows = tag.p.pulse == next_pulse
            m.d.sync += judged.eq(pending & tag.valid)
            m.d.sync += fits.eq(follows & (packet.size + pulse.size <= shape.room))
        total = self._sum("with_pulse", m, packet, pulse)
        with m.If(tag.ready):
            m.d.sync += [opened.eq(1), judged.eq(0), packet.eq(total)]
            m.d.sync += [next_pulse.eq(tag.p.pulse + 1), next_frame.eq(next_frame + shape.channels)]
            with m.If(~opened):
                m.d.sync += [first_tag.eq(tag.p), first_frame.eq(next_frame)]
        with m.If(closes):
            m.d.sync += [opened.eq(0), packet.eq(0)]
        return closes, opened, packet, first_tag, first_frame

    def _check(self, m: Module, offered: Value, byte: Value, checks: Value, ends: Any) -> Value:
        """Two clocks to the output, where the CRC replaces the bytes that are marked `checks`."""
        o, advance = self.o, ~self.o.valid | self.o.ready
        crc = Signal(32, init=CRC_START)
        staged = Signal()
        stage = data.StructLayout({"byte": 8, "checks": 1, "last": 1, "flags": TUSER_BITS})
        beat = Signal(stage, reset_less=True)
        with m.If(advance):
            m.d.sync += [staged.eq(offered), beat.eq(Cat(byte, checks, ends)), o.valid.eq(staged)]
            m.d.sync += [
                o.p.data.eq(Mux(beat.checks, ~crc[:8], beat.byte)),
                o.p.last.eq(beat.last),
                o.p.status.eq(Mux(beat.last, beat.flags, 0)),
            ]
            with m.If(staged):
                # Shifting the CRC out leaves the register at its start again.
                shifted = Cat(crc[8:], Const(0xFF, 8))
                m.d.sync += crc.eq(Mux(beat.checks, shifted, crc_step(crc, beat.byte)))
        return staged | o.valid

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, extra = self._shape, overhead(self._shape.stamped)
        depth = shape.largest_body + shape.largest_pulse + 2 * extra
        m.submodules.payload = payload = fifo.SyncFIFOBuffered(width=8, depth=depth)
        depth = shape.most_entries + 2 * shape.channels + extra
        m.submodules.entries = entries = fifo.SyncFIFOBuffered(width=ENTRY.size, depth=depth)
        in_header, in_body, in_crc = (Signal(name=f"in_{n}") for n in ("header", "body", "crc"))
        sending = in_header | in_body | in_crc
        pending, pulse = self._store(m, payload, entries)
        closes, opened, packet, tag, first_frame = self._gather(m, pending, pulse, ~sending)

        counts = Signal(COUNTS, reset_less=True)
        time = Signal.like(tag.time, name="time_stamp", reset_less=True)
        left = Signal(self._totals, reset_less=True)
        origin = Signal(FRAME_BITS, reset_less=True)
        with m.If(~sending):
            length, kind = packet.size + extra, Const(shape.content | shape.stamped << 2, 3)
            m.d.sync += [counts.pulse.eq(tag.pulse), counts.length.eq(length), time.eq(tag.time)]
            m.d.sync += [Cat(counts.content, counts.stamped).eq(kind), origin.eq(first_frame)]
            m.d.sync += [counts.flagged.eq(packet.entries != 0), left.eq(packet)]
            m.d.sync += in_header.eq(closes)

        # A packet closes only once its bytes are at the queues' outputs, so none is ever late.
        advance, in_entries = ~self.o.valid | self.o.ready, left.entries != 0
        header, entry = Cat(self.prefix, counts, time), ENTRY(entries.r_data)
        place, header_ends = count(m, len(header) // 8, advance & in_header, "header_byte")
        half, entry_ends = count(m, ENTRY_BYTES, advance & in_body & in_entries, "entry_byte")
        _, crc_ends = count(m, CRC_BYTES, advance & in_crc, "crc_byte")
        word = Cat((entry.frame - origin)[:FRAME_BITS], entry.flags, left.entries != 1)
        body = Mux(in_entries, word.word_select(half, 8), payload.r_data)
        m.d.comb += [
            entries.r_en.eq(advance & in_body & entry_ends),
            payload.r_en.eq(advance & in_body & ~in_entries),
        ]
        with m.If(advance & in_header & header_ends):
            m.d.sync += [in_header.eq(0), in_body.eq(1)]
        with m.If(advance & in_body):
            m.d.sync += [left.size.eq(left.size - 1), left.entries.eq(left.entries - entry_ends)]
            m.d.sync += [in_body.eq(left.size != 1), in_crc.eq(left.size == 1)]
        with m.If(advance & crc_ends):
            m.d.sync += in_crc.eq(0)
        byte = Mux(in_header, header.word_select(place, 8), body)
        leaving = self._check(m, sending, byte, in_crc, Cat(crc_ends, left.flags))
        m.d.comb += self.idle.eq(~(pending | opened | sending | leaving))
        return m
