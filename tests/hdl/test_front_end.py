"""The emitted front end against its model, over sizes, widths and folding."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from sparserx.hdl.front_end import FrontEndShape
from sparserx.hdl.options import HardwareOptions
from sparserx.hdl.plan import Plan
from sparserx.model.arrays import join_parts
from sparserx.model.link.front_end import run_front_end
from sparserx.model.status import Status
from tests.untrained import random_design, with_taps

SIZES = st.fixed_dictionaries(
    {
        "samples": st.integers(1, 24),
        "outputs": st.integers(1, 19),
        "stride": st.integers(1, 7),
        "period": st.none() | st.integers(1, 30),
        "parts": st.integers(1, 2),
        "input_bits": st.integers(3, 24),
        "tap_bits": st.sampled_from([1, 1, 2, 3, 9, 16, 18]),
        "output_bits": st.integers(2, 32),
        "offset": st.integers(-4, 3),
    }
)
OPTIONS = (
    st.fixed_dictionaries({"channels": st.integers(1, 3)})
    | st.fixed_dictionaries({"fold": st.integers(2, 20)})
    | st.fixed_dictionaries({"multipliers": st.integers(0, 9), "channels": st.integers(1, 2)})
)


@settings(max_examples=20, phases=[Phase.explicit, Phase.generate])
@given(SIZES, OPTIONS)
@example({"samples": 1, "outputs": 1, "tap_bits": 1}, {})
@example({"samples": 3, "outputs": 7}, {})
@example({"samples": 17, "outputs": 17, "tap_bits": 1, "parts": 2}, {})
@example({"samples": 100, "outputs": 5, "stride": 2, "period": 7, "tap_bits": 1}, {})
@example({"samples": 12, "outputs": 7, "stride": 5}, {"multipliers": 3})
@example({"samples": 5, "outputs": 2, "parts": 2, "tap_bits": 5}, {"multipliers": 1})
def test_any_front_end_is_exact_at_its_stated_rate_and_latency(check, sizes, options):
    design = random_design(**sizes)
    export, result = check(design, **options)
    plan = Plan(design, HardwareOptions(**options))
    assert export.multipliers <= options.get("multipliers", np.inf)
    assert result.cycles_per_frame_max == export.fold * design.signal.samples
    assert result.latency_cycles == design.signal.samples + plan.latency()


@settings(max_examples=200)
@given(SIZES, st.integers(1, 20))
def test_each_lane_finds_its_taps_in_every_pass(sizes, fold):
    front_end = random_design(**sizes | {"tap_bits": 8}).front_end
    shape = FrontEndShape(front_end, fold)
    starts, table = shape.tap_table(front_end)
    passes = [table[start : start + shape.samples].swapaxes(0, 1) for start in starts]
    assert np.array_equal(np.concatenate(passes)[: shape.outputs], front_end.table)
    assert len(table) <= min(shape.cycles, len(front_end.taps) + shape.samples)


@pytest.mark.parametrize("shift", range(8))
def test_every_six_bit_value_rounds_and_saturates_as_a_fraction_does(check, shift):
    design = random_design(samples=1, outputs=1, input_bits=6, output_bits=3)
    design = with_taps(design, [1], shift=shift)
    codes = np.arange(-32, 32).reshape(64, 1, 1)
    exact = np.array([round(Fraction(code, 2**shift)) for code in range(-32, 32)])
    words, status = run_front_end(design.front_end, codes)
    assert np.array_equal(words.ravel(), exact.clip(-4, 3))
    assert np.array_equal(status, (exact != exact.clip(-4, 3)) * Status.SATURATED)
    assert check(design, codes=codes)[1].frames == 64


@pytest.mark.parametrize(("tap_bits", "tap"), [(1, -1), (1, 1), (2, -2), (18, -(2**17))])
def test_the_largest_sums_saturate_with_a_flag_and_never_wrap(check, tap_bits, tap):
    design = random_design(samples=16, input_bits=24, tap_bits=tap_bits, offset=2**23 - 1)
    design = with_taps(design, [tap], shift=3)
    codes = np.full((1, 16, 1), -(2**23))
    words, status = run_front_end(design.front_end, codes)
    assert (words == (1023 if tap < 0 else -1024)).all()
    assert status == Status.SATURATED
    check(design, codes=codes)


def test_the_longest_words_are_exact(check):
    design = random_design(input_bits=24, tap_bits=18, output_bits=32)
    front_end = design.front_end
    codes = np.random.default_rng(0).integers(-(2**22), 2**22, (4, 12, 1))
    sums = codes[..., 0].astype(object) @ front_end.table[..., 0].T.astype(object)
    exact = [[round(Fraction(total, 2**front_end.shift)) for total in row] for row in sums]
    assert run_front_end(front_end, codes)[0][..., 0].tolist() == exact
    check(design, codes=codes)


@pytest.mark.parametrize("name", ["input_bits", "tap_bits"])
def test_words_of_32_bits_are_refused_by_name(name):
    with pytest.raises(ValueError, match=name):
        random_design().front_end.replace(**{name: 32})


def test_small_noise_leaves_no_bias(check):
    design = with_taps(random_design(samples=4, outputs=16), [1, -1, 1, 1, -1, 1, -1], shift=1)
    codes = np.rint(np.random.default_rng(0).normal(0, 2, (2000, 4, 1))).astype(int)
    words, _ = run_front_end(design.front_end, codes)
    error = join_parts(words) - join_parts(codes) @ design.front_end.matrix.T
    assert abs(error.mean()) < 0.02
    check(design, codes=codes[:100])
