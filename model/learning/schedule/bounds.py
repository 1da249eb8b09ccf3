"""Limits on a trained core's work: fewer iterations, fewer non-zeros, and giving up early."""

from itertools import takewhile

import numpy as np
import torch

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.sl0 import Network, scalars_of
from sparserx.model.design import Core, Problem
from sparserx.model.design.schedule import GiveUp
from sparserx.model.learning.schedule.quantise import quantise_give_up

__all__ = ["learned_steps", "shortenings", "with_give_up"]

_GIVE_UP_MARGIN = 2
"""Unseen frames may be this much further from sparse than any that were tried."""
_NEARLY_SPARSE = 0.03
"""A frame with less in its residual always goes on. Noise leaves about 0.3."""


def learned_steps(core: Core) -> int:
    """How many steps come before the first that repeats."""
    return len(list(takewhile(lambda step: step.times == 1, core.steps)))


def shortenings(core: Core, iterations: int) -> list[Core]:
    """The ways to end within this many iterations, with the best for flagged frames first.

    A search that is cut off may be anywhere. Starting again, as the whole schedule does at its end,
    leaves such a frame with what the learned steps make of it, but takes time from the search.
    """
    cut = core.shortened(iterations)
    restarts = [number for number, step in enumerate(core.steps) if step.rate == 0]
    if not restarts or iterations >= core.iterations:
        return [cut]
    ending = [step.times for step in core.steps[restarts[0] :]]
    searched = core.order(max(iterations - sum(ending), 0))
    if not searched or searched[-1] <= learned_steps(core):
        return [cut]
    return [core.with_times([*np.bincount(searched, minlength=restarts[0]).tolist(), *ending]), cut]


@torch.no_grad()
def with_give_up(core: Core, problem: Problem, words: FloatArray) -> Core:
    """Ends frames that the learned steps leave much further from sparse than any of these.

    `words` are the (frames, outputs) words of frames that the core recovers. A schedule that has
    only its learned steps stays as it is.
    """
    after, schedule = learned_steps(core), core.schedule
    if after >= len(core.steps) or not len(words):
        return core
    network = Network.of(problem, schedule)
    state = network.start(torch.tensor(words))
    for scalars in scalars_of(schedule)[:after]:
        state, _ = network.advance(state, scalars).capped(schedule.most_nonzeros)
    unexplained = float((state.level / state.peak).nan_to_num(0, 0).max())
    rule = GiveUp(after=after, relative=max(_GIVE_UP_MARGIN * unexplained, _NEARLY_SPARSE))
    return core.replace(
        schedule=schedule.replace(give_up=rule), give_up=quantise_give_up(rule, core.positions)
    )
