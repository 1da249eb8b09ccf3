"""Training and completing a schedule, on small problems."""

import numpy as np
import pytest

from sparserx.model.decoders.sl0 import run_float
from sparserx.model.decoders.textbook import textbook_sl0
from sparserx.model.design import Filter, Prior, Problem, Signal
from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import Schedule, Step
from sparserx.model.learning.schedule import train_schedule
from sparserx.model.scores import error_db


def matrix_signal(outputs, positions, noise_rms, **prior):
    matrix = np.random.default_rng(0).standard_normal((outputs, positions))
    prior = Prior(amplitudes="signed", rms=1000, **prior)
    return Signal(samples=outputs, matrix=matrix, prior=prior, noise_rms=noise_rms)


def decoded(signal, **options):
    """The schedule, unseen frames, their truth and the float network's result."""
    _, schedule = train_schedule(signal, None, options=CoreOptions(**options))
    frames, truth = signal.draw(500, np.random.default_rng(9))
    return schedule, frames, truth, run_float(Problem.of(signal, None), schedule, frames)


def test_a_step_is_taken_as_many_times_as_it_says():
    steps = [Step(floor=1, times=times) for times in (1, 2, 1)]
    schedule = Schedule(steps=steps, positive=False, most_echoes=1, ridge=0)
    assert (schedule.iterations, schedule.order(), schedule.order(2)) == (4, [0, 1, 1, 2], [0, 1])


def test_the_textbook_schedule_is_as_accurate_as_textbook_sl0():
    signal = matrix_signal(20, 40, 1, echoes=3)
    _, frames, truth, result = decoded(signal, schedule="textbook")
    reference = textbook_sl0(signal.matrix, frames, 0.5)
    ours, theirs = (np.median(error_db(truth, x, axis=1)) for x in (result.echoes, reference))
    assert theirs < -55
    assert abs(ours - theirs) < 2


@pytest.mark.parametrize("iterations", [4, 20])
def test_no_frame_takes_more_iterations_than_asked(iterations):
    schedule, _, truth, result = decoded(matrix_signal(20, 40, 1, echoes=2), iterations=iterations)
    assert result.iterations.max() <= schedule.iterations == iterations
    assert error_db(truth, result.echoes, axis=1)[result.converged].max(initial=-99) < -35


def test_learned_tables_beat_whitened_ones_on_a_small_mixture():
    signal = matrix_signal(3, 5, 100, echoes=3, sparsity=0.8)
    errors = {}
    for form in "GQ":
        schedule, _, truth, result = decoded(signal, form=form, iterations=4)
        assert (schedule.corrections is not None) == (form == "G")
        errors[form] = error_db(truth, result.echoes)
    assert errors["G"] < errors["Q"]


def test_gradients_reach_the_taps_and_improve_a_poor_filter():
    prior = Prior(amplitudes="signed", echoes=2, rms=1000)
    signal = Signal(samples=24, pulse=np.ones(1), prior=prior, noise_rms=10)
    taps = np.random.default_rng(1).standard_normal(24)
    start = Filter(taps=taps, stride=2, samples=24, outputs=12)
    frames, truth = signal.draw(2000, np.random.default_rng(9))
    errors = []
    for train_taps in False, True:
        options = CoreOptions(iterations=4)
        tuned, schedule = train_schedule(signal, start, options=options, train_taps=train_taps)
        assert (tuned != start) == train_taps
        problem = Problem.of(signal, tuned.matrix, rounded=False)
        found = run_float(problem, schedule, frames @ tuned.matrix.T).echoes
        errors.append(np.median(error_db(truth, found, axis=1)))
    assert errors[1] < errors[0] - 1
