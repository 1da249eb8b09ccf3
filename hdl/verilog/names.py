"""Plain names for the wires of each module, and the ports by which they reach other modules."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from sparserx.hdl.options import is_keyword
from sparserx.hdl.verilog.netlist import Netlist


@dataclass(frozen=True)
class Wire:
    """What one cell drives, or an input of the top module."""

    first: int
    """The net of its lowest bit."""
    width: int
    module: int

    @property
    def range(self) -> str:
        return f"[{self.width - 1}:0] " if self.width > 1 else ""


@dataclass
class Scope:
    """One module's names."""

    signals: dict[int, list[tuple[int, str, Any]]] = field(default_factory=dict)
    """By its first net, the length, the name and the attributes of each signal that is one run."""
    names: dict[Wire, str] = field(default_factory=dict)
    ports: dict[Wire, str] = field(default_factory=dict)
    """`input` or `output`."""
    taken: set[str] = field(default_factory=set)
    _suffixes: dict[str, Any] = field(default_factory=dict)

    def claim(self, wish: str) -> str:
        """The nearest legal name that is still free."""
        name = base = re.sub(r"[\W_]+", "_", wish.partition("$")[0]).strip("_") or "value"
        while name in self.taken or is_keyword(name):
            name = f"{base}_{next(self._suffixes.setdefault(base, count(1)))}"
        self.taken.add(name)
        return name

    def signal(self, wire: Wire, needed: int) -> tuple[str, Any] | None:
        """The name and the attributes of a signal that holds the wire's needed bits."""
        found = [(name, a) for size, name, a in self.signals.get(wire.first, ()) if size >= needed]
        return (found[0][0], {k: v for _, a in found for k, v in a.items()}) if found else None


class Names:
    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        self.scopes = [self._scope(module) for module in netlist.modules]
        top, scope = netlist.cells[0], self.scopes[0]
        scope.taken |= {*top.ports_i, *top.ports_o}
        self._inputs: dict[int, Wire] = {}
        self._wires: dict[int, Wire] = {}
        for name, (first, width) in top.ports_i.items():
            scope.names[wire := Wire(first, width, 0)] = name
            scope.ports[wire] = "input"
            self._inputs |= dict.fromkeys(range(first, first + width), wire)
        self.instances = {
            child: scope.claim(netlist.modules[child].name[-1])
            for module, scope in zip(netlist.modules, self.scopes, strict=True)
            for child in module.submodules
        }
        # Verilator warns of a signal that has the name of its module's instance.
        for child, name in self.instances.items():
            self.scopes[child].taken.add(name)

    def _scope(self, module: Any) -> Scope:
        scope = Scope(taken={module.name[0]})
        for signal, name in module.signal_names.items():
            nets = self._netlist.nets(signal)
            is_run = nets and list(nets) == list(range(nets[0], nets[0] + len(nets)))
            if is_run and not name.startswith("$"):
                scope.signals.setdefault(nets[0], []).append((len(nets), name, signal.attrs))
        return scope

    def wire(self, net: int) -> Wire:
        if not (cell := net >> 16):
            return self._inputs[net]
        if cell not in self._wires:
            module = self._netlist.cells[cell].module_idx
            self._wires[cell] = Wire(cell << 16, self._netlist.width(cell), module)
        return self._wires[cell]

    def signal(self, wire: Wire, module: int) -> tuple[str, Any] | None:
        needed = self._netlist.needed[wire.first >> 16] if wire.first >> 16 else wire.width
        return self.scopes[module].signal(wire, needed)

    def local(self, wire: Wire, module: int) -> str:
        """The wire's name in a module: a signal's there, or else one that says whose it is."""
        scope = self.scopes[module]
        if wire not in scope.names:
            if signal := self.signal(wire, module):
                wish = signal[0]
            elif module == wire.module:
                wish = f"t{len(scope.names)}"
            else:
                owner = self._netlist.modules[wire.module].name[-1] if wire.module else ""
                wish = f"{owner}_{self.local(wire, wire.module)}"
            scope.names[wire] = scope.claim(wish)
        return scope.names[wire]

    def reach(self, wire: Wire, module: int) -> str:
        """Like `local`, and adds the ports that bring the wire there."""
        if module != wire.module and wire not in self.scopes[module].ports:
            source, sink = self._lineage(wire.module), self._lineage(module)
            for step in sorted(source ^ sink):
                self.scopes[step].ports[wire] = "output" if step in source else "input"
            for step in sorted(source ^ sink):
                self.local(wire, step)
                self.local(wire, self._netlist.modules[step].parent)
        return self.local(wire, module)

    def _lineage(self, module: int | None) -> set[int]:
        if module is None:
            return set()
        return {module} | self._lineage(self._netlist.modules[module].parent)
