import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparserx.model.cases import CASES
from sparserx.model.decoders.bayes import BayesSolver
from sparserx.model.design import Problem
from sparserx.model.scores import error_db


def cluttered(name, share):
    """A problem whose clutter is this share of an echo, and its words and frames."""
    rng, signal = np.random.default_rng(0), CASES[name].signal()
    signal = signal.replace(clutter_rms=share * signal.prior.rms, noise_rms=0.3)
    _, echoes = signal.draw(30, rng)
    frames = (echoes + signal.clutter_rms * rng.standard_normal(echoes.shape)) @ signal.dictionary.T
    taps = rng.standard_normal((CASES[name].outputs, signal.samples))
    return Problem.of(signal, taps), frames @ taps.T, frames, signal


@pytest.mark.parametrize(("share", "limit_db"), [(0.02, -16), (0.001, -40)])
@pytest.mark.parametrize("name", ["ultrasound", "radar"])
def test_the_waveform_comes_back_to_about_the_clutter(name, share, limit_db):
    problem, z, frames, signal = cluttered(name, share)
    assert error_db(frames, BayesSolver(problem).decode(z) @ signal.dictionary.T) < limit_db


def test_frames_do_not_affect_each_other_and_extremes_stay_finite():
    problem, z, _, _ = cluttered("ultrasound", 0.02)
    decoder, z = BayesSolver(problem), z[:3] * np.array([[1], [0], [1e4]])
    together = decoder.decode(z)
    assert_array_equal(together[:1], decoder.decode(z[:1]))
    assert not together[1].any()
    assert np.isfinite(together).all()
