"""A component as Amaranth's netlist of cells, less what no output depends on.

The netlist is private to Amaranth, so `pyproject.toml` holds Amaranth to one minor version.
"""

import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from amaranth.hdl import ClockSignal, Fragment, Instance, ResetSignal, Value
from amaranth.hdl import _ir as ir
from amaranth.hdl import _nir as nir
from amaranth.lib import cdc, wiring

Nets = Sequence[int]
"""Lowest bit first. A net is 0, 1, or a cell's number times 2**16 plus a bit of its output."""
LOW_BITS_FIRST = {"+", "-", "*", "&", "|", "^", "~", "<<", "m"}
"""Operators whose low bits do not depend on their operands' higher ones."""


def cell_nets(cell: int, width: int) -> range:
    return range(cell << 16, (cell << 16) + width)


def cared_bits(match: Any, pattern: str) -> tuple[Nets, Nets]:
    """The nets that a pattern such as `1-0` tests, and the bits that it wants."""
    pairs = zip(match.value, reversed(pattern), strict=True)
    cared = [(net, int(bit)) for net, bit in pairs if bit != "-"]
    return [net for net, _ in cared], [bit for _, bit in cared]


def _ports(component: wiring.Component) -> Iterator[tuple[str, Value, bool]]:
    """Each one's name and value, and whether it is an input."""
    for path, member, value in component.signature.flatten(component):
        yield "_".join(map(str, path)), Value.cast(value), member.flow == wiring.In


class Netlist:
    """A component's cells, and what the writer must know about each.

    It is also the `platform` with which the component is elaborated, and offers `instance`.

    Attributes:
        cells, modules: Amaranth's own. Cell 0 holds the top module's ports.
        needed: for each cell that matters, how many of its low bits do.
        readers: how many operands read each cell.
        writers: each memory's write ports.
        origins: the component behind each module, by its path.
        shared: by its name, the netlist of each module that has `instance`s.
    """

    def __init__(self, component: wiring.Component, name: str) -> None:
        self._name, self.shared = name, dict[str, Netlist]()
        directions = {True: ir.PortDirection.Input, False: ir.PortDirection.Output}
        ports = {port: (value, directions[enters]) for port, value, enters in _ports(component)}
        design = Fragment.get(component, self).prepare(ports=ports, hierarchy=(name,))
        netlist = nir.Netlist()
        ir._emit_netlist(netlist, design)
        for cell in netlist.cells:
            cell.resolve_nets(netlist)
        self._netlist, self.cells, self.modules = netlist, netlist.cells, netlist.modules
        self.origins = {info.name: fragment.origins for fragment, info in design.fragments.items()}
        self.writers = defaultdict[int, list[int]](list)
        for number, cell in enumerate(self.cells):
            if isinstance(cell, nir.SyncWritePort):
                self.writers[cell.memory].append(number)
        self.needed = self._needed()
        self.readers = Counter(
            cell
            for reader, width in self.needed.items()
            for nets in self._operands(reader, width)
            for cell, _ in groupby(net >> 16 for net in nets)
        )

    def instance(self, kind: str, component: wiring.Component) -> Instance:
        """Stands in for one of several equal components, of which only the first is elaborated."""
        if (name := f"{self._name}__{kind}") not in self.shared:
            self.shared[name] = Netlist(component, name)
        domain = {"clk": ClockSignal(), "rst": ResetSignal()}
        used = self.shared[name].cells[0].ports_i
        pins = [("i", port, value) for port, value in domain.items() if port in used]
        pins += [("i" if enters else "o", port, value) for port, value, enters in _ports(component)]
        return Instance(name, *pins)

    def nets(self, signal: Any) -> Nets:
        return [self._netlist.resolve_net(net) for net in self._netlist.signals.get(signal, ())]

    def _operands(self, number: int, width: int) -> Iterator[Nets]:
        """What the low bits of a cell depend on."""
        match cell := self.cells[number]:
            case nir.Top():
                yield from cell.ports_o.values()
            case nir.Operator(operator="m"):
                yield from (cell.inputs[0], cell.inputs[1][:width], cell.inputs[2][:width])
            case nir.Operator(operator="<<"):
                yield from (cell.inputs[0][:width], cell.inputs[1])
            case nir.Operator():
                low = cell.operator in LOW_BITS_FIRST
                yield from (nets[:width] if low else nets for nets in cell.inputs)
            case nir.Part():
                yield from (cell.value, cell.offset)
            case nir.Matches():
                yield from (cared_bits(cell, pattern)[0] for pattern in cell.patterns)
            case nir.PriorityMatch():
                yield from ([cell.en], cell.inputs[:width])
            case nir.AssignmentList():
                yield cell.default[:width]
                for step in cell.assignments:
                    if step.start < width:
                        yield from ([step.cond], step.value[: width - step.start])
            case nir.FlipFlop():
                yield from (cell.data[:width], [cell.clk, cell.arst])
            case nir.SyncReadPort():
                yield from (cell.addr, [cell.clk, cell.en], cell_nets(cell.memory, 1))
            case nir.AsyncReadPort():
                yield from (cell.addr, cell_nets(cell.memory, 1))
            case nir.Memory():
                yield from (cell_nets(port, 1) for port in self.writers[number])
            case nir.SyncWritePort():
                yield from (cell.addr, cell.data, cell.en, [cell.clk])
            case nir.Instance():
                yield from cell.ports_i.values()
            case _:
                raise NotImplementedError(f"no Verilog is written for {type(cell).__name__}")

    def _needed(self) -> dict[int, int]:
        needed, waiting = {0: 1 << 16}, {0: None}
        while waiting:
            number, _ = waiting.popitem()
            for nets in self._operands(number, needed[number]):
                for net in nets:
                    if net & 0xFFFF >= needed.get(net >> 16, 0):
                        needed[net >> 16], waiting[net >> 16] = (net & 0xFFFF) + 1, None
        return dict(sorted(needed.items()))

    def width(self, number: int) -> int:
        """Of the wire that a cell drives. Some cannot be narrowed to the bits that are needed."""
        cell = self.cells[number]
        if isinstance(cell, nir.SyncReadPort | nir.AsyncReadPort):
            return int(cell.width)
        if isinstance(cell, nir.Instance):
            return sum(width for _, width in cell.ports_o.values())
        if isinstance(cell, nir.Operator) and cell.operator not in LOW_BITS_FIRST:
            return int(cell.width)
        if isinstance(cell, nir.Part) and cell.stride == 1 and self.needed[number] > 1:
            return max(len(cell.value), int(cell.width))
        return self.needed[number]

    def purpose(self, module: Any) -> str:
        """The first sentence or so of the docstring of a module's component."""
        origins = self.origins[module.name] or ()
        ours = [o for o in origins if not type(o).__module__.startswith("amaranth.hdl")]
        text = inspect.getdoc(type(ours[0])) if ours else None
        return " ".join((text or "Logic of the module above it.").split("\n\n")[0].split())

    def is_synchroniser(self, module: Any) -> bool:
        kinds = cdc.FFSynchronizer, cdc.AsyncFFSynchronizer
        return any(isinstance(origin, kinds) for origin in self.origins[module.name] or ())
