"""A sum of products that never stalls, which every short filter is made of."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, delay_line, kept_copy, registered
from sparserx.model.arrays import IntArray

Weights = Callable[[Module, Value, Value], list[Value]]
"""From whether a phase is read in this clock, and which, to each lane's weight two clocks later."""


def lanes_for(terms: int, clocks: int) -> int:
    """The products that must work at once to sum `terms` of them in `clocks`."""
    return -(-terms // clocks)


def paces(terms: int, least: int) -> list[int]:
    """Clocks for a sum, rising from `least`, each of which needs fewer lanes than the last."""
    slowest_first = range(max(terms, least), least - 1, -1)
    return sorted({lanes_for(terms, clocks): clocks for clocks in slowest_first}.values())


class _Term(NamedTuple):
    """`value * 2**place`, which is subtracted if it is `negative`."""

    value: Value
    place: int
    negative: bool = False


def _signed_digits(number: int) -> Iterator[tuple[int, bool]]:
    """The fewest powers of two that make a number: each one's place, and whether it is negative."""
    place = 0
    while number:
        if number & 1:
            yield place, number & 2 != 0
        number, place = (number + (number & 3 == 3)) >> 1, place + 1


class SumOfProducts(wiring.Component):
    """Sums `values` times their weights. Lane `l` takes value `phase * lanes + l` in each phase.

    A lane for which `multipliers` has none left adds a copy of its value for each bit that is set
    in its weight. A constant weight always does that, with the fewest copies. With `own_copies`,
    each lane's value has a register that synthesis leaves beside its multiplier.

    Ports:
        start (in, 1): begin a sum. Starts are at least a sum's phases apart.
        values (in, terms x `value`): steady from the clock after `start` through the phases.
        sum (out, `sum_bits`): the low bits of the sum, `delay` clocks after `start`.
    """

    def __init__(
        self,
        weights: Weights,
        multipliers: Multipliers,
        *,
        values: data.ArrayLayout,
        lanes: int,
        sum_bits: int,
        delay: int,
        own_copies: bool = False,
        **more_ports: wiring.Member,
    ) -> None:
        self._weights, self._multipliers = weights, multipliers
        self._lanes, self._delay = lanes, delay
        self._register = kept_copy if own_copies else registered
        ports = {"start": In(1), "values": In(values), "sum": Out(signed(sum_bits))}
        super().__init__(ports | more_ports)

    @staticmethod
    def phases(terms: int, clocks: int) -> int:
        """How many of the `clocks` that are allowed a sum takes."""
        return -(-terms // lanes_for(terms, clocks))

    @staticmethod
    def least_delay(terms: int, clocks: int, weight_bits: int) -> int:
        """The `delay` that is enough even with no multipliers."""
        levels = ceil_log2(lanes_for(terms, clocks) * weight_bits)
        return SumOfProducts.phases(terms, clocks) + levels + 3

    def _products(self, m: Module, lane: int, value: Value, weight: Value) -> list[_Term]:
        if isinstance(weight, Const):
            copy = registered(m, value, f"copy_{lane}")
            return [_Term(copy, *digit) for digit in _signed_digits(weight.value)]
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
        upper = low.value.shift_right(apart)
        upper = upper + high.value if low.negative == high.negative else upper - high.value
        total = Cat((low.value | Const(0, apart))[:apart], upper)[:bits]
        total = total.as_signed() if upper.shape().signed else total
        return low._replace(value=registered(m, total, name))

    def _tree(self, m: Module, terms: list[_Term]) -> tuple[Value, int]:
        """The terms' sum, and the clocks that it takes."""
        terms, level = sorted(terms, key=lambda term: term.place) or [_Term(Const(0), 0)], 0
        while len(terms) > 1:
            pairs = enumerate(zip(terms[::2], terms[1::2], strict=False))
            sums = [self._add(m, *pair, f"sum_{level}_{number}") for number, pair in pairs]
            if len(terms) % 2:
                odd = terms[-1]
                sums.append(odd._replace(value=registered(m, odd.value, f"odd_{level}")))
            terms, level = sums, level + 1
        value, place, negative = terms[0]
        return (-value if negative else value).shift_left(place), level

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes = self._lanes
        phases = -(-len(self.values) // lanes)
        under_way = Signal()
        reads = self.start | under_way
        phase, final = count(m, phases, reads, "phase")
        m.d.sync += under_way.eq(reads & ~final)

        chosen: Any = registered(m, phase, "chosen") if phases > 1 else 0
        terms = []
        for lane, weight in enumerate(self._weights(m, reads, phase)):
            value = self._register(
                m, Array(list(self.values)[lane::lanes])[chosen], f"value_{lane}"
            )
            terms += self._products(m, lane, value, weight)
        total, levels = self._tree(m, terms)

        accumulator = Signal(self.sum.shape(), reset_less=True)
        first = delay_line(m, self.start, levels + 3, "first")[-1] if phases > 1 else 1
        m.d.sync += accumulator.eq(Mux(first, 0, accumulator) + total)
        spare = self._delay - (phases + levels + 3)
        m.d.comb += self.sum.eq(delay_line(m, accumulator, spare, "waiting")[-1])
        return m


def in_lanes(weights: IntArray, clocks: int) -> IntArray:
    """(sums, phases, lanes) from (sums, terms) weights."""
    terms = weights.shape[1]
    lanes = lanes_for(terms, clocks)
    return np.pad(weights, [(0, 0), (0, -terms % lanes)]).reshape(len(weights), -1, lanes)
