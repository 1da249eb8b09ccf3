"""How a coded front end is laid out, the lengths of its words, and what its tables hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from amaranth.hdl import signed
from amaranth.lib import data
from amaranth.utils import ceil_log2

from sparserx.hdl.sums import in_lanes
from sparserx.model.arrays import IntArray
from sparserx.model.design.arithmetic import limits, signed_bits
from sparserx.model.design.codec import (
    FINE_BITS,
    LEANS,
    MAX_WORD_BITS,
    PROBABILITY_BITS,
    Codec,
)
from sparserx.model.errors import InputError
from sparserx.model.status import TUSER_BITS

RANGE_BITS = 16
_MOST_FRACTION_BITS = 3


class Sizes(NamedTuple):
    """What a design needs of the hardware. A build runs any design that needs no more of each."""

    fraction_bits: int
    """Those of the filter's inputs."""
    value_bits: int
    """Of the filter's inputs, above the fraction."""
    shift: int
    """From the filter's sums to its outputs, less the fraction bits."""
    baseline_shift: int
    word_bits: int
    history_bits: int
    word_bytes: int
    """The most bytes that one word adds to the code. The coder takes a clock for each."""
    longest_code: int
    """In bytes."""

    @classmethod
    def of(cls, codec: Codec) -> "Sizes":
        bank, coder = codec.bank, codec.coder
        # The range is at least half full, so a symbol leaves it no narrower than its frequency.
        shifts = RANGE_BITS - np.frexp(coder.frequencies[2 * LEANS :])[1] + coder.raw_bits
        return cls(
            fraction_bits=bank.fraction_bits,
            value_bits=signed_bits(bank.input_peak) - bank.fraction_bits,
            shift=bank.shift - bank.fraction_bits,
            baseline_shift=bank.baseline.shift if bank.baseline else 0,
            word_bits=coder.word_bits,
            history_bits=min(coder.history_bits, coder.word_bits),
            word_bytes=max(-(-int(shifts.max()) // 8), 2),
            longest_code=codec.longest_code,
        )

    def with_room(self, codec: Codec) -> "Sizes":
        """Enough more that other designs for the same instrument load too."""
        bank = codec.bank
        # Past 12 bits, fraction bits that no design may use would double the multipliers.
        finest = _MOST_FRACTION_BITS if bank.baseline and bank.input_bits <= 12 else 0
        word_bits = min(self.word_bits + 2, MAX_WORD_BITS)
        any_code = codec.words * self.word_bytes + 5 * len(codec.header_rows) + 2
        return self._replace(
            fraction_bits=max(self.fraction_bits, finest),
            value_bits=max(self.value_bits, bank.input_bits + 2),
            shift=self.shift + 6,
            baseline_shift=self.baseline_shift + 6,
            word_bits=word_bits,
            history_bits=min(self.history_bits + 2, word_bits, 16),
            longest_code=4 * self.longest_code if codec.coder.most_bytes else any_code,
        )


class Stage(NamedTuple):
    """A store of one frame's filtered words, and a predictor that passes over them."""

    trials: int
    """The steps of the search for the level that it makes. The last stage also codes the frame."""
    clocks: int
    """That its predictor spends on a word."""


@dataclass(frozen=True)
class CodedShape:
    """`engines` equal engines share the channels. Each is a filter bank, its stages and a coder.

    A design with no budget has no level to search for, and one stage with no trials and no store.
    """

    codec: Codec
    sizes: Sizes
    channels: int
    reloadable: bool
    engines: int
    filter_clocks: int
    """That the filter bank spends on a word."""
    stages: tuple[Stage, ...]

    @property
    def rounds(self) -> int:
        """The most channels that one engine serves."""
        return -(-self.channels // self.engines)

    @property
    def budgeted(self) -> bool:
        return self.codec.coder.most_bytes is not None

    @property
    def value_bits(self) -> int:
        """Of the filter's inputs."""
        return self.sizes.value_bits + self.sizes.fraction_bits

    @property
    def longest_shift(self) -> int:
        """From the filter's sums to its outputs. For a shorter one, the sums move left first."""
        return self.sizes.shift + self.sizes.fraction_bits

    @property
    def raw_bits(self) -> int:
        """The most that follow a symbol."""
        return self.sizes.word_bits - 1

    @property
    def fine(self) -> data.StructLayout:
        """An output of the filter bank."""
        return data.StructLayout({"size": self.sizes.word_bits + FINE_BITS - 1, "negative": 1})

    @property
    def header(self) -> data.StructLayout:
        """What a frame's code says before its words."""
        bank = self.codec.bank
        baseline = signed(self.sizes.word_bits if self.reloadable else self.baseline_bits)
        return data.StructLayout(
            {
                "status": TUSER_BITS,
                "level": max(ceil_log2(len(bank.gains)), 1),
                "baselines": data.ArrayLayout(baseline, bank.parts),
            }
        )

    @property
    def baseline_bits(self) -> int:
        return self.codec.bank.baseline.bits if self.codec.bank.baseline else 1

    def settings(self, codec: Codec) -> dict[str, int]:
        """The single numbers with which this hardware runs `codec`."""
        bank, coder, sizes, needs = codec.bank, codec.coder, self.sizes, Sizes.of(codec)
        for name, needed, built in zip(Sizes._fields, needs, sizes, strict=True):
            if needed > built:
                raise InputError(
                    f"this build cannot load a design that needs {name} = {needed}, as it allows "
                    f"{built}; build it anew"
                )
        settings = {
            "sum_left": sizes.shift - needs.shift,
            "rounding": bank.rounding,
            "word_sign": 1 << (coder.word_bits - 1),
            "word_high": limits(coder.word_bits)[1],
            "history_high": limits(needs.history_bits)[1],
        }
        for part in range(bank.parts):
            settings[f"offset_{part}"] = int(bank.offset[part])
            settings[f"fill_{part}"] = int(bank.fill[part])
        if baseline := bank.baseline:
            settings["window_left"] = sizes.baseline_shift - baseline.shift
            settings["baseline_left"] = baseline.shift + sizes.fraction_bits
            settings["baseline_high"] = limits(baseline.bits)[1]
        if coder.most_bytes:
            settings["cost_limit"] = coder.cost_limit
        return settings

    def tables(self, codec: Codec) -> dict[str, IntArray]:
        """The (rows, lanes) contents of each table with which this hardware runs `codec`."""
        bank, coder = codec.bank, codec.coder
        tables = {"taps": _in_lanes(bank.taps, self.filter_clocks)}
        for clocks in sorted({stage.clocks for stage in self.stages}):
            tables[f"means_{clocks}"] = _in_lanes(coder.means, clocks)
            tables[f"scales_{clocks}"] = _in_lanes(coder.scales, clocks)
        # A symbol that the design lacks starts where the last one stops, which wraps to zero.
        missing = [(0, 0), (0, self.sizes.word_bits - coder.word_bits)]
        columns = {
            "floors": coder.floors,
            "starts": np.pad(coder.starts[:, :-1], missing).T % (1 << PROBABILITY_BITS),
        }
        if coder.most_bytes:
            columns |= {"gains": bank.gains, "costs": np.pad(coder.costs, missing).T}
        return tables | {name: column.reshape(-1, 1) for name, column in columns.items()}

    def regions(self, codec: Codec) -> dict[str, list[int]]:
        """What must be loaded to run `codec`. Each lane of a table starts at a power of two."""
        regions = {"settings": list(self.settings(codec).values())}
        for name, table in self.tables(codec).items():
            spare = (1 << ceil_log2(len(table))) - len(table) if table.shape[1] > 1 else 0
            regions[name] = np.pad(table, [(0, spare), (0, 0)]).T.ravel().tolist()
        return {name: [word % 2**32 for word in words] for name, words in regions.items()}

    @cached_property
    def own_settings(self) -> dict[str, int]:
        return self.settings(self.codec)

    @cached_property
    def own_tables(self) -> dict[str, IntArray]:
        return self.tables(self.codec)


def _in_lanes(weights: IntArray, clocks: int) -> IntArray:
    """(bands * phases, lanes) from (bands, terms)."""
    return np.concatenate(in_lanes(weights, clocks))
