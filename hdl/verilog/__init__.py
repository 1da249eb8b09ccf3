"""Writes a component as Verilog-2005 that any tool takes, and that a person can review.

Amaranth's own back end gives escaped names, a wire for each operator, and `always @*` blocks that
some simulators never start. Here logic is `assign`s, and each register has its `always` block.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from amaranth.hdl import _nir as nir

from sparserx.hdl.verilog.expressions import Expressions, bare, constant, select
from sparserx.hdl.verilog.names import Names, Wire
from sparserx.hdl.verilog.netlist import Netlist, cell_nets

__all__ = ["Netlist", "to_verilog"]

_LOOP_ROWS = 1024
"""Some tools refuse a longer loop."""
_LINE = 100


def _attributes(attributes: Mapping[str, Any]) -> str:
    pairs = [f'{k} = "{v}"' if isinstance(v, str) else f"{k} = {v}" for k, v in attributes.items()]
    return f"(* {', '.join(pairs)} *) " if pairs else ""


def _when(condition: str, statement: str) -> str:
    return statement if condition in ("1'h1", "(1'h1)") else f"if ({bare(condition)}) {statement}"


def _instance(kind: str, name: str, pins: Mapping[str, str]) -> list[str]:
    lines = [f"  .{port}({value})," for port, value in pins.items()]
    return [f"{kind} {name} (", *lines[:-1], lines[-1][:-1], ");"]


def _folded(line: str) -> str:
    """A long statement on several lines, as some tools limit a line's length."""
    if len(line) <= _LINE:
        return line
    return "\n      ".join(re.findall(rf"(.{{1,{_LINE - 6}}}|\S+)(?: |$)", line))


class _Module:
    """One module's statements. Its text can be made only once every module has had its say."""

    def __init__(self, netlist: Netlist, names: Names, number: int) -> None:
        self._netlist, self._names, self._number = netlist, names, number
        self._module, self._scope = netlist.modules[number], names.scopes[number]
        self._write = Expressions(netlist, names, number)
        self._logic: dict[Wire, str] = {}
        self._registers: dict[Wire, str] = {}
        """Each one's attributes."""
        self._memories: dict[int, str] = {}
        self._declarations: list[str] = []
        self._clocked: list[str] = []
        self._tables: list[str] = []
        self._shared: list[str] = []
        cells = [(n, netlist.cells[n]) for n in self._module.cells if n in netlist.needed]
        absorbed = {cell.data[0] >> 16 for n, cell in cells if self._absorbs(n)}
        for n, cell in cells:
            if isinstance(cell, nir.Memory):
                self._memory(n, cell)
            elif (
                isinstance(cell, nir.Operator | nir.Part | nir.AssignmentList) and n not in absorbed
            ):
                self._assign(n)
        for n, cell in cells:
            if isinstance(cell, nir.FlipFlop):
                self._register(n, cell)
            elif isinstance(cell, nir.SyncWritePort):
                self._always(cell, list(self._writes(cell, self._row(cell))))
            elif isinstance(cell, nir.SyncReadPort | nir.AsyncReadPort):
                self._read(n, cell)
            elif isinstance(cell, nir.Instance):
                self._share(n, cell)
        outputs = netlist.cells[0].ports_o.items() if number == 0 else ()
        self._outputs = {name: (len(nets), self._write.value(nets)) for name, nets in outputs}

    def _own(self, number: int) -> tuple[Wire, str]:
        wire = self._names.wire(number << 16)
        return wire, self._names.local(wire, self._number)

    def _assign(self, number: int) -> None:
        wire, text = self._names.wire(number << 16), self._write.of(number)
        self._logic[wire] = text
        if self._write.may_inline(number, text):
            self._write.inline[wire] = text

    def _absorbs(self, number: int) -> bool:
        """Whether this is a register whose assignments can be written in its own block."""
        netlist = self._netlist
        if not isinstance(cell := netlist.cells[number], nir.FlipFlop):
            return False
        source = cell.data[0] >> 16
        return (
            isinstance(netlist.cells[source], nir.AssignmentList)
            and netlist.cells[source].module_idx == self._number
            and netlist.readers[source] == 1
            and tuple(cell.data) == tuple(cell_nets(source, len(cell.data)))
        )

    def _always(self, cell: Any, statements: list[str], also: str = "") -> None:
        event = f"always @({cell.clk_edge}edge {self._plain(cell.clk)}{also})"
        if len(statements) == 1 and len(event + statements[0]) < _LINE - 3:
            self._clocked.append(f"{event} {statements[0]}")
        else:
            self._clocked += [f"{event} begin", *(f"  {line}" for line in statements), "end"]

    def _plain(self, net: int) -> str:
        """A net by its name, as an event needs."""
        wire = self._names.wire(net)
        return select(self._names.reach(wire, self._number), net - wire.first, 1, wire.width)

    def _register(self, number: int, cell: Any) -> None:
        (wire, name), write = self._own(number), self._write
        attributes = dict((self._names.signal(wire, self._number) or ("", {}))[1])
        if self._netlist.is_synchroniser(self._module):
            attributes = {"ASYNC_REG": "TRUE", "syn_preserve": 1}
        self._registers[wire] = _attributes(attributes)
        default, steps = cell.data, list[Any]()
        if self._absorbs(number):
            source = self._netlist.cells[cell.data[0] >> 16]
            default, steps = source.default, source.assignments
        default, guarded = default[: wire.width], []
        if tuple(default) != tuple(cell_nets(number, wire.width)) or not steps:
            guarded.append((1, f"{name} <= {bare(write.value(default))};"))
        for step in steps:
            if nets := step.value[: max(wire.width - step.start, 0)]:
                target = select(name, step.start, len(nets), wire.width)
                guarded.append((step.cond, f"{target} <= {bare(write.value(nets))};"))
        statements = write.nested(guarded)
        start = constant(cell.init, wire.width)
        self._clocked.append(f"initial {name} = {start};")
        if cell.arst == 0:
            self._always(cell, statements)
        else:
            reset = self._plain(cell.arst)
            lines = [f"if ({reset}) {name} <= {start};", "else begin"]
            self._always(
                cell, [*lines, *(f"  {s}" for s in statements), "end"], f" or posedge {reset}"
            )

    def _memory(self, number: int, cell: Any) -> None:
        self._memories[number] = name = self._scope.claim(cell.name)
        shape = f"[{cell.width - 1}:0] {name} [{cell.depth - 1}:0]"
        self._declarations.append(f"{_attributes(cell.attributes)}reg {shape};")
        if any(cell.init):
            rows = [
                f"{name}[{n}] = {constant(row, cell.width)};" for n, row in enumerate(cell.init)
            ]
        else:
            self._declarations.append(f"integer {(row := self._scope.claim(f'{name}_row'))};")
            rows = [
                f"for ({row} = {first}; {row} < {min(first + _LOOP_ROWS, cell.depth)}; "
                f"{row} = {row} + 1) {name}[{row}] = {constant(0, cell.width)};"
                for first in range(0, cell.depth, _LOOP_ROWS)
            ]
        self._tables += ["initial begin", *(f"  {line}" for line in rows), "end"]

    def _row(self, port: Any) -> str:
        # Inside an index, an expression would be worked out at a greater width.
        address = self._write.value(port.addr)
        address = f"{{{bare(address)}}}" if address.startswith("(") else address
        return f"{self._memories[port.memory]}[{address}]"

    def _writes(self, port: Any, target: str, *conditions: str) -> Iterator[str]:
        """A statement for each group of bits that has its own enable."""
        low = 0
        for enable, group in groupby(port.en):
            size = len(list(group))
            value = bare(self._write.value(port.data[low : low + size]))
            when = f"({' && '.join([*conditions, self._write.value([enable])])})"
            yield _when(when, f"{select(target, low, size, len(port.data))} <= {value};")
            low += size

    def _read(self, number: int, cell: Any) -> None:
        (wire, name), value = self._own(number), self._write.value
        if isinstance(cell, nir.AsyncReadPort):
            self._logic[wire] = self._row(cell)
            return
        self._registers[wire] = ""
        statements = [_when(value([cell.en]), f"{name} <= {self._row(cell)};")]
        for port in (self._netlist.cells[n] for n in cell.transparent_for):
            same = f"{value(cell.addr)} == {value(port.addr)}"
            statements += self._writes(port, name, value([cell.en]), same)
        # Nothing depends on this value, and some block RAMs have none, but its X would spread.
        self._clocked += [
            "`ifndef SYNTHESIS",
            f"initial {name} = {constant(0, wire.width)};",
            "`endif",
        ]
        self._always(cell, statements)

    def _share(self, number: int, cell: Any) -> None:
        """One instance of a module that has several."""
        (wire, name), value = self._own(number), self._write.value
        pins = {port: bare(value(nets)) for port, nets in cell.ports_i.items()}
        for port, (low, width) in cell.ports_o.items():
            pins[port] = select(name, low, width, wire.width)
        self._shared += _instance(cell.type, self._scope.claim(cell.name), pins)

    @property
    def is_empty(self) -> bool:
        return self._number > 0 and not self._scope.ports

    def _declared(self, wire: Wire, direction: str = "") -> str:
        kind = "reg" if wire in self._registers else "wire"
        attributes, name = self._registers.get(wire, ""), self._scope.names[wire]
        return f"{attributes}{direction}{kind} {wire.range}{name}"

    def _instances(self) -> Iterator[str]:
        for child in self._module.submodules:
            if ports := (scope := self._names.scopes[child]).ports:
                pins = {scope.names[wire]: self._scope.names[wire] for wire in ports}
                kind = _module_name(self._netlist.modules[child])
                yield from _instance(kind, self._names.instances[child], pins)

    def text(self) -> str:
        scope = self._scope
        ports = [self._declared(wire, f"{way} ") for wire, way in scope.ports.items()]
        ports.sort(key=lambda port: "input " not in port)
        ports += [
            f"output wire {Wire(0, n, 0).range}{name}" for name, (n, _) in self._outputs.items()
        ]
        # An expression that was written inside its reader never got a name.
        assigned = [
            (scope.names[wire], text) for wire, text in self._logic.items() if wire in scope.names
        ]
        assigned += [(name, text) for name, (_, text) in self._outputs.items()]
        sections = [
            [f"{self._declared(wire)};" for wire in scope.names if wire not in scope.ports],
            self._declarations,
            [f"assign {name} = {bare(text)};" for name, text in assigned],
            self._clocked,
            [*self._instances(), *self._shared],
            self._tables,
        ]
        body = "\n\n".join("\n".join(_folded(f"  {line}") for line in s) for s in sections if s)
        comment = "".join(
            f"// {line}\n" for line in textwrap.wrap(self._netlist.purpose(self._module), 96)
        )
        listed = ",\n  ".join(ports)
        return (
            f"{comment}module {_module_name(self._module)} (\n  {listed}\n);\n{body}\nendmodule\n"
        )


def _module_name(module: Any) -> str:
    return "__".join(re.sub(r"\W", "_", part) for part in module.name)


def to_verilog(netlist: Netlist) -> str:
    """Modules `name` and `name__*`, so that no two builds clash in one project.

    For example, `to_verilog(Netlist(Top(plan), "probe"))`.
    """
    names = Names(netlist)
    modules = [_Module(netlist, names, number) for number in range(len(netlist.modules))]
    texts = [module.text() for module in modules if not module.is_empty]
    return "\n".join([*texts, *map(to_verilog, netlist.shared.values())])
