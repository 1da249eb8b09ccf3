from dataclasses import replace

import numpy as np
import pytest

from sparserx.model.dataset import Frames
from sparserx.model.design import Adc, Prior, Signal
from sparserx.model.goal import DecoderScore, Goal, smallest

NO_FRAMES = Frames(np.zeros((0, 1, 1), int), None, "none")


class OneDecibelEach(Goal):
    """Takes a size for its design, and gains a decibel from each unit."""

    def score(self, design):
        return DecoderScore("host", -design)


@pytest.mark.parametrize("first", [None, 3, 7, 40])
def test_the_least_size_is_found_or_the_largest_reported(first):
    for needed in range(1, 43):
        goal = OneDecibelEach(NO_FRAMES, pooled_db=-needed)
        found = smallest(lambda size: size, goal, range(3, 41), first=first)
        assert (found.size, found.met) == (np.clip(needed, 3, 40), needed <= 40)


def test_slack_saves_builds_and_bounds_the_excess():
    goal, exact, loose = OneDecibelEach(NO_FRAMES, pooled_db=-701), [], []
    smallest(lambda size: exact.append(size) or size, goal, range(1, 1025))
    found = smallest(lambda size: loose.append(size) or size, goal, range(1, 1025), slack=0.05)
    assert 701 <= found.size <= 701 * 1.05
    assert len(loose) < len(exact)


@pytest.mark.parametrize(
    "limit", [{"pooled_db": -31}, {"share": 0.95}, {"mean_iterations": 9}, {"not_converged": 1}]
)
def test_every_limit_can_fail_a_design(limit):
    score = DecoderScore("core", -30, 0.9, mean_iterations=10, not_converged=2)
    assert Goal(NO_FRAMES).met_by(score)
    assert not replace(Goal(NO_FRAMES), **limit).met_by(score)


def test_simulated_frames_use_the_whole_adc_above_a_low_baseline():
    prior = Prior(amplitudes="positive", echoes=1, law="uniform", rms=140)
    signal = Signal(samples=8, pulse=[1.0], prior=prior, noise_rms=0)
    frames = Frames.simulate(signal, Adc(bits=8), np.array([-120]), 200, seed=0)
    assert frames.echoes.max() > 200
    assert np.array_equal(frames.codes[..., 0], np.rint(frames.echoes) - 120)
