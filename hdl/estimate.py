"""A build's area on an ECP5, estimated from its netlist."""

from collections import Counter
from typing import Any, NamedTuple

from amaranth.hdl import _nir as nir

from sparserx.hdl.verilog import Netlist

__all__ = ["Area", "estimate"]

_BLOCK_SHAPES = (1, 16384), (2, 8192), (4, 4096), (9, 2048), (18, 1024), (36, 512)
"""The widths and depths of one block RAM."""
_SMALL_RAM_BITS, _LUT_ROM_DEPTH = 1024, 64
_LUTS_A_BIT = {"carry": 1.0, "choice": 0.25, "logic": 0.25, "small ram": 0.1, "small rom": 0.04}
"""Within about a fifth of routed builds. Enable and reset pins absorb much plain logic."""


class Area(NamedTuple):
    luts: int
    flip_flops: int
    ram_bits: int
    """Of all tables and buffers, whether they end up in block RAM or in LUTs."""
    block_rams: int


def _logic(cell: Any, width: int) -> tuple[str, int]:
    """The kind of logic that a cell is, and its bits."""
    if isinstance(cell, nir.FlipFlop):
        return "register", width
    if isinstance(cell, nir.AssignmentList):
        bits = sum(net > 1 for step in cell.assignments for net in step.value[:width])
        return "choice", max(bits - width, 0)
    if isinstance(cell, nir.Part):
        return "choice", len(cell.value)
    if not isinstance(cell, nir.Operator) or cell.operator in ("*", "~"):
        return "free", 0
    if cell.operator in ("<<", "u>>", "s>>"):
        return "choice", width * sum(net > 1 for net in cell.inputs[1])
    bits = len(cell.inputs[0]) if cell.width == 1 else width
    if cell.operator in ("+", "-") or "<" in cell.operator or ">" in cell.operator:
        return "carry", bits
    return "choice" if cell.operator == "m" else "logic", bits


def estimate(netlist: Netlist) -> Area:
    """It counts some logic that synthesis finds to be constant, or shares."""
    bits, ram_bits, blocks = Counter[str](), 0, 0
    shared, parts = {name: estimate(inner) for name, inner in netlist.shared.items()}, []
    for number, width in netlist.needed.items():
        cell = netlist.cells[number]
        if isinstance(cell, nir.Instance):
            parts.append(shared[cell.type])
        elif isinstance(cell, nir.SyncReadPort | nir.AsyncReadPort):
            ram, written = netlist.cells[cell.memory], bool(netlist.writers[cell.memory])
            size = ram.width * ram.depth
            ram_bits += size
            if written and (size <= _SMALL_RAM_BITS or ram.depth <= 16):
                bits["small ram"] += size
            elif not written and (ram.depth <= _LUT_ROM_DEPTH or size <= 2 * _SMALL_RAM_BITS):
                bits["small rom"] += size
            else:
                blocks += min(-(-ram.width // w) * -(-ram.depth // d) for w, d in _BLOCK_SHAPES)
        else:
            kind, size = _logic(cell, width)
            bits[kind] += size
    luts = sum(cost * bits[kind] for kind, cost in _LUTS_A_BIT.items())
    parts.append(Area(round(luts), bits["register"], ram_bits, blocks))
    return Area(*map(sum, zip(*parts, strict=True)))
