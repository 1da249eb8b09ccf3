"""Lets a pipeline that cannot stall feed a stream that can."""

from amaranth.hdl import Array, Cat, Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.ram import add_ram
from sparserx.hdl.timing import held

__all__ = ["Queue"]

_LUT_RAM_DEPTH, _MOST_BANKS = 16, 4


class Queue(wiring.Component):
    """A FIFO whose writer keeps count, and never has more than `capacity` beats inside.

    With no full flag, it runs as fast as the adders that feed it. `fast`
    stores a short queue in banks the size of a LUT RAM, which is twice as fast as block RAM.

    Ports:
        i: a stream that is always ready.
        o: the same beats, `latency` clocks later at the soonest.
    """

    latency = 3

    def __init__(self, shape: ShapeLike, capacity: int, *, fast: bool = False) -> None:
        self._capacity, self._fast = capacity, fast
        self._depth = max(2, 1 << ceil_log2(capacity))
        super().__init__(
            {
                "i": In(stream.Signature(shape, always_ready=True)),
                "o": Out(stream.Signature(shape)),
            }
        )

    def _store(self, m: Module, head: Value, tail: Value, advance: Value) -> Value:
        """The beat that was at `tail` when the queue last advanced."""
        depth, banks = self._depth, 1
        if self._fast and depth <= _LUT_RAM_DEPTH * _MOST_BANKS:
            banks = max(depth // _LUT_RAM_DEPTH, 1)
        bank = slice(ceil_log2(depth // banks), ceil_log2(depth))
        beats = []
        for number in range(banks):
            ram = add_ram(m, f"beats_{number}", len(Value.cast(self.i.p)), depth // banks)
            write, read = ram.write_port(), ram.read_port()
            m.d.comb += [
                write.addr.eq(head),
                write.data.eq(self.i.p),
                write.en.eq(self.i.valid & (head[bank] == number)),
                read.addr.eq(tail),
                read.en.eq(advance),
            ]
            beats.append(read.data)
        if banks == 1:
            return beats[0]
        read_bank = held(m, tail[bank], advance, "read_bank")
        return Value.cast(Array(beats)[read_bank])

    def _level(self, m: Module, writes: Value, reads: Value) -> Value:
        """Whether any beat is stored. No comparison lies between `reads` and a register."""
        level = Signal(range(self._capacity + 1))
        some = Signal()
        one = Signal()
        m.d.sync += some.eq(writes | (some & ~(reads & one)))
        with m.If(writes != reads):
            # Less -1 or less 1, with `writes` wired straight into the adder.
            m.d.sync += level.eq(level - Cat(1, writes).as_signed())
            m.d.sync += one.eq(Mux(writes, ~some, level == 2))
        return some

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
