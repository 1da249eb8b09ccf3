"""The posterior mean of a frame whose echoes are in doubt, by Gibbs sampling of their positions.

Near the noise, the likeliest positions are often wrong by one. The mean over likely positions has
the least error, and spreads an echo over the places where it may be.
"""

import math

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.decoders.search.restarts import WINDOW, Rules, Scratch, random
from sparserx.model.decoders.search.support import (
    Fit,
    add,
    amplitude,
    compiled,
    gain,
    loss,
    power,
    remove,
)

__all__ = ["average"]

_SETTLING_SWEEPS = 8
_SWEEPS = 40
_NEGLIGIBLE = -20.0
"""A log probability, against the likeliest choice, that is not worth an exponential."""


@compiled
def average(fit: Fit, rules: Rules, scratch: Scratch, mean: FloatArray) -> None:
    """Add the mean amplitudes to `mean`."""
    slots = scratch.kept[: min(max(fit.length[0], rules.expected) + 1, len(fit.positions))]
    for sweep in range(_SETTLING_SWEEPS + _SWEEPS):
        if rules.guided:
            for start in range(-int(random(scratch.seed) * WINDOW), len(mean), WINDOW):
                stop = min(start + WINDOW, len(mean))
                _move_pair(fit, rules, scratch, max(start, 0), stop, len(slots))
        _deal(fit, scratch, slots)
        share = (sweep >= _SETTLING_SWEEPS) / (_SWEEPS * len(slots))
        for slot in range(len(slots)):
            _move_one(fit, rules, scratch, slots[slot], len(slots))
            for echo in range(fit.length[0]):
                mean[fit.positions[echo]] += share * amplitude(fit, echo)


@compiled
def _deal(fit: Fit, scratch: Scratch, slots: IntArray) -> None:
    """Shuffle the fit's positions into the slots, with -1 in the empty ones."""
    for slot in range(len(slots)):
        other = int(random(scratch.seed) * (slot + 1))
        slots[slot] = slots[other]
        slots[other] = fit.positions[slot] if slot < fit.length[0] else -1


@compiled
def _move_one(fit: Fit, rules: Rules, scratch: Scratch, before: int, slots: int) -> None:
    """Draw one slot's position, or none, given all the other echoes."""
    size, chances, volumes = len(fit.norms), scratch.chances, scratch.volumes
    for echo in range(fit.length[0]):
        if fit.positions[echo] == before:
            if loss(fit, echo) > 4 * rules.doubt:
                return
            remove(fit, echo)
            break
    count = fit.length[0]
    price = rules.prices[count + 1] - rules.prices[count]
    price += math.log(slots - count) / rules.sharpness
    for n in range(size):
        taken = gain(fit.match[n], fit.room[n], fit.norms[n], rules.positive)
        chances[n], volumes[n] = taken - price if taken > 0 else -1e300, fit.room[n]
    chances[size], volumes[size] = 0, 1
    after, none = _draw(rules, scratch, size + 1), np.int64(-1)
    _exchange(fit, rules, (before, none), (after if after < size else none, none))


@compiled
def _move_pair(fit: Fit, rules: Rules, scratch: Scratch, start: int, stop: int, most: int) -> None:
    """Put one or two echoes in place of one or two in a window.

    Close echoes of a band-limited pulse can only split, merge or step aside together.
    """
    first = second = np.int64(-1)
    inside = 0
    for echo in range(fit.length[0]):
        position = fit.positions[echo]
        if start <= position < stop:
            inside += 1
            turn = random(scratch.seed) * inside
            if turn < 2:
                first, second = (position, first) if turn < 1 else (first, position)
    if random(scratch.seed) < 0.5:
        second = np.int64(-1)
    elif second < 0:
        return
    if first < 0:
        return
    for echo in range(fit.length[0] - 1, -1, -1):
        if fit.positions[echo] == first or fit.positions[echo] == second:
            remove(fit, echo)
            inside -= 1
    _weigh_pairs(fit, rules, scratch, start, stop, inside, most)
    one, other = divmod(_draw(rules, scratch, (stop - start) ** 2), stop - start)
    drawn = (start + one, start + other if other != one else -1)
    _exchange(fit, rules, (first, second), drawn if one >= 0 else (first, second))


@compiled
def _weigh_pairs(
    fit: Fit, rules: Rules, scratch: Scratch, start: int, stop: int, stayed: int, most: int
) -> None:
    """Fill a square table: single echoes on its diagonal, and pairs above it."""
    count, width = fit.length[0], stop - start
    # Each choice is weighted by the chance that a move back would pick its echoes.
    single = rules.prices[count + 1] + math.log(stayed + 1) / rules.sharpness
    double = rules.prices[min(count + 2, most)]
    double += math.log((stayed + 1) * (stayed + 2) / 2) / rules.sharpness
    for n in range(width**2):
        scratch.chances[n] = -1e300
    for one in range(start, stop):
        match, room, cell = fit.match[one], fit.room[one], (one - start) * width - start
        taken = gain(match, room, fit.norms[one], False)
        if taken > 0 and not (rules.positive and match.real <= 0):
            scratch.chances[cell + one], scratch.volumes[cell + one] = taken - single, room
        for other in range(one + 1, stop if taken > 0 and count + 2 <= most else 0):
            overlap = fit.gram[one, other]
            for echo in range(count):
                overlap -= fit.basis[echo, one].conjugate() * fit.basis[echo, other]
            left_match = fit.match[other] - overlap.conjugate() * match / room
            left_room = fit.room[other] - power(overlap) / room
            more = gain(left_match, left_room, fit.norms[other], rules.positive)
            if more > 0 and not (
                rules.positive and (overlap * left_match / left_room - match).real > 0
            ):
                scratch.chances[cell + other] = taken + more - double
                scratch.volumes[cell + other] = room * left_room


@compiled
def _draw(rules: Rules, scratch: Scratch, choices: int) -> int:
    """One of the choices, each as likely as `(exp(chance) / volume) ** sharpness`, or -1."""
    chances, top, total = scratch.chances, -1e200, 0.0
    for n in range(choices):
        top = max(top, chances[n])
    for n in range(choices):
        exponent = rules.sharpness * (chances[n] - top)
        if exponent > _NEGLIGIBLE:
            volume = scratch.volumes[n]
            total += math.exp(exponent) / (volume if rules.sharpness == 1 else math.sqrt(volume))
        chances[n] = total
    drawn = random(scratch.seed) * total
    for n in range(choices):
        if drawn < chances[n]:
            return n
    return -1


@compiled
def _exchange(fit: Fit, rules: Rules, removed: tuple[int, int], drawn: tuple[int, int]) -> None:
    """Add the drawn positions, or the removed ones again if an amplitude would turn negative."""
    count = fit.length[0]
    for positions in (drawn, removed):
        while fit.length[0] > count:
            remove(fit, fit.length[0] - 1)
        for position in positions:
            if position >= 0:
                add(fit, position)
        allowed = True
        for echo in range(fit.length[0] if rules.positive else 0):
            allowed &= amplitude(fit, echo).real > 0
        if allowed:
            return
