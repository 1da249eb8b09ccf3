from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.instruments import lidar, lidar_pulse
from benchmarks.pulse import OFF_GRID, VARIANTS, off_grid_frames, pulse_error, training_frames
from sparserx import InputError
from sparserx.model.cases import CASES
from sparserx.model.learning.pulse import SignalOptions, learn_signal
from sparserx.model.learning.pulse.coding import fit_echoes
from sparserx.model.levels import baseline, clipped_samples


@pytest.mark.parametrize("told", [True, False], ids=["length given", "no keys"])
@pytest.mark.parametrize(
    ("name", "limit_db"),
    [
        ("sharp", -105),
        ("smooth", -90),
        ("ultrasound", -84),
        ("radar", -52),
        ("ultrasound, 20 dB", -42),
        ("fast rise, slow fall", -90),
    ],
)
def test_the_pulse_is_found_down_to_the_noise(name, limit_db, told):
    case = VARIANTS[name]
    keys = {"pulse_length": len(case.pulse), "edges": "inside"} if told else {}
    learned = learn_signal(training_frames(case, seed=11)[0], SignalOptions(**keys))
    signal, truth = learned.signal, case.signal()
    error, shift = pulse_error(signal.pulse, case.pulse)
    assert error < limit_db
    assert shift == 0 or not told
    assert not learned.measured
    assert signal.prior.replace(rms=1) == truth.prior.replace(rms=1)
    assert signal.prior.rms == pytest.approx(truth.prior.rms, rel=0.08)
    assert signal.noise_rms**2 == pytest.approx(truth.noise_rms**2 + truth.parts / 12, rel=0.1)


def test_sign_scale_and_shift_follow_the_convention():
    case = CASES["ultrasound"]
    frames, _ = training_frames(case, seed=1)
    assert_allclose(
        learn_signal(-frames, SignalOptions(pulse_length=99)).signal.pulse, case.pulse, atol=1e-4
    )
    dips = learn_signal(-training_frames(CASES["sharp"], seed=1)[0], SignalOptions()).signal
    assert (dips.prior.amplitudes, dips.pulse.min().round(3)) == ("positive", -1)


def test_inside_edges_move_the_pulse_off_centre_to_keep_the_echoes():
    case = replace(CASES["sharp"], pulse=np.roll(CASES["sharp"].pulse, 30))
    options = SignalOptions(pulse_length=99, edges="inside")
    assert learn_signal(training_frames(case, seed=2)[0], options).signal.pulse.argmax() == 79
    with pytest.raises(InputError, match='use "cut"'):
        learn_signal(training_frames(replace(case, edges="cut", positions=296), 2)[0], options)


@pytest.mark.parametrize("hardship", ["clipped", "cut", "crowded", "long"])
def test_hard_frames_give_the_same_pulse(hardship):
    changes = {"crowded": {"echoes": 14}, "long": {"positions": 600, "echoes": 18}}
    case = replace(CASES["ultrasound"], **changes.get(hardship, {}))
    frames, _ = training_frames(case, seed=3, count=40 if hardship == "long" else 100)
    if hardship == "clipped":
        frames = frames.clip(*np.rint(np.quantile(frames, [0.01, 0.99])))
    if hardship == "cut":
        frames = frames[:, 70:130]
    learned = learn_signal(frames, SignalOptions())
    assert pulse_error(learned.signal.pulse, case.pulse)[0] < -70
    assert not learned.measured


@pytest.mark.parametrize("name", OFF_GRID)
def test_echoes_between_grid_points_leave_clutter_and_a_true_pulse(name):
    learned = learn_signal(off_grid_frames(name, 60, np.random.default_rng(4))[0], SignalOptions())
    assert learned.measured
    assert learned.signal.prior.echoes in range(4, 9)
    assert learned.signal.noise_rms == pytest.approx(10, rel=0.1)
    shapes = [OFF_GRID[name][0](np.arange(-20, 21) + d) for d in np.arange(0, 1, 0.05)]
    assert min(pulse_error(learned.signal.pulse, s / np.linalg.norm(s))[0] for s in shapes) < -22


def test_the_silence_between_positive_echoes_is_the_baseline_and_not_clipping():
    frames, _ = training_frames(VARIANTS["fast rise, slow fall"], seed=11)
    assert np.median(frames) > 0
    assert not clipped_samples(frames).any()
    assert baseline(frames + 100) == 100


def test_a_signal_that_is_never_silent_has_its_middle_for_a_baseline():
    phases = np.random.default_rng(0).uniform(0, 7, (60, 1))
    assert abs(baseline(1000 * np.sin(0.3 * np.arange(256) + phases))) < 20


def test_a_given_pulse_is_only_scaled():
    frames, pulse = lidar(60, np.random.default_rng(5)) - 210.0, lidar_pulse(np.arange(-5, 12))
    signal = learn_signal(frames, SignalOptions(), pulse=7 * pulse).signal
    assert_allclose(signal.pulse, pulse / np.linalg.norm(pulse))
    assert signal.prior.amplitudes == "positive"
    assert learn_signal(frames, SignalOptions(), pulse=-pulse).signal.prior.amplitudes == "signed"


def test_noise_alone_gives_a_signal_that_explains_little():
    frames = np.rint(np.random.default_rng(6).normal(0, 20, (30, 80)))
    learned = learn_signal(frames, SignalOptions())
    assert learned.measured
    assert learned.fit_db > -3


@pytest.mark.parametrize(
    ("frames", "keys", "pulse", "cause"),
    [
        (np.zeros((9, 30)), {}, None, "nothing but their baseline"),
        (np.eye(30) * 1j, {"amplitudes": "signed"}, None, "samples are complex"),
        (np.eye(30), {"pulse_length": 31}, None, "does not fit a frame of 30"),
        (np.eye(30), {"pulse_length": 4}, np.ones(3), "given pulse has 3"),
        (np.eye(30), {}, np.ones(3) * 1j, "pulse is complex"),
    ],
)
def test_impossible_requests_are_refused(frames, keys, pulse, cause):
    with pytest.raises(InputError, match=cause):
        learn_signal(frames, SignalOptions(**keys), pulse=pulse)


def test_retries_resolve_close_echoes_that_trap_the_descent():
    case = CASES["smooth"]
    frames, _ = training_frames(case, seed=7)
    given = frames, np.ones(frames.shape, bool), case.pulse[37:62]
    assert (fit_echoes(*given, least=1.4, most=39).counts > 6).mean() > 0.1
    assert (fit_echoes(*given, least=1.4, most=39, retries=100).counts > 6).mean() <= 0.02
