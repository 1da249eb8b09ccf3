"""RAM with one write port and one read port."""

from collections.abc import Iterable
from typing import Any

from amaranth.hdl import Module, Shape, ShapeLike
from amaranth.lib import memory

__all__ = ["add_ram"]

_LUT_ROM_DEPTH, _BLOCK_WORTHY_BITS = 64, 2048
"""Unless told, some tools build a constant table of any size from LUTs."""


def add_ram(
    m: Module,
    name: str,
    shape: ShapeLike,
    depth: int,
    init: Iterable[Any] = (),
    *,
    constant: bool = False,
) -> memory.Memory:
    """For users that ignore a word read in the clock in which it is written.

    Saying so spares the bypass logic that Yosys would put around each block RAM.
    """
    attrs: dict[str, object] = {"no_rw_check": 1}
    if (
        constant
        and depth > _LUT_ROM_DEPTH
        and Shape.cast(shape).width * depth >= _BLOCK_WORTHY_BITS
    ):
        attrs["rom_style"] = "block"
    ram = memory.Memory(shape=shape, depth=depth, init=init, attrs=attrs)
    m.submodules[name] = ram
    return ram
