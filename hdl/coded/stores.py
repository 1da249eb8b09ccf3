"""What moves whole frames between the parts of a coded front end, none of which can stall."""

from typing import Any

from amaranth.hdl import Array, Cat, Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.primitives import buffer_ram, count, delay_line, held, registered
from sparserx.model.status import TUSER_BITS

_WIDEST_RAM = 36
"""The bits that one block RAM can take in a clock."""


def frame_port(word: ShapeLike, header: ShapeLike) -> wiring.Signature:
    """The way in to a `FrameStore`, as its writer sees it.

    The writer raises `claim` once for each frame, while there is `room`. It sends the frame's
    words with `valid`, and with the last of them or later, raises `commit` and gives the `header`.
    `roomy` is high while there is room for two frames.
    """
    outputs = {"claim": 1, "valid": 1, "word": word, "commit": 1, "header": header}
    members = {name: Out(shape) for name, shape in outputs.items()}
    return wiring.Signature(members | {"room": In(1), "roomy": In(1)})


def _occupied(m: Module, enters: Value, leaves: Value, name: str) -> Signal:
    """A count from 0 to 2, whose bit `n` says that it is over `n`."""
    level = Signal(2, name=name)
    with m.If(enters != leaves):
        m.d.sync += level.eq(Mux(enters, Cat(1, level[0]), level[1]))
    return level


class FrameStore(wiring.Component):
    """Holds two frames of `length` words, so that one is written while the other is read.

    Ports:
        i (in, `frame_port`): the frames.
        ready (out, 1): a frame is here, with this `header` (out).
        address (in), word (out): one of its words, `delay` clocks later.
        release (in, 1): it is not read after this clock.
    """

    delay = 2

    def __init__(self, word: ShapeLike, length: int, header: ShapeLike) -> None:
        self._length = length
        reader = {"ready": Out(1), "header": Out(header), "release": In(1)}
        words = {"address": In(ceil_log2(length)), "word": Out(word)}
        super().__init__({"i": In(frame_port(word, header))} | reader | words)

    def _words(self, m: Module, place: Value, write_slot: Value, read_slot: Value) -> Value:
        """The word at `address`, `delay` clocks later."""
        bits, wide = len(self.address), len(Value.cast(self.i.word)) > _WIDEST_RAM

        def carried(value: Any, name: str) -> Any:
            """A wide word's RAMs lie all over the chip, so a write has a clock to reach them."""
            return registered(m, value, name) if wide else Value.cast(value)

        word = carried(self.i.word, "written")

        def ram(name: str, bits: int, writes: Value) -> Value:
            address = carried(Cat(place[:bits], write_slot), f"{name}_place")
            write = address, word, carried(writes, f"{name}_writes")
            read = Cat(self.address[:bits], read_slot), 1
            return registered(m, buffer_ram(m, name, 2 << bits, write, read), f"{name}_word")

        rest_bits = ceil_log2(self._length - (1 << bits) // 2)
        if not wide or rest_bits >= bits - 1:
            return ram("frames", bits, self.i.valid)
        # A frame just over a power of two would leave nearly half of many RAMs empty.
        most = ram("frames", bits - 1, self.i.valid & ~place[-1])
        rest = ram("frame_ends", rest_bits, self.i.valid & place[-1])
        return Mux(delay_line(m, self.address[-1], self.delay, "in_rest")[-1], rest, most)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i = self.i
        claimed = _occupied(m, i.claim, self.release, "claimed")
        place, ends = count(m, self._length, i.valid, "place")
        write_slot, _ = count(m, 2, i.valid & ends, "write_slot")
        commit_slot, _ = count(m, 2, i.commit, "commit_slot")
        read_slot, _ = count(m, 2, self.release, "read_slot")
        headers = [held(m, i.header, i.commit & (commit_slot == n), f"header_{n}") for n in (0, 1)]
        m.d.comb += [
            i.room.eq(~claimed[1]),
            i.roomy.eq(~claimed[0]),
            self.ready.eq(_occupied(m, i.commit, self.release, "stored")[0]),
            self.header.eq(Array(headers)[read_slot]),
            self.word.eq(self._words(m, place, write_slot, read_slot)),
        ]
        return m


class Pacer(wiring.Component):
    """Times one pass over a frame: `opens`, and `lead` clocks later the first of `words` ticks.

    Passes can follow each other every `lead + words * clocks` clocks.

    Ports:
        idle (out, 1), start (in, 1): start only while idle. `opens` (out, 1) follows in a clock.
        clocks (in): from one tick to the next, up to `most_clocks`.
        go (in, 1): while it is low, the next tick waits.
        tick (out, 1): for each word. `last` (out, 1) is high with the final one.
    """

    def __init__(self, words: int, lead: int, most_clocks: int) -> None:
        self._words, self._lead, self._longest = words, lead, max(lead, most_clocks)
        inputs = {"start": In(1), "clocks": In(range(most_clocks + 1)), "go": In(1)}
        super().__init__(inputs | dict.fromkeys(["idle", "opens", "tick", "last"], Out(1)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        running = Signal()
        due = Signal(init=1)
        remaining = Signal(range(self._longest + 1), reset_less=True)
        fires = running & due & self.go
        _, final = count(m, self._words, fires, "word")
        m.d.comb += self.idle.eq(~running & due)
        m.d.sync += [self.opens.eq(self.start), self.tick.eq(fires), self.last.eq(fires & final)]
        with m.If(self.start):
            m.d.sync += [running.eq(1), remaining.eq(self._lead), due.eq(self._lead == 1)]
        with m.Elif(fires):
            m.d.sync += [running.eq(~final), remaining.eq(self.clocks), due.eq(self.clocks == 1)]
        with m.Else():
            m.d.sync += [remaining.eq(remaining - 1), due.eq(due | (remaining == 2))]
        return m


class ChannelDealer(wiring.Component):
    """Stores a pulse's channels, and deals them to the engines in rounds.

    In round `r`, engine `e` gets channel `r * engines + e`, at a sample a clock. A round starts
    once every engine has room, and ends at most `length + delay` clocks later.

    Ports:
        i (in, `frame_port`): frames of all the channels, whose header is their status.
        o (out, engines x `frame_port`): frames of one channel, each with that status.
    """

    delay = 12
    _FAN_IN_BITS = 2

    def __init__(self, sample: ShapeLike, length: int, channels: int, engines: int) -> None:
        self._length, self._channels = length, channels
        self._beat = data.ArrayLayout(sample, channels)
        i, o = frame_port(self._beat, TUSER_BITS), frame_port(sample, TUSER_BITS)
        super().__init__({"i": In(i), "o": Out(o).array(engines)})

    def _select(self, m: Module, words: list[Any], numbers: list[Value], name: str) -> Value:
        """One of the words, through a level of small multiplexers for each of `numbers`."""
        size = 1 << self._FAN_IN_BITS
        for level, number in enumerate(numbers):
            groups = [Array(words[n : n + size]) for n in range(0, len(words), size)]
            words = [registered(m, g[number], f"{name}_{level}_{n}") for n, g in enumerate(groups)]
        return words[0]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engines = len(self.o)
        rounds = -(-self._channels // engines)
        m.submodules.store = store = FrameStore(self._beat, self._length, TUSER_BITS)
        m.submodules.pacer = pacer = Pacer(self._length, 1, 1)
        wiring.connect(m, wiring.flipped(self.i), store.i)

        levels = -(-ceil_log2(rounds) // self._FAN_IN_BITS)
        valid = delay_line(m, pacer.tick, FrameStore.delay + levels, "valid", reset=True)[-1]
        last = delay_line(m, pacer.last, FrameStore.delay + levels, "last", reset=True)[-1]
        # A round waits for the last to leave the multiplexers, so they can all use one number.
        number, final = count(m, rounds, last, "round")
        busy = Signal()
        m.d.sync += busy.eq(pacer.start | (busy & ~last))
        room = registered(m, Cat(o.room for o in self.o).all(), "room")
        m.d.comb += [
            pacer.start.eq(~busy & store.ready & room),
            pacer.clocks.eq(1),
            pacer.go.eq(1),
            store.address.eq(count(m, self._length, pacer.tick, "address")[0]),
            store.release.eq(last & final),
        ]
        bits = self._FAN_IN_BITS
        numbers = [registered(m, number[bits * n :][:bits], f"round_{n}") for n in range(levels)]
        for engine, o in enumerate(self.o):
            words = [Value.cast(word) for word in store.word][engine::engines]
            served = 1 if len(words) == rounds else ~final
            m.d.comb += [
                o.claim.eq(pacer.opens & served),
                o.valid.eq(valid & served),
                o.word.eq(self._select(m, words, numbers, f"engine_{engine}")),
                o.commit.eq(last & served),
                o.header.eq(store.header),
            ]
        return m
