"""Completing a schedule: when frames may stop, and what hard frames do after the learned steps."""

from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from sparserx.model.decoders.sl0 import SCALARS, State, decode, scalars_of
from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import (
    MAX_PATIENCE,
    MAX_STEPS,
    Schedule,
    Step,
    Tolerance,
    gain,
)
from sparserx.model.learning.schedule.channel import Batch, Channel
from sparserx.model.learning.schedule.search import NO_FLOOR, Round, searches_for
from sparserx.model.scores import SUCCESS_DB

_VALIDATION_WORDS = 400_000
_POLISH_TIMES = 20
_HARD_FRAMES = 1000
_MOST_UNASKED_ITERATIONS = 2500
_CLEARLY_FEWER = 0.75
"""A search replaces an earlier one if it leaves less than this share as many frames."""
_ALIKE = 0.5
"""The correlation of neighbouring columns from which they are hard to tell apart."""
_SPARE_OUTPUTS = 3
_USUAL_SHARE = 0.997
"""Without exact answers, a frame is flagged when its residual is larger than this share's."""
_NOISE_ALLOWANCE = 4
"""How many times the design's noise a frame may hold and still converge, where that is safe.

Where it is not, a smaller allowance lets wrong frames through too rarely for validation to tell.
"""
_HARMLESS_SHARE = 0.0005
"""A safe allowance stops no wrong frame, and at most this share that fall short of success."""
_WRONG_DB = -30
"""A frame with a larger error is wrong, unless its noise explains that."""
_EMPTY_FRAMES, _EMPTY_SHARE = 2000, 0.999
_CURVE_MARGIN = 1.25
"""The core's gain curves and logarithms are this coarse."""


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
    # Nearly as many echoes as outputs can fit any words.
    echoes = max(min(echoes, outputs - _SPARE_OUTPUTS), 1)
    # The level of noise scatters from frame to frame, and more so with few outputs to average,
    # or where a few directions hold most of it.
    margin = 1 + 3 / np.sqrt(2 * channel.signal.parts * max(outputs - echoes, 1))
    level, peak = _noise_alone(channel, batch, steps[0])
    target, settled = 10 ** (options.error_db / 20), 0.4 if alike else 1
    schedule = Schedule(
        steps=tuple(step.replace(patience=2 if alike else 1) for step in steps),
        ridge=ridge,
        positive=batch.network.positive,
        most_echoes=min(echoes, channel.signal.positions),
        residual=Tolerance(absolute=max(margin * noise, level), relative=target / np.sqrt(outputs)),
        movement=Tolerance(absolute=settled * noise, relative=2 * settled * target),
    )
    schedule = _lengthened(batch, schedule, options, bool(alike))
    schedule, allowance = _with_noise_allowance(channel, batch, schedule)
    # A frame whose echoes are all below the threshold also counts as empty. So the threshold
    # allows for more than the design's noise only while such echoes are too weak to matter.
    negligible = 10 ** (SUCCESS_DB / 20) * np.sqrt(channel.signal.prior.echoes)
    return _stopping_empty_frames(schedule, float(np.clip(negligible, peak, allowance * peak)))


def _noise_alone(channel: Channel, batch: Batch, first: Step) -> tuple[float, float]:
    """The mean `|e|` and the largest `|s|` that the first step of an empty frame seldom exceeds."""
    start = channel.empty_frames(batch, _EMPTY_FRAMES)
    scalars = start.level.new_tensor([getattr(first, name) for name in SCALARS])
    state = batch.network.advance(start, scalars)
    return float(state.level.quantile(_EMPTY_SHARE)), float(state.peak.quantile(_EMPTY_SHARE))


def _lengthened(batch: Batch, schedule: Schedule, options: CoreOptions, alike: bool) -> Schedule:
    """With what follows the learned steps, as far as the iterations allow."""
    spare = _most_iterations(options) - schedule.iterations
    if spare <= 0:
        return schedule
    # Going on as the last steps did finishes frames that have their echoes and only need time.
    # The very last step's memory feeds nothing in training, so it has learned none.
    scalars = dict(zip(SCALARS, scalars_of(schedule)[-5:-1].mean(dim=0).tolist(), strict=True))
    polish = schedule.steps[-1].replace(times=min(spare, _POLISH_TIMES), **scalars)
    return _with_search(batch, schedule.replace(steps=(*schedule.steps, polish)), options, alike)


def _with_noise_allowance(
    channel: Channel, batch: Batch, schedule: Schedule
) -> tuple[Schedule, float]:
    """Lets frames converge with more noise than training saw, unless wrong ones then do too.

    Sigma follows each frame's own level, so the steps work at any noise. The tolerance for
    movement stays as it is, and it keeps a quiet frame going until it is accurate.
    """

    def decoded(candidate: Schedule) -> tuple[Tensor, Tensor]:
        echoes, converged, _ = decode(batch.network, candidate, batch.start)
        return channel.relative_errors(batch, echoes), converged

    errors, converged = decoded(schedule)
    usual = float(errors.median())
    short, wrong = max(10 ** (SUCCESS_DB / 10), 4 * usual), max(10 ** (_WRONG_DB / 10), 16 * usual)
    most_short = (errors[converged] > short).sum() + _HARMLESS_SHARE * len(errors)
    most_wrong = (errors[converged] > wrong).sum()
    residual = schedule.residual.replace(absolute=_NOISE_ALLOWANCE * schedule.residual.absolute)
    errors, converged = decoded(looser := schedule.replace(residual=residual))
    errors = errors[converged]
    if (errors > short).sum() <= most_short and (errors > wrong).sum() <= most_wrong:
        return looser, _NOISE_ALLOWANCE
    return schedule, 1


def _stopping_empty_frames(schedule: Schedule, threshold: float) -> Schedule:
    """The first step passes nothing below the threshold, so an empty frame stops there."""
    first = schedule.steps[0]
    ratios = np.geomspace(0.1, 8, 200)
    gains = gain(ratios, np.exp(-0.5 * ratios**2), first.depth, first.soft, first.top)
    floor = max(_CURVE_MARGIN * threshold / ratios[np.argmax(gains > 0)], first.floor)
    return schedule.replace(steps=(first.replace(floor=floor, patience=1), *schedule.steps[1:]))


def _most_iterations(options: CoreOptions) -> int:
    return _MOST_UNASKED_ITERATIONS if options.iterations == "auto" else options.iterations


def _with_search(batch: Batch, learned: Schedule, options: CoreOptions, alike: bool) -> Schedule:
    """Adds whole rounds of the search that finishes the most hard frames.

    The worst case limits the pulse rate, so `auto` adds only one round beyond need.
    """
    searches = [
        _by_rounds(batch, learned, rounds, _most_iterations(options), alike)
        for rounds in searches_for(positive=learned.positive, coherent=alike)
    ]
    if options.iterations != "auto" and len(searches) == 1:
        return searches[0][-1]
    _, finished, _ = decode(batch.network, learned, batch.start)
    hard = batch.start.select(torch.nonzero(~finished)[:_HARD_FRAMES, 0])
    choices, needed, fewest_left = searches[0], 0, np.inf
    for rival in searches:
        _, finished, iterations = decode(batch.network, rival[-1], hard)
        if (left := int((~finished).sum())) < _CLEARLY_FEWER * fewest_left:
            choices, needed, fewest_left = (
                rival,
                max(iterations[finished].tolist(), default=0),
                left,
            )
    if options.iterations != "auto":
        return choices[-1]
    return choices[min(sum(c.iterations < needed for c in choices) + 1, len(choices) - 1)]


def _by_rounds(
    batch: Batch, learned: Schedule, rounds: tuple[Round, ...], most: int, alike: bool
) -> list[Schedule]:
    """The schedule with no round, with one, and so on, up to `most` iterations.

    A search that fails may be anywhere, so the frame then starts again and leaves with what the
    learned steps make of it.
    """
    eigenvalue = float(torch.linalg.matrix_norm(batch.network.model, 2)) ** 2
    second = learned.steps[1]
    # The second clearing step measures the level of the whole frame, which step two expects.
    clear = Step(rate=0, floor=NO_FLOOR, top=0, patience=MAX_PATIENCE, times=2)
    steps, again, choices = learned.steps, (clear, second, *learned.steps[1:]), [learned]
    # Close echoes swing slowly about their amplitudes, so they must stand still for longer.
    patience = {"patience": MAX_PATIENCE} if alike else {}
    for more in cycle(rounds):
        steps += tuple(step.replace(**patience) for step in more.steps(eigenvalue))
        if len(steps + again) > MAX_STEPS:
            break
        choices.append(learned.replace(steps=steps + again))
    return [choice for choice in choices if choice.iterations <= most]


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
    return schedule.replace(residual=usual_residual(last, 3 * batch.noise_level()))


def usual_residual(last: State, noise: float) -> Tolerance:
    """What nearly all these frames are left with after their last step, or else the noise."""
    unexplained = (last.level / last.peak).nan_to_num(0, 0) * (last.level > noise)
    return Tolerance(absolute=noise, relative=float(unexplained.quantile(_USUAL_SHARE)))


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
