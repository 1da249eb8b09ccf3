"""Delay lines and counters, the two ways in which the blocks keep time."""

from typing import Any

from amaranth.hdl import Const, Module, Signal, Value

__all__ = ["count", "delay_line", "held", "kept_copy", "registered"]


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
    """A register that `synth` does not merge with its twins, so it can sit beside its reader."""
    register = registered(m, value, name)
    register.attrs["sparserx_copy"] = 1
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
