"""Turns a prior into the prices and the effort of the host decoder's search."""

import math

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.search.restarts import Rules
from sparserx.model.design import Prior

__all__ = ["GUIDED_COHERENCE", "is_large_and_easy", "search_rules"]

GUIDED_COHERENCE = 0.5
"""Columns more alike than this lead a greedy search astray."""
_SURPRISE = math.log(20)
"""How much less likely each echo beyond the expected number makes a frame."""
_SEARCH_WORK = 5e8
"""Multiplications that fruitless restarts may spend on one frame."""


def search_rules(prior: Prior, outputs: int, positions: int, *, strong: int, alike: float) -> Rules:
    """`strong` measurements lie well above the noise, and nearest columns correlate by `alike`."""
    expected = _expected(prior, positions)
    capacity = max(outputs - max(2, outputs // 8), min(expected, outputs))
    capacity = min(capacity, 4 * expected + 16, positions)
    # Restarts are worth most where outputs are few, and there they also cost least.
    wanted = max(2000 * _difficulty(prior, outputs, positions) ** 8, 30)
    if outputs < 1.5 * expected:
        # So many wrong answers fit that finding the right one would not tell it from them.
        wanted = 30
    rounds = min(wanted, _SEARCH_WORK / (capacity**2 * positions), 5 * positions**2)
    sharpness = 1.0 if prior.amplitudes == "complex" else 0.5
    return Rules(
        outputs=outputs,
        expected=expected,
        trusted=min(max(expected + 1, int(0.55 * strong)), outputs - 1),
        prices=_log_odds(prior, positions, capacity) / sharpness,
        positive=prior.amplitudes == "positive",
        guided=alike > GUIDED_COHERENCE,
        rounds=max(int(rounds), 2),
        sharpness=sharpness,
        doubt=15 / sharpness / max(1 - alike**2, 0.01) ** 1.5,
    )


def is_large_and_easy(prior: Prior, outputs: int, positions: int) -> bool:
    """Whether taking many echoes at a time would usually work, and be faster."""
    large = _expected(prior, positions) * positions >= 1500
    return large and outputs <= positions and _difficulty(prior, outputs, positions) < 0.6


def _difficulty(prior: Prior, outputs: int, positions: int) -> float:
    """About 1 where convex solvers fail on half of the frames."""
    expected = _expected(prior, positions)
    needed = expected * math.log(max(positions / expected, 2))
    return needed * (1.25 if prior.amplitudes == "signed" else 1) / outputs


def _expected(prior: Prior, positions: int) -> int:
    if prior.sparsity is None:
        return min(prior.echoes, positions)
    mean = positions * (1 - prior.sparsity)
    return min(math.ceil(mean + 2 * math.sqrt(mean * prior.sparsity)), positions)


def _log_odds(prior: Prior, positions: int, capacity: int) -> FloatArray:
    """Minus the log probability of a given set of 0, 1, 2, ... positions, against the empty set."""
    count = np.arange(capacity)
    if prior.sparsity is None:
        # Half of all frames have the expected number of echoes, and the rest any number below it.
        steps = np.log((positions - count) / (count + 1)) + _SURPRISE * (count >= prior.echoes)
        steps -= math.log(prior.echoes) * (count == prior.echoes - 1)
    else:
        steps = np.full(capacity, math.log(max(prior.sparsity, 1e-3) / (1 - prior.sparsity)))
    # Positive amplitudes are twice as dense on the half that they cover.
    steps = steps - math.log(2) * (prior.amplitudes == "positive")
    return np.concatenate([[0], np.cumsum(steps)])
