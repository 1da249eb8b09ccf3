"""Pipelines that never stall, and the arithmetic that takes more than one of their stages."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from sparserx.hdl.primitives import registered
from sparserx.model.design.arithmetic import LOG_BITS, LOG_STEPS, overflows, round_shift, saturate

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


def fields_of(message: data.View) -> dict[str, Any]:
    """A message's fields by name, with each word as a list of its parts."""
    fields = {name: message[name] for name, _ in message.shape()}
    return {name: f if isinstance(f, Value) else list(f) for name, f in fields.items()}


class Pipeline:
    """Named values that move on one stage a clock. Only `valid...` is reset.

    A value may be a list, as the parts of an I/Q word are. This gives `a + b + c` in two clocks:

        p = Pipeline(m, a=a, b=b, c=c)
        p.step(total=p.now("a") + p.now("b"))
        p.step(total=p.now("total") + p.now("c"))
    """

    def __init__(self, m: Module, **values: Any) -> None:
        self._m, self._stage = m, 0
        self._values: dict[str, tuple[int, Any]] = {}
        self.put(**values)

    @property
    def delay(self) -> int:
        """Clocks from the first stage to the present one."""
        return self._stage

    def now(self, name: str) -> Any:
        """Delay a value to the present stage. This adds registers, so call it outside any `If`."""
        stage, value = self._values[name]
        assert stage <= self._stage, f"{name} is not ready"
        for later in range(stage + 1, self._stage + 1):
            value = self._register(value, f"{name}_{later}", reset=name.startswith("valid"))
        self._values[name] = self._stage, value
        return value

    def values(self, *names: str) -> list[Any]:
        """`now` of several values."""
        return [self.now(name) for name in names]

    def wait(self, clocks: int) -> None:
        """Move on this many stages, as for a RAM's or a multiplier's result."""
        self._stage += clocks

    def send(self, message: data.View, **others: Any) -> None:
        """Drive each field of a message from `others`, or else from the value of its name."""
        for name, field in fields_of(message).items():
            value = others[name] if name in others else self.now(name)
            pairs = zip(field, value, strict=True) if isinstance(field, list) else [(field, value)]
            self._m.d.comb += [target.eq(part) for target, part in pairs]

    def put(self, clocks: int = 0, /, **values: Any) -> None:
        """Name values that are right `clocks` stages after this one."""
        self._values |= {name: (self._stage + clocks, value) for name, value in values.items()}

    def step(self, **values: Any) -> None:
        """Move on one stage, registering these values."""
        self._stage += 1
        for name, value in values.items():
            self.put(
                **{name: self._register(value, f"{name}_{self._stage}", name.startswith("valid"))}
            )

    def round(self, name: str, shift: int) -> None:
        """Take a stage to divide each part of a word by `2**shift`."""
        self.step(**{name: [round_shift(part, shift) for part in self.now(name)]})

    def saturate(self, name: str, bits: int) -> None:
        """Take a stage to cut a word to this length, and set `saturated` if it did not fit."""
        word, flag = clip(self.now(name), bits)
        earlier = "saturated" in self._values
        self.step(**{name: word}, saturated=self.now("saturated") | flag if earlier else flag)

    def accumulate(self, name: str, term: Any, bits: int, combine: Any = operator.add) -> None:
        """Combine a term of each element of a pass. The result comes a stage after `last`.

        A pass may have gaps between its elements.
        """
        running = Signal(bits, name=f"{name}_running")
        combined = combine(running, term)[:bits]
        valid, following = self.now("valid"), Mux(self.now("last"), 0, combined)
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
