"""The front end as a stream block."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.beats import beat_layout
from sparserx.hdl.frame_buffer import FrameBuffer
from sparserx.hdl.front_end.lanes import Lanes
from sparserx.hdl.front_end.shape import FrontEndShape
from sparserx.hdl.front_end.taps import TapStore
from sparserx.hdl.load import LOAD, loaded
from sparserx.hdl.queue import Queue
from sparserx.hdl.timing import count, delay_line, held, registered
from sparserx.model.design.arithmetic import overflows, round_shift, saturate
from sparserx.model.status import Status

__all__ = ["Compressor"]

_SCALING = 0
"""A position in `FrontEndShape.regions`."""


def _delay(shape: FrontEndShape) -> int:
    """Clocks from a pass's last sample in the input register to its first word."""
    return TapStore.latency + shape.lane_latency + shape.reloadable + 2


class Compressor(wiring.Component):
    """Gives the words and status of `run_front_end`, for frames of the right length.

    With one pass it takes a sample every clock, frame after frame. With more, it stores a frame,
    still at a sample a clock, and plays it to the lanes once a pass. `buffered` stores frames even
    for one pass. `alone` says that no core's multipliers and block RAMs limit the clock.

    The arithmetic never stalls. Instead, a pass's last sample waits until the output queue has
    room for all of that pass's words.

    Ports:
        i, o: streams of `beat_layout`. The status that enters is ORed into the one that leaves.
        room: where frames are stored, `FrameBuffer.room`.
        offset: the parts of the baseline that is subtracted.
        load: writes the `FrontEndShape.regions` of a reloadable front end.
    """

    def __init__(self, shape: FrontEndShape, *, buffered: bool = False, alone: bool = True) -> None:
        self._shape, design = shape, shape.design
        self._buffered = buffered or shape.passes > 1
        self._fast = alone and not self._buffered and not shape.multipliers
        self._input = beat_layout(design.input_bits, design.parts, channels=shape.channels)
        self._output = beat_layout(design.output_bits, design.parts, channels=shape.channels)
        super().__init__(
            {
                "i": In(stream.Signature(self._input)),
                "o": Out(stream.Signature(self._output)),
                "room": Out(1),
                "offset": Out(data.ArrayLayout(signed(design.input_bits), design.parts)),
                "load": In(LOAD),
            }
        )

    @staticmethod
    def latency(shape: FrontEndShape, *, buffered: bool = False) -> int:
        """Clocks from a frame's last sample to its last word, if no earlier frame is in the way."""
        replay = shape.cycles + 1 if buffered or shape.passes > 1 else 0
        final_words = shape.outputs - (shape.passes - 1) * shape.lanes
        return replay + _delay(shape) + Queue.latency + final_words + 1

    def _samples(self, m: Module) -> Any:
        """The stream that the lanes read."""
        if not self._buffered:
            return self.i
        m.submodules.buffer = buffer = FrameBuffer(
            self._input, self._shape.samples, self._shape.passes
        )
        wiring.connect(m, wiring.flipped(self.i), buffer.i)
        m.d.comb += self.room.eq(buffer.room)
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

    def _sums(self, m: Module, beat: Any, valid: Value, clear: Value) -> list[Value]:
        """The parts of each channel's sums."""
        shape = self._shape
        m.submodules.taps = taps = TapStore(shape)
        wiring.connect(m, wiring.flipped(self.load), taps.load)
        m.d.comb += [taps.valid.eq(valid), taps.clear.eq(clear)]
        clear = delay_line(m, clear, TapStore.latency, "clear")[-1]
        idle = registered(m, ~valid, "idle")
        sums: list[Value] = []
        for channel in range(shape.channels):
            m.submodules[f"lanes_{channel}"] = lanes = Lanes(shape, channel)
            codes = zip(beat.data[channel], self.offset, strict=True)
            sample = Cat((code - offset)[: shape.sample.width] for code, offset in codes)
            sample = registered(m, sample, f"centred_{channel}")
            line = delay_line(m, Mux(idle, 0, sample), TapStore.latency - 1, f"sample_{channel}")
            m.d.comb += [
                lanes.sample.eq(line[-1]),
                lanes.clear.eq(clear),
                lanes.taps.eq(taps.taps),
            ]
            sums.extend(lanes.sum)
        return sums

    def _words(self, m: Module, sums: list[Value], left_shift: Any) -> tuple[Value, Value]:
        """The rounded and saturated sums, and whether any saturated."""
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
        return registered(m, Cat(words), "words"), registered(m, Cat(overflowed).any(), "saturates")

    def _send(self, m: Module, queue: Queue, starts: Value, status: Value, words: Any) -> None:
        """Queue the words of each pass, the first of which comes one clock after `starts`."""
        words, saturates = words
        sending = Signal()
        saturated = Signal()
        passed_on = held(m, status, starts, "passed_on")
        _, last = count(m, self._shape.outputs, sending, "output")
        ends = last
        if self._shape.passes > 1:
            ends = last | count(m, self._shape.lanes, sending, "lane", restart=last)[1]
        flags = passed_on | Mux(saturated | saturates, Status.SATURATED.value, 0)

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
            m.d.sync += saturated.eq(~last & (saturated | saturates))

    def _queue(self, m: Module, samples: Any) -> Queue:
        """The output queue, whose free room governs `samples.ready`."""
        shape = self._shape
        round_trip = _delay(self._shape) + Queue.latency + shape.lanes + 4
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
        words = self._words(m, self._sums(m, beat, valid, clear), self._scaling(m))
        starts = delay_line(m, ends, _delay(self._shape) - 1, "ends", reset=True)[-1]
        status = delay_line(m, beat.status, _delay(self._shape) - 1, "status")[-1]
        self._send(m, queue, starts, status, words)
        return m
