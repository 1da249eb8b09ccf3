import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.instruments import echo_train
from benchmarks.pulse import OFF_GRID, host_design, off_grid_frames, timing
from sparserx.model.cases import CASES
from sparserx.model.echoes.finder import EchoFinder
from sparserx.model.echoes.scores import EchoScores
from sparserx.model.learning.pulse import SignalOptions, learn_signal


def signal_of(name, noise_rms=0.3):
    return CASES[name].signal().replace(noise_rms=noise_rms)


@pytest.mark.parametrize("name", OFF_GRID)
def test_echoes_between_grid_points_are_merged_and_timed(name):
    rng = np.random.default_rng(9)
    training, _, _ = off_grid_frames(name, 60, rng)
    design = host_design(learn_signal(training, SignalOptions()), training)
    share, errors = timing(design, *off_grid_frames(name, 100, rng)[:2])
    assert share >= 0.97
    assert errors.std() < 0.08
    assert abs(errors.mean()) < 0.5


@pytest.mark.parametrize("name", ["sharp", "smooth", "ultrasound"])
def test_neighbours_that_the_decoder_resolved_stay_apart(name):
    echoes = np.zeros((1, 100))
    echoes[0, [40, 41]] = 3000, 1000
    found = EchoFinder(signal_of(name)).in_echoes(echoes)
    assert_allclose(found.times, [89, 90])
    assert_allclose(found.amplitudes, [3000, 1000])


@pytest.mark.parametrize(("noise_rms", "doubtful"), [(30, False), (0.3, True)])
def test_neighbours_merge_where_nothing_tells_them_from_one_echo(noise_rms, doubtful):
    echoes = np.zeros((1, 100))
    echoes[0, [40, 41]] = 3000, 1000
    found = EchoFinder(signal_of("smooth", noise_rms)).in_echoes(echoes, np.array([doubtful]))
    assert_allclose(found.times, [89.25], atol=0.03)
    assert_allclose(found.amplitudes, [4000], rtol=0.03)


def test_scores_count_missed_and_false_echoes_and_measure_the_rest():
    def traces(times, heights):
        return echo_train(OFF_GRID["ultrasound"][0], np.array(times), np.array(heights), 198)

    truth = traces([[30.2, 90], [50, 150.6]], [[900, -500], [700, 400]])
    rebuilt = traces([[30.5, 90.3], [50.3, 110]], [[990, -550], [770, 400]])
    scores = EchoScores.of(signal_of("ultrasound"), truth, rebuilt)
    assert (scores.missed, scores.false, scores.strongest_within_one) == (0.25, 0.25, 1)
    assert scores.timing_rms == pytest.approx(0.3, abs=0.02)
    assert scores.amplitude_rms == pytest.approx(0.1, abs=0.01)
    silent = EchoScores.of(signal_of("ultrasound"), truth, 0 * truth)
    assert (silent.missed, silent.false, silent.timing_rms) == (1, 0, None)


def test_a_pulse_with_no_shape_between_samples_is_timed_in_whole_ones():
    echoes = np.random.default_rng(0).normal(0, 5, (1, 100))
    echoes[0, [40, 60]] = 3000, 1000
    found = EchoFinder(signal_of("sharp").replace(clutter_rms=5)).in_echoes(echoes)
    assert_allclose(found.times, [89, 109])
