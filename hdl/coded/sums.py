"""The sum of products that both the filter bank and the predictor are made of."""

from typing import Any, NamedTuple

from amaranth.hdl import Array, Cat, Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.coded.shape import CodedShape, lanes_for
from sparserx.hdl.coded.tables import Tables
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, delay_line, registered
from sparserx.hdl.reload import LOAD


class _Term(NamedTuple):
    """`value * 2**place`."""

    value: Value
    place: int


class WeightedSum(wiring.Component):
    """Sums `values` times one band's weights, for each band in turn. It never stalls.

    The weights are the shape's table `name`. Its lanes each take one value a clock, so a sum takes
    as many clocks, or phases, as the table has rows for a band. A lane for which `multipliers` has
    none left adds a copy of its value for each bit that is set in its weight.

    Ports:
        start (in, 1): begin the next band's sum. Starts are at least a sum's phases apart.
        values (in, terms x `value`): steady from the clock after `start` through the phases.
        sum (out, `sum_bits`): the low bits of the sum, `delay` clocks after `start`.
        load (in, `LOAD`): writes the weights of a reloadable build.
    """

    def __init__(
        self,
        shape: CodedShape,
        name: str,
        multipliers: Multipliers,
        *,
        values: data.ArrayLayout,
        weight: Shape,
        sum_bits: int,
        delay: int,
    ) -> None:
        self._shape, self._name, self._multipliers = shape, name, multipliers
        self._weight, self._delay = weight, delay
        ports = {"start": In(1), "values": In(values), "sum": Out(signed(sum_bits))}
        super().__init__(ports | {"load": In(LOAD)})

    @staticmethod
    def phases(terms: int, clocks: int) -> int:
        """How many of the `clocks` that are allowed a sum takes."""
        return -(-terms // lanes_for(terms, clocks))

    @staticmethod
    def least_delay(terms: int, clocks: int, weight_bits: int) -> int:
        """The `delay` that is enough even with no multipliers."""
        levels = ceil_log2(lanes_for(terms, clocks) * weight_bits)
        return WeightedSum.phases(terms, clocks) + levels + 3

    def _products(self, m: Module, lane: int, value: Value, weight: Value) -> list[_Term]:
        if len(weight) > 2 and self._multipliers.spend(value, weight):
            return [_Term(registered(m, value * weight, f"product_{lane}"), 0)]
        terms = []
        for place, bit in enumerate(weight):
            negative = weight.shape().signed and place == len(weight) - 1
            # The register's reset pin does the masking, so only the adders take LUTs.
            copy = Mux(bit, -value if negative else value, 0)
            terms.append(_Term(registered(m, copy, f"copy_{lane}_{place}"), place))
        return terms

    def _add(self, m: Module, low: _Term, high: _Term, name: str) -> _Term:
        """The bits of `low` that lie below `high` need no adder."""
        apart, bits = high.place - low.place, max(len(self.sum) - low.place, 1)
        upper = low.value.shift_right(apart) + high.value
        total = Cat((low.value | Const(0, apart))[:apart], upper)[:bits]
        total = total.as_signed() if upper.shape().signed else total
        return _Term(registered(m, total, name), low.place)

    def _tree(self, m: Module, terms: list[_Term]) -> tuple[Value, int]:
        """The terms' sum, and the clocks that it takes."""
        terms, level = sorted(terms, key=lambda term: term.place), 0
        while len(terms) > 1:
            pairs = enumerate(zip(terms[::2], terms[1::2], strict=False))
            sums = [self._add(m, *pair, f"sum_{level}_{number}") for number, pair in pairs]
            if len(terms) % 2:
                value, place = terms[-1]
                sums.append(_Term(registered(m, value, f"odd_{level}"), place))
            terms, level = sums, level + 1
        return terms[0].value, level

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rows, lanes = self._shape.own_tables[self._name].shape
        phases = rows // self._shape.codec.bank.bands
        under_way = Signal()
        reads = self.start | under_way
        row, _ = count(m, rows, reads, "row")
        phase, final = count(m, phases, reads, "phase")
        m.d.sync += under_way.eq(reads & ~final)
        weights = Tables(m, self._shape, self.load).look_up(self._name, self._weight, row)

        chosen: Any = registered(m, phase, "chosen") if phases > 1 else 0
        terms = []
        for lane, weight in enumerate(weights):
            value = registered(m, Array(list(self.values)[lane::lanes])[chosen], f"value_{lane}")
            terms += self._products(m, lane, value, weight)
        total, levels = self._tree(m, terms)

        accumulator = Signal(self.sum.shape(), reset_less=True)
        first = delay_line(m, self.start, levels + 3, "first")[-1] if phases > 1 else 1
        m.d.sync += accumulator.eq(Mux(first, 0, accumulator) + total)
        spare = self._delay - (phases + levels + 3)
        m.d.comb += self.sum.eq(delay_line(m, accumulator, spare, "waiting")[-1])
        return m
