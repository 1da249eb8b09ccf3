"""A coded front end's hardware: its engines, and the way in and out that they share."""

from typing import Any

from amaranth.hdl import Module, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.coded import timing
from sparserx.hdl.coded.bank import FilterBank
from sparserx.hdl.coded.carries import BYTES, CarryQueue, JoinCodes
from sparserx.hdl.coded.coder import RangeCoder
from sparserx.hdl.coded.search import SearchStage
from sparserx.hdl.coded.shape import CodedShape
from sparserx.hdl.coded.stores import ChannelDealer, frame_port
from sparserx.hdl.coded.symbols import Predictor
from sparserx.hdl.coded.tables import Tables
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.reload import LOAD
from sparserx.hdl.streams import beat_layout, stream_ports
from sparserx.model.status import TUSER_BITS


def _sample(shape: CodedShape) -> data.ArrayLayout:
    return data.ArrayLayout(signed(shape.codec.bank.input_bits), shape.codec.bank.parts)


class Engine(wiring.Component):
    """Codes one frame after another: filter bank, stages, range coder and carries.

    Nothing inside stalls. A word starts only while the output's queue has room for all that is
    under way, and a frame only when the next store has room for it.

    Ports:
        i (in, `frame_port`): one channel's ADC codes. The header is their status.
        o (out, `BYTES`): each frame's code.
        load (in, `LOAD`): writes the shape's `regions` in a reloadable build.
    """

    def __init__(self, shape: CodedShape, for_long: Multipliers, for_means: Multipliers) -> None:
        self._shape, self._for_long, self._for_means = shape, for_long, for_means
        i, o = frame_port(_sample(shape), TUSER_BITS), stream.Signature(BYTES)
        super().__init__({"i": In(i), "o": Out(o), "load": In(LOAD)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, multipliers = self._shape, (self._for_long, self._for_means)
        # The coder is first in line for multipliers, as its loop has no time for one of logic.
        m.submodules.coder = coder = RangeCoder(shape, self._for_long)
        m.submodules.bank = bank = FilterBank(shape, self._for_long, timing.filter_lead(shape))
        m.submodules.queue = queue = CarryQueue(*timing.queue_sizes(shape))
        parts: list[Any] = [coder, bank]
        if shape.budgeted:
            for number in range(len(shape.stages)):
                m.submodules[f"stage_{number}"] = stage = SearchStage(shape, number, *multipliers)
                wiring.connect(m, parts[-1].o, stage.i)
                parts.append(stage)
            m.d.comb += [bank.go.eq(1), parts[-1].go.eq(queue.room)]
        else:
            predictor = Predictor(shape, shape.stages[0].clocks, *multipliers)
            m.submodules.predictor = predictor
            parts.append(predictor)
            m.d.comb += [
                bank.go.eq(queue.room),
                bank.o.room.eq(1),
                predictor.opens.eq(bank.opens),
                predictor.header.eq(bank.o.header),
                predictor.valid.eq(bank.o.valid),
                predictor.last.eq(bank.o.commit),
                predictor.fine.eq(bank.o.word),
            ]
        wiring.connect(m, wiring.flipped(self.i), bank.i)
        wiring.connect(m, parts[-1].o, coder.i)
        wiring.connect(m, coder.o, queue.i)
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        for part in parts:
            wiring.connect(m, wiring.flipped(self.load), part.load)
        return m


class CodedFrontEnd(wiring.Component):
    """Gives the bytes of `BankStage` and `CoderStage`, for frames of the right length.

    It stores a frame at up to a sample a clock, and codes it while the next one enters. Products
    past the first `multipliers` are built from logic.

    Ports:
        i (in, channels x parts x `input_bits`): ADC codes. Their status goes into each code.
        o (out, 8): a code for each channel, channel 0 first. Each has its `last` and its status.
        frame_ready (out, 1): once the frame now entering has ended, another will be taken whole.
        offset (out, parts x `input_bits`): the code that stands for silence.
        load (in, `LOAD`): writes the shape's `regions` in a reloadable build.
    """

    def __init__(self, shape: CodedShape, multipliers: int, output: Any = BYTES) -> None:
        self._shape, self._multipliers, bank = shape, multipliers, shape.codec.bank
        beat = beat_layout(bank.input_bits, bank.parts, channels=shape.channels)
        others = {"frame_ready": Out(1), "offset": Out(_sample(shape)), "load": In(LOAD)}
        super().__init__(stream_ports(beat, output, **others))

    def _engines(self, m: Module) -> list[Any]:
        shape = self._shape
        long = min(timing.long_products(shape), self._multipliers)
        for_long, for_means = Multipliers(long), Multipliers(self._multipliers - long)
        engines = [Engine(shape, for_long, for_means) for _ in range(shape.engines)]
        for number, engine in enumerate(engines):
            m.submodules[f"engine_{number}"] = engine
            wiring.connect(m, wiring.flipped(self.load), engine.load)
        if shape.engines == 1:
            wiring.connect(m, engines[0].o, wiring.flipped(self.o))
            return engines
        m.submodules.join = join = JoinCodes(shape.channels, shape.engines)
        for engine, port in zip(engines, join.i, strict=True):
            wiring.connect(m, engine.o, port)
        wiring.connect(m, join.o, wiring.flipped(self.o))
        return engines

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, i, engines = self._shape, self.i, self._engines(m)
        store = engines[0].i
        if shape.channels > 1:
            sizes = shape.codec.bank.samples, shape.channels, shape.engines
            m.submodules.dealer = dealer = ChannelDealer(_sample(shape), *sizes)
            for port, engine in zip(dealer.o, engines, strict=True):
                wiring.connect(m, port, engine.i)
            store = dealer.i
        takes = i.valid & store.room
        m.d.comb += [
            i.ready.eq(store.room),
            self.frame_ready.eq(store.roomy | (store.room & ~i.valid)),
            store.claim.eq(takes & i.p.last),
            store.valid.eq(takes),
            store.word.eq(i.p.data),
            store.commit.eq(takes & i.p.last),
            store.header.eq(i.p.status),
        ]
        tables = Tables(m, shape, self.load)
        for part, offset in enumerate(self.offset):
            m.d.comb += offset.eq(tables.setting(f"offset_{part}", offset.shape()))
        return m
