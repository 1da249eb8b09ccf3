"""The compression filter, in floating point and as the integers that the front end holds."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sparserx.model.arrays import FloatArray, IntArray, join_parts
from sparserx.model.design.arithmetic import overflows, signed_bits
from sparserx.model.design.base import Floats, Integers, Record


class Filter(Record):
    """`z[i] = sum_n taps[(stride * i + samples - 1 - n) % len(taps)] * y[n]`, for i < outputs.

    `taps` is one period. A filter that never repeats has `samples + (outputs - 1) * stride`.
    """

    taps: Floats
    stride: int = Field(ge=1)
    samples: int = Field(ge=1)
    outputs: int = Field(ge=1)

    @cached_property
    def tap_index(self) -> IntArray:
        """(outputs, samples): which tap multiplies each sample for each output."""
        lag = self.stride * np.arange(self.outputs)[:, np.newaxis] + np.arange(self.samples)[::-1]
        return lag % len(self.taps)

    @property
    def matrix(self) -> FloatArray:
        """(outputs, samples)."""
        return self.taps[self.tap_index]


class FrontEnd(Record):
    """Words are `saturate(round_shift(taps @ (codes - offset), shift), output_bits)`."""

    filter: Filter
    """The float original, at the scale of the output words."""
    taps: Integers
    """(period, parts). One-bit taps are +1 and -1; longer ones are two's complement."""
    offset: Integers
    """(parts,): the baseline, in ADC codes."""
    input_bits: int = Field(ge=2, le=24)
    tap_bits: int = Field(ge=1, le=18)
    output_bits: int = Field(ge=2, le=32)
    shift: int = Field(ge=0, le=48)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.offset.shape not in [(1,), (2,)] or overflows(self.offset, self.input_bits).any():
            raise ValueError(f"the offset must be one or two codes of {self.input_bits} bits")
        if self.taps.shape != (*self.filter.taps.shape, self.parts) or self.taps.ndim != 2:
            raise ValueError("the integer taps do not match the filter")
        wrong = abs(self.taps) != 1 if self.tap_bits == 1 else overflows(self.taps, self.tap_bits)
        if wrong.any():
            raise ValueError(f"a tap does not fit {self.tap_bits} bits")
        return self

    @property
    def parts(self) -> int:
        return len(self.offset)

    @property
    def table(self) -> IntArray:
        """(outputs, samples, parts) integer taps."""
        return self.taps[self.filter.tap_index]

    @property
    def matrix(self) -> FloatArray:
        """(outputs, samples): from offset-free codes to words, with the quantised taps."""
        return join_parts(self.table) / 2**self.shift

    @property
    def accumulator_bits(self) -> int:
        """Long enough for the worst frame with these taps."""
        swing = (1 << (self.input_bits - 1)) + int(abs(self.offset).max())
        return signed_bits(int(abs(self.table).sum(axis=(1, 2)).max()) * swing)
