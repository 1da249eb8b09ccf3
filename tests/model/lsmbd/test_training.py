from dataclasses import replace

import numpy as np
import pytest

from sparserx.model import link
from sparserx.model.arrays import split_parts
from sparserx.model.cases import CASES
from sparserx.model.decoders import make_decoder
from sparserx.model.design import Adc
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.errors import InputError
from sparserx.model.learning.designer import build_design
from sparserx.model.lsmbd import baselines
from sparserx.model.lsmbd.compression import learn_filter, learn_filters, random_filter, shortened
from sparserx.model.lsmbd.examples import Examples, Receiver
from sparserx.model.lsmbd.lista import Lista
from sparserx.model.lsmbd.pulse import WARM_UP, learn_pulse, pulse_error
from sparserx.model.lsmbd.settings import (
    FILTER_TRAINING,
    PULSE_TRAINING,
    Unfolding,
    filter_training,
)
from sparserx.model.lsmbd.training import Job, train
from sparserx.model.operators import Convolution
from sparserx.model.scores import error_db

SHORT = Unfolding(iterations=300, decay=0.98, traced=10)
TRAINING = replace(FILTER_TRAINING, frames=40, batch=20, epochs=4, period=1)
PRIOR = CASES["smooth"].signal().prior.replace(rms=3**-0.5)


@pytest.fixture(scope="module")
def examples():
    dictionary = Convolution(np.array([0.5, 0.7, 0.5]), 32, "inside").dense
    echoes = PRIOR.replace(echoes=2).draw(40, 30, np.random.default_rng(0))
    return Examples.encode(dictionary, echoes @ dictionary.T, SHORT)


def start(outputs):
    return random_filter(32, outputs, np.random.default_rng(outputs))


def learned(examples, sizes, training=TRAINING, **job):
    starts, unfoldings = [start(size) for size in sizes], [SHORT] * len(sizes)
    return learn_filters(starts, unfoldings, examples, examples, training=training, job=Job(**job))


def test_stage_one_finds_the_sharp_pulse_and_its_place():
    case = CASES["sharp"]
    frames = PRIOR.draw(100, 100, np.random.default_rng(7)) @ case.signal().dictionary.T
    training = replace(PULSE_TRAINING, epochs=0)
    pulse, history = learn_pulse(frames, 99, training=training, warm_up=WARM_UP[:-2], job=Job(3))
    assert pulse_error(case.pulse, history.taps[0][0].numpy()) > 0.7
    assert pulse_error(case.pulse, pulse) < 1e-3
    assert pulse.argmax() == 49


def test_pulse_error_forgives_only_shift_sign_and_scale():
    assert pulse_error(np.array([0, 3.0, 4]), np.array([-6, -8, 0])) < 1e-7
    assert pulse_error(np.array([1.0, 0]), np.array([3, 4])) == pytest.approx(0.2**0.5)


def test_filters_side_by_side_train_as_they_would_alone(examples):
    together = learned(examples, [14, 9])
    for size, trained in zip([14, 9], together, strict=True):
        taps = trained.filter.taps
        assert taps == pytest.approx(learned(examples, [size])[0].filter.taps, abs=1e-4)
        assert np.linalg.norm(taps) == pytest.approx(1, abs=1e-6)
        assert abs(taps - start(size).taps).max() > 1e-3


def test_an_interrupted_run_resumes_to_the_same_filter(examples, monkeypatch, tmp_path):
    monkeypatch.setattr("sparserx.model.lsmbd.training._CHECKPOINT_SECONDS", 0)
    checkpoints, steps = tmp_path, []

    def interrupt(task, done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learned(examples, [9], checkpoints=checkpoints, progress=interrupt)
    (resumed,) = learned(
        examples, [9], checkpoints=checkpoints, progress=lambda _, done, __: steps.append(done)
    )
    (whole,) = learned(examples, [9])
    assert steps == [5, 6, 7, 8]
    assert resumed.history.losses == whole.history.losses
    assert resumed.filter == whole.filter

    learned(examples, [9], replace(TRAINING, rate=1e-2), checkpoints=checkpoints)
    learned(examples, [9], checkpoints=checkpoints, seed=1)
    learned(examples, [10], checkpoints=checkpoints)
    assert len(list(checkpoints.iterdir())) == 4


def test_a_warm_start_keeps_the_first_outputs():
    longer = start(14)
    ratios = shortened(longer, 9).matrix / longer.matrix[:9]
    assert ratios == pytest.approx(ratios[0, 0])


def test_lista_learns(examples):
    task = Lista([start(14), start(9)], examples)
    history = train(task, replace(TRAINING, epochs=15, period=100), Job())
    assert (np.array(history.losses[-1]) < 0.9 * np.array(history.losses[0])).all()


def test_fs_mbd_corrects_a_wrong_pulse(examples):
    wrong = Convolution(np.array([0.4, 0.82, 0.4]), 32, "inside").dense
    receiver = Receiver([baselines.fourier_samples(32, 21)], wrong, SHORT)
    refitted = baselines.refit_spectrum(receiver, examples.frames)

    def misfit(each):
        residual = each.recover(examples.frames) @ each.dictionary.T - examples.frames
        return np.linalg.norm(residual @ each.compressions[0].T)

    assert misfit(refitted) < misfit(receiver)
    assert np.linalg.matrix_rank(receiver.compressions[0]) == 21


def test_the_papers_budget_gets_the_papers_settings():
    assert filter_training(1000) == FILTER_TRAINING
    assert FILTER_TRAINING.rate_at(250) == pytest.approx(0.81e-3)


def test_the_learners_filter_is_quantised_like_any_other(monkeypatch):
    monkeypatch.setattr(
        "sparserx.model.lsmbd.compression.filter_training", lambda n: replace(TRAINING, epochs=n)
    )
    signal = CASES["ultrasound"].signal()
    frames, echoes = signal.draw(100, np.random.default_rng(0))
    design = build_design(
        "paper",
        signal,
        Adc(bits=14),
        offset=np.zeros(1, np.int64),
        frames=frames,
        compression=CompressionOptions(outputs=60, stride=2, learner="ls-mbd", epochs=1),
        core=None,
    )
    assert design.front_end.taps.shape == (198 + 59 * 2, 1)
    words, _ = link.send(design, np.rint(split_parts(frames[:10])).astype(np.int64))
    assert error_db(echoes[:10], make_decoder(design, "fista").decode(words).echoes) < -35


def test_the_learner_refuses_iq():
    with pytest.raises(InputError, match="real samples"):
        learn_filter(CASES["radar"].signal(), 64)
