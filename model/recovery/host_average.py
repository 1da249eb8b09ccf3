"""The posterior mean of a frame whose echoes are in doubt, by Gibbs sampling of their positions.

Near the noise, the likeliest positions are often wrong by one. The mean over likely positions has
the least error, and spreads an echo over the places where it may be.
"""

import math

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.recovery.host_search import Rules, Scratch, random
from sparserx.model.recovery.host_support import (
    SPANNED,
    Fit,
    add,
    amplitude,
    compiled,
    power,
    remove,
)

__all__ = ["average"]

_SWEEPS = 40
_NEGLIGIBLE = -12.0
"""A log probability, against the likeliest choice, that is not worth an exponential."""


@compiled
def average(fit: Fit, rules: Rules, scratch: Scratch, mean: FloatArray) -> None:
    """Add the mean amplitudes to `mean`. Each of a few slots holds a position, or -1 for none."""
    slots = scratch.kept[: min(max(fit.count[0], rules.expected) + 1, len(fit.positions))]
    for slot in range(len(slots)):
        slots[slot] = fit.positions[slot] if slot < fit.count[0] else -1
    share = 1 / (_SWEEPS * len(slots))
    for _ in range(_SWEEPS):
        for slot in range(len(slots)):
            _move(fit, rules, scratch, slots, slot)
            for echo in range(fit.count[0]):
                mean[fit.positions[echo]] += share * amplitude(fit, echo)


@compiled
def _move(fit: Fit, rules: Rules, scratch: Scratch, slots: IntArray, slot: int) -> None:
    before = slots[slot]
    for echo in range(fit.count[0]):
        if fit.positions[echo] == before:
            if power(amplitude(fit, echo)) > 4 * rules.doubt * abs(fit.room[len(fit.norms) + echo]):
                return
            remove(fit, echo)
            break
    after = _draw(fit, rules, scratch, len(slots) - fit.count[0])
    if after >= 0:
        add(fit, after)
    if after != before and rules.positive and not _all_positive(fit):
        if after >= 0:
            remove(fit, fit.count[0] - 1)
        if before >= 0:
            add(fit, before)
    else:
        slots[slot] = after


@compiled
def _draw(fit: Fit, rules: Rules, scratch: Scratch, free_slots: int) -> int:
    """A position for one more echo, or -1 for none, by its probability given the others."""
    weights, count, top = scratch.favour, fit.count[0], 0.0
    price = rules.prices[count + 1] - rules.prices[count]
    for n in range(len(weights)):
        match, room = fit.match[n], fit.room[n]
        usable = (room > SPANNED * fit.norms[n]) & ((match.real > 0) | (not rules.positive))
        weights[n] = rules.sharpness * (power(match) / room - price) if usable else -1e300
        top = max(top, weights[n])
    total = 0.0
    for n in range(len(weights)):
        if weights[n] - top > _NEGLIGIBLE:
            volume = fit.room[n] if rules.sharpness == 1 else math.sqrt(fit.room[n])
            total += math.exp(weights[n] - top) / volume
        weights[n] = total
    drawn = random(scratch.seed) * (total + free_slots * math.exp(-top))
    for n in range(len(weights)):
        if drawn < weights[n]:
            return n
    return -1


@compiled
def _all_positive(fit: Fit) -> bool:
    positive = True
    for echo in range(fit.count[0]):
        positive &= amplitude(fit, echo).real > 0
    return positive
