"""The streams between blocks: their payload, a FIFO and a buffer of whole frames."""

from typing import Any

from amaranth.hdl import Array, Cat, Const, Module, Mux, ShapeLike, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.primitives import buffer_ram, count, held
from sparserx.model.link.wire import StreamFormat
from sparserx.model.status import TUSER_BITS

_LUT_RAM_DEPTH, _MOST_BANKS = 16, 4


def beat_layout(
    bits: int, parts: int, *, channels: int = 1, index_bits: int = 0, own_flags: bool = False
) -> data.StructLayout:
    """One word of a frame: `data[channel][part]`, I first. `status` is valid with `last`.

    `index` is the word's position, on streams that skip zeros. With `own_flags`, `status` holds
    each channel's flags in turn, and otherwise their OR.
    """
    words = data.ArrayLayout(data.ArrayLayout(signed(bits), parts), channels)
    status = TUSER_BITS * (channels if own_flags else 1)
    return data.StructLayout({"data": words, "index": index_bits, "last": 1, "status": status})


def every_channel(flags: Any, status: Value) -> Value:
    """A value as wide as `status`, in which each channel has these flags."""
    return Cat(flags, Const(0, TUSER_BITS))[:TUSER_BITS].replicate(len(status) // TUSER_BITS)


def any_channel(status: Value) -> Value:
    """The OR of the channels' flags."""
    return Cat(status[bit::TUSER_BITS].any() for bit in range(TUSER_BITS))


def tdata(beat: Any, wire: StreamFormat) -> Value:
    """A beat of a `beat_layout`, as `StreamFormat` lays it out."""
    words, spare = Cat(beat.data), 8 * wire.word_bytes - wire.bits
    fields = [words[n : n + wire.bits] for n in range(0, len(words), wire.bits)]
    index = Cat(beat.index, Const(0, 16))[: 8 * wire.index_bytes]
    return Cat(*(Cat(word, word[-1].replicate(spare)) for word in fields), index)


def words_of(octets: Value, wire: StreamFormat) -> Value:
    """A beat's `data` from its `tdata`. The bits that extend each word are ignored."""
    return Cat(octets[n : n + wire.bits] for n in range(0, wire.width, 8 * wire.word_bytes))


def stream_ports(i: ShapeLike, o: ShapeLike, **others: wiring.Member) -> dict[str, wiring.Member]:
    """The members of a block that takes stream `i` and sends stream `o`."""
    return {"i": In(stream.Signature(i)), "o": Out(stream.Signature(o)), **others}


class Queue(wiring.Component):
    """A FIFO whose writer keeps count, and never has more than `capacity` beats inside.

    With no full flag, it runs as fast as the adders that feed it. `fast`
    stores a short queue in banks the size of a LUT RAM, which is twice as fast as block RAM.

    Ports:
        i (in, `shape`): a stream that is always ready.
        o (out, `shape`): the same beats, `delay` clocks later at the soonest.
    """

    delay = 3

    def __init__(self, shape: ShapeLike, capacity: int, *, fast: bool = False) -> None:
        self._capacity, self._fast = capacity, fast
        self._depth = max(2, 1 << ceil_log2(capacity))
        always_ready = stream.Signature(shape, always_ready=True)
        super().__init__({"i": In(always_ready), "o": Out(stream.Signature(shape))})

    def _store(self, m: Module, head: Value, tail: Value, advance: Value) -> Value:
        """The beat that was at `tail` when the queue last advanced."""
        depth, banks = self._depth, 1
        if self._fast and depth <= _LUT_RAM_DEPTH * _MOST_BANKS:
            banks = max(depth // _LUT_RAM_DEPTH, 1)
        bank = slice(ceil_log2(depth // banks), ceil_log2(depth))
        beats = []
        for number in range(banks):
            write = head, self.i.p, self.i.valid & (head[bank] == number)
            beats.append(buffer_ram(m, f"beats_{number}", depth // banks, write, (tail, advance)))
        if banks == 1:
            return beats[0]
        read_bank = held(m, tail[bank], advance, "read_bank")
        return Value.cast(Array(beats)[read_bank])

    def _level(self, m: Module, writes: Value, reads: Value) -> Value:
        """Whether any beat is stored. No comparison lies between `reads` and a register."""
        level = Signal(range(self._capacity + 1))
        not_empty = Signal()
        just_one = Signal()
        m.d.sync += not_empty.eq(writes | (not_empty & ~(reads & just_one)))
        with m.If(writes != reads):
            # Less -1 or less 1, with `writes` wired straight into the adder.
            m.d.sync += level.eq(level - Cat(1, writes).as_signed())
            m.d.sync += just_one.eq(Mux(writes, ~not_empty, level == 2))
        return not_empty

    def elaborate(self, platform: object) -> Module:
        m = Module()
        head = Signal(range(self._depth))
        tail = Signal(range(self._depth))
        reads = Signal()
        fetched = Signal()
        advance = ~self.o.valid | self.o.ready
        beat = self._store(m, head, tail, advance)

        m.d.comb += reads.eq(advance & self._level(m, self.i.valid, reads))
        m.d.comb += self.o.p.eq(held(m, beat, advance, "leaving"))
        with m.If(self.i.valid):
            m.d.sync += head.eq(head + 1)
        with m.If(reads):
            m.d.sync += tail.eq(tail + 1)
        with m.If(advance):
            m.d.sync += [fetched.eq(reads), self.o.valid.eq(fetched)]
        return m


class FrameBuffer(wiring.Component):
    """Takes frames of `length` beats at one beat a clock, and sends each one `passes` times.

    A frame starts to leave two clocks after its last beat enters. Every pass ends with `last`
    and the frame's status.

    Ports:
        i (in), o (out): streams of `layout`, a `beat_layout`.
        frame_ready (out, 1): once the frame now entering has ended, another will be taken whole.
    """

    def __init__(self, layout: data.StructLayout, length: int, passes: int) -> None:
        self._length, self._passes = length, passes
        # A single pass frees its slot a few clocks too late for the frame after next.
        self._slots = 2 if passes > 1 and length > 2 else 4
        super().__init__(stream_ports(layout, layout, frame_ready=Out(1)))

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

        write = Cat(write_beat, write_slot), i.p.data, writes
        read = Cat(read_beat, read_slot), advance
        status = Array(Signal.like(i.p.status, name=f"status_{slot}") for slot in range(slots))
        m.d.comb += [
            i.ready.eq(stored != slots),
            self.frame_ready.eq((stored != slots) & ~(i.valid & (stored == slots - 1))),
            o.p.data.eq(buffer_ram(m, "frames", slots << len(write_beat), write, read)),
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
