"""Completing a schedule: when frames may stop, and what hard frames do after the learned steps."""

from collections.abc import Iterator

import numpy as np
import torch

from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import MAX_STEPS, Schedule, Step
from sparserx.model.learning.schedule_channel import Batch, Channel
from sparserx.model.recovery.sl0 import State, converged, scalars_of

__all__ = ["SHORTEST_SEARCH", "exact_schedule", "fixed_schedule", "textbook_schedule"]

_SEARCH_STEPS, _SETTLE_STEPS = 36, 16
SHORTEST_SEARCH = _SEARCH_STEPS + _SETTLE_STEPS
"""The iterations in one lap of the search."""
_MOST_LAPS = 20
_VALIDATION_WORDS = 800_000
_NO_FLOOR = 1e-6
_USUAL_SHARE = 0.997
"""Without exact answers, a frame is flagged when its residual is larger than this share's."""
TAIL = dict(
    rate=1.0,
    decay=0.92,
    carry=0.6,
    w0=2.0,
    w1=12.0,
    depth=2.2,
    soft=0.25,
    r2=0.8,
    d2=0.6,
    c2=0.4,
    w2=5.0,
)


def exact_schedule(
    channel: Channel, steps: list[Step], ridge: float, options: CoreOptions
) -> Schedule:
    """Frames stop once their residual reaches the noise, and search on until it does."""
    batch = _validation(channel, ridge)
    echoes, outputs = channel.signal.prior.echoes, channel.outputs
    # The level of noise scatters from frame to frame, and more so with few outputs to average.
    margin = 1 + 3 / np.sqrt(2 * channel.signal.parts * max(outputs - echoes, 1))
    schedule = Schedule(
        steps=tuple(steps),
        iterations=len(steps),
        ridge=ridge,
        positive=batch.network.positive,
        most_echoes=min(2 * echoes + 2, max(outputs // 2, echoes), channel.signal.positions),
        tolerance=margin * _noise_level(channel, batch),
        relative_tolerance=10 ** (options.error_db / 20) / np.sqrt(outputs),
    )
    states = list(_run(batch, schedule, batch.start))
    final = channel.errors(batch, states[-1])
    target = batch.truth.abs().square().sum(dim=1) * 10 ** (options.error_db / 10)
    for index, state in enumerate(states):
        stopped = converged(schedule, state)
        error = channel.errors(batch, state)[stopped].sum()
        harmless = error <= max(1.1 * final[stopped].sum(), target[stopped].sum())
        steps[index] = steps[index].replace(may_stop=bool(harmless and stopped.any()))
    steps[-1] = steps[-1].replace(may_stop=True)
    schedule = schedule.replace(steps=tuple(steps))

    search = schedule.replace(steps=tuple(_search_lap()))
    if options.iterations == "auto":
        laps = _laps_needed(batch, search, states[-1])
    else:
        laps = (options.iterations - len(steps)) // SHORTEST_SEARCH
    if not laps:
        return schedule
    return schedule.replace(
        steps=schedule.steps + search.steps,
        repeat_from=len(steps),
        iterations=len(steps) + laps * SHORTEST_SEARCH,
    )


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
        positive=batch.network.positive,
        most_echoes=channel.signal.positions,
        tolerance=3 * _noise_level(channel, batch),
    )
    *_, last = _run(batch, schedule, batch.start)
    assert last.peak is not None
    unexplained = (last.level / last.peak).nan_to_num(0, 0) * (last.level > schedule.tolerance)
    return schedule.replace(relative_tolerance=float(unexplained.quantile(_USUAL_SHARE)))


def textbook_schedule(channel: Channel, options: CoreOptions) -> Schedule:
    """Mohimani, Babaie-Zadeh and Jutten's: three steps at each sigma, halved down to the noise."""
    batch = _validation(channel, 0)
    lowest = max(3 * _noise_level(channel, batch), 2.0 ** (5 - options.word_bits))
    halvings = max(int(np.ceil(np.log2(4 / lowest))), 1)
    most = MAX_STEPS if options.iterations == "auto" else min(options.iterations, MAX_STEPS)
    # The textbook's bell is exp(-|s|^2 / sigma^2), so its sigma is root two of ours.
    widths = [2 * 0.5 ** (step // 3) / np.sqrt(2) for step in range(min(3 * halvings, most - 2))]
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


def _run(batch: Batch, schedule: Schedule, state: State) -> Iterator[State]:
    """The state after each of the schedule's steps, with no frame stopping."""
    for step, scalars in zip(schedule.steps, scalars_of(schedule), strict=True):
        state = batch.network.advance(state, scalars.to(state.level), from_peak=step.from_peak)
        yield state


def _noise_level(channel: Channel, batch: Batch) -> float:
    """The mean of `|I| + |Q|` that noise alone leaves in the residual."""
    whitener = batch.network.whitener
    back = batch.network.model.to(whitener.dtype).mH @ whitener
    variances = ((back @ batch.noise) * back.conj()).real.sum(dim=1)
    return float((variances.clamp(min=0) * channel.signal.parts * 2 / np.pi).sqrt().mean())


def _search_lap() -> list[Step]:
    """Steps that free a frame from the wrong echoes, then steps that settle it.

    With a long memory the iteration is close to Douglas-Rachford splitting, which cannot rest
    while a residual is left. The threshold starts low, to let rival echoes in, and rises.
    """
    t = TAIL
    search = [
        Step(
            rate=t["rate"],
            decay=t["decay"],
            carry=t["carry"],
            width=width,
            floor=_NO_FLOOR,
            depth=t["depth"],
            soft=t["soft"],
        )
        for width in np.geomspace(t["w0"], t["w1"], _SEARCH_STEPS)
    ]
    settle = Step(
        rate=t["r2"], decay=t["d2"], carry=t["c2"], width=t["w2"], floor=_NO_FLOOR, depth=t["depth"]
    )
    return [*search, *[settle] * (_SETTLE_STEPS - 1), settle.replace(may_stop=True)]


def _laps_needed(batch: Batch, search: Schedule, state: State) -> int:
    """One more than the last lap that finishes any validation frame."""
    needed = 0
    for lap in range(1, _MOST_LAPS + 1):
        state = state.select(torch.nonzero(~converged(search, state))[:256, 0])
        if not len(state.level):
            break
        *_, state = _run(batch, search, state)
        if converged(search, state).any():
            needed = lap
    return min(needed + 1, _MOST_LAPS)
