"""Spends a budget of multipliers on lanes, frames in flight and copies of the engine."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

from amaranth.utils import ceil_log2

from sparserx.hdl.core.pipeline import multiplier_cost
from sparserx.model.design import Core
from sparserx.model.design.arithmetic import MULTIPLIER_BITS

__all__ = ["BACK", "MODEL", "TRANSFORM", "CoreShape"]

TRANSFORM, MODEL, BACK = range(3)
"""The tables, in the order of `Core.tables`. A pass multiplies a list of words by one of them."""

PASS_LATENCY = 56
"""At most this many clocks lie between a pass's last product and the next pass of its frame."""
_PORT_LATENCY = 32
_DEFAULT_MULTIPLIERS = 24
_TYPICAL_ITERATIONS = 12
_MOST_SLOTS = 16
_BLOCK_RAM_BITS = 18 * 1024
_RAMS_PER_MULTIPLIER = 4 / 3
"""What FPGAs commonly offer. Each engine has its own tables, so this limits the copies."""
_STATE_RAMS = 5


@dataclass(frozen=True)
class CoreShape:
    """Everything about a core's hardware that changes no output bit."""

    core: Core
    lanes: int = 1
    """Rows of a table that an engine multiplies at once."""
    engines: int = 1
    budget: int = 0
    reloadable: bool = False

    @classmethod
    def fastest(cls, core: Core, multipliers: int | None, *, reloadable: bool = False) -> Self:
        """The smallest shape within 3% of the fastest. With no budget given, it has one engine."""
        budget = _DEFAULT_MULTIPLIERS * core.parts if multipliers is None else multipliers
        least = cls(core, budget=budget, reloadable=reloadable)
        rams = least.stored_bits / _BLOCK_RAM_BITS + _STATE_RAMS
        copies = 1 if multipliers is None else max(int(budget * _RAMS_PER_MULTIPLIER / rams), 1)
        shapes = [least]
        for engines, lanes in product(range(1, copies + 1), least.useful_lanes):
            shape = replace(least, lanes=lanes, engines=engines)
            if shape.wanted_multipliers <= budget:
                shapes.append(shape)
        # A reloadable shape must not depend on what was learned.
        iterations = (
            _TYPICAL_ITERATIONS if reloadable else min(core.iterations, _TYPICAL_ITERATIONS)
        )
        cycles = [shape.cycles(iterations) for shape in shapes]
        fast = [shape for shape, c in zip(shapes, cycles, strict=True) if c <= 1.03 * min(cycles)]
        return min(fast, key=lambda shape: shape.wanted_multipliers)

    @property
    def rows(self) -> list[int]:
        return [len(table.values) for table in self.core.tables]

    @property
    def columns(self) -> list[int]:
        return [table.values.shape[1] for table in self.core.tables]

    @property
    def blocks(self) -> list[int]:
        """The groups of `lanes` rows in each table."""
        return [-(-rows // self.lanes) for rows in self.rows]

    @property
    def useful_lanes(self) -> list[int]:
        """The fewest lanes for each number of blocks."""
        return sorted({-(-rows // blocks) for rows in self.rows for blocks in range(1, rows + 1)})

    def table_bits(self, core: Core | None = None) -> list[int]:
        """Reloadable tables have room for any design that needs no longer multipliers."""
        found = [table.bits for table in (core or self.core).tables]
        return [max(MULTIPLIER_BITS, bits) for bits in found] if self.reloadable else found

    @property
    def stored_bits(self) -> int:
        sizes = zip(self.core.tables, self.table_bits(), strict=True)
        return sum(table.values.size * bits for table, bits in sizes)

    @property
    def index_bits(self) -> int:
        return max(ceil_log2(max(self.core.positions, self.core.inputs)), 1)

    @property
    def weighted(self) -> bool:
        return self.reloadable or self.core.weights is not None

    @property
    def _element_cost(self) -> int:
        """Multipliers in one product of a word with a step's coefficient, a gain or a weight."""
        return self.core.parts * multiplier_cost(self.core.word_bits, 1)

    @property
    def lane_multipliers(self) -> int:
        cost = multiplier_cost(self.core.word_bits, max(self.table_bits()))
        return self.lanes * self.core.parts**2 * cost

    @property
    def wanted_multipliers(self) -> int:
        engine = self.lane_multipliers + 4 * self._element_cost
        return self.engines * engine + self.weighted * self._element_cost

    @property
    def multipliers(self) -> int:
        return min(self.wanted_multipliers, self.budget)

    def _passes(self, iterations: int, listed: int) -> list[tuple[int, int]]:
        """How often a frame uses each table, and the clocks that each such pass takes."""
        counts = [self.core.inputs, listed, self.core.inputs]
        clocks = [n * max(count, self.lanes) for n, count in zip(self.blocks, counts, strict=False)]
        return list(zip([1, iterations - 1, iterations], clocks, strict=False))

    @property
    def _typical_listed(self) -> int:
        """Non-zero words in an estimate."""
        core = self.core
        if self.reloadable:
            return min(core.inputs, core.positions)
        return core.positions if core.curves[:, 0].any() else core.most_echoes

    @cached_property
    def slots(self) -> int:
        """Frames in an engine at once: enough that others fill the latency of each."""
        passes = self._passes(8, self._typical_listed)
        busy = sum(times * clocks for times, clocks in passes)
        idle = PASS_LATENCY * sum(times for times, _ in passes) + self._port_cycles
        if idle <= busy / 10 and self.engines == 1:
            return 1
        return min(1 << ceil_log2(2 + idle // busy + (idle > busy / 3)), _MOST_SLOTS)

    @property
    def slot_bits(self) -> int:
        return ceil_log2(self.slots)

    @property
    def _port_cycles(self) -> int:
        return self.core.inputs + self.core.positions + _PORT_LATENCY

    def latency(self, iterations: int, listed: int) -> int:
        """Clocks from a frame's first word in to its last word out, with every slot busy."""
        passes = self._passes(iterations, listed)
        others = (self.slots - 1) * max(clocks for _, clocks in passes)
        turns = sum(times * (clocks + max(PASS_LATENCY, others)) for times, clocks in passes)
        return turns + self._port_cycles

    def cycles(self, iterations: int, listed: int | None = None) -> int:
        """Clocks a frame, sustained, for frames of this many iterations and non-zero words."""
        passes = self._passes(iterations, listed or self._typical_listed)
        busy = sum(times * clocks for times, clocks in passes)
        alone = busy + PASS_LATENCY * sum(times for times, _ in passes) + self._port_cycles
        engine = max(busy, -(-alone // self.slots))
        return max(-(-engine // self.engines), self.core.inputs, self.core.positions)
