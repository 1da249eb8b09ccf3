"""Completing a schedule: when frames may stop, and what hard frames do after the learned steps."""

from bisect import bisect_left
from itertools import accumulate, chain, cycle, takewhile

import numpy as np
import torch

from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import MAX_STEPS, Schedule, Step, Tolerance
from sparserx.model.learning.schedule_channel import Batch, Channel
from sparserx.model.learning.schedule_search import NO_FLOOR, search_laps
from sparserx.model.recovery.sl0 import SCALARS, decode, scalars_of

__all__ = ["exact_schedule", "fixed_schedule", "textbook_schedule"]

_MOST_ITERATIONS = 2500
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
        iterations=len(steps),
        ridge=ridge,
        positive=batch.network.positive,
        most_echoes=min(echoes, channel.signal.positions),
        residual=Tolerance(absolute=margin * noise, relative=target / np.sqrt(outputs)),
        movement=Tolerance(absolute=settled * noise, relative=2 * settled * target),
    )
    if options.iterations != "auto" and options.iterations <= len(steps):
        return schedule
    return _with_search(batch, _with_polish(schedule, options), options)


def _with_polish(schedule: Schedule, options: CoreOptions) -> Schedule:
    """Goes on as the last steps did, to finish frames that have their echoes and only need time."""
    # The very last step's memory feeds nothing in training, so it has learned none.
    scalars = scalars_of(schedule)[-5:-1].mean(dim=0).tolist()
    left = (
        _POLISH_TIMES if options.iterations == "auto" else options.iterations - schedule.iterations
    )
    times = min(left, _POLISH_TIMES)
    polish = schedule.steps[-1].replace(times=times, **dict(zip(SCALARS, scalars, strict=True)))
    return schedule.replace(steps=(*schedule.steps, polish), iterations=schedule.iterations + times)


def _with_search(batch: Batch, schedule: Schedule, options: CoreOptions) -> Schedule:
    """Adds whole laps. The worst case limits the pulse rate, so `auto` adds one beyond need."""
    strength = float(torch.linalg.matrix_norm(batch.network.model, 2)) ** 2
    laps = search_laps(strength, positive=schedule.positive)
    lengths = (sum(step.times for step in lap) for lap in cycle(laps))
    most = _MOST_ITERATIONS if options.iterations == "auto" else options.iterations
    ends = list(takewhile(most.__ge__, accumulate(lengths, initial=schedule.iterations)))

    def with_laps(count: int) -> Schedule:
        steps = (*schedule.steps, *chain(*laps[:count]))
        first = len(schedule.steps) if count else 0
        return schedule.replace(steps=steps, repeat_from=first, iterations=ends[count])

    count = len(ends) - 1
    if options.iterations == "auto":
        _, finished, _ = decode(batch.network, schedule, batch.start)
        hard = batch.start.select(torch.nonzero(~finished)[:_HARD_FRAMES, 0])
        _, finished, iterations = decode(batch.network, with_laps(count), hard)
        needed = max(iterations[finished].tolist(), default=0)
        count = min(bisect_left(ends, needed) + 1, count)
    return with_laps(count)


def fixed_schedule(
    channel: Channel, steps: list[Step], ridge: float, options: CoreOptions
) -> Schedule:
    """Every frame takes every step, and is flagged if its residual is then unusually large."""
    batch = _validation(channel, ridge)
    schedule = Schedule(
        steps=tuple(steps),
        iterations=len(steps),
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
    most = MAX_STEPS if options.iterations == "auto" else min(options.iterations, MAX_STEPS)
    # The textbook's bell is exp(-|s|^2 / sigma^2), so its sigma is root two of ours.
    widths = [2 * 0.5 ** (step // 3) / np.sqrt(2) for step in range(min(3 * halvings, most - 2))]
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
