"""A core's lanes, frames in flight and engines, its timing, and the messages of that shape."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from math import ceil
from typing import Self

import numpy as np
from amaranth.hdl import signed
from amaranth.lib import data
from amaranth.utils import ceil_log2

from sparserx.hdl.multipliers import multiplier_cost
from sparserx.model.arrays import IntArray
from sparserx.model.design import Core
from sparserx.model.design.arithmetic import LOG_BITS, MULTIPLIER_BITS
from sparserx.model.design.core import COEFFICIENT_BITS, MAX_CURVES
from sparserx.model.status import TUSER_BITS

TABLES = ("transform", "model", "back")
TRANSFORM, MODEL, BACK = range(3)
"""The tables, in the order of `Core.tables`. A pass multiplies a list of words by one of them."""

_DEFAULT_MULTIPLIERS = 24
_MOST_UNASKED_MULTIPLIERS = 156
"""What a pulse rate may take where no budget is given: those of the largest ECP5."""
TYPICAL_ITERATIONS = 12
_MOST_SLOTS = 16
_DISTANCE = 2
_BLOCK_RAM_WORDS = 1024
_BLOCK_RAM_BITS = 18 * _BLOCK_RAM_WORDS
_RAMS_PER_MULTIPLIER = 4 / 3
"""What FPGAs commonly offer. Each engine has its own tables, so this limits the copies."""
_STATE_RAMS = 5
_STATE_COPIES = {"toeplitz": 8, "banded": 6}
"""The words that an engine stores for each position of each frame."""


def default_multipliers(core: Core) -> int:
    return _DEFAULT_MULTIPLIERS * core.parts


@dataclass(frozen=True)
class CoreShape:
    """Everything about a core's hardware that changes no output bit."""

    core: Core
    pass_delay: int
    """Clocks from a pass's last product to its frame's next pass, if its last block has one row."""
    port_delay: int
    """Clocks that a frame spends on its way in and out, beyond one for each word."""
    lanes: int = 1
    """Rows of a table that an engine multiplies at once."""
    engines: int = 1
    budget: int = 0
    reloadable: bool = False

    def fastest(self, multipliers: int | None) -> Self:
        """The smallest shape within 3% of the fastest. With no budget given, it has one engine."""
        return self._fastest_of(self._choices(multipliers))

    def within(self, clocks: float, multipliers: int | None) -> Self:
        """Like `fastest`, among the shapes whose worst case takes at most this many clocks.

        With no budget given, a larger shape is taken only if it is needed, and then the smallest.
        If no shape is fast enough, this gives the one that comes closest.
        """
        shapes = self._choices(multipliers)
        if enough := [shape for shape in shapes if shape.worst_case_cycles <= clocks]:
            return self._fastest_of(enough)
        if multipliers is None:
            shapes = self._choices(_MOST_UNASKED_MULTIPLIERS)
        return min(
            shapes, key=lambda shape: (max(shape.worst_case_cycles, clocks), shape.multipliers)
        )

    def _choices(self, multipliers: int | None) -> list[Self]:
        budget = default_multipliers(self.core) if multipliers is None else multipliers
        least = replace(self, lanes=1, engines=1, budget=budget)
        shapes = [least]
        for lanes in least.useful_lanes:
            one = replace(least, lanes=lanes)
            copies = 1 if multipliers is None else int(budget * _RAMS_PER_MULTIPLIER / one._rams)
            engines = (replace(one, engines=count) for count in range(1, max(copies, 1) + 1))
            shapes += takewhile(lambda shape: shape.wanted_multipliers <= budget, engines)
        return sorted(shapes, key=lambda shape: shape.engines)

    @property
    def _rams(self) -> float:
        """About the block RAMs of one engine. Beside dense tables, its frames hardly count."""
        copies = _STATE_COPIES.get(self.core.form, 0) * self.core.parts
        state = copies * -(-self.depth // _BLOCK_RAM_WORDS) or _STATE_RAMS
        return self.stored_bits / _BLOCK_RAM_BITS + state

    def _fastest_of(self, shapes: list[Self]) -> Self:
        # A reloadable shape must not depend on what was learned.
        iterations = TYPICAL_ITERATIONS
        if not self.reloadable:
            iterations = min(self.core.iterations, iterations)
        cycles = [shape.cycles(iterations) for shape in shapes]
        fast = [shape for shape, c in zip(shapes, cycles, strict=True) if c <= 1.03 * min(cycles)]
        return min(fast, key=lambda shape: shape.wanted_multipliers)

    @property
    def rows(self) -> list[int]:
        return [table.shape[0] for table in self.core.tables]

    @property
    def columns(self) -> list[int]:
        """As stored. Those of a Toeplitz table go once round its ring."""
        return [table.values.shape[1] for table in self.core.tables]

    @property
    def blocks(self) -> list[int]:
        """The groups of `lanes` rows in each table."""
        return [-(-rows // self.lanes) for rows in self.rows]

    @property
    def stored_blocks(self) -> list[int]:
        """Of each table. In the Toeplitz form, later blocks are these again, moved round."""
        if repeat := self.core.model.repeat:
            return [-(-repeat.period // self.lanes)] * len(self.rows)
        return self.blocks

    @property
    def useful_lanes(self) -> list[int]:
        """The fewest lanes for each number of blocks, or those in step with a period."""
        if repeat := self.core.model.repeat:
            counts, period = range(1, repeat.rows + 1), repeat.period
            return [lanes for lanes in counts if not (lanes % period and period % lanes)]
        return sorted({-(-rows // blocks) for rows in self.rows for blocks in range(1, rows + 1)})

    def table_bits(self, core: Core | None = None) -> list[int]:
        """Reloadable tables have space for any design that needs no longer multipliers."""
        found = [table.bits for table in (core or self.core).tables]
        return [max(MULTIPLIER_BITS, bits) for bits in found] if self.reloadable else found

    def stored_tables(self, core: Core) -> dict[str, tuple[IntArray, int]]:
        """The (depth, entries) words with which this hardware runs `core`, and an entry's bits."""
        stored = {}
        for name, table, bits in zip(TABLES, core.tables, self.table_bits(), strict=False):
            rows = table.values
            if repeat := table.repeat:
                first = repeat.replace(rows=max(self.lanes, repeat.period), columns=repeat.width)
                rows = first.expanded(rows)
            # A word holds one column of a block of rows, and a block's columns lie together.
            padded = np.pad(rows, [(0, -len(rows) % self.lanes), (0, 0), (0, 0)])
            blocks = padded.reshape(-1, self.lanes, *padded.shape[1:]).swapaxes(1, 2)
            stored[name] = blocks.reshape(-1, self.lanes * core.parts), bits
        return stored

    @property
    def shares_table(self) -> bool:
        """One lane reads a word a clock, so it can read `model` down its columns for `back`."""
        return self.lanes == 1 and not self.reloadable and self.core.back_is_model

    @property
    def stored_bits(self) -> int:
        sizes = zip(self.core.tables, self.table_bits(), strict=True)
        copies = -(-self.lanes // len(self.core.model.values)) if self.core.model.repeat else 1
        return copies * sum(table.values.size * bits for table, bits in sizes)

    @property
    def words(self) -> int:
        """In the longest of a frame's vectors."""
        return max(self.core.inputs, *self.rows)

    @property
    def index_bits(self) -> int:
        return max(ceil_log2(self.words), 1)

    @property
    def weighted(self) -> bool:
        return self.reloadable or self.core.weights is not None

    @property
    def _product_multipliers(self) -> int:
        lane = self.core.parts**2 * multiplier_cost(self.core.word_bits, max(self.table_bits()))
        return self.lanes * lane

    @property
    def wanted_multipliers(self) -> int:
        # A step takes four products of a word with a coefficient or a gain, and a weight takes one.
        scaling = self.core.parts * multiplier_cost(self.core.word_bits, 1)
        return self.engines * (self._product_multipliers + 4 * scaling) + self.weighted * scaling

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
            return min(core.inputs, self._most_listed)
        # Among many echoes the count is steady, and well below the limit for convergence.
        usual = ceil(2 / 3 * core.most_echoes) if core.model.repeat else core.most_echoes
        return min(core.positions if core.curves[:, 0].any() else usual, self._most_listed)

    @property
    def _most_listed(self) -> int:
        return self.core.most_nonzeros or self.core.positions

    @property
    def _ring_delay(self) -> int:
        return self.pass_delay

    @property
    def _drain(self) -> int:
        """The rows of a pass's last block leave one a clock, after its last product."""
        return max((rows - 1) % self.lanes for rows in self.rows)

    @property
    def _most_slots(self) -> int:
        return _MOST_SLOTS

    def _load(self, iterations: int) -> tuple[int, int]:
        """The clocks for which a sparse frame uses its engine's lanes, and for which it waits."""
        passes = self._passes(iterations, self._typical_listed)
        idle = self._ring_delay * sum(times for times, _ in passes) + self._port_cycles
        return sum(times * clocks for times, clocks in passes), idle

    @cached_property
    def slots(self) -> int:
        """Frames in an engine at once: enough that others fill the latency of each."""
        busy, idle = self._load(8)
        if idle <= busy / 10 and self.engines == 1:
            return 1
        return min(1 << ceil_log2(2 + idle // busy + (idle > busy / 3)), self._most_slots)

    @property
    def slot_bits(self) -> int:
        return ceil_log2(self.slots)

    @property
    def address_bits(self) -> int:
        """Of a working memory: a position, then a slot."""
        return self.index_bits + self.slot_bits

    @property
    def depth(self) -> int:
        """Of a working memory. A lone frame of many positions is not rounded up."""
        lone = self.slots == 1 and self.words > _BLOCK_RAM_WORDS
        return self.words if lone else 1 << self.address_bits

    @property
    def word(self) -> data.ArrayLayout:
        return data.ArrayLayout(signed(self.core.word_bits), self.core.parts)

    @property
    def distance(self) -> int:
        """Registers on each way between the ports and an engine. Long frames' fill a large chip."""
        return _DISTANCE if self.core.model.repeat and self.engines > 1 else 0

    @property
    def _port_cycles(self) -> int:
        return self.core.inputs + self.core.positions + self.port_delay + 4 * self.distance

    @property
    def worst_case_latency(self) -> int:
        """The most clocks from a frame's first word in to its last out, with every slot busy.

        Passes are served in turn, so each other slot makes at most one between two of this
        frame's. Frames leave in order, so meanwhile that slot takes at most one new frame.
        """
        passes = self._passes(self.core.iterations, self._most_listed)
        count, others = sum(times for times, _ in passes), self.slots - 1
        first, *later = lengths = [clocks for _, clocks in passes]
        delay = self._ring_delay + self._drain

        # One bound has the engine idle through every delay. It is close where passes are long.
        work = sum(times * clocks for times, clocks in passes)
        unhidden = self.slots * work + others * (max(lengths) - min(lengths)) + count * delay

        # The other lets the slots hide the delays, and takes every pass to be as long as the
        # longest that repeats. Each new frame can put the turns back by one pass.
        longest = max(later)
        turn = max(longest + delay, self.slots * longest)
        ends = (2 * others + 1) * max(first, longest) + delay
        return min(unhidden, (count - 1) * turn + ends) + self._port_cycles

    def cycles(self, iterations: int) -> int:
        """Clocks a frame, sustained, for sparse frames of this many iterations."""
        busy, idle = self._load(iterations)
        engine = max(busy, -(-(busy + idle) // self.slots))
        return max(-(-engine // self.engines), self.core.inputs, self.core.positions)

    @property
    def worst_case_cycles(self) -> int:
        """Frames this many clocks apart are never held up, however hard they are."""
        shared = -(-self.worst_case_latency // (self.slots * self.engines))
        return max(shared, self.core.inputs, self.core.positions)


class Messages:
    """What an engine's parts tell each other. A message with a `valid` field cannot be held up."""

    def __init__(self, shape: CoreShape) -> None:
        slot, index, word = shape.slot_bits, shape.index_bits, shape.word
        count = range(max(shape.words, shape.lanes) + 1)
        coefficient = signed(COEFFICIENT_BITS)
        a_pass = {"slot": slot, "table": 2, "half": 1}

        self.input = data.StructLayout({"valid": 1, "slot": slot, "index": index, "word": word})
        """A word of a frame that is being loaded."""
        self.start = data.StructLayout({"slot": slot, "level": LOG_BITS, "status": TUSER_BITS})
        """A frame has been loaded."""
        self.job = data.StructLayout({**a_pass, "count": count, "clocks": count})
        """A pass over the `count` words in one `half` of a slot's list, taking `clocks` a block."""
        self.element = data.StructLayout(
            {"valid": 1, **a_pass, "index": index, "last": 1, "word": word, "saturated": 1}
        )
        """One row of a pass's result."""
        self.entry = data.StructLayout(
            {"valid": 1, "slot": slot, "half": 1, "place": index, "index": index, "word": word}
        )
        """A non-zero word for the next pass's list."""
        self.setup = data.StructLayout(
            {"valid": 1, "slot": slot, "first": 1}
            | dict.fromkeys(["rate", "decay", "carry"], coefficient)
            | {"threshold": signed(LOG_BITS + 3), "curve": range(MAX_CURVES)}
        )
        """A slot's next step. `threshold` is the logarithm at which its gain curve starts."""
        self.summary = data.StructLayout(
            {"valid": 1, **a_pass, "count": count, "echoes": count, "saturated": 1}
            | dict.fromkeys(["level", "moved", "peak"], LOG_BITS)
        )
        """A pass has ended."""
