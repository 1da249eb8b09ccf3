"""Rounding, saturation and width rules, written once for NumPy arrays and Amaranth values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparserx.model.arrays import IntArray

LOG_STEPS = 8
"""Steps of `log_scale` in an octave."""
LOG_BITS = 9
MULTIPLIER_BITS = 18
"""The longest operand of one hardware multiplier."""

ROUNDING_NOISE = 1 / 12
"""The variance that rounding to a whole number adds to a value."""

Select = Callable[[Any, Any, Any], Any]
"""`np.where` or Amaranth's `Mux`."""


def limits(bits: int) -> tuple[int, int]:
    """The least and greatest two's-complement words of this length."""
    return -(1 << (bits - 1)), (1 << (bits - 1)) - 1


def signed_bits(peak: int) -> int:
    """The shortest two's-complement word that holds both `peak` and `-peak`."""
    return int(peak).bit_length() + 1


def round_shift(value: Any, shift: int) -> Any:
    """Divide by `2**shift` and round to the nearest, ties to even, so that there is no bias."""
    if shift == 0:
        return value
    return (value + ((value >> shift) & 1) + ((1 << (shift - 1)) - 1)) >> shift


def overflows(value: Any, bits: int) -> Any:
    """Whether a value lies outside a two's-complement word of this length."""
    upper = value >> (bits - 1)
    return (upper != 0) & (upper != -1)


def saturate(value: Any, bits: int, select: Select = np.where) -> Any:
    """The nearest value within a two's-complement word of this length."""
    low, high = limits(bits)
    return select(overflows(value, bits), select(value < 0, low, high), value)


def magnitude(larger: Any, smaller: Any) -> Any:
    """The length of an I/Q word to within 7%, from the sorted absolute values of its parts."""
    return larger + (smaller >> 2) + (smaller >> 3)


def log_scale(value: IntArray) -> IntArray:
    """About `8 log2(2 value)`: the bit length, then the three bits after the leading one.

    Zero gives zero. Comparing logarithms lets the core divide by sigma with a subtraction.
    """
    fraction, length = np.frexp(value)
    return LOG_STEPS * length + (fraction * 2 * LOG_STEPS).astype(np.int64) % LOG_STEPS
