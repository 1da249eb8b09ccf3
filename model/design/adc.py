"""How a capture's values map to the signed codes that the hardware receives."""

from pydantic import Field

from sparserx.model.design.base import Record

__all__ = ["Adc"]


class Adc(Record):
    """A file's value is `zero + step * code`. For a `[matrix]` design, codes are input words."""

    bits: int = Field(ge=2, le=24)
    step: float = Field(default=1, gt=0)
    zero: float = 0
    gate: tuple[int, int] | None = None
    """The half-open range of each trace that makes a frame."""
    sample_rate: float | None = Field(default=None, gt=0)
    """In hertz."""
