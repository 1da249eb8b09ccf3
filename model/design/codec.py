"""The parts of a `coded` design: a filter bank, an entropy coder, and the host's way back.

docs/code.md defines every bit. I and Q are interleaved and then treated as one real stream, so a
block of `stride` samples gives `bands = stride * parts` words.
"""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design.arithmetic import log_scale, overflows, signed_bits
from sparserx.model.design.base import Floats, Integers, Record
from sparserx.model.errors import InputError

HEADER = 2
"""A frame's row of words starts with its level and its baseline."""
FINE_BITS = 4
"""The filter's outputs have this many bits below the finest step."""
GAIN_SHIFT = 16
MAX_WORD_BITS = 24
MEAN_BITS, SCALE_BITS, WEIGHT_SHIFT = 8, 6, 6
"""The lengths of the signed and the unsigned prediction weights, and their fraction bits."""
SCALES, LEANS = 32, 4
"""A word's table is row `LEANS * scale + lean`."""
FLAGS_ROW, LEVEL_ROW, BASELINE_ROW = 0, 1, 2
"""The header's tables, in rows that no word can reach. The baseline of Q has the next row."""
PROBABILITY_BITS = 15
COST_SHIFT = 8
CELL = 0.6
"""How far, in steps, the host may move a word from its own value."""


def symbol_edges(word_bits: int) -> IntArray:
    """Symbol `s` stands for the values from `edges[s]` to `edges[s + 1] - 1`.

    >>> symbol_edges(8).tolist()
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32, 64, 128, 256]
    """
    return np.array([*range(8), 8, 12, 16, 24, *(1 << n for n in range(5, word_bits + 1))])


class Baseline(Record):
    """Each frame's own baseline: the mean of its flattest window, in steps of `2**shift` codes."""

    window: int = Field(ge=4, le=4096)
    """In samples, a power of two."""
    shift: int = Field(ge=-3, le=24)
    bits: int = Field(ge=2, le=MAX_WORD_BITS)
    """A larger baseline saturates, and the filter bank codes the rest of it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.window.bit_count() != 1 or self.sum_shift < 0:
            raise ValueError("the window must be a power of two, and no shorter than 2**-shift")
        return self

    @property
    def sum_shift(self) -> int:
        """From a window's sum to the baseline's word."""
        return self.window.bit_length() - 1 + self.shift

    @property
    def fraction_bits(self) -> int:
        """Those that the samples gain when the baseline is taken from them."""
        return max(-self.shift, 0)


class Bank(Record):
    """A circular filter bank with as many words as samples, and one step for each frame."""

    samples: int = Field(ge=1)
    input_bits: int = Field(ge=2, le=24)
    offset: Integers
    """(parts,): the capture's baseline, in ADC codes."""
    padding: int = Field(ge=0)
    """Samples at a frame's end that usually hold `fill`. Anything else there is still coded."""
    fill: Integers
    """(parts,), in ADC codes."""
    baseline: Baseline | None
    taps: Integers
    """(bands, span * bands), for an odd `span` of blocks."""
    tap_bits: int = Field(ge=2, le=18)
    shift: int = Field(ge=0, le=48)
    gains: Integers
    """(levels,): `2**GAIN_SHIFT` over each level's step. The last of several is 0."""
    rounding: int = Field(ge=0, le=2 ** (FINE_BITS - 1))
    """What is added to a word's size before it is rounded down, in `2**-FINE_BITS` steps."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        levels = self.offset, self.fill
        if self.offset.shape not in [(1,), (2,)] or self.fill.shape != self.offset.shape:
            raise ValueError("the offset and the fill must each be one or two codes")
        if any(overflows(codes, self.input_bits).any() for codes in levels):
            raise ValueError(f"the offset and the fill must be codes of {self.input_bits} bits")
        if self.taps.ndim != 2 or self.bands % self.parts or not self.taps.size:
            raise ValueError("the taps must have a row for each band")
        if self.taps.shape[1] % (2 * self.bands) != self.bands or self.span > self.blocks:
            raise ValueError("the taps must span an odd number of blocks, within a frame")
        if overflows(self.taps, self.tap_bits).any():
            raise ValueError(f"a tap does not fit {self.tap_bits} bits")
        if self.padding + (self.baseline.window if self.baseline else 1) > self.samples:
            raise ValueError("the padding and the baseline's window do not fit a frame")
        gains = self.gains
        if gains.shape not in [(1 << n,) for n in range(7)] or gains[0] != 1 << GAIN_SHIFT:
            raise ValueError(f"there must be 1, 2, 4 ... 64 gains, from {1 << GAIN_SHIFT}")
        if len(gains) > 1 and (gains[-1] or (np.diff(gains) >= 0).any()):
            raise ValueError("the gains must fall to 0")
        return self

    @property
    def parts(self) -> int:
        return len(self.offset)

    @property
    def bands(self) -> int:
        """Words in a block."""
        return len(self.taps)

    @property
    def stride(self) -> int:
        """Samples in a block."""
        return self.bands // self.parts

    @property
    def span(self) -> int:
        """Blocks that a filter covers."""
        return self.taps.shape[1] // self.bands

    @property
    def blocks(self) -> int:
        """In a frame. Zeros fill the last one."""
        return -(-self.samples // self.stride)

    @property
    def fraction_bits(self) -> int:
        """Those of the filter's inputs."""
        return self.baseline.fraction_bits if self.baseline else 0

    @property
    def steps(self) -> FloatArray:
        """(levels,): each step as a multiple of the finest. The last of several is infinite."""
        with np.errstate(divide="ignore"):
            return 2**GAIN_SHIFT / self.gains

    def steps_of(self, rows: IntArray) -> FloatArray:
        """(frames,): the one of `steps` that each (outputs, parts) row names."""
        levels = rows[:, 0, 0].astype(np.int64)
        if ((levels < 0) | (levels >= len(self.gains))).any():
            raise InputError(
                f"a frame's first word is its level, from 0 to {len(self.gains) - 1} in this "
                "design; make the words with `sparserx compress`"
            )
        return self.steps[levels]

    @property
    def real_taps(self) -> FloatArray:
        """The taps as numbers that take ADC codes to words at the finest step."""
        return self.taps * 2.0 ** (self.fraction_bits - self.shift - FINE_BITS)

    @property
    def input_peak(self) -> int:
        """No input of the filter is larger, whatever the frame."""
        half, fraction = 1 << (self.input_bits - 1), self.fraction_bits
        level = int(abs(self.offset).max()) << fraction
        if baseline := self.baseline:
            level += 1 << (baseline.bits - 1 + baseline.shift + fraction)
        fill = int(abs(self.fill).max()) << fraction if self.padding else 0
        return (half << fraction) + max(level, fill)

    @property
    def sum_peak(self) -> int:
        """No sum of the filter is larger."""
        return self.input_peak * int(abs(self.taps).sum(axis=1).max())

    @property
    def word_bits(self) -> int:
        """Long enough for the words of any frame, so that none saturates, and for the header."""
        peak = ((self.sum_peak >> self.shift) + 1 + self.rounding) >> FINE_BITS
        return max(signed_bits(peak), self.baseline.bits if self.baseline else 0, 8)


class Coder(Record):
    """A range coder whose table for each word is chosen by the words before it."""

    word_bits: int = Field(ge=8, le=MAX_WORD_BITS)
    history_bits: int = Field(ge=2, le=16)
    """Earlier words are saturated to this length before they are weighed."""
    means: Integers
    """(bands, lags): weights that predict a word from the `lags` before it, the nearest first."""
    scales: Integers
    """(bands, lags): weights that predict its spread from their sizes."""
    floors: Integers
    """(bands,): its spread after silence."""
    frequencies: Integers
    """(SCALES * LEANS, symbols). Each row sums to `2**PROBABILITY_BITS`."""
    most_bytes: int | None = Field(default=None, ge=1, le=1 << 16)
    """No frame's code is longer."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        means, scales, floors, frequencies = self.means, self.scales, self.floors, self.frequencies
        if means.ndim != 2 or scales.shape != means.shape or floors.shape != means.shape[:1]:
            raise ValueError("the weights must be (bands, lags), with a floor for each band")
        if not 1 <= self.lags <= 256 or overflows(means, MEAN_BITS).any():
            raise ValueError(f"there must be 1 to 256 lags, with means of {MEAN_BITS} bits")
        if (scales >> SCALE_BITS).any() or floors.min() < 1 or floors.max() >= 1 << 12:
            raise ValueError(f"scales must have {SCALE_BITS} bits, and floors lie from 1 to 4095")
        if frequencies.shape != (SCALES * LEANS, len(self.edges) - 1):
            raise ValueError(f"{self.word_bits}-bit words need {len(self.edges) - 1} symbols")
        total = 1 << PROBABILITY_BITS
        if (
            frequencies.min() < 1
            or frequencies.max() > total
            or (frequencies.sum(1) != total).any()
        ):
            raise ValueError(f"each row of frequencies must be positive, and sum to {total}")
        return self

    def resized(self, word_bits: int) -> Self:
        """For words of another length. The commonest symbol makes up for those gained or lost."""
        symbols = len(symbol_edges(word_bits)) - 1
        frequencies = np.pad(self.frequencies, [(0, 0), (0, MAX_WORD_BITS)], constant_values=1)
        frequencies = frequencies[:, :symbols]
        commonest = np.arange(len(frequencies)), frequencies.argmax(axis=1)
        frequencies[commonest] += (1 << PROBABILITY_BITS) - frequencies.sum(axis=1)
        return self.replace(word_bits=word_bits, frequencies=frequencies)

    @property
    def lags(self) -> int:
        return self.means.shape[1]

    @property
    def edges(self) -> IntArray:
        """(symbols + 1,): see `symbol_edges`."""
        return symbol_edges(self.word_bits)

    @property
    def raw_bits(self) -> IntArray:
        """(symbols,): the low bits of a value that follow its symbol as they are."""
        return np.log2(np.diff(self.edges)).astype(np.int64)

    @cached_property
    def starts(self) -> IntArray:
        """(rows, symbols + 1): the sum of the frequencies before each symbol."""
        return np.pad(self.frequencies.cumsum(axis=1), [(0, 0), (1, 0)])

    @cached_property
    def costs(self) -> IntArray:
        """(rows, symbols): the most that a symbol and its raw bits take, in 256ths of a bit."""
        # The range is rounded down, which can shrink it by a further factor of f / (f + 1).
        f = self.frequencies
        bits = PROBABILITY_BITS + np.log2((f + 1) / f**2) + self.raw_bits
        return np.ceil(bits * 2**COST_SHIFT).astype(np.int64)

    @property
    def cost_limit(self) -> int:
        """A frame fits `most_bytes` if its costs sum to less than this."""
        return (8 * (self.most_bytes or 0) - 1) << COST_SHIFT


class Synthesis(Record):
    """The host's decoder: a small network places each word within its step, then a filter bank."""

    layers: tuple[Floats, ...] = Field(min_length=2, max_length=8)
    """Each is (width * inputs, outputs), a circular convolution over an odd `width` of blocks."""
    taps: Floats
    """(span * bands, bands), from words at the finest step to ADC codes."""
    level: Floats
    """(parts,): what the offset leaves of the capture's mean, in ADC codes."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        arrays = [*self.layers, self.taps]
        if any(a.ndim != 2 or not a.size for a in arrays) or self.level.ndim != 1:
            raise ValueError("the layers and the taps must be matrices")
        if any(np.iscomplexobj(a) or abs(a).max() > 1e9 for a in [*arrays, self.level]):
            raise ValueError("the layers, the taps and the level must be real, and below 1e9")
        bands, outputs = self.taps.shape[1], [a.shape[1] for a in self.layers]
        fits = (len(a) % (2 * n) == n for a, n in zip(arrays, [3 * bands, *outputs], strict=True))
        if not all(fits) or outputs[-1] != bands or len(set(outputs[:-1])) > 1:
            raise ValueError("the layers' sizes do not agree")
        return self


class Codec(Record):
    """All that a `coded` design adds to its ADC and its signal."""

    bank: Bank
    coder: Coder
    synthesis: Synthesis
    mean_bits: float = Field(ge=0)
    """The mean length of a training frame's code."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        bank, coder, synthesis = self.bank, self.coder, self.synthesis
        if not bank.bands == len(coder.floors) == synthesis.taps.shape[1]:
            raise ValueError("the bank, the coder and the synthesis must have the same bands")
        if coder.word_bits != bank.word_bits or len(synthesis.level) != bank.parts:
            raise ValueError(f"the bank gives {bank.word_bits}-bit words of {bank.parts} parts")
        if (coder.most_bytes is None) != (len(bank.gains) == 1):
            raise ValueError("a bank has several levels exactly when its coder has most_bytes")
        if coder.most_bytes and self.silent_cost >= coder.cost_limit:
            raise ValueError(f"even a silent frame may take over {coder.most_bytes} bytes")
        return self

    def steps(self, rows: IntArray) -> FloatArray:
        """(frames,): each (outputs, parts) row's step in ADC codes, averaged over the bands."""
        return self.step * self.bank.steps_of(rows)

    @property
    def step(self) -> float:
        """The finest, in ADC codes."""
        return float(np.linalg.norm(self.synthesis.taps) / np.sqrt(self.bank.bands))

    @property
    def header_rows(self) -> list[int]:
        """The table of each value that a code starts with: flags, level, and baselines."""
        bank = self.bank
        baselines = range(BASELINE_ROW, BASELINE_ROW + bank.parts) if bank.baseline else []
        return [FLAGS_ROW, *([LEVEL_ROW] if len(bank.gains) > 1 else []), *baselines]

    @property
    def words(self) -> int:
        """Those that follow the header."""
        return self.bank.blocks * self.bank.bands

    @property
    def silent_cost(self) -> int:
        """The most that a frame costs at the last level, where every word is 0."""
        coder = self.coder
        rows = LEANS * (log_scale(coder.floors) >> 2)
        header = coder.costs[self.header_rows].max(axis=1).sum()
        return int(header + self.bank.blocks * coder.costs[rows, 0].sum())

    @property
    def longest_code(self) -> int:
        """In bytes, for any frame."""
        costs = self.coder.costs
        worst = costs[self.header_rows].max(axis=1).sum() + self.words * costs[2 * LEANS :].max()
        return self.coder.most_bytes or int((worst >> COST_SHIFT) + 9) // 8

    @property
    def stored_bits(self) -> int:
        """The memory that the front end's taps, weights and tables take."""
        bank, coder = self.bank, self.coder
        weights = coder.means.size * (MEAN_BITS + SCALE_BITS)
        return bank.taps.size * bank.tap_bits + weights + coder.frequencies.size * PROBABILITY_BITS
