"""From the filter bank's words to the symbols that are coded: the step, and the prediction."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed, unsigned
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.coded.bank import stepped_word
from sparserx.hdl.coded.shape import CodedShape
from sparserx.hdl.coded.sums import WeightedSum
from sparserx.hdl.coded.tables import Tables, clamped
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, delay_line, held, registered
from sparserx.hdl.reload import LOAD
from sparserx.model.design.codec import (
    BASELINE_ROW,
    FLAGS_ROW,
    GAIN_SHIFT,
    LEANS,
    LEVEL_ROW,
    MEAN_BITS,
    PROBABILITY_BITS,
    SCALE_BITS,
    SCALES,
    WEIGHT_SHIFT,
    symbol_edges,
)
from sparserx.model.status import TUSER_BITS

_FLOOR_BITS = 12


def symbol_port(shape: CodedShape) -> wiring.Signature:
    """A value of the code, while `valid`. `last` marks the frame's final one."""
    return wiring.Signature(
        {
            "valid": Out(1),
            "last": Out(1),
            "row": Out(range(SCALES * LEANS)),
            "symbol": Out(range(len(symbol_edges(shape.sizes.word_bits)) - 1)),
            "raw": Out(shape.raw_bits),
            "raw_bits": Out(range(shape.raw_bits + 1)),
            "status": Out(TUSER_BITS),
        }
    )


def flush_bytes(shape: CodedShape) -> int:
    """Those that the coder holds back for raw bits to be added to, and sends at a frame's end."""
    return -(-(shape.raw_bits + 9) // 8)


def _sum_delay(shape: CodedShape, clocks: int) -> int:
    return WeightedSum.least_delay(shape.codec.coder.lags, clocks, MEAN_BITS)


def _step_delay(shape: CodedShape) -> int:
    return 4 if shape.budgeted else 2


def _header_times(shape: CodedShape) -> range:
    """When each value of the header leaves after `opens`, and then when the first word may."""
    first, apart = flush_bytes(shape) + 1, -(-(PROBABILITY_BITS + shape.raw_bits) // 8)
    return range(first, first + apart * len(shape.codec.header_rows) + 1, apart)


class Predictor(wiring.Component):
    """Gives the table and the symbol of each value in a frame's code, from its filtered words.

    A prediction needs only earlier words, and not their symbols, so it is a plain pipeline.

    Ports:
        opens (in, 1): a frame's first word comes in `lead` clocks or more.
        header (in, the shape's): steady from the clock after `opens` for `delay + lead` clocks,
            and its level for as long as words come.
        valid (in, 1), last (in, 1), fine (in, the shape's): words, at least `clocks` apart.
        o (out, `symbol_port`): the header's values, and then each word's, `delay` clocks after it.
        load (in, `LOAD`): writes the weights, gains and settings of a reloadable build.
    """

    def __init__(
        self, shape: CodedShape, clocks: int, for_step: Multipliers, for_means: Multipliers
    ) -> None:
        self._shape, self._clocks = shape, clocks
        self._for_step, self._for_means = for_step, for_means
        flags = dict.fromkeys(["opens", "valid", "last"], In(1))
        words = {"header": In(shape.header), "fine": In(shape.fine)}
        super().__init__(flags | words | {"o": Out(symbol_port(shape)), "load": In(LOAD)})

    @staticmethod
    def delay(shape: CodedShape, clocks: int) -> int:
        return _step_delay(shape) + 1 + _sum_delay(shape, clocks) + 3

    @staticmethod
    def lead(shape: CodedShape) -> int:
        return _header_times(shape)[-1]

    def _word(self, m: Module, tables: Tables) -> Value:
        """The word at the frame's level, `_step_delay` clocks later."""
        shape, size = self._shape, self.fine.size
        if shape.budgeted:
            (gain,) = tables.look_up("gains", GAIN_SHIFT + 1, self.header.level)
            size = self._for_step.product(m, size, gain, "scaled")[GAIN_SHIFT:][: len(size)]
        negative = delay_line(m, self.fine.negative, _step_delay(shape) - 2, "negative")[-1]
        return stepped_word(m, shape, tables, size, negative)

    def _weighed(
        self, m: Module, name: str, word: Value, valid: Value, opens: Value, **sum_options: Any
    ) -> Value:
        """A weighted sum of the words before this one."""
        shape, lags = self._shape, self._shape.codec.coder.lags
        history = Signal(len(word) * (lags + 1), name=f"{name}_history", reset_less=True)
        with m.If(opens):
            m.d.sync += history.eq(0)
        with m.Elif(valid):
            m.d.sync += history.eq(Cat(word, history))
        m.submodules[name] = sums = WeightedSum(
            shape,
            f"{name}_{self._clocks}",
            values=data.ArrayLayout(word.shape(), lags),
            delay=_sum_delay(shape, self._clocks),
            **sum_options,
        )
        wiring.connect(m, wiring.flipped(self.load), sums.load)
        m.d.comb += [sums.start.eq(valid), sums.values.eq(history[len(word) :])]
        return sums.sum

    def _predict(
        self, m: Module, tables: Tables, word: Value, valid: Value, opens: Value
    ) -> tuple[Value, Value]:
        """The mean and the spread, less its floor. `valid` and `opens` are a clock after `word`."""
        sizes, lags = self._shape.sizes, self._shape.codec.coder.lags
        near = Signal(signed(sizes.history_bits), reset_less=True)
        m.d.sync += near.eq(clamped(word, tables.setting("history_high", sizes.history_bits - 1)))
        mean = self._weighed(
            *(m, "means", near, valid, opens),
            multipliers=self._for_means,
            weight=signed(MEAN_BITS),
            sum_bits=sizes.word_bits + WEIGHT_SHIFT,
        )
        # These products are so short that logic is the better home for them.
        spread = self._weighed(
            *(m, "scales", abs(near), valid, opens),
            multipliers=Multipliers(0),
            weight=unsigned(SCALE_BITS),
            sum_bits=sizes.history_bits - 1 + SCALE_BITS + (lags - 1).bit_length(),
        )
        return mean, spread.as_unsigned()

    def _value(
        self, m: Module, tables: Tables, word: Value, mean: Value, spread: Value
    ) -> tuple[Signal, Signal]:
        """The word's row and value, two clocks later. `spread` is one clock after the others."""
        bits = self._shape.sizes.word_bits
        # With the mean rounded down instead, its side only changes the folded value's lowest bit.
        error = registered(m, (mean[WEIGHT_SHIFT:] - word)[:bits], "error")
        rest = registered(m, mean[WEIGHT_SHIFT - 3 : WEIGHT_SHIFT], "rest")
        negative = (error & tables.setting("word_sign", bits)).any()
        size = Mux(negative, ~error, error) & tables.setting("word_high", bits - 1)
        row = Signal(range(SCALES * LEANS), reset_less=True)
        value = Signal(bits, reset_less=True)
        lean, scale = row[:2], row[2:]
        m.d.sync += [
            value.eq(Cat(negative ^ rest[2], size)),
            lean.eq(Mux(rest[2], ~rest, rest)),
            scale.eq(2),
        ]
        for place in range(1, len(spread)):
            with m.If(spread[place]):
                length = place + 1
                m.d.sync += scale.eq(2 * length + spread[place - 1] if 2 * length < SCALES else -1)
        return row, value

    def _header(self, m: Module, opens: Value, row: Signal, value: Signal) -> Value:
        """Put the header's values in place of a word's. Gives when it does."""
        header, times = self.header, _header_times(self._shape)[:-1]
        values = {FLAGS_ROW: header.status, LEVEL_ROW: header.level}
        for part, word in enumerate(header.baselines):
            values[BASELINE_ROW + part] = Cat(word[-1], Mux(word[-1], ~word, word)[:-1])
        line = delay_line(m, opens, times[-1], "header", reset=True)
        for time, number in zip(times, self._shape.codec.header_rows, strict=True):
            with m.If(line[time]):
                m.d.sync += [row.eq(number), value.eq(values[number])]
        m.d.comb += self.o.status.eq(held(m, header.status, line[times[0]], "status"))
        return Cat(line[time] for time in times).any()

    def _split(self, m: Module, row: Value, value: Value) -> None:
        """Send the value as a symbol and raw bits."""
        o, edges = self.o, symbol_edges(len(value)).tolist()
        symbol, raw, raw_bits = (
            Signal.like(port, reset_less=True) for port in (o.symbol, o.raw, o.raw_bits)
        )
        m.d.sync += [symbol.eq(value[:3]), raw.eq(0), raw_bits.eq(0)]
        for place in range(3, len(value)):
            first = edges.index(1 << place)
            bits = (edges[first + 1] - edges[first]).bit_length() - 1
            with m.If(value[place]):
                m.d.sync += [
                    symbol.eq(first | value[bits:place]),
                    raw.eq(value[:bits]),
                    raw_bits.eq(bits),
                ]
        m.d.comb += [o.symbol.eq(symbol), o.raw.eq(raw), o.raw_bits.eq(raw_bits)]
        m.d.comb += o.row.eq(registered(m, row, "sent_row"))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, tables = self._shape, Tables(m, self._shape, self.load)
        starts, sum_delay = _step_delay(shape) + 1, _sum_delay(shape, self._clocks)
        summed = starts + sum_delay
        valid, last, opens = (
            delay_line(m, flag, self.delay(shape, self._clocks), flag.name, reset=True)
            for flag in (self.valid, self.last, self.opens)
        )
        word = self._word(m, tables)
        mean, spread = self._predict(m, tables, word, valid[starts], opens[starts])

        # The word stands still through the sum's phases, so only the clocks after them delay it.
        word = held(m, registered(m, word, "next_word"), valid[starts], "current")
        phases = WeightedSum.phases(shape.codec.coder.lags, self._clocks)
        word = delay_line(m, word, sum_delay - phases, "word")[-1]
        band, _ = count(m, shape.codec.bank.bands, valid[summed - 2], "band")
        (floor,) = tables.look_up("floors", _FLOOR_BITS, band)
        row, value = self._value(m, tables, word, mean, registered(m, spread + floor, "spread"))

        in_header = self._header(m, opens[summed + 1], row, value)
        self._split(m, row, value)
        sends = delay_line(m, valid[summed + 1] | in_header, 2, "sends", reset=True)[-1]
        m.d.comb += [self.o.valid.eq(sends), self.o.last.eq(last[-1])]
        return m
