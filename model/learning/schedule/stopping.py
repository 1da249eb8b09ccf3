"""Completing a schedule: when frames may stop, and what hard frames do after the learned steps.

With a long memory the iteration is close to Douglas-Rachford splitting, which cannot rest while
a residual is left. A round lowers the threshold to let rival echoes in, then raises it to prune
them and settle. Hard frames are too rare, and their paths too chaotic, to train on by gradient,
so the rounds are fixed. They were tuned by an evolution strategy on frames that the learned steps
left unfinished, for Gaussian and modulated pulses at 26 to 47 outputs.
"""

from itertools import cycle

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

_VALIDATION_WORDS = 400_000
_POLISH_TIMES = 20
_HARD_FRAMES = 1000
_ALIKE = 0.5
"""The correlation of neighbouring columns from which they are hard to tell apart."""
_USUAL_SHARE = 0.997
"""Without exact answers, a frame is flagged when its residual is larger than this share's."""
_NO_FLOOR = 1e-6
"""Noise keeps the level, and so sigma, above this."""

# Each row is rate, decay, carry, width and soft.
_QUICK = (
    (1.43, 0.992, 1.43, 1.95, 0.00),
    (0.83, 0.997, 0.53, 1, 0.25),
    (1.27, 0.990, 0.68, 1.59, 0.25),
    (0.75, 0.988, 0.35, 2.32, 0.25),
    (1.53, 0.681, 0.61, 3.33, 0.50),
    (1.09, 0.971, 0.40, 7.04, 0.50),
    (0.69, 0.687, 0.09, 4.63, 0.50),
    (1.18, 0.988, 0.01, 18.2, 0.00),
    (0.69, 0.814, 0.14, 10.1, 0.25),
)
_SLOW = (
    (1.30, 0.978, 1.07, 2.24, 0.00),
    (1.35, 0.999, 1.12, 0.763, 0.00),
    (0.60, 0.995, 0.16, 2.17, 0.00),
    (0.46, 0.989, 0.09, 1.01, 0.00),
    (0.98, 0.834, 0.46, 1.47, 1.50),
    (0.83, 0.695, 0.27, 4.35, 0.00),
    (0.40, 0.888, 0.80, 1.53, 0.25),
    (1.12, 0.929, 0.60, 7.18, 0.00),
    (0.81, 0.726, 0.36, 7.71, 2.00),
)
_DEEP = (
    (0.76, 0.766, 0.45, 0.0163, 0.00),
    (0.92, 0.992, 0.91, 0.733, 0.00),
    (1.22, 0.991, 1.18, 0.454, 0.50),
    (0.94, 0.986, 0.65, 3.8, 0.00),
    (0.91, 0.999, -0.09, 1.48, 0.00),
    (0.97, 0.897, 0.70, 4.58, 0.75),
    (0.99, 0.978, 0.03, 6.2, 0.00),
    (0.79, 0.818, 0.15, 5.71, 0.50),
)
_STEADY = (
    (1.43, 0.988, 0.15, 4.1, 0.25),
    (0.72, 0.992, 0.45, 2.02, 0.50),
    (1.34, 0.943, 0.36, 3.59, 0.00),
    (0.87, 0.983, 0.36, 2.06, 0.25),
    (0.93, 0.505, 0.26, 3.71, 0.00),
    (0.49, 0.937, 0.09, 11.4, 0.00),
    (1.04, 0.830, 0.47, 25.5, 0.00),
    (1.11, 0.994, -0.04, 51.6, 0.50),
    (0.81, 0.585, 0.49, 27.6, 0.00),
)
_RESTART = (
    (0.85, 0.98, 0.96, 10.1, 0.25),
    (0.94, 1.00, 0.39, 5.6, 0.25),
    (0.93, 0.98, 0.53, 2.9, 0.00),
    (0.55, 0.99, 0.31, 1.25, 0.00),
    (0.79, 0.57, 0.43, 1.85, 0.25),
    (0.90, 0.92, 0.34, 4.0, 0.25),
    (0.84, 0.89, 0.64, 14.8, 0.25),
    (0.87, 0.97, 0.30, 20.0, 0.00),
    (1.32, 0.86, 0.52, 11.4, 0.25),
)
"""Unstable on purpose at its ends, which restarts a frame that is stuck."""
_POSITIVE_ROUNDS = ((_QUICK, 14), (_SLOW, 28), (_RESTART, 14), (_DEEP, 56))
"""Positivity alone pins the answer down, so these stay long at a low threshold."""
_SIGNED_ROUNDS = ((_STEADY, 14), (_RESTART, 14), (_STEADY, 20))
_DEPTH = 2.2
_PATIENCE = 5
_TUNED_STRENGTH = 2.15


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
    """Adds whole rounds. The worst case limits the pulse rate, so `auto` adds one beyond need.

    A search that fails may be anywhere, so the frame then starts again and leaves with what the
    learned steps make of it.
    """
    strength = float(torch.linalg.matrix_norm(batch.network.model, 2)) ** 2
    second = learned.steps[1]
    # The second clearing step measures the level of the whole frame, which step two expects.
    clear = Step(rate=0, floor=_NO_FLOOR, top=0, patience=MAX_PATIENCE, times=2)
    steps, again, choices = learned.steps, (clear, second, *learned.steps[1:]), [learned]
    for more in cycle(_search_rounds(strength, positive=learned.positive)):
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


def _search_rounds(strength: float, *, positive: bool) -> list[list[Step]]:
    """The rounds for a problem whose `G` has this largest eigenvalue, which limits a step."""
    size = min((_TUNED_STRENGTH / strength) ** 0.45, 1.2)
    return [
        [
            Step(
                rate=size * rate,
                decay=decay,
                carry=size * carry,
                width=width,
                floor=_NO_FLOOR,
                depth=_DEPTH,
                soft=soft,
                patience=_PATIENCE,
                times=times,
            )
            for rate, decay, carry, width, soft in rows
        ]
        for rows, times in (_POSITIVE_ROUNDS if positive else _SIGNED_ROUNDS)
    ]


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
    project = Step(width=_NO_FLOOR, floor=lowest)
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
