# amaranth: UnusedElaboratable=no
"""The front end: an FIR filter of which only a few outputs are computed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.block import BlockPlan, Modelled
from sparserx.hdl.front_end.lanes import Lanes
from sparserx.hdl.front_end.shape import FrontEndShape
from sparserx.hdl.front_end.taps import TapStore
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, delay_line, held, registered
from sparserx.hdl.reload import LOAD, loaded
from sparserx.hdl.streams import FrameBuffer, Queue, beat_layout, every_channel, stream_ports
from sparserx.model.arrays import IntArray
from sparserx.model.design import Design
from sparserx.model.design.arithmetic import overflows, round_shift, saturate
from sparserx.model.errors import InputError
from sparserx.model.link import Stream
from sparserx.model.link.front_end import FilterStage
from sparserx.model.status import TUSER_BITS

__all__ = ["Compressor", "FrontEndPlan", "FrontEndShape"]

MAX_LANES = 16_384
"""Over all the channels. No FPGA has that many multipliers."""
_SCALING = 0
"""A position in `FrontEndShape.regions`."""


def _word_delay(shape: FrontEndShape) -> int:
    """Clocks from a pass's last sample in the input register to its first word."""
    return TapStore.delay + shape.lane_delay + shape.reloadable + 2


class Compressor(wiring.Component):
    """Gives the words and status of `FilterStage`, for frames of the right length.

        word[k] = saturate(round(sum over n of table[k][n] * (code[n] - offset) / 2**shift))

    With one pass it takes a sample every clock, frame after frame. With more, it stores a frame,
    still at a sample a clock, and plays it to the lanes once a pass. `buffered` stores frames even
    for one pass. `alone` says that no core's multipliers and block RAMs limit the clock.
    `own_flags` gives each channel its own status.

    The arithmetic never stalls. Instead, a pass's last sample waits until the output queue has
    space for all of that pass's words.

    Ports:
        i (in, channels x parts x `input_bits`): codes. Their status is ORed into the words'.
        o (out, channels x parts x `output_bits`): words, the last `delay` clocks after `i`'s.
        frame_ready (out, 1): where frames are stored, as on `FrameBuffer`.
        offset (out, parts x `input_bits`): the baseline that is subtracted.
        load (in, `LOAD`): writes the `FrontEndShape.regions` of a reloadable front end.
    """

    def __init__(
        self,
        shape: FrontEndShape,
        *,
        buffered: bool = False,
        alone: bool = True,
        own_flags: bool = False,
    ) -> None:
        self._shape, design = shape, shape.design
        self._buffered = buffered or shape.passes > 1
        self._fast = alone and not self._buffered and not shape.multipliers
        self._input = beat_layout(design.input_bits, design.parts, channels=shape.channels)
        self._output = beat_layout(
            design.output_bits, design.parts, channels=shape.channels, own_flags=own_flags
        )
        offset = data.ArrayLayout(signed(design.input_bits), design.parts)
        others = {"frame_ready": Out(1), "offset": Out(offset), "load": In(LOAD)}
        super().__init__(stream_ports(self._input, self._output, **others))

    @staticmethod
    def delay(shape: FrontEndShape, *, buffered: bool = False) -> int:
        """Clocks from a frame's last sample to its last word, if no earlier frame is in the way."""
        replay = shape.cycles + 1 if buffered or shape.passes > 1 else 0
        final_words = shape.outputs - (shape.passes - 1) * shape.lanes
        return replay + _word_delay(shape) + Queue.delay + final_words + 1

    def _samples(self, m: Module) -> Any:
        """The stream that the lanes read."""
        if not self._buffered:
            return self.i
        m.submodules.buffer = buffer = FrameBuffer(
            self._input, self._shape.samples, self._shape.passes
        )
        wiring.connect(m, wiring.flipped(self.i), buffer.i)
        m.d.comb += self.frame_ready.eq(buffer.frame_ready)
        return buffer.o

    def _scaling(self, m: Module) -> Any:
        """Drive `offset`, and give the left shift that makes the right shift a constant."""
        shape, design = self._shape, self._shape.design
        values: list[Any] = [shape.longest_shift - design.shift, *design.offset.tolist()]
        if shape.reloadable:
            shapes = [range(shape.longest_shift + 1), *[signed(design.input_bits)] * design.parts]
            values = loaded(m, self.load, _SCALING, shapes, values, "scaling")
        m.d.comb += [self.offset[part].eq(value) for part, value in enumerate(values[1:])]
        return values[0]

    def _sums(self, m: Module, platform: Any, beat: Any, valid: Value, clear: Value) -> list[Value]:
        """The parts of each channel's sums."""
        shape = self._shape
        # Channels' lanes are equal unless the multipliers run out, so one module serves them all.
        shares = platform and shape.channels > 1 and shape.hard_multipliers is None
        m.submodules.taps = taps = TapStore(shape)
        wiring.connect(m, wiring.flipped(self.load), taps.load)
        m.d.comb += [taps.valid.eq(valid), taps.clear.eq(clear)]
        clear = delay_line(m, clear, TapStore.delay, "clear")[-1]
        idle = registered(m, ~valid, "idle")
        multipliers = Multipliers(shape.multipliers)
        sums: list[Value] = []
        for channel in range(shape.channels):
            lanes = Lanes(shape, multipliers)
            m.submodules[f"lanes_{channel}"] = (
                platform.instance("lanes", lanes) if shares else lanes
            )
            codes = zip(beat.data[channel], self.offset, strict=True)
            sample = Cat((code - offset)[: shape.sample.width] for code, offset in codes)
            sample = registered(m, sample, f"centred_{channel}")
            line = delay_line(m, Mux(idle, 0, sample), TapStore.delay - 1, f"sample_{channel}")
            m.d.comb += [
                lanes.sample.eq(line[-1]),
                lanes.clear.eq(clear),
                lanes.taps.eq(taps.taps),
            ]
            sums.extend(lanes.sum)
        return sums

    def _words(self, m: Module, sums: list[Value], left_shift: Any) -> tuple[Value, Value]:
        """The rounded and saturated sums, and for each set of flags, whether any saturated."""
        shape, bits = self._shape, self._shape.design.output_bits
        words, overflowed = [], []
        for number, total in enumerate(sums):
            if shape.reloadable:
                shifted = (total << left_shift)[: len(total) + shape.longest_shift]
                total = registered(m, shifted.as_signed(), f"shifted_{number}")
            word = Signal(signed(max(len(total) - shape.longest_shift, bits) + 1), reset_less=True)
            m.d.sync += word.eq(round_shift(total, shape.longest_shift))
            words.append(saturate(word, bits, Mux)[:bits])
            overflowed.append(overflows(word, bits))
        size = len(sums) * TUSER_BITS // len(self.o.p.status)
        saturates = Cat(Cat(overflowed[n : n + size]).any() for n in range(0, len(sums), size))
        return registered(m, Cat(words), "words"), registered(m, saturates, "saturates")

    def _send(self, m: Module, queue: Queue, starts: Value, status: Value, words: Any) -> None:
        """Queue the words of each pass, the first of which comes one clock after `starts`."""
        words, saturates = words
        sending = Signal()
        saturated = Signal(len(saturates))
        passed_on = held(m, status, starts, "passed_on")
        _, last = count(m, self._shape.outputs, sending, "output")
        ends = last
        if self._shape.passes > 1:
            ends = last | count(m, self._shape.lanes, sending, "lane", restart=last)[1]
        so_far = saturated | saturates
        flags = every_channel(passed_on, self.o.p.status) | Cat(
            Cat(bit, Const(0, TUSER_BITS - 1)) for bit in so_far
        )

        entry = Signal(queue.i.p.shape(), reset_less=True)
        m.d.comb += queue.i.p.eq(entry)
        m.d.sync += [
            sending.eq(starts | (sending & ~ends)),
            queue.i.valid.eq(sending),
            entry.beat.data.eq(words),
            entry.beat.last.eq(last),
            entry.beat.status.eq(Mux(last, flags, 0)),
            entry.within_pass.eq(~ends),
        ]
        with m.If(sending):
            m.d.sync += saturated.eq(Mux(last, 0, so_far))

    def _queue(self, m: Module, samples: Any) -> Queue:
        """The output queue, whose free space governs `samples.ready`."""
        shape = self._shape
        round_trip = _word_delay(self._shape) + Queue.delay + shape.lanes + 4
        # It holds at least a whole frame, so a core that is busy does not hold up the passes.
        slots = max(shape.passes, -(-round_trip // shape.samples))
        entry = data.StructLayout({"beat": self._output, "within_pass": 1})
        m.submodules.queue = queue = Queue(entry, slots * shape.lanes, fast=self._fast)
        sent = self.o.valid & self.o.ready & ~queue.o.p.within_pass
        returns = registered(m, sent, "pass_sent", reset=True)
        claims = samples.valid & samples.ready & samples.p.last
        claimed = Signal(range(slots + 1))
        if slots == 1:
            full = claimed == slots
            m.d.sync += claimed.eq(claimed ^ claims ^ returns)
        else:
            full = Signal()
            with m.If(claims != returns):
                m.d.sync += claimed.eq(claimed + Mux(returns, -1, 1))
                m.d.sync += full.eq(~returns & (claimed == slots - 1))
        m.d.comb += [
            samples.ready.eq(~samples.p.last | ~full),
            self.o.p.eq(queue.o.p.beat),
            self.o.valid.eq(queue.o.valid),
            queue.o.ready.eq(self.o.ready),
        ]
        return queue

    def elaborate(self, platform: object) -> Module:
        m = Module()
        samples = self._samples(m)
        queue = self._queue(m, samples)
        takes = samples.valid & samples.ready
        beat = Signal(self._input, reset_less=True)
        valid = Signal()
        ends = Signal()
        # High in reset, so that a wave of clearing runs down the lanes ahead of the first frame.
        clear = Signal(init=1)
        m.d.sync += [
            beat.eq(samples.p),
            valid.eq(takes),
            ends.eq(takes & samples.p.last),
            clear.eq(takes & samples.p.last),
        ]
        words = self._words(m, self._sums(m, platform, beat, valid, clear), self._scaling(m))
        starts = delay_line(m, ends, _word_delay(self._shape) - 1, "ends", reset=True)[-1]
        status = delay_line(m, beat.status, _word_delay(self._shape) - 1, "status")[-1]
        self._send(m, queue, starts, status, words)
        return m


class FrontEndPlan(BlockPlan):
    """The fewest lanes for a pulse rate, or the full rate if multipliers allow, or a share."""

    name = "front_end"

    def fit(self, budget: int | None, later_cycles: Callable[[int], int]) -> None:
        design, self.shape = self.design, self._choose_shape(budget, later_cycles)
        self.input = self._format(design.signal.samples, design.adc.bits)
        self.output = self._format(design.outputs, design.output_bits)
        self.multipliers, self.fold = self.shape.multipliers, self.shape.passes
        self.nominal_cycles = self.worst_case_cycles = self.shape.cycles
        self.delay = Compressor.delay(self.shape, buffered=self.options.trigger)
        self.layout = self.shape.lanes, self.shape.longest_shift

    def _choose_shape(
        self, budget: int | None, later_cycles: Callable[[int], int]
    ) -> FrontEndShape:
        options, fold = self.options, self.options.clocks_per_sample(self.design.adc.sample_rate)
        front_end = self.design.require_front_end()
        if (allowed := options.clocks_per_pulse()) and not (options.fold or options.sample_rate):
            # A frame is stored at a sample a clock, so only the pulses' spacing matters.
            fold = max(int(allowed // front_end.filter.samples), 1)
            least = FrontEndShape(front_end, fold, options.channels, options.reloadable)
            fold = None if budget is not None and least.multipliers > budget else fold
        shape = FrontEndShape(front_end, fold or 1, options.channels, options.reloadable)
        # A budget that the user did not give is the default part's, and is always shared.
        shares = options.multipliers is None and fold is None and shape.multipliers > 0
        if budget is not None and (shape.multipliers > budget or shares):
            if fold is not None:
                raise InputError(
                    f"at {fold} clocks a sample the front end needs {shape.multipliers} "
                    f"multipliers, not {budget}; raise --multipliers, or the clock or --fold"
                )
            folded = [replace(shape, fold=fold) for fold in range(shape.outputs, 0, -1)]
            fitting = {shape.lanes: shape for shape in folded if shape.multipliers <= budget}
            shape = min(
                fitting.values(),
                key=lambda shape: max(shape.cycles, later_cycles(budget - shape.multipliers)),
                default=replace(folded[0], hard_multipliers=budget),
            )
        if (lanes := shape.lanes * options.channels) > MAX_LANES:
            raise InputError(
                f"the front end would have {lanes:,} lanes, and the limit is {MAX_LANES:,}; "
                "use fewer --channels, or fold it with --multipliers or --fold"
            )
        return shape

    def components(self) -> dict[str, Any]:
        options = self.options
        form = {"buffered": options.trigger, "alone": options.block == "front-end"}
        return {self.name: Compressor(self.shape, **form, own_flags=options.own_flags)}

    def model(self, design: Design, words: IntArray, status: IntArray) -> Modelled:
        return Modelled(*FilterStage(design).encode(Stream(words, status)))

    def table(self, design: Design) -> IntArray:
        return design.require_front_end().table

    def baseline(self, design: Design) -> IntArray:
        return design.offset

    def sizes(self, design: Design) -> dict[str, object]:
        frame = {"samples": design.signal.samples, "outputs": design.outputs}
        words = "parts", "input_bits", "tap_bits", "output_bits"
        return frame | {name: getattr(design.require_front_end(), name) for name in words}

    def regions(self, design: Design) -> dict[str, list[int]]:
        return self.shape.regions(design.require_front_end())
