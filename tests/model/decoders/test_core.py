"""The bit-true core on trained designs."""

import numpy as np
import pytest

from benchmarks.core import noisy_frames
from benchmarks.peers import Whitened
from sparserx.flow.frames import unseen_frames
from sparserx.model import link
from sparserx.model.arrays import join_parts
from sparserx.model.decoders.core import run_core
from sparserx.model.decoders.sl0 import run_float
from sparserx.model.design.arithmetic import limits
from sparserx.model.design.core import CoreOptions
from sparserx.model.errors import InputError
from sparserx.model.learning.schedule.quantise import quantise_core
from sparserx.model.scores import Score, aligned, error_db
from sparserx.model.status import Status


def unseen(design, count):
    frames = unseen_frames(design, count, seed=7)
    return link.send(design, frames.codes)[0], frames.echoes


def echoes_of(core, words):
    return join_parts(run_core(core, words).words) * core.scale


def requantised(design, words, **options):
    options = CoreOptions(**options)
    return quantise_core(
        design.problem, design.core.schedule, words, input_bits=16, options=options
    )


def test_close_echoes_of_a_smooth_pulse_are_resolved_and_misses_are_flagged(designed):
    design = designed("smooth")
    words, truth = unseen(design, 1000)
    result = run_core(design.core, words)
    errors = error_db(*aligned(truth, join_parts(result.words) * design.core.scale), axis=1)
    flagged = result.status != 0
    assert (errors <= -50).mean() >= 0.99
    assert flagged[errors > -30].all()
    assert flagged[errors <= -30].mean() < 0.01


def test_radar_is_within_2_db_of_least_squares_on_the_true_positions(designed):
    design = designed("radar")
    words, truth = unseen(design, 200)
    truth, found = aligned(truth, echoes_of(design.core, words))
    best = Whitened(design.problem).least_squares(join_parts(words), truth)
    assert error_db(truth, found) <= error_db(*aligned(truth, best)) + 2


@pytest.mark.parametrize("form", "GQ")
def test_both_forms_follow_the_float_network(designed, form):
    design = designed("sharp")
    words, _ = unseen(design, 200)
    core = requantised(design, words, form=form)
    exact = run_float(design.problem, core.schedule, join_parts(words)).echoes
    assert core.form == form
    assert error_db(exact, echoes_of(core, words)) < -72


def test_short_words_and_a_coarse_transform_still_succeed(designed):
    design = designed("sharp")
    words, truth = unseen(design, 500)
    core = requantised(design, words, form="Q", word_bits=16, table_bits=11, transform_bits=5)
    assert [table.bits for table in core.tables] == [5, 11, 5]
    assert Score.of(*aligned(truth, echoes_of(core, words))).succeeds


def test_a_transform_too_short_for_its_entries_is_refused(designed):
    design = designed("sharp")
    with pytest.raises(InputError, match=r"transform_bits is 3, but .* take \d+ or more"):
        requantised(design, unseen(design, 50)[0], word_bits=24, transform_bits=3)


@pytest.mark.parametrize("case", ["sharp", "radar"])
def test_a_shared_table_is_as_accurate_as_two(designed, case):
    design = designed(case)
    words, truth = unseen(design, 100)
    shared, apart = (requantised(design, words, form="Q", shared_table=s) for s in (True, False))
    assert shared.back_is_model
    errors = [error_db(*aligned(truth, echoes_of(core, words))) for core in (shared, apart)]
    assert errors[0] < errors[1] + 1


def test_silence_noise_and_overload_each_get_their_flags(designed):
    design = designed("sharp")
    core, (low, high) = design.core, limits(16)
    noise = np.random.default_rng(0).integers(-2000, 2000, (core.inputs, 1))
    matched = np.where(core.transform.values[50] < 0, low, high)
    result = run_core(core, np.stack([0 * noise, noise, matched]), Status.DROPPED)
    assert not result.words[0].any()
    assert result.status[0] == Status.DROPPED
    assert result.status[1] == Status.DROPPED | Status.NOT_CONVERGED
    assert result.iterations[1] == core.iterations
    assert result.status[2] & Status.SATURATED


def test_frames_noisier_than_the_design_expects_are_flagged_but_still_decoded(designed):
    design = designed("sharp")
    words, truth = unseen(design, 50)
    words = words + np.random.default_rng(0).integers(-60, 61, words.shape)
    assert (run_core(design.core, words).status == Status.NOT_CONVERGED).all()
    assert error_db(*aligned(truth, echoes_of(design.core, words))) < -35


def with_noise(design, count, times, *, empty=False):
    frames = noisy_frames(design, count, times, empty=empty, seed=7)
    return link.send(design, frames.codes)[0], frames.echoes


def test_four_times_the_noise_raises_no_flag_and_takes_no_longer(designed):
    design = designed("sharp")
    usual = run_core(design.core, unseen(design, 1000)[0]).iterations.mean()
    words, truth = with_noise(design, 1000, 4)
    result = run_core(design.core, words)
    assert np.count_nonzero(result.status) < 10
    assert result.iterations.mean() < 1.1 * usual
    assert Score.of(*aligned(truth, result.echoes)).succeeds


@pytest.mark.parametrize(("case", "times"), [("sharp", 1.5), ("sharp", 4), ("radar", 1)])
def test_an_empty_frame_gives_no_echoes_at_once_and_no_flag(designed, case, times):
    design = designed(case)
    result = run_core(design.core, with_noise(design, 500, times, empty=True)[0])
    assert not result.status.any()
    assert np.count_nonzero(result.words.any(axis=(1, 2)) | (result.iterations > 1)) < 5


def test_a_lone_weak_echo_is_not_taken_for_an_empty_frame(designed):
    design = designed("sharp")
    echoes = np.eye(design.signal.positions) * design.signal.prior.rms / 300
    codes = np.rint(echoes @ design.signal.dictionary.T).astype(np.int64)[..., np.newaxis]
    found = run_core(design.core, link.send(design, codes)[0]).echoes
    assert error_db(echoes, found, axis=1).max() < -15


def test_with_too_few_outputs_just_the_wrong_frames_are_flagged(designed):
    small = "simulate.positions=24", "signal.echoes=2", "compression.outputs=6"
    design = designed("sharp", *small, "core.iterations=200")
    words, truth = unseen(design, 2000)
    result = run_core(design.core, words)
    # Aligning would let the wrong frames spoil the scale of the right ones.
    errors, flagged = error_db(truth, result.echoes, axis=1), result.status != 0
    assert 0.05 < (errors > -30).mean() < 0.95
    assert flagged[errors > -30].mean() >= 0.99
    assert flagged[errors < -70].mean() < 0.01


def test_a_frame_does_not_depend_on_its_neighbours(designed):
    design = designed("sharp")
    words, _ = unseen(design, 700)
    together = run_core(design.core, words)
    for frame in 0, 654, 699:
        alone = run_core(design.core, words[frame : frame + 1])
        assert np.array_equal(alone.words[0], together.words[frame])
    assert run_core(design.core, words[:0]).words.shape == (0, 100, 1)
