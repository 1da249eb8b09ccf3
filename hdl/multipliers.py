"""Products, from the FPGA's multipliers while they last and from logic after that."""

from functools import reduce
from operator import add

from amaranth.hdl import Module, Mux, Value

from sparserx.hdl.primitives import kept_copy, registered
from sparserx.model.design.arithmetic import MULTIPLIER_BITS


def multiplier_cost(bits: int, other_bits: int) -> int:
    """The 18 x 18 multipliers in one product."""
    return -(-bits // MULTIPLIER_BITS) * -(-other_bits // MULTIPLIER_BITS)


def _partial_product(word: Value, factor: Value, first: int, count: int) -> Value:
    """`word` times `count` bits of `factor` from bit `first`. A sign bit weighs negatively."""
    places = range(len(factor))[first : first + count]
    rows = [Mux(factor[place], word, 0).shift_left(place) for place in places]
    if places.stop < len(factor) or not factor.shape().signed:
        return reduce(add, rows)
    return reduce(add, rows[:-1]) - rows[-1] if len(rows) > 1 else -rows[0]


def _as_product(total: Value, word: Value, factor: Value) -> Value:
    """A sum of partial products, in the shape of `word * factor`."""
    shape = (word * factor).shape()
    return total[: shape.width].as_signed() if shape.signed else total[: shape.width]


class Multipliers:
    """A budget of 18 x 18 multipliers, which products spend in the order that they are made."""

    def __init__(self, budget: int) -> None:
        self._left = budget

    def spend(self, word: Value, factor: Value) -> bool:
        """Whether the multipliers for this product were left, and are now taken."""
        cost = multiplier_cost(len(word), len(factor))
        if fits := cost <= self._left:
            self._left -= cost
        return fits

    def combinational(self, word: Value, factor: Value) -> Value:
        """`word * factor`, in the same clock."""
        if self.spend(word, factor):
            return factor * word
        return _as_product(_partial_product(word, factor, 0, len(factor)), word, factor)

    def scale(self, m: Module, parts: list[Value], factor: Value, name: str) -> list[Value]:
        """The `product` of each part of a word with one factor."""
        return [self.product(m, part, factor, f"{name}_{n}") for n, part in enumerate(parts)]

    def product(self, m: Module, word: Value, factor: Value, name: str) -> Value:
        """`word * factor`, two clocks later."""
        if self.spend(word, factor):
            operands = kept_copy(m, word, f"{name}_a"), registered(m, factor, f"{name}_b")
            return registered(m, operands[0] * operands[1], name)
        sums = [
            registered(m, _partial_product(word, factor, first, 4), f"{name}_{first}")
            for first in range(0, len(factor), 4)
        ]
        return registered(m, _as_product(reduce(add, sums), word, factor), name)
