"""The receiving end of a link: it keeps the intact packets, and turns them into frames."""

from amaranth.hdl import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, fifo, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.link.shape import COUNTS, CRC_START, ENTRY, PacketShape, crc_step, tag_layout
from sparserx.hdl.primitives import buffer_ram, count, held, registered
from sparserx.hdl.streams import stream_ports, words_of
from sparserx.model.link.packets import (
    CRC_BYTES,
    CRC_RESIDUE,
    ENTRY_BYTES,
    FRAME_BITS,
    HEADER_BYTES,
    PREFIX_BYTES,
    PULSE_BITS,
    TIME_BYTES,
    overhead,
)
from sparserx.model.link.wire import StreamFormat
from sparserx.model.status import TUSER_BITS, Status

_COUNTS_BYTES = HEADER_BYTES - PREFIX_BYTES
_IN_FLIGHT = 4
"""Bytes that may still be stored once the RAM is judged full."""


class PacketChecker(wiring.Component):
    """Finds packets in a stream of bytes, and passes on only those whose CRC is right.

    It looks for the prefix all the time, even within a packet, so that a damaged packet never
    takes the next one with it. A packet is stored until its CRC is known.

    Ports:
        i (in, 8): the link's bytes, at up to one a clock.
        prefix (in, 48): the first bytes of each packet. A change drops the one that is entering.
        seed (in, 32): the CRC register after the prefix.
        o (out, 8): each intact packet, without its prefix.
        hold (in, 1): take no further byte.
        idle (out, 1): no intact packet is inside.
    """

    delay = 5

    def __init__(self, shape: PacketShape) -> None:
        self._shape = shape
        others = {"prefix": In(8 * PREFIX_BYTES), "seed": In(32), "hold": In(1), "idle": Out(1)}
        super().__init__(stream_ports(8, 8, **others))

    def _follow(self, m: Module, window: Signal, fresh: Value) -> tuple[Value, Value, Value]:
        """Whether the newest byte belongs to a packet, a packet is open, and one has passed."""
        active, counted, ending = (Signal(name=name) for name in ("active", "counted", "ending"))
        crc = Signal(32, reset_less=True)
        left = Signal(range(self._shape.longest + 1), reset_less=True)
        begins = fresh & (window == self.prefix)
        stores, counts = fresh & active & ~begins, COUNTS(window)
        sound = (counts.length > overhead(False)) & (counts.length <= self._shape.longest)
        m.d.sync += ending.eq(stores & counted & (left == 1))
        with m.If(begins):
            m.d.sync += [active.eq(1), counted.eq(0), left.eq(_COUNTS_BYTES), crc.eq(self.seed)]
        with m.Elif(stores):
            m.d.sync += [left.eq(left - 1), crc.eq(crc_step(crc, window[-8:]))]
            with m.If(left == 1):
                m.d.sync += [counted.eq(1), left.eq(counts.length - HEADER_BYTES)]
                m.d.sync += active.eq(~counted & sound & (counts.content == self._shape.content))
        with m.If(self.prefix != registered(m, self.prefix, "prefix_before")):
            m.d.sync += active.eq(0)
        passes = ending & (crc == CRC_RESIDUE ^ CRC_START)
        return stores, (active & ~begins) | passes, passes

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        bits = ceil_log2(self._shape.longest + _IN_FLIGHT)
        head, checked, tail = (Signal(bits + 1, name=name) for name in ("head", "checked", "tail"))
        window = Signal(8 * PREFIX_BYTES)
        full = Signal()
        fetched = Signal()
        fresh = registered(m, i.valid & i.ready, "fresh", reset=True)
        stores, keeps, passes = self._follow(m, window, fresh)
        advance, waiting = ~o.valid | o.ready, tail != checked
        write = head[:bits], window[-8:], stores
        byte = buffer_ram(m, "packets", 1 << bits, write, (tail[:bits], advance))

        m.d.comb += [
            i.ready.eq(~full & ~self.hold),
            o.p.eq(held(m, byte, advance, "leaving")),
            self.idle.eq(~(fresh | passes | waiting | fetched | o.valid)),
        ]
        m.d.sync += [
            head.eq(Mux(keeps, head + stores, checked)),
            full.eq((head - tail)[: bits + 1] > (1 << bits) - _IN_FLIGHT),
        ]
        with m.If(i.valid & i.ready):
            m.d.sync += window.eq(Cat(window[8:], i.p))
        with m.If(passes):
            m.d.sync += checked.eq(head)
        with m.If(advance):
            m.d.sync += [tail.eq(tail + waiting), fetched.eq(waiting), o.valid.eq(fetched)]
        return m


class PacketParser(wiring.Component):
    """Turns checked packets into frames of words, each with its flags and its pulse's number.

    The first pulse after a gap in the numbers is flagged as `DROPPED`, in every channel.

    Ports:
        i (in, 8): what `PacketChecker` sends.
        o (out, `layout`): frames of `wire`. A beat leaves a clock after its last byte enters.
        starts (out, 1): a pulse's first byte is taken, and `tag` (out, `tag_layout`) is its own.
        lost (out, 24): for one clock, how many pulses are missing before this packet.
        hold (in, 1): take no further byte.
        idle (out, 1): no beat is on its way out.
    """

    delay = 3

    def __init__(self, shape: PacketShape, wire: StreamFormat, layout: data.StructLayout) -> None:
        self._shape, self._wire = shape, wire
        tag = {"starts": Out(1), "tag": Out(tag_layout(shape.stamped)), "lost": Out(PULSE_BITS)}
        super().__init__(stream_ports(8, layout, **tag, hold=In(1), idle=Out(1)))

    def _fields(self, m: Module, entries: fifo.SyncFIFOBuffered, gap: Signal) -> tuple[Value, ...]:
        """Whether the byte that is taken is payload, is the last such, and is in the CRC."""
        takes, earlier = self.i.valid & self.i.ready, Signal(8 * _COUNTS_BYTES - 8, reset_less=True)
        window = Cat(earlier, self.i.p)
        counts, pulse = COUNTS(window), self.tag.pulse
        in_body, in_time, in_entries, in_crc = (
            Signal(name=f"in_{name}") for name in ("body", "time", "entries", "crc")
        )
        left = Signal(range(self._shape.longest + 1), reset_less=True)
        body_ends, listing = left == 1, takes & in_body & ~in_time & in_entries
        _, counts_end = count(m, _COUNTS_BYTES, takes & ~in_body & ~in_crc, "header_byte")
        _, time_ends = count(
            m, TIME_BYTES, takes & in_body & in_time, "time_byte", restart=body_ends
        )
        _, entry_ends = count(m, ENTRY_BYTES, listing, "entry_byte", restart=body_ends)
        _, crc_ends = count(m, CRC_BYTES, takes & in_crc, "crc_byte")
        m.d.comb += [entries.w_en.eq(listing & entry_ends), entries.w_data.eq(window[-16:])]
        m.d.sync += self.lost.eq(0)
        with m.If(takes):
            m.d.sync += [earlier.eq(window[8:]), left.eq(left - 1)]
            with m.If(counts_end):
                missing = (counts.pulse - pulse)[:PULSE_BITS]
                m.d.sync += [in_body.eq(1), left.eq(counts.length - overhead(False))]
                m.d.sync += [in_time.eq(counts.stamped), in_entries.eq(counts.flagged)]
                m.d.sync += [pulse.eq(counts.pulse), gap.eq(counts.pulse != pulse)]
                # A number that has gone back means that the sender was reset.
                m.d.sync += [self.lost.eq(Mux(missing[-1], 0, missing)), self.tag.time.eq(0)]
            with m.If(time_ends):
                m.d.sync += [in_time.eq(0), self.tag.time.eq(window[-8 * TIME_BYTES :])]
            with m.If(entry_ends):
                m.d.sync += in_entries.eq(self.i.p[-1])
            with m.If(in_body & body_ends):
                m.d.sync += [in_body.eq(0), in_crc.eq(1)]
            with m.If(crc_ends):
                m.d.sync += in_crc.eq(0)
        return takes & in_body & ~in_time & ~in_entries, body_ends, in_crc

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o, wire = self.i, self.o, self._wire
        entries = fifo.SyncFIFOBuffered(width=ENTRY.size, depth=self._shape.most_entries + 2)
        gap = Signal()
        started = Signal()
        frame = Signal(FRAME_BITS)
        octets = Signal(wire.width, reset_less=True)
        flags = Signal.like(o.p.status, name="flags", reset_less=True)
        takes, body_ends, in_crc = self._fields(m, entries, gap)
        # A packet with a good CRC may still be ill formed. It must leave nothing for the next.
        m.submodules.entries = ResetInserter(in_crc)(entries)
        place, beat_ends = count(m, wire.beat_bytes, takes, "place", restart=body_ends)
        sends = takes & (beat_ends | body_ends)
        _, last_beat = count(m, wire.beats, sends, "beat", restart=body_ends)
        # A frame's last beat has at least a byte for each channel, which collects its flags.
        judges, entry = takes & last_beat & (place < wire.channels), ENTRY(entries.r_data)
        listed, settled = (
            entries.r_rdy & (entry.frame == frame),
            entries.r_rdy | (entries.level == 0),
        )

        m.d.comb += [
            i.ready.eq((~o.valid | o.ready) & settled & ~self.hold),
            entries.r_en.eq(judges & listed),
            o.p.data.eq(words_of(octets, wire)),
            o.p.status.eq(Mux(o.p.last, flags, 0)),
            self.starts.eq(takes & ~started),
            self.idle.eq(~o.valid),
        ]
        m.d.sync += o.valid.eq(sends | (o.valid & ~o.ready))
        with m.If(takes):
            m.d.sync += [octets.eq(Cat(octets[8:], i.p)), started.eq(1)]
            m.d.sync += o.p.last.eq(last_beat | body_ends)
        with m.If(judges):
            own = Mux(listed, entry.flags, 0) | Mux(gap, Status.DROPPED.value, 0)
            m.d.sync += [flags.eq(Cat(flags[TUSER_BITS:], own)), frame.eq(frame + 1)]
        with m.If(sends & (last_beat | body_ends)):
            m.d.sync += [self.tag.pulse.eq(self.tag.pulse + 1), gap.eq(0), started.eq(0)]
        with m.If(in_crc):
            m.d.sync += frame.eq(0)
        return m
