"""The detector and the scores on full-rate frames, and what is left out of learning."""

from functools import cache

import numpy as np
import pytest

from benchmarks.echoes import NOISE, PULSES, false_alarms, leaky, near
from benchmarks.instruments import echo_train, lidar_pulse, tone_burst
from sparserx import InputError
from sparserx.model.design import Prior, Signal
from sparserx.model.echoes.finder import EchoFinder
from sparserx.model.echoes.scores import EchoScores
from sparserx.model.learning.pulse import SignalOptions, learn_signal
from sparserx.model.learning.pulse.background import find_background
from sparserx.model.levels import baseline

BURST = PULSES["tone burst"]
TIME = np.arange(200)


@cache
def learned(pulse, baselines=0):
    frames, _ = leaky(pulse, 100, np.random.default_rng(1), baselines)
    return learn_signal(frames, SignalOptions()).signal


def lidar_frames(count, rng):
    """Two returns on a baseline of 210, in traces of 110 to 190 samples that zeros fill up."""
    times = np.c_[rng.uniform(15, 45, count), rng.uniform(65, 95, count)]
    frames = echo_train(lidar_pulse, times, rng.uniform(80, 400, times.shape), 200)
    frames = np.rint(frames + 210 + 2 * rng.standard_normal(frames.shape))
    return np.where(rng.integers(110, 190, (count, 1)) > TIME, frames, 0), times


@pytest.mark.parametrize(("pulse", "baselines"), [("ringing", 0), ("lidar", 300), ("I/Q", 300)])
def test_a_weak_target_is_listed_and_the_leakage_s_tail_is_not(pulse, baselines):
    frames, times = leaky(pulse, 200, np.random.default_rng(2), baselines)
    signal = learned(pulse, baselines)
    found = EchoFinder(signal).in_traces(frames + 0.0)
    assert near(found, range(200), times, 3).mean() >= 0.98
    assert len(found.times) <= 2.02 * 200
    assert len(signal.pulse) < 60


@pytest.mark.parametrize("baselines", [0, 300])
def test_deleting_the_target_is_scored_as_missing_it(baselines):
    signal = learned("lidar", baselines)
    traces, without = (
        leaky("lidar", 100, np.random.default_rng(3), baselines, target=size)[0] + 0.0
        for size in (20, 0)
    )
    kept, lost = EchoScores.of(signal, traces, traces), EchoScores.of(signal, traces, without)
    assert (kept.missed, kept.false) == (0, 0)
    assert lost.waveform_db < -35
    assert lost.missed == pytest.approx(0.5, abs=0.01)
    assert kept.weakest_surviving < 50 < 1000 < lost.weakest_surviving
    assert [band.missed for band in lost.by_strength if band.start >= 1000] == [0]
    assert lost.by_depth[0].missed == 0
    assert all(band.missed == band.echoes for band in lost.by_depth[1:])
    assert EchoScores.of(signal, without, traces).false == pytest.approx(0.5, abs=0.01)


def test_a_fixed_target_is_not_learned_as_a_tail():
    noise = NOISE * np.random.default_rng(4).standard_normal((100, 200))
    frames = np.rint(6000 * BURST(TIME - 25.3) + 60 * BURST(TIME - 70.6) + noise)
    found = EchoFinder(learn_signal(frames, SignalOptions()).signal).in_traces(frames)
    assert near(found, range(100), [70.6] * 100, 1).all()


def test_false_alarms_keep_to_the_stated_rate_and_follow_the_threshold():
    signal, noise = learned("ringing"), NOISE * np.random.default_rng(5).normal(size=(5000, 200))
    rates = [false_alarms(signal, noise, threshold) for threshold in (3, 4, 5)]
    assert (rates <= np.exp(-np.array([9, 16, 25]) / 2)).all()
    assert rates[0] > 10 * rates[1] > 0
    assert false_alarms(signal, 10 * noise) < 5e-4
    with pytest.raises(InputError, match="threshold"):
        EchoFinder(signal, 0)


def test_baselines_flatter_no_score_of_the_echoes():
    signal = learned("lidar", 300)
    traces = leaky("lidar", 50, np.random.default_rng(6), baselines=5000)[0] + 0.0
    scores = EchoScores.of(signal, traces, traces - 0.1 * signal.echoes_only(traces))
    assert scores.waveform_db < -30
    assert scores.echoes_db == pytest.approx(-20, abs=0.5)


def test_padding_is_left_out_of_the_offset_the_pulse_the_list_and_the_scores():
    rng = np.random.default_rng(7)
    (train, _), (test, times) = lidar_frames(100, rng), lidar_frames(100, rng)
    assert baseline(train) == pytest.approx(210, abs=0.5)
    signal = learn_signal(train - 210, SignalOptions()).signal
    assert signal.prior.amplitudes == "positive"
    assert signal.noise_rms == pytest.approx(2, rel=0.2)
    assert np.count_nonzero(signal.pulse > signal.pulse.max() / 2) <= 6
    found = EchoFinder(signal).in_traces(test - 210)
    assert len(found.times) <= 202
    assert near(found, np.arange(100).repeat(2), times.ravel(), 1.5).all()
    halved = np.where(test, (test - 210) / 2, -210)
    assert EchoScores.of(signal, test - 210, halved).echoes_db == pytest.approx(-6, abs=0.1)


def test_a_bang_is_named_and_left_out_of_the_pulse_and_the_scores():
    rng = np.random.default_rng(8)
    times = rng.uniform(90, 185, (100, 1))
    bang = (9000 * np.exp(-TIME / 7) * np.sin(0.5 * TIME + 1)).clip(-2047, 2047)
    echoes = echo_train(BURST, times, np.full(times.shape, 300), 200)
    frames = np.rint(bang + echoes + NOISE * rng.standard_normal(echoes.shape))
    found = learn_signal(frames, SignalOptions())
    assert "bang in the gate" in found.estimates
    assert abs(np.fft.rfft(found.signal.pulse, 520)).argmax() == pytest.approx(100, abs=5)
    listed = EchoFinder(found.signal).in_traces(frames)
    assert near(listed, range(100), times[:, 0], 1).all()
    assert len(listed.times) <= 202
    scores = EchoScores.of(found.signal, frames, frames - echoes / 2)
    assert scores.echoes == 100
    assert scores.waveform_db < -20
    assert scores.echoes_db == pytest.approx(-6, abs=0.5)


def test_noise_that_rose_with_depth_in_training_raises_no_false_alarms():
    rng = np.random.default_rng(9)
    signal = learn_signal(leaky("tone burst", 100, rng, rise=4)[0], SignalOptions()).signal
    noise = NOISE * np.linspace(1, 4, 200) * rng.standard_normal((3000, 200))
    assert false_alarms(signal, noise) < 3e-5
    frames, times = leaky("tone burst", 100, rng, rise=4)
    assert near(EchoFinder(signal).in_traces(frames + 0.0), range(100), times, 2).mean() > 0.9


def test_channels_that_clip_at_their_own_levels_give_one_echo():
    rng = np.random.default_rng(10)
    burst, rails = tone_burst(12, 14), rng.integers(1900, 2000, (40, 1))
    frames = np.rint(9000 * burst(TIME - 60.3) + NOISE * rng.standard_normal((40, 200)))
    assert find_background(frames) is None
    frames = frames.clip(-rails, rails)
    background = find_background(frames)
    assert background.rails == (-rails.min(), rails.min())
    pulse, prior = burst(np.arange(-40, 41)), Prior(amplitudes="signed", echoes=2, rms=9000)
    signal = Signal(
        samples=200,
        pulse=pulse / np.linalg.norm(pulse),
        prior=prior,
        noise_rms=NOISE,
        clutter_rms=NOISE,
        background=background,
    )
    assert np.array_equal(EchoFinder(signal).in_traces(frames).frames, np.arange(40))


def test_full_rate_and_rebuilt_traces_share_one_limit_on_clutter():
    signal = learned("ringing")
    signal = signal.replace(
        rebuilt_profile=signal.profile.replace(noise=1.3 * signal.profile.noise)
    )
    grains = 30 * np.random.default_rng(11).standard_normal((50, signal.positions))
    traces = signal.operator.apply(grains)
    scores = EchoScores.of(signal, traces, traces)
    assert scores.echoes > 50
    assert (scores.missed, scores.false) == (0, 0)


def test_a_core_s_list_allows_for_the_clutter_that_it_zeroed():
    signal = learned("ringing")
    clutter = signal.profile.replace(depth_noise=np.array([2 * signal.profile.noise]))
    signal = signal.replace(rebuilt_profile=signal.profile, core_profile=clutter)
    echoes = np.zeros((1, signal.positions))
    echoes[0, [80, 160]] = np.array([7, 14]) * signal.profile.noise
    listed = [
        len(EchoFinder(each).in_traces(signal.operator.apply(echoes)).times)
        for each in (signal, signal.behind_core())
    ]
    assert listed == [2, 1]
