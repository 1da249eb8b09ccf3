"""The way out for the coder's digits: settling their carries, and joining the engines' codes."""

from amaranth.hdl import Array, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.primitives import buffer_ram, count, held, registered
from sparserx.hdl.streams import beat_layout
from sparserx.model.status import TUSER_BITS

BYTES = beat_layout(8, 1)
DIGITS = wiring.Signature(
    {"valid": Out(1), "byte": Out(8), "carry": Out(1), "last": Out(1), "status": Out(TUSER_BITS)}
)
"""A byte of a code, and a carry into the bytes before it. `last` is high only with `valid`."""
_ENTRY = data.StructLayout({"byte": 8, "leads": 1, "last": 1, "status": TUSER_BITS})


class CarryQueue(wiring.Component):
    """A FIFO of digits, which lets each go once no later carry can reach it.

    A carry runs back through any bytes of 0xFF, and stops in the byte that leads them. So each
    such run shares one carry, which is written beside its leader when the next leader comes. Even
    a run as long as the code holds up only the output, and never the coder.

    Ports:
        i (in, `DIGITS`): at up to one a clock, with a clock's gap after each code.
        room (out, 1): `margin` more digits fit. It is high while at most `backlog` are inside.
        o (out, `BYTES`): the codes. A byte leaves `delay` clocks after it is settled, or later.
    """

    delay = 6

    def __init__(self, backlog: int, margin: int) -> None:
        self._bits, self._margin = ceil_log2(backlog + margin + 4), margin
        super().__init__({"i": In(DIGITS), "room": Out(1), "o": Out(stream.Signature(BYTES))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o, depth = self.i, self.o, 1 << self._bits
        head = Signal(self._bits)
        leader = Signal(self._bits)
        tail = Signal(self._bits)
        first = Signal(init=1)
        entry = Signal(_ENTRY, reset_less=True)
        writes = registered(m, i.valid, "writes", reset=True)
        ended = registered(m, writes & entry.last, "ended", reset=True)
        carry = registered(m, i.valid & i.carry, "carry")
        settles = (writes & entry.leads) | ended
        m.d.sync += [
            entry.byte.eq(i.byte),
            entry.leads.eq(first | i.carry | (i.byte != 0xFF)),
            entry.last.eq(i.last),
            entry.status.eq(Mux(i.last, i.status, 0)),
            head.eq(head + writes),
        ]
        with m.If(i.valid):
            m.d.sync += first.eq(i.last)
        with m.If(settles):
            m.d.sync += leader.eq(head)
        inside = registered(m, (head - tail)[: self._bits], "inside", reset=True)
        m.d.sync += self.room.eq(inside < depth - self._margin - 3)

        advance = ~o.valid | o.ready
        reads = tail != leader
        stored = buffer_ram(m, "digits", depth, (head, entry, writes), (tail, advance))
        carried = buffer_ram(m, "carries", depth, (leader, carry, settles), (tail, advance))
        leaving = _ENTRY(held(m, stored, advance, "leaving"))
        fetched = Signal(2)
        run_carry = Signal(reset_less=True)
        added = Mux(leaving.leads, held(m, carried, advance, "own_carry"), run_carry)
        with m.If(advance):
            m.d.sync += [fetched.eq(fetched << 1 | reads), o.valid.eq(fetched[1])]
            with m.If(reads):
                m.d.sync += tail.eq(tail + 1)
            with m.If(fetched[1]):
                m.d.sync += [
                    run_carry.eq(added),
                    o.p.data.eq(leaving.byte + added),
                    o.p.last.eq(leaving.last),
                    o.p.status.eq(leaving.status),
                ]
        return m


class JoinCodes(wiring.Component):
    """Sends the engines' codes in the order of their channels, at up to a byte a clock.

    Ports:
        i (in, engines x `BYTES`): engine `e` has channels `e`, `e + engines` and so on.
        o (out, `BYTES`): a byte leaves `delay` clocks after it enters, or later.
    """

    delay = 2

    def __init__(self, channels: int, engines: int) -> None:
        self._channels = channels
        codes = stream.Signature(BYTES)
        super().__init__({"i": In(codes).array(engines), "o": Out(codes)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        o, ends = self.o, Signal()
        _, final = count(m, self._channels, ends, "channel")
        turn, _ = count(m, len(self.i), ends, "turn", restart=final)
        advance = ~o.valid | o.ready
        queues = []
        for engine, i in enumerate(self.i):
            # A short queue keeps the sink's `ready` from having to cross the chip in one clock.
            m.submodules[f"queue_{engine}"] = queue = fifo.SyncFIFO(width=BYTES.size, depth=4)
            m.d.comb += [
                queue.w_data.eq(i.p),
                queue.w_en.eq(i.valid),
                i.ready.eq(queue.w_rdy),
                queue.r_en.eq(advance & (turn == engine)),
            ]
            queues.append(queue)
        offered, beat = Array(queues)[turn].r_rdy, BYTES(Value.cast(Array(queues)[turn].r_data))
        m.d.comb += ends.eq(advance & offered & beat.last)
        with m.If(advance):
            m.d.sync += [o.valid.eq(offered), o.p.eq(beat)]
        return m
