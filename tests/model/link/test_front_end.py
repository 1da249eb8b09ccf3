from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparserx.model.arrays import join_parts, split_parts
from sparserx.model.design import Filter
from sparserx.model.link.front_end import quantise_front_end, run_front_end
from sparserx.model.status import Status


def build(rng, *, parts=1, stride=2, period=11, input_bits=12, tap_bits=16, output_bits=8):
    offset, limit = rng.integers(-1, 2, parts), 2 ** (input_bits - 1)
    codes = rng.integers(-limit // 8, limit // 8, (20, 16, parts))
    taps = join_parts(rng.standard_normal((period, parts)))
    front_end = quantise_front_end(
        Filter(taps=taps, stride=stride, samples=16, outputs=5),
        join_parts(codes - offset),
        offset=offset,
        input_bits=input_bits,
        tap_bits=tap_bits,
        output_bits=output_bits,
    )
    return front_end, codes


@given(
    stride=st.integers(1, 7),
    period=st.integers(1, 50),
    input_bits=st.integers(4, 24),
    tap_bits=st.integers(1, 18),
    output_bits=st.integers(2, 32),
)
def test_words_are_the_exact_convolution_rounded_once(stride, period, **bits):
    rng = np.random.default_rng(0)
    front_end, _ = build(rng, stride=stride, period=period, **bits)
    limit, top = 2 ** (bits["input_bits"] - 1), 2 ** (bits["output_bits"] - 1)
    codes = rng.integers(-limit, limit, (1, 16, 1))
    taps = np.resize(front_end.taps[:, 0], 16 + 4 * stride)
    sums = np.convolve(taps, codes[0, :, 0] - front_end.offset, "valid")[::stride]
    exact = [round(Fraction(int(total), 2**front_end.shift)) for total in sums]
    words, status = run_front_end(front_end, codes)
    assert words[0, :, 0].tolist() == np.clip(exact, -top, top - 1).tolist()
    assert status[0] == Status.SATURATED * (words[0, :, 0].tolist() != exact)


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize(("tap_bits", "least"), [(16, 62), (8, 61), (1, 32)])
def test_the_training_peak_fills_half_of_the_word(parts, tap_bits, least):
    for seed in range(10):
        front_end, codes = build(np.random.default_rng(seed), parts=parts, tap_bits=tap_bits)
        assert least <= abs(run_front_end(front_end, codes)[0]).max() <= 65


def test_the_float_original_is_at_the_scale_of_the_words():
    front_end, codes = build(np.random.default_rng(0), parts=2)
    floats = join_parts(codes - front_end.offset) @ front_end.filter.matrix.T
    assert abs(split_parts(floats) - run_front_end(front_end, codes)[0]).max() < 0.51
