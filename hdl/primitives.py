"""The small parts that every block is built from: registers, counters and RAM."""

from collections.abc import Iterable
from typing import Any

from amaranth.hdl import Const, Module, Shape, ShapeLike, Signal, Value
from amaranth.lib import memory


def registered(m: Module, value: Any, name: str, *, reset: bool = False) -> Signal:
    """`value`, one clock later. Data needs no reset, and is smaller and faster without."""
    register = Signal(Value.cast(value).shape(), name=name, reset_less=not reset)
    m.d.sync += register.eq(value)
    return register


def held(m: Module, value: Any, when: Any, name: str) -> Signal:
    """`value` as it was in the last clock in which `when` was high."""
    register = Signal(Value.cast(value).shape(), name=name, reset_less=True)
    with m.If(when):
        m.d.sync += register.eq(value)
    return register


def kept_copy(m: Module, value: Any, name: str) -> Signal:
    """A register that synthesis does not merge with its twins, so it can sit beside its reader."""
    register = registered(m, value, name)
    # For Vivado, for Synplify and Lattice, and for Quartus.
    register.attrs.update(keep="true", syn_preserve=1, preserve=1)
    return register


def delay_line(m: Module, value: Any, clocks: int, name: str, *, reset: bool = False) -> list[Any]:
    """`value` after 0, 1, ... `clocks` clocks."""
    line = [value]
    for clock in range(1, clocks + 1):
        line.append(registered(m, line[-1], f"{name}_{clock}", reset=reset))
    return line


def count(m: Module, length: int, step: Any, name: str, *, restart: Any = 0) -> tuple[Value, Value]:
    """A count of steps modulo `length`, and whether it is at its last value.

    That flag is a register, so it adds no comparison to the handshakes that depend on it.
    A step with `restart` returns to zero early.
    """
    if length == 1:
        return Const(0, 0), Const(1)
    value = Signal(range(length), name=name)
    at_end = Signal(name=f"{name}_at_end")
    # In this order, the return to zero uses the registers' reset pins and no LUT after the adder.
    with m.If(step & (at_end | restart)):
        m.d.sync += [value.eq(0), at_end.eq(0)]
    with m.Elif(step):
        m.d.sync += [value.eq(value + 1), at_end.eq(value == length - 2)]
    return value, at_end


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


def buffer_ram(
    m: Module, name: str, depth: int, write: tuple[Any, Any, Any], read: tuple[Any, Any]
) -> Value:
    """`write` is (address, data, enable) and `read` is (address, enable). A read takes a clock."""
    ram = add_ram(m, name, len(Value.cast(write[1])), depth)
    writer, reader = ram.write_port(), ram.read_port()
    pins = writer.addr, writer.data, writer.en, reader.addr, reader.en
    m.d.comb += [pin.eq(value) for pin, value in zip(pins, write + read, strict=True)]
    return reader.data
