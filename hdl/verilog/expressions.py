"""The cells of one module as Verilog expressions.

Every operand has exactly the width that its operator works at, so nothing rests on Verilog's rules
of extension. Only a product's operands are shorter, which is how tools find a multiplier.
"""

from collections.abc import Callable, Collection, Iterator
from itertools import groupby, pairwise
from typing import Any

from amaranth.hdl import _nir as nir

from sparserx.hdl.verilog.names import Names, Wire
from sparserx.hdl.verilog.netlist import LOW_BITS_FIRST, Netlist, Nets, cared_bits

_LONGEST_INLINE = 64
_WIDEST_SELECTOR = 12
_UNARY = {"b": "|", "r|": "|", "r&": "&", "r^": "^", "~": "~", "-": "-"}


def constant(value: int, width: int) -> str:
    return f"{width}'h{value % (1 << width):0{-(-width // 4)}x}"


def select(name: str, low: int, width: int, whole: int) -> str:
    """Some bits of a wire that has `whole` of them."""
    if width == whole:
        return name
    return f"{name}[{low}]" if width == 1 else f"{name}[{low + width - 1}:{low}]"


def bare(text: str) -> str:
    """An expression without its outer brackets. Only one that has them starts with one."""
    return text[1:-1] if text.startswith("(") else text


def _joined(parts: list[str]) -> str:
    """From the lowest part."""
    return parts[0] if len(parts) == 1 else f"{{{', '.join(map(bare, reversed(parts)))}}}"


def _shortest(nets: Nets, signed: bool) -> Nets:
    """Without the bits that only extend it."""
    size = len(nets)
    while size > 1 and nets[size - 1] == (nets[size - 2] if signed else 0):
        size -= 1
    return nets[:size]


class Expressions:
    """A short expression that has no name and one reader is written inside that reader."""

    def __init__(self, netlist: Netlist, names: Names, module: int) -> None:
        self._netlist, self._names, self._module = netlist, names, module
        self._cells = netlist.cells
        self.inline: dict[Wire, str] = {}

    def may_inline(self, number: int, text: str) -> bool:
        cell, wire = self._cells[number], self._names.wire(number << 16)
        # Inside an unsigned expression, these would lose their signs.
        signed = isinstance(cell, nir.Operator) and cell.operator in ("*", "s>>")
        return (
            isinstance(cell, nir.Operator)
            and not signed
            and self._netlist.readers[number] == 1
            and len(text) <= _LONGEST_INLINE
            and not self._names.signal(wire, self._module)
        )

    def _runs(self, nets: Nets) -> Iterator[str]:
        start = 0
        while start < len(nets):
            net, end = nets[start], start + 1
            if net < 2:
                while end < len(nets) and nets[end] < 2:
                    end += 1
                bits = sum(bit << n for n, bit in enumerate(nets[start:end]))
                yield constant(bits, end - start)
            elif end < len(nets) and nets[end] == net:
                while end < len(nets) and nets[end] == net:
                    end += 1
                yield f"{{{end - start}{{{bare(self.value([net]))}}}}}"
            else:
                wire = self._names.wire(net)
                while end < len(nets) and nets[end] == net + end - start < wire.first + wire.width:
                    end += 1
                if end - start == wire.width and wire in self.inline:
                    yield self.inline[wire]
                else:
                    name = self._names.reach(wire, self._module)
                    yield select(name, net - wire.first, end - start, wire.width)
            start = end

    def value(self, nets: Nets) -> str:
        """No nets at all give one zero bit."""
        return _joined(list(self._runs(nets or [0])))

    def _terms(self, net: int, tried: Collection[int] = ()) -> list[str]:
        """What makes one case of a switch apply, once the cases `tried` have not."""
        switch, case = self._cells[net >> 16], net & 0xFFFF
        earlier = [test for n, test in enumerate(switch.inputs[:case]) if n not in tried]
        terms = [self._test(t, negate=True) for t in earlier if not self._excludes(t, switch, case)]
        return terms + ([self._test(switch.inputs[case])] if switch.inputs[case] != 1 else [])

    def _path(self, net: int) -> list[int]:
        """The cases within which an assignment lies, from the outermost."""
        return [] if net == 1 else [*self._path(self._cells[net >> 16].en), net]

    def _condition(self, net: int) -> str | None:
        """When an assignment applies, or `None` if always."""
        terms = [term for case in self._path(net) for term in self._terms(case)]
        return f"({' && '.join(terms)})" if len(terms) > 1 else next(iter(terms), None)

    def nested(self, steps: list[tuple[int, str]], depth: int = 0) -> list[str]:
        """Lines of `if` and `else` around some (condition, statement), as the source has them."""

        def case_of(step: tuple[int, str]) -> int:
            return [*self._path(step[0]), 0][depth]

        lines = []
        for switch, inside in groupby(steps, lambda step: case_of(step) >> 16):
            if not switch:
                lines += [statement for _, statement in inside]
                continue
            tried: list[int] = []
            for case, group in groupby(inside, case_of):
                terms, body = self._terms(case, tried), self.nested(list(group), depth + 1)
                test = " && ".join(terms) if len(terms) > 1 else bare("".join(terms))
                head = "else " * bool(tried) + (f"if ({test}) " if terms else "")
                if len(body) == 1 and not body[0].startswith("if "):
                    lines.append(head + body[0])
                else:
                    lines += [f"{head}begin", *(f"  {line}" for line in body), "end"]
                tried.append(case & 0xFFFF)
        return lines

    def _exact(self, test: int) -> tuple[str, ...] | None:
        """A case's patterns, if none has a wildcard."""
        patterns = self._cells[test >> 16].patterns if test > 1 else ("-",)
        return None if any("-" in pattern for pattern in patterns) else tuple(patterns)

    def _excludes(self, test: int, switch: Any, case: int) -> bool:
        first, second = self._exact(test), self._exact(switch.inputs[case])
        return first is not None and second is not None and not {*first} & {*second}

    def _test(self, net: int, negate: bool = False) -> str:
        if net < 2:
            return constant(net ^ negate, 1)
        match, texts = self._cells[net >> 16], []
        for nets, bits in (cared_bits(match, pattern) for pattern in match.patterns):
            if len(nets) == len(match.patterns) == 1:
                return self.value(nets) if bits[0] != negate else f"(!{self.value(nets)})"
            texts.append(f"({self.value(nets)} == {self.value(bits)})")
        text = f"({' || '.join(texts)})" if len(texts) > 1 else next(iter(texts), "1'h0")
        return f"(!{text})" if negate else text

    def _tree(self, selector: Nets, choice: Callable[[int], Nets], first: int = 0) -> str:
        """A multiplexer as a balanced tree, from the selector's top bit."""
        if not selector:
            return self.value(choice(first))
        low = self._tree(selector[:-1], choice, first)
        high = self._tree(selector[:-1], choice, first + (1 << len(selector) - 1))
        return low if low == high else f"({self.value(selector[-1:])} ? {high} : {low})"

    def _choice(self, default: Nets, steps: list[tuple[int, Nets]]) -> str:
        """Of some (condition, nets), the last that applies."""
        if len(steps) > 1 and len({net >> 16 for net, _ in steps}) == 1 and steps[0][0] > 1:
            switch = self._cells[steps[0][0] >> 16]
            tests = [self._exact(test) for test in switch.inputs]
            selector = self._cells[switch.inputs[0] >> 16].value if tests[0] else ()
            if switch.en == 1 and all(tests) and 0 < len(selector) <= _WIDEST_SELECTOR:
                cases = {int(p, 2): n for n, ps in [*enumerate(tests)][::-1] for p in ps or ()}
                values = {net & 0xFFFF: nets for net, nets in steps}
                return self._tree(selector, lambda n: values.get(cases.get(n, -1), default))
        always = max((n for n, (net, _) in enumerate(steps) if net == 1), default=-1)
        text = self.value(steps[always][1] if always >= 0 else default)
        for net, nets in steps[always + 1 :]:
            when, value = self._condition(net), self.value(nets)
            text = f"({when} ? {value} : {text})" if when else value
        return text

    def _assignments(self, cell: Any, width: int) -> str:
        """Each field that is assigned apart has its own choice."""
        spans = [(s.start, min(s.start + len(s.value), width), s) for s in cell.assignments]
        edges = sorted({0, width, *(min(edge, width) for span in spans for edge in span[:2])})
        place = {edge: n for n, edge in enumerate(edges)}
        steps: list[list[tuple[int, Nets]]] = [[] for _ in edges]
        for start, end, step in spans:
            for n in range(place[min(start, width)], place[end]):
                steps[n].append((step.cond, step.value[edges[n] - start : edges[n + 1] - start]))
        fields = enumerate(pairwise(edges))
        return _joined([self._choice(cell.default[a:b], steps[n]) for n, (a, b) in fields])

    def _part(self, cell: Any, width: int) -> str:
        fill = cell.value[-1] if cell.value_signed else 0

        def bits(start: int) -> Nets:
            return [*tuple(cell.value)[start : start + width], *[fill] * width][:width]

        if cell.stride > 1 or width == 1:
            return self._tree(cell.offset, lambda n: bits(n * cell.stride))
        return self._operator("s>>" if cell.value_signed else "u>>", [bits(0), cell.offset], width)

    def _operator(self, operator: str, inputs: list[Nets], width: int) -> str:
        if operator == "m":
            when, one, zero = map(self.value, (inputs[0], inputs[1][:width], inputs[2][:width]))
            return f"({when} ? {one} : {zero})"
        if operator == "<<":
            inputs = [inputs[0][:width], inputs[1]]
        elif operator in LOW_BITS_FIRST:
            inputs = [nets[:width] for nets in inputs]
        if len(inputs) == 1:
            if operator in ("b", "r|", "r&") and len(inputs[0]) <= 1:
                return self.value(inputs[0] or [int(operator == "r&")])
            return f"({_UNARY[operator]}{self.value(inputs[0])})"
        signed, symbol = operator[0] == "s", operator.lstrip("su")
        if symbol in ("//", "%"):
            raise NotImplementedError("no Verilog is written for a division")
        if operator == "*":
            forms = [[_shortest(nets, signed) for nets in inputs] for signed in (False, True)]
            signed = sum(map(len, forms[1])) < sum(map(len, forms[0]))
            inputs = forms[signed]
        left, right = map(self.value, inputs)
        if operator == "s>>":
            return f"($signed({bare(left)}) >>> {right})"
        if signed:
            left, right = f"$signed({bare(left)})", f"$signed({bare(right)})"
        return f"({left} {symbol} {right})"

    def of(self, number: int) -> str:
        """What drives the wire of a cell that has no clock."""
        cell, width = self._cells[number], self._netlist.width(number)
        if isinstance(cell, nir.AssignmentList):
            return self._assignments(cell, width)
        if isinstance(cell, nir.Part):
            return self._part(cell, width)
        return self._operator(cell.operator, list(cell.inputs), width)
