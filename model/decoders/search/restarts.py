"""Finds the likeliest echoes of a frame: greedily, then by restarts if that leaves a misfit."""

import math
from typing import NamedTuple

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.decoders.search.support import (
    Fit,
    add,
    amplitude,
    compiled,
    keep_positive,
    load,
    loss,
    power,
    remove,
    strongest,
    weakest,
)

__all__ = [
    "CERTAIN",
    "NEAR_MISS",
    "WINDOW",
    "Frame",
    "Rules",
    "Scratch",
    "cost",
    "explains",
    "find",
    "in_doubt",
    "misfit",
    "new_scratch",
    "random",
]

_NOISE_SLACK = 4.0
"""A residual with up to this many times the stated noise power still counts as noise."""
CERTAIN = 1000.0
"""An echo this far above the noise is real, even when it is one more than expected."""
NEAR_MISS = 3.0
"""An echo that falls short by this much log probability is still worth averaging in."""
_STRAY = 10.0
"""A position that explains less than this was only a step on the way to the echoes."""
_LOCAL_ROUNDS = 16
"""Restarts for a frame that is explained, but perhaps not in the simplest way."""
_CROWDED = 1.5
"""An echo whose variance the others raise by this factor is not clearly apart from them."""
WINDOW = 10
"""Echoes within this many positions of each other are searched for together."""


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
    """Room for one thread's search. `even` and `favour` weight the positions that it may add."""

    even: FloatArray
    favour: FloatArray
    chances: FloatArray
    volumes: FloatArray
    best: IntArray
    kept: IntArray
    seed: IntArray


def new_scratch(positions: int, capacity: int) -> Scratch:
    choices = max(positions + 1, WINDOW**2)
    return Scratch(
        even=np.ones(positions),
        favour=np.ones(positions),
        chances=np.zeros(choices),
        volumes=np.zeros(choices),
        best=np.zeros(capacity, np.int64),
        kept=np.zeros(capacity, np.int64),
        seed=np.zeros(1, np.int64),
    )


@compiled
def random(seed: IntArray) -> float:
    """Uniform on [0, 1), from the 48-bit congruential generator."""
    seed[0] = (seed[0] * 0x5DEECE66D + 11) & ((1 << 48) - 1)
    return seed[0] * 0.5**48


@compiled
def _ridge(fit: Fit) -> float:
    """The part of the residual that is the prior's charge for large amplitudes."""
    total = 0.0
    for echo in range(fit.length[0]):
        total += power(amplitude(fit, echo))
    return total


@compiled
def misfit(fit: Fit, rules: Rules) -> float:
    """The noise power that the residual implies, over the stated one."""
    residual = fit.residual[0] - _ridge(fit)
    return max(residual / max(rules.outputs - fit.length[0], 1), 1.0)


@compiled
def explains(fit: Fit, rules: Rules) -> bool:
    """Whether these echoes leave only noise, and are too few to do so by chance."""
    return fit.length[0] <= rules.trusted and misfit(fit, rules) <= _NOISE_SLACK


@compiled
def cost(fit: Fit, rules: Rules) -> float:
    """Of the frame and these positions, with the noise as high as the residual says it is."""
    noise, count = misfit(fit, rules), fit.length[0]
    spread = max(rules.outputs - count, 0) * math.log(noise) + fit.log_volume[0]
    ridge = _ridge(fit)
    return (fit.residual[0] - ridge) / noise + ridge + spread + rules.prices[count]


@compiled
def in_doubt(fit: Fit, rules: Rules, scratch: Scratch) -> bool:
    """Whether an echo might lie elsewhere, or one that is expected was only just left out."""
    if weakest(fit)[1] < rules.doubt:
        return True
    if not 0 < fit.length[0] < min(rules.expected, len(fit.positions)):
        return False
    position = strongest(fit, scratch.even, rules.positive)
    return position >= 0 and rules.sharpness * _profit(fit, rules, position) > -NEAR_MISS


@compiled
def _profit(fit: Fit, rules: Rules, position: int) -> float:
    """How much one more echo, here, would lower the cost."""
    room, count = fit.room[position], fit.length[0]
    price = rules.prices[count + 1] - rules.prices[count] + math.log(max(room, 1.0))
    return power(fit.match[position]) / room - price


@compiled
def _grow(fit: Fit, rules: Rules, favour: FloatArray) -> None:
    """Add the echoes that are worth their price."""
    capacity = len(fit.positions)
    for left in range(3 * capacity, -1, -1):
        if rules.positive:
            keep_positive(fit)
        count = fit.length[0]
        position = strongest(fit, favour, rules.positive)
        if left == 0 or count == capacity or position < 0 or _profit(fit, rules, position) < 0:
            return
        add(fit, position)


@compiled
def _drop_one(fit: Fit, rules: Rules, most: int) -> bool:
    """Remove the weakest echo, if there are over `most` or it is not worth its price."""
    count = fit.length[0]
    if count == 0:
        return False
    echo, least = weakest(fit)
    noise = misfit(fit, rules)
    if count <= most:
        variance = abs(fit.room[len(fit.norms) + echo]) * noise
        price = rules.prices[count] - rules.prices[count - 1]
        if least > noise * CERTAIN or least > noise * (price - math.log(min(variance, 1.0))):
            return False
    remove(fit, echo)
    if rules.positive:
        keep_positive(fit)
    return True


@compiled
def _settled(fit: Fit, rules: Rules) -> bool:
    count = fit.length[0]
    spare = rules.outputs - count
    if count > rules.trusted or misfit(fit, rules) > 1.2 + 4 / math.sqrt(max(spare, 1)):
        return False
    return count <= rules.expected or weakest(fit)[1] > CERTAIN


@compiled
def _extend(
    fit: Fit, guide: Fit, frame: Frame, rules: Rules, scratch: Scratch, count: int, attempt: int
) -> None:
    """Grow a fit from the first `count` kept positions. Even attempts follow the guide."""
    favour = scratch.favour if attempt else scratch.even
    if rules.guided and attempt % 2 == 0:
        load(guide, frame.guide_matches, 0.0, scratch.kept, count)
        _grow(guide, rules, favour)
        count, favour = 0, scratch.even
        for echo in range(guide.length[0]):
            if loss(guide, echo) > _STRAY:
                scratch.kept[count] = guide.positions[echo]
                count += 1
    load(fit, frame.matches, frame.energy, scratch.kept, count)
    _grow(fit, rules, favour)


@compiled
def _suspect(fit: Fit, rules: Rules, seed: IntArray) -> int:
    """At random, the position of an echo that others nearly stand in for, or -1 for none."""
    size, found, seen = len(fit.norms), -1, 0
    weak = rules.doubt * (30 if fit.length[0] <= rules.expected else 3000)
    for echo in range(fit.length[0]):
        position, variance = fit.positions[echo], abs(fit.room[size + echo])
        crowded = variance * fit.norms[position] > _CROWDED
        if crowded and loss(fit, echo) < weak:
            seen += 1
            if random(seed) * seen < 1:
                found = position
    return found


@compiled
def _shake(fit: Fit, scratch: Scratch, centre: int) -> int:
    """Keep some of the fit's positions, and steer the next attempt off the others.

    It drops those around `centre` and plants a new one there, or with -1, drops any.
    """
    size, seed = len(scratch.favour), scratch.seed
    for n in range(size):
        scratch.favour[n] = 0.3 + random(seed)
    count, share = 0, random(seed)
    reach = 2 + share * WINDOW
    for echo in range(fit.length[0]):
        position = fit.positions[echo]
        if random(seed) < share if centre < 0 else abs(position - centre) > reach:
            scratch.kept[count] = position
            count += 1
        else:
            scratch.favour[position] *= random(seed)
    if centre >= 0:
        planted = int(centre + 0.5 + reach * (random(seed) - random(seed)))
        scratch.kept[count] = min(max(planted, 0), size - 1)
        count += 1
    return count


@compiled
def find(fit: Fit, guide: Fit, frame: Frame, rules: Rules, scratch: Scratch) -> None:
    """Leave the likeliest echoes found in `fit`."""
    best_cost, best_count, patience, explained = 1e300, np.int64(0), 1, False
    kept, attempt, failures = np.int64(0), np.int64(0), 0
    while failures < patience:
        _extend(fit, guide, frame, rules, scratch, kept, attempt)
        while _drop_one(fit, rules, len(fit.positions)):
            pass
        clear = _settled(fit, rules) and _suspect(fit, rules, scratch.seed) < 0
        if clear and (attempt == 0 or cost(fit, rules) < best_cost + 0.1):
            return
        failures += 1
        while True:
            present = cost(fit, rules)
            if present < best_cost - 0.1:
                best_cost, best_count, failures = present, fit.length[0], 0
                explained = explains(fit, rules)
                patience = rules.rounds
                if explained:
                    patience = _LOCAL_ROUNDS * (1 if _settled(fit, rules) else 4)
                for echo in range(best_count):
                    scratch.best[echo] = fit.positions[echo]
            if not _drop_one(fit, rules, rules.expected):
                break
        centre = np.int64(-1)
        if explained:
            load(fit, frame.matches, frame.energy, scratch.best, best_count)
            centre = _suspect(fit, rules, scratch.seed)
        kept = _shake(fit, scratch, centre)
        attempt += 1
    load(fit, frame.matches, frame.energy, scratch.best, best_count)
