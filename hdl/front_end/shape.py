"""How a front end is laid out in lanes and passes, and the contents of its tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from amaranth.hdl import Shape, signed
from amaranth.lib import data
from amaranth.utils import ceil_log2

from sparserx.hdl.multipliers import multiplier_cost
from sparserx.model.arrays import IntArray
from sparserx.model.design import FrontEnd
from sparserx.model.errors import InputError

LONGEST_LOGIC_TAP = 2
"""Taps up to this long are multiplied in LUTs."""


@dataclass(frozen=True)
class FrontEndShape:
    """Each lane computes one output in a pass over the frame, and `fold` passes are allowed.

    Lane `l` gives output `p * lanes + l` in pass `p`.
    """

    design: FrontEnd
    fold: int = 1
    channels: int = 1
    reloadable: bool = False
    hard_multipliers: int | None = None
    """Where even one lane needs more than this, its other products are built from LUTs."""

    @property
    def samples(self) -> int:
        return self.design.filter.samples

    @property
    def outputs(self) -> int:
        return self.design.filter.outputs

    @property
    def lanes(self) -> int:
        # A pass's results leave one a clock, and must be gone before the next pass ends.
        return min(-(-self.outputs // self.fold), self.samples)

    @property
    def passes(self) -> int:
        return -(-self.outputs // self.lanes)

    @property
    def cycles(self) -> int:
        """Clocks from one frame to the next."""
        return self.passes * self.samples

    @property
    def sample(self) -> Shape:
        """A code less the offset."""
        return signed(self.design.input_bits + int(self.reloadable or self.design.offset.any()))

    @property
    def tap(self) -> data.ArrayLayout:
        """A one-bit tap is stored as its sign bit."""
        return data.ArrayLayout(signed(self.design.tap_bits), self.design.parts)

    @property
    def sum_bits(self) -> int:
        design = self.design
        if not self.reloadable:
            return design.accumulator_bits
        terms = self.samples * design.parts
        return self.sample.width + design.tap_bits - 1 + terms.bit_length()

    @property
    def longest_shift(self) -> int:
        """Reloading allows any shift that leaves an output word less than an eighth empty."""
        useful = self.sum_bits - self.design.output_bits + 3
        return max(self.design.shift, useful if self.reloadable else 0)

    @property
    def multipliers(self) -> int:
        if self.design.tap_bits <= LONGEST_LOGIC_TAP:
            return 0
        cost = multiplier_cost(self.sample.width, self.design.tap_bits)
        if self.hard_multipliers is not None:
            return self.hard_multipliers // cost * cost
        return self.lanes * self.channels * self.design.parts**2 * cost

    @property
    def tree_levels(self) -> int:
        """Levels of four-input ORs that bring the lanes down to one."""
        return -(-(self.lanes - 1).bit_length() // 2)

    @property
    def copies_operands(self) -> bool:
        """Where taps and samples both move along the lanes, a multiplier gets its own copies."""
        return self.passes == 1 and self.multipliers > 0

    @property
    def lane_delay(self) -> int:
        """Clocks from a pass's last sample at lane 0 to that lane's sum."""
        product = self.copies_operands + self.design.parts
        return product + 1 + self.tree_levels + 2 * (self.design.tap_bits == 1)

    @cached_property
    def rows(self) -> int:
        """The depth of each lane's table."""
        rows = len(self.tap_table(self.design)[1])
        return 1 << ceil_log2(rows) if self.reloadable else rows

    def tap_table(self, design: FrontEnd) -> tuple[list[int], IntArray]:
        """Each pass's first row, and the (rows, lanes, parts) stored taps.

        Passes share rows wherever the stride and the period make them meet the same taps.
        """
        stride, period, passes = design.filter.stride, len(design.taps), np.arange(self.passes)
        starts = stride * self.lanes * passes[::-1] % period
        if starts.max() + self.samples <= self.cycles:
            lags = stride * self.lanes * passes[-1] - np.arange(starts.max() + self.samples)
        else:
            starts = self.samples * passes
            lags = np.subtract.outer(stride * self.lanes * passes, range(self.samples)).ravel()
        lanes = stride * np.arange(self.lanes)
        return starts.tolist(), stored_taps(design, np.add.outer(lags, lanes))

    def regions(self, design: FrontEnd) -> dict[str, list[int]]:
        """What must be loaded for this hardware to run `design`, which has its `sizes`."""
        starts, table = self.tap_table(design)
        if len(table) > self.rows:
            raise InputError(
                f"the filter's stride and period need {len(table)} rows of taps, and this folded "
                f"build holds {self.rows}; use the stride and period that it was built for"
            )
        if design.shift > self.longest_shift:
            raise InputError(
                f"front_end.shift is {design.shift}, and this build allows {self.longest_shift}"
            )
        taps = np.zeros((self.lanes, design.parts, self.rows), np.int64)
        taps[..., : len(table)] = table.transpose(1, 2, 0)
        regions = {
            "scaling": [self.longest_shift - design.shift, *design.offset.tolist()],
            "tap_starts": starts,
            "taps": taps.ravel().tolist(),
        }
        return {name: [word % 2**32 for word in words] for name, words in regions.items()}


def stored_taps(design: FrontEnd, lags: IntArray) -> IntArray:
    """The tap of output `i` and sample `n`, as it is stored, for each lag `stride * i - n`."""
    taps = design.taps[(lags + design.filter.samples - 1) % len(design.taps)]
    return taps >> 1 if design.tap_bits == 1 else taps
