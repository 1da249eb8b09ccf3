"""How a capture's values map to the signed codes that the hardware receives."""

from typing import Any, Self

import numpy as np
from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_serializer,
    model_validator,
)

from sparserx.model.arrays import FloatArray, IntArray, split_parts
from sparserx.model.design.arithmetic import limits
from sparserx.model.design.base import Record


class Layout(Record):
    """Where the traces lie in a file. What is left out is inferred, or asked for."""

    variable: str | None = None
    time_axis: int | None = None
    period: float | None = Field(default=None, ge=2)
    """Samples from one trace to the next in a continuous recording. It need not be whole."""
    start: int = Field(default=0, ge=0)
    """The sample at which a continuous recording's first trace starts."""
    channel: int | None = Field(default=None, ge=0)
    """The one channel of a continuous recording to use."""
    iq: bool = False
    """Whether real values come in pairs of I and Q."""
    dtype: str | None = None
    """A raw binary file's sample type, such as "int16" or ">u2"."""
    frame_length: int | None = Field(default=None, ge=2)
    """Samples in each trace of a raw binary file."""
    header_bytes: int = Field(default=0, ge=0)
    columns: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The half-open range of a text table's columns that holds the samples."""
    encoding: str | None = None
    """A text table's, if it is not UTF-8."""

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialise: Any) -> dict[str, Any]:
        # Format 1 was released without these two, so a design that needs neither stays readable.
        unused = {key for key in ("columns", "encoding") if getattr(self, key) is None}
        return {key: value for key, value in serialise(self).items() if key not in unused}

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "text".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError('must be a text encoding such as "cp1252" or "utf-16"') from None
        return name

    @field_validator("dtype")
    @classmethod
    def _is_a_number_type(cls, name: str | None) -> str | None:
        try:
            known = name is None or np.dtype(name).kind in "iufc"
        except (TypeError, SyntaxError):
            known = False
        if not known:
            raise ValueError('must be a number type such as "int16", "uint8", "float32" or ">i2"')
        return name


class Source(Record):
    """The capture that a design was made from, so that later ones are read the same way."""

    layout: Layout
    samples: int = Field(ge=1)
    """In a trace, before the gate."""
    quantised: bool
    """Whether the file held an ADC's codes, however scaled, rather than unrounded values."""
    time_zero: float | None = Field(default=None, json_schema_extra={"format": 2})
    """The time of a trace's first sample, in seconds, if the file gives one."""
    shape: tuple[PositiveInt, ...] | None = Field(default=None, json_schema_extra={"format": 2})
    """Of the scan or the array that the traces fill, if it has several axes."""
    file_rate: float | None = Field(default=None, gt=0, json_schema_extra={"format": 2})
    """The sample rate that the file gives, if the spec gave another."""


class Adc(Record):
    """A file's value is `zero + step * code`. For a `[matrix]` design, codes are input words."""

    bits: int = Field(ge=2, le=24)
    step: float = Field(default=1, gt=0)
    zero: float = 0
    gate: tuple[int, int] | None = None
    """The half-open range of each trace that makes a frame."""
    sample_rate: float | None = Field(default=None, gt=0)
    """In hertz."""
    source: Source | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gate and not 0 <= self.gate[0] < self.gate[1]:
            raise ValueError("the gate must be a range of samples, counted from 0")
        if not 1e-300 < self.step < 1e300 or abs(self.zero) / 1e18 > self.step:
            raise ValueError("the step and the zero are far out of range")
        return self

    def unrounded(self, values: FloatArray) -> FloatArray:
        """A file's values in codes, with the `parts` axis added."""
        return (split_parts(values).astype(float) - self.zero) / self.step

    def quantise(self, values: FloatArray) -> IntArray:
        """The nearest codes to a file's values, saturated, with the `parts` axis added."""
        return np.rint(self.unrounded(values)).clip(*limits(self.bits)).astype(np.int64)

    def levels(self, codes: FloatArray) -> FloatArray:
        """Signed codes as the capture counted them, which differs where it was unsigned."""
        zero = round(self.zero / self.step)
        return codes + (complex(zero, zero) if np.iscomplexobj(codes) else zero)
