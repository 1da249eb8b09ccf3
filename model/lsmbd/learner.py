"""The paper's learner as a step of the design flow."""

from dataclasses import replace

import numpy as np

from sparserx.model.design import Filter, Signal
from sparserx.model.errors import InputError
from sparserx.model.lsmbd.compression import learn_filters, random_filter
from sparserx.model.lsmbd.examples import SET, Examples
from sparserx.model.lsmbd.fista import peak_amplitude
from sparserx.model.lsmbd.settings import (
    FILTER_TRAINING,
    FILTER_UNFOLDING,
    FINE_UNFOLDING,
    filter_training,
)
from sparserx.model.lsmbd.training import Job
from sparserx.model.progress import Progress, silent

__all__ = ["learn_filter"]


def learn_filter(
    signal: Signal,
    outputs: int,
    *,
    stride: int = 1,
    epochs: int = FILTER_TRAINING.epochs,
    seed: int = 0,
    progress: Progress = silent,
) -> Filter:
    """Stage two, on noiseless frames drawn from a signal whose pulse is already learned."""
    if signal.parts == 2:
        raise InputError('The learner "ls-mbd" is for real samples. For I/Q, use "sparserx".')
    rng = np.random.default_rng(seed)
    training = filter_training(epochs)
    unfolding = replace(FINE_UNFOLDING, amplitudes=signal.prior.amplitudes)

    def examples(count: int) -> Examples:
        echoes = signal.prior.draw(count, signal.positions, rng) / peak_amplitude(signal.prior)
        return Examples.encode(signal.dictionary, echoes @ signal.dictionary.T, unfolding)

    (trained,) = learn_filters(
        [random_filter(signal.samples, outputs, rng, stride)],
        [replace(FILTER_UNFOLDING, amplitudes=unfolding.amplitudes)],
        examples(training.frames),
        examples(5 * SET),
        training=training,
        job=Job(seed, progress),
    )
    return trained.filter
