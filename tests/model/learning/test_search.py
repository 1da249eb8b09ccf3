"""The search's rounds, and the tuner that they come from."""

import numpy as np
import pytest

from benchmarks.tuner import DESIGNS, HardFrames, tune
from benchmarks.tuner.compiled_core import Run
from sparserx.flow.frames import unseen_frames
from sparserx.model import link
from sparserx.model.decoders.core import run_core
from sparserx.model.design import Design
from sparserx.model.learning.schedule.search import COHERENT, SIGNED, Phase, Round


def stored(name):
    return Design.load(DESIGNS / f"{name}.json")


def test_a_round_moves_through_its_phases_and_shrinks_with_the_eigenvalue():
    phases = Phase(1, 1, 1, 1, 0), Phase(1.4, 0.9, 0.6, 4, 0.3), Phase(1, 0.5, 0.2, 16, 1)
    steps, smaller = (Round(3, *phases).steps(eigenvalue) for eigenvalue in (1.5, 8))
    assert [step.width for step in steps[::2]] == [1, 2, 4, 8, 16]
    assert [step.rate for step in steps[::2]] == [1, 1.2, 1.4, 1.2, 1]
    assert {step.soft for step in steps} == {0, 0.25, 0.5, 0.75, 1}
    assert (smaller[4].rate, smaller[4].decay, smaller[4].carry) == (0.7, 0.9, 0.3)
    assert {step.times for step in steps} == {3}


@pytest.mark.parametrize(("name", "rounds"), [("smooth", COHERENT), ("sharp-signed-30", SIGNED)])
def test_the_compiled_core_gives_the_bit_true_core_s_words(name, rounds):
    design = stored(name)
    frames = link.send(design, unseen_frames(design, 300).codes).values
    loud = np.random.default_rng(0).integers(-(2**15), 2**15, frames[:3].shape)
    words = np.concatenate([frames, loud, 0 * loud])
    core = HardFrames.of(design, 100).left_by(rounds[0]).left_by(rounds[1]).core
    ours, theirs = Run.start(core, words).finished(core), run_core(core, words)
    assert np.array_equal(ours.words(core), theirs.words[..., 0])
    assert np.array_equal(ours.iterations, theirs.iterations)
    assert np.array_equal(ours.converged, theirs.converged)
    first = Run.start(core, words).finished(design.core)
    hard = ~first.converged
    assert hard.sum() > 3
    assert np.array_equal(first.take(hard).finished(core).estimate, ours.estimate[hard])


def test_tuning_is_repeatable_and_improves_on_its_start():
    hard = HardFrames.of(stored("smooth"), 1000)
    training, test = hard.take(np.arange(40)), hard.take(np.arange(40, len(hard)))
    start, tuned, again = (tune([training], [14], count)[0] for count in (0, 6, 6))
    assert tuned == again
    assert test.cost(tuned) < 0.8 * test.cost(start)
