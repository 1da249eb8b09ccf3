"""The products of a banded core: two short filters in a row."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring

from sparserx.hdl.core.band_shape import BandShape
from sparserx.hdl.core.pipeline import Pipeline
from sparserx.hdl.core.product import finish_rows, product_ports
from sparserx.hdl.core.shape import TRANSFORM
from sparserx.hdl.core.stores import Ram, Stores
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, held, kept_copy
from sparserx.hdl.sums import SumOfProducts, Weights


class BandProduct(wiring.Component):
    """Makes a whole iteration's products in one sweep along the frame, whatever the frame holds.

        target  = transform * inputs            in a frame's first pass
        element = back * (target - model * u)

    One filter serves `transform` and `model`, and a second one `back`. Each moves on a word for
    every tick, and ticks are the shape's `pace` apart. There is no gap between two passes.

    Ports: those of `Product`. `entry` writes every word of the estimate, at its `index`.
    """

    def __init__(self, shape: BandShape, stores: Stores, multipliers: Multipliers) -> None:
        self._shape, self._stores, self._multipliers = shape, stores, multipliers
        super().__init__(product_ports(shape))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, core = self._shape, self._shape.core
        p = self._sweep(m)
        self._fetch(m, p)
        self._filter(m, p, "forward", p.now("row"))
        p.put(index=count(m, core.model.shape[0], p.now("valid"), "sample")[0])
        finish_rows(m, p, shape, self._stores, [core.transform.shift, core.model.shift])
        inside = p.now("valid")
        p.step(
            word=[Mux(inside, part, 0) for part in p.now("word")],
            saturated=p.now("saturated") & inside,
        )
        self._filter(m, p, "back", Const(0, 0))
        self._send(m, p)
        assert p.delay == shape.product_delay
        return m

    def _sweep(self, m: Module) -> Pipeline:
        """Each tick's column, and whether it gives a row of the residual or an element."""
        shape, job = self._shape, self.job
        (transform, model, _), sweep = shape.repeats, shape.sweep
        busy = Signal()
        _, due = count(m, shape.pace, busy, "wait")
        ticks = busy & due
        tick, last = count(m, sweep.ticks, ticks, "tick")
        m.d.comb += job.ready.eq(~busy | ticks & last)
        with m.If(job.ready):
            m.d.sync += busy.eq(job.valid)

        def between(start: int, stop: int, name: str) -> Value:
            """High from tick `start` until before tick `stop`, as a register."""
            flag = Signal(name=name, reset_less=True)
            with m.If(job.ready):
                m.d.sync += flag.eq(start <= 0 < stop)
            with m.Elif(ticks):
                m.d.sync += flag.eq((flag | (tick == start - 1)) & (tick != stop - 1))
            return flag

        def circling(start: int, first: int, length: int, name: str) -> Value:
            """Counts ticks from `start`, round the `length` values from `first` on."""
            value = Signal(range(first + length), name=name, reset_less=True)
            with m.If(job.ready):
                m.d.sync += value.eq(first + start % length)
            with m.Elif(ticks):
                m.d.sync += value.eq(Mux(value == first + length - 1, first, value + 1))
            return value

        newest, positions = shape.widths["forward"] - 1 - sweep.first_row, shape.core.positions
        table = held(m, job.p.table, job.ready, "table")
        row = circling(-sweep.first_row, 0, transform.period, "row")
        return Pipeline(
            m,
            valid_tick=ticks,
            valid=ticks & between(sweep.first_row, sweep.first_row + model.rows, "in_frame"),
            gives=between(sweep.ticks - positions, sweep.ticks, "gives"),
            last=last,
            slot=held(m, job.p.slot, job.ready, "slot"),
            table=table,
            row=Mux(table == TRANSFORM, row, transform.period),
            input_index=circling(newest + transform.first, *shape.ring, "input_index"),
            position=circling(newest + model.first, 0, positions, "position"),
            present=between(-newest - model.first, positions - newest - model.first, "present"),
        )

    def _fetch(self, m: Module, p: Pipeline) -> None:
        """Reads the tick's input word, or its word of the estimate."""
        shape, core = self._shape, self._shape.core
        sources = {
            "input_index": (self.input, min(core.input_bits, core.word_bits)),
            "position": (self.entry, core.word_bits),
        }
        words = []
        for index, (writer, bits) in sources.items():
            ram = Ram(m, f"by_{index}", [signed(bits)] * core.parts, shape.depth)
            ram.write(Cat(writer.index, writer.slot), list(writer.word), writer.valid)
            place = p.now(index) | Const(0, shape.index_bits)
            words.append(ram.read(Cat(place, p.now("slot"))))
        p.put(1, words=words)
        p.wait(2)
        first, present = p.now("table") == TRANSFORM, p.now("present")
        pairs = zip(*p.now("words"), strict=True)
        p.put(word=[Mux(first, word, Mux(present, estimate, 0)) for word, estimate in pairs])

    def _filter(self, m: Module, p: Pipeline, name: str, row: Value) -> None:
        """Moves the word into a window, and gives the window's sum with one row's weights."""
        shape, parts, word = self._shape, self._shape.core.parts, p.now("word")
        layout = data.ArrayLayout(signed(shape.core.word_bits), shape.widths[name] * parts)
        window = Signal(layout.size, name=f"{name}_window", reset_less=True)
        newest, ticks = Cat(part[: shape.core.word_bits] for part in word), p.now("valid_tick")
        # A pass has no gaps at one clock a tick, which spares the window its widest signal.
        with m.If(ticks if shape.pace > 1 else 1):
            m.d.sync += window.eq(Cat(window, newest)[len(newest) :])
        if shape.pace > 1:
            row = Mux(ticks, row, held(m, row, ticks, f"{name}_row"))[: len(row)]
        sums, delay = [], shape.filter_delay(name)
        for part in range(parts):
            m.submodules[f"{name}_{part}"] = adder = SumOfProducts(
                self._weights(name, part, row),
                self._multipliers,
                values=layout,
                lanes=shape.lanes_of(name),
                sum_bits=shape.sum_bits(name),
                delay=delay,
                own_copies=not shape.is_constant(name),
            )
            m.d.comb += [adder.start.eq(ticks), adder.values.eq(window)]
            sums.append(adder.sum)
        p.put(delay, word=sums)
        p.wait(delay)

    def _weights(self, name: str, part: int, row: Value) -> Weights:
        def weights(m: Module, reads: Value, phase: Value) -> list[Any]:
            if self._shape.is_constant(name):
                return [Const(weight) for weight in self._shape.weights[name][part][0].tolist()]
            lanes = self._stores.read(m, f"{name}_{part}", Cat(phase, row))
            # With so few rows many bits are alike, and one register would serve distant lanes.
            return [kept_copy(m, lane, f"weight_{n}") for n, lane in enumerate(lanes)]

        return weights

    def _send(self, m: Module, p: Pipeline) -> None:
        """Rounds each element. It carries the flags of the rows since the element before it."""
        core, waiting = self._shape.core, Signal()
        saturated = p.now("saturated") | waiting
        gives = p.now("valid_tick") & p.now("gives")
        m.d.sync += waiting.eq(saturated & ~gives)
        p.put(valid=gives, saturated=saturated)
        p.round("word", core.tables[-1].shift)
        p.saturate("word", core.word_bits)
        index, _ = count(m, core.positions, p.now("valid"), "element")
        p.send(self.element, index=index, half=0)
