"""Training the SL0 schedule and the filter's taps together, through the quantisers."""

import numpy as np
import torch
from torch import Tensor

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.sl0 import SCALARS
from sparserx.model.design import Filter, Problem, Signal
from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import Schedule, Step
from sparserx.model.learning.schedule.channel import Batch, Channel
from sparserx.model.learning.schedule.descent import Scalars, descend
from sparserx.model.learning.schedule.quantise import form_of
from sparserx.model.learning.schedule.stopping import (
    exact_schedule,
    fixed_schedule,
    textbook_schedule,
)
from sparserx.model.learning.threads import one_thread
from sparserx.model.progress import Progress, silent

__all__ = ["train_schedule"]

_LEARNED_STEPS = 12
_MOST_LEARNED_STEPS = 32
_BATCHES, _FEWEST_BATCHES = 400, 150
_MOST_CORRECTED = 32
"""Up to this many positions, the tables are learned too where answers are not exact."""
_LOW_NOISE = 0.003
"""In units of the echoes' amplitude. Wrong echoes seldom fit the words as closely as this."""
_BATCH_WORDS = 12_800
_WORK = 2e11
"""Multiplications to spend on training: about half a minute. Large problems get fewer batches."""
_LEARNING_RATE, _TABLE_LEARNING_RATE, _TAP_LEARNING_RATE = 0.04, 0.02, 0.004


def train_schedule(
    signal: Signal,
    start: Filter | None,
    *,
    tap_bits: int = 16,
    output_bits: int = 16,
    options: CoreOptions,
    traces: FloatArray | None = None,
    train_taps: bool = True,
    seed: int = 0,
    progress: Progress = silent,
) -> tuple[Filter | None, Schedule]:
    """Learn a schedule for frames seen through a filter, and tune that filter with it.

    Frames are drawn from the signal, unless measured, offset-free `traces` are given: then the
    loss is the error of their waveforms. Training uses a CUDA device if there is one.
    """
    textbook = options.schedule == "textbook"
    matrix = Problem.of(signal, start.matrix if start else None).matrix
    form = form_of(matrix, signal.parts, options)
    channel = Channel(
        signal,
        start,
        tap_bits=tap_bits,
        output_bits=output_bits,
        traces=traces,
        textbook=textbook,
        circulant=form == "toeplitz",
        seed=seed,
    )
    with one_thread():
        if textbook:
            return start, textbook_schedule(channel, options)
        exact = _has_exact_answers(channel)
        count = _LEARNED_STEPS
        if options.iterations != "auto":
            count = min(options.iterations, _LEARNED_STEPS if exact else _MOST_LEARNED_STEPS)
        # A small change of gain flips no tap of one or two bits.
        channel.tuning.requires_grad_(train_taps and start is not None and tap_bits > 2)
        small = signal.positions <= _MOST_CORRECTED and form == "G"
        if small and not exact and not channel.measured:
            channel.learn_corrections()
        steps, ridge = _descend(channel, count, exact=exact, options=options, progress=progress)
        finish = exact_schedule if exact else fixed_schedule
        return channel.tuned_filter(), finish(channel, steps, ridge, options)


def _has_exact_answers(channel: Channel) -> bool:
    """Whether a residual down at the noise shows that the right echoes have been found."""
    prior, positions = channel.signal.prior, channel.signal.positions
    echoes = prior.echoes if prior.sparsity is None else (1 - prior.sparsity) * positions
    if channel.measured or channel.outputs >= max(2.5 * echoes, 10):
        return not channel.measured
    # With fewer outputs many frames fail, and only their residual can tell which.
    return channel.signal.pulse is not None and channel.batch(1, 1).noise_level() < _LOW_NOISE


def _first_scalars(channel: Channel, count: int, *, exact: bool) -> Scalars:
    # A depth above the top gives a gain of zero off the echoes, and zeros are skipped.
    rows = {
        "rate": (0.8, 0.05, 3.9),
        "decay": (0.3, -1, 1.2),
        "carry": (0.2, -2, 2),
        "width": (0.7, -4, 4),
        "floor": (-2.5, -12, 2),
        "depth": (1.4, 1.2, 8),
        "soft": (0.1, 0, 2),
        "top": (1, 0.1, 1.05),
    }
    if exact:
        rows |= {"floor": (-14, -14, -14), "top": (1, 1, 1)}
    elif channel.corrections:
        # With free tables, a long memory and a falling floor lead to a better minimum.
        rows |= {"decay": (0.7, -1, 1.2), "carry": (0.45, -2, 2), "width": (0, -4, 4)}
        rows |= {"depth": (1, 0, 8), "top": (1, 0.1, 1.9)}
    scalars = Scalars(rows, count, channel.device)
    if channel.corrections:
        scalars.raw[:, SCALARS.index("floor")] = torch.linspace(-0.5, -2.5, count)
    return scalars


def _least_ridge(channel: Channel, target_db: float) -> float:
    """The least ridge that keeps whitening from amplifying the noise past the target.

    A dozen steps would trade accuracy away for faster convergence, which hard frames do not need
    since they get more steps.
    """
    if channel.measured:
        return 1
    ridges = np.logspace(0, 10, 31)
    levels = np.array([channel.batch(1, ridge).noise_level() for ridge in ridges])
    allowed = max(10 ** (target_db / 20), 3 * levels.min())
    return float(ridges[np.argmax(levels <= allowed)])


def _descend(
    channel: Channel, count: int, *, exact: bool, options: CoreOptions, progress: Progress
) -> tuple[list[Step], float]:
    """Adam on the steps' scalars, the ridge and the filter's tuning."""
    signal = channel.signal
    scalars = _first_scalars(channel, count, exact=exact)
    least_ridge = np.log(_least_ridge(channel, options.error_db))
    log_ridge = scalars.raw.new_tensor(least_ridge)
    parameters = [scalars.raw.requires_grad_(), log_ridge.requires_grad_(), channel.tuning]
    rates = [_LEARNING_RATE, 3 * _LEARNING_RATE, _TAP_LEARNING_RATE]
    parameters += [values.requires_grad_() for values in channel.corrections]
    rates += [_TABLE_LEARNING_RATE] * len(channel.corrections)
    frames = int(np.clip(_BATCH_WORDS // signal.positions, 32, 128 if exact else 1024))
    size = channel.outputs * signal.positions * signal.parts**2
    batch_work = size * (6 * count * frames + 12 * channel.outputs)
    batches = int(np.clip(_WORK / batch_work, _FEWEST_BATCHES, min(_BATCHES, 75 * count)))

    def loss() -> Tensor:
        batch = channel.batch(frames, log_ridge.exp())
        return _loss(channel, batch, scalars.values(), options.error_db if exact else None)

    def clamp() -> None:
        scalars.clamp()
        log_ridge.data.clamp_(min=least_ridge)

    descend(loss, parameters, rates, batches, clamp, progress)
    return scalars.steps(), log_ridge.exp().item()


def _loss(channel: Channel, batch: Batch, scalars: Tensor, target_db: float | None) -> Tensor:
    """The log of the pooled error, or with a target, of a mean that rewards finishing early."""
    states = [batch.start]
    for row in scalars:
        states.append(batch.network.advance(states[-1], row))
    if target_db is None:
        return channel.errors(batch, batch.network.echoes(states[-1])).mean().log()
    power = batch.truth.abs().square().sum(dim=1).clamp(min=0.1)
    later = [batch.network.echoes(state) for state in states[len(states) // 2 :]]
    errors = torch.stack([channel.errors(batch, echoes) for echoes in later])
    means = (errors / power + 10 ** (target_db / 10 - 1)).pow(0.25).mean(dim=1).log()
    return 2 * (means.mean() + means[-1])
