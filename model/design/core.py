"""The SL0 core's tables and formats."""

from sparserx.model.design.base import Record

__all__ = ["Core"]


class Core(Record):
    inputs: int
    positions: int
    parts: int
    input_bits: int
    word_bits: int
    scale: float
    """The amplitude, in ADC codes, of one step of an output word."""
