"""Finds the likeliest echoes of a frame: greedily, then by restarts if that leaves a misfit."""

import math
from typing import NamedTuple

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.recovery.host_support import (
    Fit,
    add,
    amplitude,
    compiled,
    keep_positive,
    load,
    power,
    remove,
    strongest,
    weakest,
)

__all__ = ["Frame", "Rules", "Scratch", "cost", "find", "misfit", "random"]

NOISE_SLACK = 4.0
"""A residual with up to this many times the stated noise power still counts as noise."""
_CERTAIN = 1000.0
"""An echo this far above the noise is real, even when it is one more than expected."""
_FEW_ROUNDS = 4


class Rules(NamedTuple):
    """What the prior says. A cost is a negative log probability, in units of residual energy."""

    outputs: int
    expected: int
    trusted: int
    """More echoes than this could fit a frame by chance."""
    prices: FloatArray
    """The cost of a given set of 0, 1, 2, ... positions."""
    positive: bool
    guided: bool
    rounds: int
    """How many restarts in a row may fail before a frame is given up."""
    sharpness: float
    """Log probability for each unit of cost: a half for real data, and 1 for I/Q."""
    doubt: float
    """An echo that explains less than this might lie elsewhere."""


class Frame(NamedTuple):
    """Inner products with every column: of the whitened frame, and of the guide's view of it."""

    matches: FloatArray
    energy: float
    guide_matches: FloatArray


class Scratch(NamedTuple):
    even: FloatArray
    favour: FloatArray
    best: IntArray
    kept: IntArray
    seed: IntArray


@compiled
def random(seed: IntArray) -> float:
    """Uniform on [0, 1), from the 48-bit congruential generator."""
    seed[0] = (seed[0] * 0x5DEECE66D + 11) & ((1 << 48) - 1)
    return seed[0] * 0.5**48


@compiled
def misfit(fit: Fit, rules: Rules) -> float:
    """The noise power that the residual implies, over the stated one."""
    residual = fit.residual[0]
    for echo in range(fit.count[0]):
        residual -= power(amplitude(fit, echo))
    return max(residual / max(rules.outputs - fit.count[0], 1), 1.0)


@compiled
def cost(fit: Fit, rules: Rules) -> float:
    """Of the frame and these positions, with the noise as high as the residual says it is."""
    noise, count = misfit(fit, rules), fit.count[0]
    spread = max(rules.outputs - count, 0) * math.log(noise) + fit.log_volume[0]
    return fit.residual[0] / noise + spread + rules.prices[count]


@compiled
def _grow(fit: Fit, rules: Rules, favour: FloatArray) -> None:
    """Add the echoes that are worth their price."""
    capacity = len(fit.positions)
    for _ in range(3 * capacity):
        if rules.positive:
            keep_positive(fit)
        count = fit.count[0]
        position = strongest(fit, favour, rules.positive)
        if count == capacity or position < 0:
            return
        room = fit.room[position]
        gain = power(fit.match[position]) / room
        price = rules.prices[count + 1] - rules.prices[count]
        if gain < _CERTAIN and gain < price + math.log(max(room, 1.0)):
            return
        fit.feasible[count] = 0
        add(fit, position)


@compiled
def _drop_one(fit: Fit, rules: Rules, most: int) -> bool:
    """Remove the weakest echo, if there are over `most` or it is not worth its price."""
    count = fit.count[0]
    if count == 0:
        return False
    echo, loss = weakest(fit)
    noise = misfit(fit, rules)
    if count <= most:
        variance = abs(fit.room[len(fit.norms) + echo]) * noise
        price = rules.prices[count] - rules.prices[count - 1]
        if loss > noise * _CERTAIN or loss > noise * (price - math.log(min(variance, 1.0))):
            return False
    remove(fit, echo)
    if rules.positive:
        keep_positive(fit)
    return True


@compiled
def _settled(fit: Fit, rules: Rules) -> bool:
    count = fit.count[0]
    spare = rules.outputs - count
    if misfit(fit, rules) > 1.2 + 4 / math.sqrt(max(spare, 1)):
        return False
    return count <= rules.expected or (count <= rules.trusted and weakest(fit)[1] > _CERTAIN)


@compiled
def _extend(
    fit: Fit, guide: Fit, frame: Frame, rules: Rules, scratch: Scratch, count: int, attempt: int
) -> None:
    """Grow a fit from the first `count` kept positions. Even attempts follow the guide."""
    favour = scratch.favour if attempt else scratch.even
    positions = scratch.kept
    if rules.guided and attempt % 2 == 0:
        load(guide, frame.guide_matches, 0.0, positions, count)
        _grow(guide, rules, favour)
        positions, count, favour = guide.positions, guide.count[0], scratch.even
    load(fit, frame.matches, frame.energy, positions, count)
    _grow(fit, rules, favour)


@compiled
def _shake(fit: Fit, scratch: Scratch) -> int:
    """Keep a random part of the fit's positions, and steer the next attempt off the others."""
    for n in range(len(scratch.favour)):
        scratch.favour[n] = 0.3 + random(scratch.seed)
    count, share = 0, random(scratch.seed)
    for echo in range(fit.count[0]):
        if random(scratch.seed) < share:
            scratch.kept[count] = fit.positions[echo]
            count += 1
        else:
            scratch.favour[fit.positions[echo]] *= random(scratch.seed)
    return count


@compiled
def find(fit: Fit, guide: Fit, frame: Frame, rules: Rules, scratch: Scratch) -> None:
    """Leave the likeliest echoes found in `fit`."""
    best_cost, best_count, best_misfit = 1e300, np.int64(0), 1e300
    kept, attempt, failures = np.int64(0), np.int64(0), 0
    while failures < (rules.rounds if best_misfit > NOISE_SLACK else _FEW_ROUNDS):
        _extend(fit, guide, frame, rules, scratch, kept, attempt)
        while _drop_one(fit, rules, len(fit.positions)):
            pass
        if _settled(fit, rules):
            return
        failures += 1
        while True:
            present = cost(fit, rules)
            if present < best_cost - 0.1:
                best_cost, best_count, failures = present, fit.count[0], 0
                best_misfit = misfit(fit, rules) if best_count <= rules.trusted else 1e300
                for echo in range(best_count):
                    scratch.best[echo] = fit.positions[echo]
            if not _drop_one(fit, rules, rules.expected):
                break
        kept = _shake(fit, scratch)
        attempt += 1
    load(fit, frame.matches, frame.energy, scratch.best, best_count)
