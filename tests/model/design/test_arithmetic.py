"""The shared rounding and saturation against exact fractions, since shared code shares its bugs."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparserx.model.arrays import multiply_parts
from sparserx.model.design.arithmetic import (
    log_scale,
    magnitude,
    round_shift,
    saturate,
    signed_bits,
)

WORDS = np.arange(-32, 32)


@pytest.mark.parametrize("shift", range(8))
def test_rounding_is_to_the_nearest_with_ties_to_even(shift):
    assert round_shift(WORDS, shift).tolist() == [
        round(Fraction(w, 2**shift)) for w in range(-32, 32)
    ]


@pytest.mark.parametrize("bits", range(1, 8))
def test_saturation_gives_the_nearest_word(bits):
    words = range(-(2 ** (bits - 1)), 2 ** (bits - 1))
    assert saturate(WORDS, bits).tolist() == [min(words, key=lambda w: abs(w - v)) for v in WORDS]


def test_signed_bits_hold_both_signs():
    assert [signed_bits(peak) for peak in (0, 1, 127, 128)] == [1, 2, 8, 9]


@given(st.integers(1, 2**45))
def test_log_scale_rises_eight_an_octave_and_rounds_down(value):
    found = log_scale(np.array([0, value, 2 * value]))
    assert found[0] == 0
    assert found[2] == found[1] + 8
    assert -1e-9 <= 8 * np.log2(2 * value) - found[1] < 1.7


def test_magnitude_is_within_seven_percent():
    angles = np.linspace(0, np.pi / 4, 200)
    larger, smaller = np.rint(1e6 * np.array([np.cos(angles), np.sin(angles)])).astype(int)
    assert abs(magnitude(larger, smaller) / 1e6 - 1).max() < 0.07


@given(st.integers(0, 100), st.sampled_from([1, 2]), st.sampled_from([4, 24, 29]))
def test_products_are_exact_beyond_a_floats_mantissa(seed, parts, bits):
    rng = np.random.default_rng(seed)
    table, words = (rng.integers(-(2**bits), 2**bits, (rows, 5, parts)) for rows in (3, 2))
    (a, b), (c, d) = (
        (values[..., 0].astype(object), values[..., -1].astype(object) * (parts - 1))
        for values in (words, table.swapaxes(0, 1))
    )
    exact = np.stack([a @ c - b @ d, a @ d + b @ c][:parts], axis=-1)
    assert multiply_parts(table, words).tolist() == exact.tolist()
