"""Pipelines that never stall, and the arithmetic that takes more than one of their stages."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from sparserx.hdl.timing import kept_copy, registered
from sparserx.model.design.arithmetic import (
    LOG_BITS,
    LOG_STEPS,
    MULTIPLIER_BITS,
    overflows,
    saturate,
)

__all__ = ["Multipliers", "Pipeline", "any_of", "clip", "level_term", "multiplier_cost"]

_FRACTION_BITS = LOG_STEPS.bit_length() - 1


def any_of(values: Iterable[Any]) -> Any:
    return reduce(operator.or_, values)


def clip(parts: list[Any], bits: int) -> tuple[list[Value], Value]:
    """Saturated words of this length, and whether any of them did not fit."""
    words = [saturate(part, bits, Mux)[:bits].as_signed() for part in parts]
    return words, any_of(overflows(part, bits) for part in parts)


def level_term(parts: list[Any]) -> Value:
    """`|I| + |Q|`."""
    return reduce(operator.add, (abs(part) for part in parts))


def multiplier_cost(bits: int, other_bits: int) -> int:
    """The 18 x 18 multipliers in one product."""
    return -(-bits // MULTIPLIER_BITS) * -(-other_bits // MULTIPLIER_BITS)


class Multipliers:
    """A budget of hardware multipliers. Once it is spent, products are built from logic."""

    def __init__(self, budget: int) -> None:
        self._left = budget

    def product(self, m: Module, word: Value, factor: Value, name: str) -> Value:
        """The product of two signed values, two clocks later."""
        cost = multiplier_cost(len(word), len(factor))
        if cost <= self._left:
            self._left -= cost
            operands = kept_copy(m, word, f"{name}_a"), registered(m, factor, f"{name}_b")
            return registered(m, operands[0] * operands[1], name)
        terms = [Mux(bit, word, 0) << place for place, bit in enumerate(factor)]
        terms[-1] = -terms[-1]
        sums = [
            registered(m, sum(terms[first : first + 4]), f"{name}_{first}")
            for first in range(0, len(terms), 4)
        ]
        bits = len(word) + len(factor)
        return registered(m, reduce(operator.add, sums)[:bits].as_signed(), name)


class Pipeline:
    """Named values. Reading one as an attribute gives it delayed to the present stage.

    A value may be a list, as the parts of an I/Q word are. Only `valid` is reset. Reading adds
    registers, so it must not happen inside an `If`.
    """

    def __init__(self, m: Module, **values: Any) -> None:
        self._m, self._stage = m, 0
        self._values: dict[str, tuple[int, Any]] = {}
        self.put(**values)

    def __getattr__(self, name: str) -> Any:
        if name not in self._values:
            raise AttributeError(name)
        stage, value = self._values[name]
        assert stage <= self._stage, f"{name} is not ready"
        for later in range(stage + 1, self._stage + 1):
            value = self._register(value, f"{name}_{later}", reset=name == "valid")
        self._values[name] = self._stage, value
        return value

    def put(self, clocks: int = 0, /, **values: Any) -> None:
        """Name values that are right `clocks` stages after this one."""
        self._values |= {name: (self._stage + clocks, value) for name, value in values.items()}

    def step(self, **values: Any) -> None:
        """Move on one stage, registering these values."""
        self._stage += 1
        for name, value in values.items():
            self.put(**{name: self._register(value, f"{name}_{self._stage}", name == "valid")})

    def gather(self, name: str, term: Any, bits: int, combine: Any = operator.add) -> None:
        """Combine a term of each element of a pass. The result comes a stage after `last`.

        A pass may have gaps between its elements.
        """
        running = Signal(bits, name=f"{name}_running")
        combined = combine(running, term)[:bits]
        valid, following = self.valid, Mux(self.last, 0, combined)
        with self._m.If(valid):
            self._m.d.sync += running.eq(following)
        self.put(1, **{name: registered(self._m, combined, f"{name}_total")})

    def logarithm(self, name: str, value: Value) -> None:
        """`log_scale` of an unsigned value, two stages later: its top nibble, then its top bit."""
        padded = Cat(Const(0, _FRACTION_BITS), value, Const(0, 4))
        starts = range(0, len(value), 4)
        leads = [value[n : n + 4].any() & ~value[n + 4 :].any() for n in starts]
        windows = [Cat(padded[n : n + 4 + _FRACTION_BITS], Const(n, 6)) for n in starts]
        chosen = any_of(Mux(lead, window, 0) for lead, window in zip(leads, windows, strict=True))
        window = registered(self._m, chosen, f"{name}_window")
        start, logarithm = window[4 + _FRACTION_BITS :], Const(0)
        for place in range(4):
            found = Cat(window[place : place + _FRACTION_BITS], start + place + 1)
            logarithm = Mux(window[place + _FRACTION_BITS], found, logarithm)
        longest = (LOG_STEPS * (len(value) + 1) - 1).bit_length()
        logarithm = logarithm[: min(longest, LOG_BITS)]
        self.put(2, **{name: registered(self._m, logarithm, f"{name}_log")})

    def _register(self, value: Any, name: str, reset: bool) -> Any:
        if isinstance(value, list):
            return [self._register(part, f"{name}_{n}", reset) for n, part in enumerate(value)]
        if isinstance(value, Const) or not len(Value.cast(value)):
            return value
        return registered(self._m, value, name, reset=reset)
