"""The compiled search for the few echoes that explain a frame best.

It has three parts: a least-squares fit that gains or loses one echo at a time, a greedy search
with restarts, and an average over likely positions for frames in doubt. They share this file
because numba's cache notices changes only in the file of the function that Python calls.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.compiled import njit

__all__ = [
    "CERTAIN",
    "NEAR_MISS",
    "OPTIONS",
    "Rules",
    "compiled",
    "decode_block",
    "new_fit",
    "new_scratch",
]

# Kernels allocate nothing, so they can do without reference counts, which cost as much as the sums.
OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
compiled = njit(**OPTIONS, **_NO_WRAPPERS)
"""For functions that only compiled code calls."""

_SPANNED = 1e-13
"""A column with less than this share of its power outside the fit adds only rounding error."""
_POSITION_MASK = (1 << 24) - 1
_NOISE_SLACK = 4.0
"""A residual with up to this many times the stated noise power still counts as noise."""
CERTAIN = 1000.0
"""An echo this far above the noise is real, even when it is one more than expected."""
NEAR_MISS = 3.0
"""An echo that falls short by this much log probability is still worth averaging in."""
_MIN_GUIDE_GAIN = 10.0
"""A position that explains less than this was only a step on the way to the echoes."""
_LOCAL_ROUNDS = 16
"""Restarts for a frame that is explained, but perhaps not in the simplest way."""
_CROWDED = 1.5
"""An echo whose variance the others raise by this factor is not clearly apart from them."""
_WINDOW = 10
"""Echoes within this many positions of each other are searched for together."""
_SETTLING_SWEEPS = 8
_SWEEPS = 40
_NEGLIGIBLE = -20.0
"""A log probability, against the likeliest choice, that is not worth an exponential."""


class Fit(NamedTuple):
    """A least-squares fit of a few echoes, in units where the noise is white, with power 1.

    It keeps an orthonormal basis of its echoes' columns, as the basis's inner products with every
    column. Each array over positions goes on with one more entry for each echo in the fit, since
    the same update then keeps the echoes' amplitudes and variances too.
    """

    gram: FloatArray
    norms: FloatArray
    """The Gram matrix's diagonal."""
    basis: FloatArray
    match: FloatArray
    """Each column's inner product with the residual, then the echoes' amplitudes."""
    unspanned: FloatArray
    """Each column's power outside the fit, then minus the amplitudes' variances."""
    feasible: FloatArray
    """The last amplitudes that were all positive."""
    positions: IntArray
    length: IntArray
    """One number, as are the next two: how many echoes the fit has."""
    residual: FloatArray
    log_volume: FloatArray
    """The log determinant of the echoes' Gram matrix."""


def new_fit(gram: FloatArray, capacity: int) -> Fit:
    """Arrays for a fit of up to `capacity` echoes."""
    width = len(gram) + capacity
    return Fit(
        gram=gram,
        norms=gram.diagonal().real.copy(),
        basis=np.zeros((capacity + 1, width), gram.dtype),
        match=np.zeros(width, gram.dtype),
        unspanned=np.zeros(width),
        feasible=np.zeros(capacity),
        positions=np.zeros(capacity, np.int64),
        length=np.zeros(1, np.int64),
        residual=np.zeros(1),
        log_volume=np.zeros(1),
    )


class Rules(NamedTuple):
    """What the prior says. A cost is a negative log probability, in units of residual energy."""

    outputs: int
    expected: int
    trusted: int
    """More echoes than this could fit a frame by chance."""
    penalties: FloatArray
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
    """Arrays for one thread's search. `even` and `weights` weight the positions that it may add."""

    even: FloatArray
    weights: FloatArray
    log_odds: FloatArray
    volumes: FloatArray
    best: IntArray
    kept: IntArray
    seed: IntArray


def new_scratch(positions: int, capacity: int) -> Scratch:
    choices = max(positions + 1, _WINDOW**2)
    return Scratch(
        even=np.ones(positions),
        weights=np.ones(positions),
        log_odds=np.zeros(choices),
        volumes=np.zeros(choices),
        best=np.zeros(capacity, np.int64),
        kept=np.zeros(capacity, np.int64),
        seed=np.zeros(1, np.int64),
    )


@njit(**OPTIONS, nogil=True, cache=True)
def decode_block(
    views: FloatArray,
    fit: Fit,
    guide: Fit,
    rules: Rules,
    scratch: Scratch,
    unit: float,
    echoes: FloatArray,
    failures: FloatArray,
) -> None:
    """Add each frame's echoes, times `unit`, to `echoes`. Note the cost and misfit of a failure.

    A row of `views` is the whitened frame, its inner products with the columns, then the guide's.
    """
    outputs, size = rules.outputs, len(fit.norms)
    for index in range(len(views)):
        view, found, energy = views[index], echoes[index], 0.0
        for n in range(outputs):
            energy += power(view[n])
        # Every frame has the same random numbers, so its result does not depend on its neighbours.
        scratch.seed[0] = 1
        find(fit, guide, Frame(view[outputs:], energy, view[-size:]), rules, scratch)
        count = fit.length[0]
        if not explains(fit, rules):
            # A long search finds some fit of many echoes by luck, so those must win by a margin.
            failures[index, 0] = cost(fit, rules) + outputs * (count > rules.trusted)
            failures[index, 1] = misfit(fit, rules)
        elif in_doubt(fit, rules, scratch):
            average(fit, rules, scratch, found)
            for n in range(size):
                found[n] *= unit
            continue
        for echo in range(count):
            found[fit.positions[echo]] = unit * amplitude(fit, echo)


# The least-squares fit.


@compiled
def power(value: Any) -> float:
    return value.real * value.real + value.imag * value.imag


@compiled
def gain(match: Any, unspanned: float, norm: float, positive: bool) -> float:
    """What one more echo would take off the residual, or zero if it cannot be added."""
    usable = (unspanned > _SPANNED * norm) & ((match.real > 0) | (not positive))
    return power(match) / unspanned if usable else 0.0


@compiled
def amplitude(fit: Fit, echo: int) -> Any:
    return fit.match[len(fit.norms) + echo]


@compiled
def load(fit: Fit, matches: FloatArray, energy: float, positions: IntArray, count: int) -> None:
    """Start again, on a frame with these inner products, from the first `count` positions."""
    for n in range(len(fit.norms)):
        fit.match[n] = matches[n]
    for n in range(len(fit.norms)):
        fit.unspanned[n] = fit.norms[n]
    fit.length[0], fit.residual[0], fit.log_volume[0] = 0, energy, 0.0
    for echo in range(count):
        position = positions[echo]
        if fit.unspanned[position] > _SPANNED * fit.norms[position]:
            add(fit, position)


@compiled
def add(fit: Fit, position: int) -> None:
    size, count = len(fit.norms), fit.length[0]
    width = size + count + 1
    row, column, match, unspanned = fit.basis[count], fit.gram[position], fit.match, fit.unspanned
    for n in range(size):
        row[n] = column[n]
    for echo in range(count):
        row[size + echo] = fit.basis[echo, width - 1] = 0
    row[width - 1], match[width - 1], unspanned[width - 1] = -1, 0, 0
    for echo in range(count):
        other = fit.basis[echo]
        overlap = other[position].conjugate()
        for n in range(width):
            row[n] -= overlap * other[n]
    scale = 1 / math.sqrt(unspanned[position])
    step = match[position] * scale
    fit.log_volume[0] += math.log(unspanned[position])
    for n in range(width):
        value = row[n] * scale
        row[n] = value
        match[n] -= value.conjugate() * step
        unspanned[n] -= power(value)
    match[position] = unspanned[position] = 0
    fit.positions[count], fit.feasible[count], fit.length[0] = position, 0, count + 1
    fit.residual[0] -= power(step)


@compiled
def remove(fit: Fit, echo: int) -> None:
    """Reflect the basis so that only its last row needs this echo. The last echo fills the gap."""
    size, last = len(fit.norms), fit.length[0] - 1
    own, width = size + echo, size + last + 1
    lost, final, match, unspanned = fit.basis[-1], fit.basis[last], fit.match, fit.unspanned
    for n in range(width):
        lost[n] = 0
    for i in range(last + 1):
        row = fit.basis[i]
        weight = row[own].conjugate()
        for n in range(width):
            lost[n] += weight * row[n]
    variance = lost[own].real
    scale = 1 / math.sqrt(variance)
    step, tail = match[own] * scale, abs(final[own])
    phase = final[own].conjugate() / tail if tail > 0 else 1.0
    for n in range(width):
        value = lost[n] * scale
        match[n] -= value.conjugate() * step
        unspanned[n] += power(value)
        lost[n] = value + phase * final[n]
    for i in range(last):
        row = fit.basis[i]
        weight = row[own] * (scale / (1 + tail * scale))
        for n in range(width):
            row[n] -= weight * lost[n]
        row[own] = row[width - 1]
    match[own], unspanned[own] = match[width - 1], unspanned[width - 1]
    fit.positions[echo], fit.feasible[echo] = fit.positions[last], fit.feasible[last]
    fit.length[0] = last
    fit.residual[0] += power(step)
    fit.log_volume[0] += math.log(variance)


@compiled
def strongest(fit: Fit, weights: FloatArray, positive: bool) -> int:
    """The position that would take most off the residual, after weighting by `weights`."""
    best: Any = 0
    for n in range(len(fit.norms)):
        score = weights[n] * gain(fit.match[n], fit.unspanned[n], fit.norms[n], positive)
        # Positive floats order as their bits do, and an integer maximum is vectorised.
        best = max(best, np.float64(score).view(np.int64) & ~_POSITION_MASK | n)
    return best & _POSITION_MASK if best > _POSITION_MASK else -1


@compiled
def loss(fit: Fit, echo: int) -> float:
    """What removing this echo would add to the residual."""
    own = len(fit.norms) + echo
    return power(fit.match[own]) / abs(fit.unspanned[own])


@compiled
def weakest(fit: Fit) -> tuple[int, float]:
    """The echo that the fit would miss least, and its loss."""
    found, least = -1, 1e300
    for echo in range(fit.length[0]):
        lost = loss(fit, echo)
        if lost < least:
            found, least = echo, lost
    return found, least


@compiled
def keep_positive(fit: Fit) -> None:
    """Move from the last feasible amplitudes towards the fit's, dropping each that reaches zero.

    This is the inner step of Lawson and Hanson's non-negative least squares.
    """
    while True:
        first, reach = -1, 2.0
        for echo in range(fit.length[0]):
            target, start = amplitude(fit, echo).real, fit.feasible[echo]
            if target <= 0:
                share = start / (start - target) if start > 0 else 0.0
                if share < reach:
                    first, reach = echo, share
        for echo in range(fit.length[0]):
            gap = amplitude(fit, echo).real - fit.feasible[echo]
            fit.feasible[echo] += min(reach, 1.0) * gap
        if first < 0:
            return
        remove(fit, first)


# The search: greedy, and then by restarts if that leaves a misfit.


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
    return (fit.residual[0] - ridge) / noise + ridge + spread + rules.penalties[count]


@compiled
def in_doubt(fit: Fit, rules: Rules, scratch: Scratch) -> bool:
    """Whether an echo might lie elsewhere, or one that is expected was only just left out."""
    if weakest(fit)[1] < rules.doubt:
        return True
    if not 0 < fit.length[0] < min(rules.expected, len(fit.positions)):
        return False
    position = strongest(fit, scratch.even, rules.positive)
    return position >= 0 and rules.sharpness * _net_gain(fit, rules, position) > -NEAR_MISS


@compiled
def _net_gain(fit: Fit, rules: Rules, position: int) -> float:
    """How much one more echo, here, would lower the cost."""
    unspanned, count = fit.unspanned[position], fit.length[0]
    penalty = rules.penalties[count + 1] - rules.penalties[count] + math.log(max(unspanned, 1.0))
    return power(fit.match[position]) / unspanned - penalty


@compiled
def _grow(fit: Fit, rules: Rules, weights: FloatArray) -> None:
    """Add the echoes that explain more than their penalty."""
    capacity = len(fit.positions)
    for left in range(3 * capacity, -1, -1):
        if rules.positive:
            keep_positive(fit)
        count = fit.length[0]
        position = strongest(fit, weights, rules.positive)
        if left == 0 or count == capacity or position < 0 or _net_gain(fit, rules, position) < 0:
            return
        add(fit, position)


@compiled
def _drop_one(fit: Fit, rules: Rules, most: int) -> bool:
    """Remove the weakest echo, if there are over `most` or it explains less than its penalty."""
    count = fit.length[0]
    if count == 0:
        return False
    echo, least = weakest(fit)
    noise = misfit(fit, rules)
    if count <= most:
        variance = abs(fit.unspanned[len(fit.norms) + echo]) * noise
        penalty = rules.penalties[count] - rules.penalties[count - 1]
        if least > noise * CERTAIN or least > noise * (penalty - math.log(min(variance, 1.0))):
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
    weights = scratch.weights if attempt else scratch.even
    if rules.guided and attempt % 2 == 0:
        load(guide, frame.guide_matches, 0.0, scratch.kept, count)
        _grow(guide, rules, weights)
        count, weights = 0, scratch.even
        for echo in range(guide.length[0]):
            if loss(guide, echo) > _MIN_GUIDE_GAIN:
                scratch.kept[count] = guide.positions[echo]
                count += 1
    load(fit, frame.matches, frame.energy, scratch.kept, count)
    _grow(fit, rules, weights)


@compiled
def _ambiguous_position(fit: Fit, rules: Rules, seed: IntArray) -> int:
    """At random, the position of an echo that others nearly stand in for, or -1 for none."""
    size, found, seen = len(fit.norms), -1, 0
    weak = rules.doubt * (30 if fit.length[0] <= rules.expected else 3000)
    for echo in range(fit.length[0]):
        position, variance = fit.positions[echo], abs(fit.unspanned[size + echo])
        crowded = variance * fit.norms[position] > _CROWDED
        if crowded and loss(fit, echo) < weak:
            seen += 1
            if random(seed) * seen < 1:
                found = position
    return found


@compiled
def _perturb(fit: Fit, scratch: Scratch, centre: int) -> int:
    """Keep some of the fit's positions, and steer the next attempt off the others.

    It drops those around `centre` and adds a new one there, or with -1, drops any.
    """
    size, seed = len(scratch.weights), scratch.seed
    for n in range(size):
        scratch.weights[n] = 0.3 + random(seed)
    count, share = 0, random(seed)
    reach = 2 + share * _WINDOW
    for echo in range(fit.length[0]):
        position = fit.positions[echo]
        if random(seed) < share if centre < 0 else abs(position - centre) > reach:
            scratch.kept[count] = position
            count += 1
        else:
            scratch.weights[position] *= random(seed)
    if centre >= 0:
        added = int(centre + 0.5 + reach * (random(seed) - random(seed)))
        scratch.kept[count] = min(max(added, 0), size - 1)
        count += 1
    return count


@compiled
def find(fit: Fit, guide: Fit, frame: Frame, rules: Rules, scratch: Scratch) -> None:
    """Leave the likeliest echoes found in `fit`."""
    best_cost, best_count, max_failures, explained = 1e300, np.int64(0), 1, False
    kept, attempt, failures = np.int64(0), np.int64(0), 0
    while failures < max_failures:
        _extend(fit, guide, frame, rules, scratch, kept, attempt)
        while _drop_one(fit, rules, len(fit.positions)):
            pass
        clear = _settled(fit, rules) and _ambiguous_position(fit, rules, scratch.seed) < 0
        if clear and (attempt == 0 or cost(fit, rules) < best_cost + 0.1):
            return
        failures += 1
        while True:
            present = cost(fit, rules)
            if present < best_cost - 0.1:
                best_cost, best_count, failures = present, fit.length[0], 0
                explained = explains(fit, rules)
                max_failures = rules.rounds
                if explained:
                    max_failures = _LOCAL_ROUNDS * (1 if _settled(fit, rules) else 4)
                for echo in range(best_count):
                    scratch.best[echo] = fit.positions[echo]
            if not _drop_one(fit, rules, rules.expected):
                break
        centre = np.int64(-1)
        if explained:
            load(fit, frame.matches, frame.energy, scratch.best, best_count)
            centre = _ambiguous_position(fit, rules, scratch.seed)
        kept = _perturb(fit, scratch, centre)
        attempt += 1
    load(fit, frame.matches, frame.energy, scratch.best, best_count)


# The average, by Gibbs sampling. Near the noise, the likeliest positions are often wrong by one.
# The mean over likely positions has the least error, and spreads an echo over where it may be.


@compiled
def average(fit: Fit, rules: Rules, scratch: Scratch, mean: FloatArray) -> None:
    """Add the mean amplitudes to `mean`."""
    slots = scratch.kept[: min(max(fit.length[0], rules.expected) + 1, len(fit.positions))]
    for sweep in range(_SETTLING_SWEEPS + _SWEEPS):
        if rules.guided:
            for start in range(-int(random(scratch.seed) * _WINDOW), len(mean), _WINDOW):
                stop = min(start + _WINDOW, len(mean))
                _move_pair(fit, rules, scratch, max(start, 0), stop, len(slots))
        _shuffle(fit, scratch, slots)
        share = (sweep >= _SETTLING_SWEEPS) / (_SWEEPS * len(slots))
        for slot in range(len(slots)):
            _move_one(fit, rules, scratch, slots[slot], len(slots))
            for echo in range(fit.length[0]):
                mean[fit.positions[echo]] += share * amplitude(fit, echo)


@compiled
def _shuffle(fit: Fit, scratch: Scratch, slots: IntArray) -> None:
    """Shuffle the fit's positions into the slots, with -1 in the empty ones."""
    for slot in range(len(slots)):
        other = int(random(scratch.seed) * (slot + 1))
        slots[slot] = slots[other]
        slots[other] = fit.positions[slot] if slot < fit.length[0] else -1


@compiled
def _move_one(fit: Fit, rules: Rules, scratch: Scratch, before: int, slots: int) -> None:
    """Draw one slot's position, or none, given all the other echoes."""
    size, log_odds, volumes = len(fit.norms), scratch.log_odds, scratch.volumes
    for echo in range(fit.length[0]):
        if fit.positions[echo] == before:
            if loss(fit, echo) > 4 * rules.doubt:
                return
            remove(fit, echo)
            break
    count = fit.length[0]
    penalty = rules.penalties[count + 1] - rules.penalties[count]
    penalty += math.log(slots - count) / rules.sharpness
    for n in range(size):
        taken = gain(fit.match[n], fit.unspanned[n], fit.norms[n], rules.positive)
        log_odds[n], volumes[n] = taken - penalty if taken > 0 else -1e300, fit.unspanned[n]
    log_odds[size], volumes[size] = 0, 1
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
    single = rules.penalties[count + 1] + math.log(stayed + 1) / rules.sharpness
    double = rules.penalties[min(count + 2, most)]
    double += math.log((stayed + 1) * (stayed + 2) / 2) / rules.sharpness
    for n in range(width**2):
        scratch.log_odds[n] = -1e300
    for one in range(start, stop):
        match, unspanned, cell = fit.match[one], fit.unspanned[one], (one - start) * width - start
        taken = gain(match, unspanned, fit.norms[one], False)
        if taken > 0 and not (rules.positive and match.real <= 0):
            scratch.log_odds[cell + one], scratch.volumes[cell + one] = taken - single, unspanned
        for other in range(one + 1, stop if taken > 0 and count + 2 <= most else 0):
            overlap = fit.gram[one, other]
            for echo in range(count):
                overlap -= fit.basis[echo, one].conjugate() * fit.basis[echo, other]
            left_match = fit.match[other] - overlap.conjugate() * match / unspanned
            left_unspanned = fit.unspanned[other] - power(overlap) / unspanned
            more = gain(left_match, left_unspanned, fit.norms[other], rules.positive)
            if more > 0 and not (
                rules.positive and (overlap * left_match / left_unspanned - match).real > 0
            ):
                scratch.log_odds[cell + other] = taken + more - double
                scratch.volumes[cell + other] = unspanned * left_unspanned


@compiled
def _draw(rules: Rules, scratch: Scratch, choices: int) -> int:
    """One of the choices, each as likely as `(exp(log_odds) / volume) ** sharpness`, or -1."""
    log_odds, top, total = scratch.log_odds, -1e200, 0.0
    for n in range(choices):
        top = max(top, log_odds[n])
    for n in range(choices):
        exponent = rules.sharpness * (log_odds[n] - top)
        if exponent > _NEGLIGIBLE:
            volume = scratch.volumes[n]
            total += math.exp(exponent) / (volume if rules.sharpness == 1 else math.sqrt(volume))
        log_odds[n] = total
    drawn = random(scratch.seed) * total
    for n in range(choices):
        if drawn < log_odds[n]:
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
