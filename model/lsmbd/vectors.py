"""One FISTA iteration on a block of positions, as vector code for numba to call.

Numba's own loops keep running sums in memory and end in scalar tails, which costs three times
as long here. LLVM splits these vectors into whatever registers the processor has.
"""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

__all__ = ["BLOCK", "advance"]

_LANES = 16
BLOCK = 7 * _LANES
"""Positions whose sums stay in registers together."""


class _Vectors:
    """Arithmetic on vectors, which are loaded from and stored at `start` in any array."""

    def __init__(self, builder: Any, number: Any, start: Any) -> None:
        self.builder, self.start, self.type = builder, start, ir.VectorType(number, _LANES)
        self.zero = self.type(None)

    def address(self, data: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(data, [self.start]), self.type.as_pointer())

    def load(self, data: Any) -> Any:
        return self.builder.load(self.address(data), align=4)

    def store(self, vector: Any, data: Any) -> None:
        self.builder.store(vector, self.address(data), align=4)

    def shuffle(self, vector: Any, order: list[int]) -> Any:
        lanes = ir.VectorType(ir.IntType(32), _LANES)(order)
        return self.builder.shuffle_vector(vector, vector, lanes)

    def spread(self, number: Any) -> Any:
        first = self.builder.insert_element(self.zero, number, ir.IntType(32)(0))
        return self.shuffle(first, [0] * _LANES)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.builder.fadd(self.builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    def shrink(self, sums: Any, low: Any, high: Any) -> Any:
        """`sums - clip(sums, low, high)`."""
        build = self.builder
        raised = build.select(build.fcmp_ordered(">", sums, low), sums, low)
        return build.fsub(sums, build.select(build.fcmp_ordered("<", raised, high), raised, high))

    def shrink_pairs(self, sums: Any, threshold: Any) -> Any:
        """Shorten each pair of neighbours, taken as a complex number, by the threshold."""
        build = self.builder
        squares = build.fmul(sums, sums)
        power = build.fadd(squares, self.shuffle(squares, [i ^ 1 for i in range(_LANES)]))
        name = f"llvm.sqrt.v{_LANES}{self.type.element.intrinsic_name}"
        root = cgutils.get_or_insert_function(
            build.module, ir.FunctionType(self.type, [self.type]), name
        )
        size = build.call(root, [power])
        shorter = build.fmul(sums, build.fdiv(build.fsub(size, threshold), size))
        return build.select(build.fcmp_ordered(">", size, threshold), shorter, self.zero)


@intrinsic
def advance(_: Any, arrays: Any, numbers: Any, counts: Any) -> Any:
    """Update a block of `x` and of `ahead`. True if `ahead` and `point` differ in their zeros.

    `arrays` are (x, ahead, point, drive, transition, rows), `numbers` are (low, high, momentum)
    and `counts` are (start, count, width, pairs). With `listed = rows[:count]`:

        sums = drive + point[listed] @ transition[listed]
        new = sums - clip(sums, low, high), or for `pairs` a complex shrinkage by `high`
        ahead = new + momentum (new - x)
    """

    def generate(context: Any, build: Any, signature: Any, values: Any) -> Any:
        structures, scalars, integers = (cgutils.unpack_tuple(build, value) for value in values)
        x, ahead, point, drive, transition, rows = (
            context.make_array(kind)(context, build, value).data
            for kind, value in zip(arrays, structures, strict=True)
        )
        start, count, width, pairs = integers
        parts = [
            _Vectors(build, scalars[0].type, build.add(start, start.type(offset)))
            for offset in range(0, BLOCK, _LANES)
        ]
        low, high, momentum = map(parts[0].spread, scalars)

        totals = [cgutils.alloca_once_value(build, part.load(drive)) for part in parts]
        with cgutils.for_range(build, count) as loop:
            row = build.load(build.gep(rows, [loop.index]))
            weight = parts[0].spread(build.load(build.gep(point, [row])))
            line = build.gep(transition, [build.mul(row, width)])
            for part, total in zip(parts, totals, strict=True):
                build.store(part.multiply_add(weight, part.load(line), build.load(total)), total)

        with build.if_else(cgutils.is_true(build, pairs)) as (paired, single):
            with paired:
                for part, total in zip(parts, totals, strict=True):
                    build.store(part.shrink_pairs(build.load(total), high), total)
            with single:
                for part, total in zip(parts, totals, strict=True):
                    build.store(part.shrink(build.load(total), low, high), total)

        changes = []
        for part, total in zip(parts, totals, strict=True):
            new = build.load(total)
            leap = part.multiply_add(momentum, build.fsub(new, part.load(x)), new)
            part.store(new, x)
            part.store(leap, ahead)
            zeros = (build.fcmp_ordered("==", v, part.zero) for v in (leap, part.load(point)))
            changes.append(build.xor(*zeros))
        return cgutils.is_true(build, build.bitcast(reduce(build.or_, changes), ir.IntType(_LANES)))

    return types.boolean(arrays, numbers, counts), generate
