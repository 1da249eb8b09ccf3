"""The spec's `[capture]` section."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from sparserx.model.design.adc import Layout

__all__ = ["CaptureOptions", "Selection"]

Selection = list[int] | str | dict[str, Literal["even", "odd"] | list[float]]
"""Trace numbers, a slice of them such as "1::2", or a condition on each of some variables."""


class CaptureOptions(Layout):
    """A capture, how to read it, and which of its traces to score on."""

    path: Path
    gate: tuple[int, int] | None = None
    adc_bits: int | None = Field(default=None, ge=2, le=24)
    scale: float | None = Field(default=None, gt=0)
    """One ADC step, in the file's units."""
    offset: float | tuple[float, float] | None = None
    """The baseline, in the file's units: one value, or I and Q."""
    zero: float | None = None
    """The file's value where the hardware receives code 0."""
    sample_rate: float | None = Field(default=None, gt=0)
    train: Selection | None = None
    held_out: Annotated[float, Field(gt=0, lt=1)] | Selection | None = None
    """A number is a share of the traces, taken from the end."""
    held_out_path: Path | None = None
    """A second capture to score on."""

    @field_validator("gate")
    @classmethod
    def _is_a_range(cls, gate: tuple[int, int] | None) -> tuple[int, int] | None:
        if gate and not 0 <= gate[0] < gate[1]:
            raise ValueError("must be [first, one past the last], counted in samples from 0")
        return gate

    @property
    def layout(self) -> Layout:
        return Layout(**{name: getattr(self, name) for name in Layout.model_fields})
