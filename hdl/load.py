"""The write port through which a reloadable block takes its tables."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Module, ShapeLike, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

__all__ = ["LOAD", "loaded", "loads"]

LOAD = wiring.Signature({"region": Out(8), "address": Out(24), "data": Out(32), "en": Out(1)})
"""While `en` is high, `data` is word `address` of the block's region number `region`."""


def loads(load: Any, region: int) -> Value:
    return load.en & (load.region == region)


def loaded(
    m: Module, load: Any, region: int, shapes: Sequence[ShapeLike], init: Sequence[int], name: str
) -> list[Any]:
    """A register for each word of a region. A reset keeps them, as it keeps the tables in RAM."""
    registers = []
    for address, (shape, value) in enumerate(zip(shapes, init, strict=True)):
        register = Signal(shape, init=value, name=f"{name}_{address}", reset_less=True)
        with m.If(loads(load, region) & (load.address == address)):
            m.d.sync += register.eq(load.data)
        registers.append(register)
    return registers
