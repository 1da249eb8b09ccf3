"""Completing a schedule: when frames may stop, and what hard frames do after the learned steps."""

import itertools

import numpy as np
import torch

from sparserx.model.decoders.sl0 import SCALARS, decode, scalars_of
from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import (
    MAX_ITERATIONS,
    MAX_PATIENCE,
    MAX_STEPS,
    Schedule,
    Step,
    Tolerance,
)
from sparserx.model.learning.schedule.channel import Batch, Channel
from sparserx.model.learning.schedule.search import NO_FLOOR, search_cycles

__all__ = ["exact_schedule", "fixed_schedule", "textbook_schedule"]

_VALIDATION_WORDS = 400_000
_POLISH_TIMES = 20
_HARD_FRAMES = 1000
_ALIKE = 0.5
"""The correlation of neighbouring columns from which they are hard to tell apart."""
_USUAL_SHARE = 0.997
"""Without exact answers, a frame is flagged when its residual is larger than this share's."""


def exact_schedule(
    channel: Channel, steps: list[Step], ridge: float, options: CoreOptions
) -> Schedule:
    """Frames stop once they settle with a residual down at the noise, and search until they do."""
    batch = _validation(channel, ridge)
    echoes, outputs, noise = channel.signal.prior.echoes, channel.outputs, batch.noise_level()
    gram = batch.network.model.mH @ batch.network.model
    # Where neighbours look alike, extra echoes can fit the words as well as the true ones do.
    alike = (gram.abs() - gram.diag().abs().diag()).amax(dim=1).median() >= _ALIKE
    if not alike:
        echoes = max(echoes, min(2 * echoes + 2, outputs // 2))
    # The level of noise scatters from frame to frame, and more so with few outputs to average.
    margin = 1 + 3 / np.sqrt(2 * channel.signal.parts * max(outputs - echoes, 1))
    target, settled = 10 ** (options.error_db / 20), 0.4 if alike else 1
    schedule = Schedule(
        steps=tuple(step.replace(patience=2 if alike else 1) for step in steps),
        ridge=ridge,
        positive=batch.network.positive,
        most_echoes=min(echoes, channel.signal.positions),
        residual=Tolerance(absolute=margin * noise, relative=target / np.sqrt(outputs)),
        movement=Tolerance(absolute=settled * noise, relative=2 * settled * target),
    )
    spare = _most_iterations(options) - len(steps)
    if spare <= 0:
        return schedule
    # Going on as the last steps did finishes frames that have their echoes and only need time.
    # The very last step's memory feeds nothing in training, so it has learned none.
    scalars = dict(zip(SCALARS, scalars_of(schedule)[-5:-1].mean(dim=0).tolist(), strict=True))
    polish = schedule.steps[-1].replace(times=min(spare, _POLISH_TIMES), **scalars)
    return _with_search(batch, schedule.replace(steps=(*schedule.steps, polish)), options)


def _most_iterations(options: CoreOptions) -> int:
    return MAX_ITERATIONS if options.iterations == "auto" else options.iterations


def _with_search(batch: Batch, learned: Schedule, options: CoreOptions) -> Schedule:
    """Adds whole cycles. The worst case limits the pulse rate, so `auto` adds one beyond need.

    A search that fails may be anywhere, so the frame then starts again and leaves with what the
    learned steps make of it.
    """
    strength = float(torch.linalg.matrix_norm(batch.network.model, 2)) ** 2
    second = learned.steps[1]
    # The second clearing step measures the level of the whole frame, which step two expects.
    clear = Step(rate=0, floor=NO_FLOOR, top=0, patience=MAX_PATIENCE, times=2)
    steps, again, choices = learned.steps, (clear, second, *learned.steps[1:]), [learned]
    for more in itertools.cycle(search_cycles(strength, positive=learned.positive)):
        steps += tuple(more)
        if len(steps + again) > MAX_STEPS:
            break
        choices.append(learned.replace(steps=steps + again))
    choices = [choice for choice in choices if choice.iterations <= _most_iterations(options)]
    if options.iterations != "auto":
        return choices[-1]
    _, finished, _ = decode(batch.network, learned, batch.start)
    hard = batch.start.select(torch.nonzero(~finished)[:_HARD_FRAMES, 0])
    _, finished, iterations = decode(batch.network, choices[-1], hard)
    needed = max(iterations[finished].tolist(), default=0)
    return choices[min(sum(c.iterations < needed for c in choices) + 1, len(choices) - 1)]


def fixed_schedule(
    channel: Channel, steps: list[Step], ridge: float, options: CoreOptions
) -> Schedule:
    """Every frame takes every step, and is flagged if its residual is then unusually large."""
    batch = _validation(channel, ridge)
    schedule = Schedule(
        steps=tuple(steps),
        ridge=ridge,
        textbook=batch.network.textbook,
        corrections=channel.learned_corrections(),
        positive=batch.network.positive,
        most_echoes=channel.signal.positions,
    )
    last = batch.start
    for step, scalars in zip(steps, scalars_of(schedule).to(last.level), strict=True):
        last = batch.network.advance(last, scalars, from_peak=step.from_peak)
    assert last.peak is not None
    noise = 3 * batch.noise_level()
    unexplained = (last.level / last.peak).nan_to_num(0, 0) * (last.level > noise)
    usual = float(unexplained.quantile(_USUAL_SHARE))
    return schedule.replace(residual=Tolerance(absolute=noise, relative=usual))


def textbook_schedule(channel: Channel, options: CoreOptions) -> Schedule:
    """Mohimani, Babaie-Zadeh and Jutten's: three steps at each sigma, halved down to the noise."""
    batch = _validation(channel, 0)
    lowest = max(3 * batch.noise_level(), 2.0 ** (5 - options.word_bits))
    halvings = max(int(np.ceil(np.log2(4 / lowest))), 1)
    most = _most_iterations(options)
    # The textbook's bell is exp(-|s|^2 / sigma^2), so its sigma is root two of ours.
    widths = [
        2 * 0.5 ** (step // 3) / np.sqrt(2)
        for step in range(min(3 * halvings, most - 2, MAX_STEPS - 2))
    ]
    shrink = [Step(width=width, floor=lowest, depth=2, from_peak=True) for width in widths]
    project = Step(width=NO_FLOOR, floor=lowest)
    schedule = fixed_schedule(channel, [project, *shrink, project], 0, options)
    sparse = max(channel.outputs // 2, channel.signal.prior.echoes)
    return (
        schedule
        if channel.measured
        else schedule.replace(most_echoes=min(sparse, schedule.most_echoes))
    )


def _validation(channel: Channel, ridge: float) -> Batch:
    frames = int(np.clip(_VALIDATION_WORDS // channel.signal.positions, 1000, 20_000))
    return channel.batch(frames, ridge)
