"""The front end of a coded design's receiver, which gives the words to a core and codes nothing."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.coded import timing
from sparserx.hdl.coded.bank import FilterBank, stepped_word
from sparserx.hdl.coded.engine import CodedFrontEnd
from sparserx.hdl.coded.shape import CodedShape
from sparserx.hdl.coded.tables import Tables
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, delay_line, registered
from sparserx.hdl.streams import Queue, beat_layout
from sparserx.model.design.codec import HEADER

_WORD_DELAY = 3


def _beats(shape: CodedShape) -> data.StructLayout:
    return beat_layout(shape.sizes.word_bits, shape.codec.bank.parts)


class _RowEngine(wiring.Component):
    """Filters one frame after another, and sends each row once it is whole, at a beat a clock.

    Ports:
        i (in, `frame_port`): one channel's ADC codes.
        o (out, parts x `word_bits`): the level, the baseline and then the words.
    """

    def __init__(self, shape: CodedShape, multipliers: Multipliers) -> None:
        self._shape = shape
        self._bank = FilterBank(shape, multipliers, timing.filter_lead(shape))
        i = self._bank.signature.members["i"].signature.flip()
        super().__init__({"i": In(i), "o": Out(stream.Signature(_beats(shape)))})

    def _fill(self, m: Module, queue: Queue) -> None:
        shape, bank, beat = self._shape, self._bank, queue.i.p
        parts, words = shape.codec.bank.parts, bank.o
        word = stepped_word(
            m, shape, Tables(m, shape, bank.load), words.word.size, words.word.negative
        )
        valid, last, opens = (
            delay_line(m, flag, _WORD_DELAY, name, reset=True)
            for name, flag in {
                "valid": words.valid,
                "last": words.commit,
                "opens": bank.opens,
            }.items()
        )
        status = delay_line(m, words.header.status, _WORD_DELAY, "status")[-1]
        _, whole = count(m, parts, valid[-2], "part")
        row = Signal(data.ArrayLayout(signed(shape.sizes.word_bits), parts), reset_less=True)
        with m.If(valid[-2]):
            m.d.sync += row.eq(Cat(row, word)[len(word) :])
        with m.Elif(opens[-2]):
            m.d.sync += row.eq(0)
        with m.Elif(opens[-1]):
            m.d.sync += [row[part].eq(own) for part, own in enumerate(words.header.baselines)]
        writes = registered(m, valid[-2] & whole | opens[-2] | opens[-1], "writes", reset=True)
        m.d.comb += [
            queue.i.valid.eq(writes),
            beat.data[0].eq(row),
            beat.last.eq(last[-1]),
            beat.status.eq(Mux(last[-1], status, 0)),
        ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, o = self._shape, self.o
        m.submodules.bank = bank = self._bank
        beats = HEADER + shape.codec.words // shape.codec.bank.parts
        # Words that are under way still arrive once the bank has been told to wait.
        enough = beats + RowFrontEnd.delay(shape) + timing.filter_lead(shape)
        capacity = enough + FilterBank.delay(shape) + _WORD_DELAY + 2 * HEADER + 4
        m.submodules.queue = queue = Queue(_beats(shape), capacity)
        wiring.connect(m, wiring.flipped(self.i), bank.i)
        self._fill(m, queue)

        level, rows = Signal(range(capacity + 1)), Signal(range(capacity // beats + 2))
        leaves, ends = o.valid & o.ready, queue.i.valid & queue.i.p.last
        m.d.sync += level.eq(level + queue.i.valid - registered(m, leaves, "left", reset=True))
        sending = Signal()
        starts = (rows != 0) & ~sending
        m.d.sync += rows.eq(rows + ends - starts)
        m.d.sync += sending.eq(starts | sending & ~(leaves & o.p.last))
        m.d.comb += [
            bank.go.eq(registered(m, level < enough, "go")),
            bank.o.room.eq(1),
            o.valid.eq(queue.o.valid & sending),
            o.p.eq(queue.o.p),
            queue.o.ready.eq(o.ready & sending),
        ]
        return m


class RowFrontEnd(CodedFrontEnd):
    """Gives the rows of `BankStage`, for a design with one step.

    Ports: those of `CodedFrontEnd`, but
        o (out, parts x `word_bits`): a row for each channel, channel 0 first.
    """

    def __init__(self, shape: CodedShape, multipliers: int) -> None:
        super().__init__(shape, multipliers, _beats(shape))

    @staticmethod
    def delay(shape: CodedShape) -> int:
        """Clocks from the start of a frame's last word until its row starts to leave."""
        return FilterBank.delay(shape) + _WORD_DELAY + Queue.delay + 2

    def _engines(self, m: Module) -> list[Any]:
        m.submodules.engine = engine = _RowEngine(self._shape, Multipliers(self._multipliers))
        wiring.connect(m, engine.o, wiring.flipped(self.o))
        return [engine]
