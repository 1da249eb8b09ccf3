import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparserx.model.scores import Score, aligned, error_db


def echoes():
    trains = np.random.default_rng(0).standard_normal((50, 40))
    return np.pad(trains * (abs(trains) > 1.5), [(0, 0), (10, 10)])


def test_the_error_is_a_ratio_of_norms():
    truth = np.array([[3.0, 4.0], [0, 5]])
    estimate = truth + np.array([[0, 0.05], [0.5, 0]])
    assert error_db(truth, estimate, axis=1) == pytest.approx([-40, -20])
    assert Score.of(truth, estimate, -30).share == 0.5


@given(st.integers(-10, 10), st.sampled_from([1e-3, -2, 3j]), st.integers(0, 5))
def test_one_shift_and_one_scale_are_forgiven(shift, scale, longer):
    estimate = np.pad(np.roll(echoes(), shift, axis=1) * scale, [(0, 0), (longer, 0)])
    assert error_db(*aligned(echoes(), estimate)) < -250


def test_a_shift_or_scale_of_one_frame_is_not():
    estimate = echoes()
    estimate[0], estimate[1] = np.roll(estimate[0], 1), 2 * estimate[1]
    errors = error_db(*aligned(echoes(), estimate), axis=1)
    assert errors[:2].min() > -2
    assert errors[2:].max() < -15


def test_an_echo_that_the_shift_moves_out_of_range_still_counts():
    truth, estimate = np.array([[0, 0, 1.0]]), np.array([[1.0, 0, 0.1]])
    assert error_db(*aligned(truth, estimate)) == pytest.approx(-20, abs=0.1)


def test_flagged_frames_do_not_spoil_the_scale_of_the_others():
    truth = np.random.default_rng(0).standard_normal((100, 8))
    estimate, trusted = 3 * truth, np.arange(100) > 1
    estimate[~trusted] *= 2
    assert Score.of(*aligned(truth, estimate)).share == 0
    assert Score.of(*aligned(truth, estimate, trusted)).share == 0.98
