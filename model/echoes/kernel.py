"""Fits echoes of any delay to a matched filter's output, one at a time and then each again.

`shapes[k]` is the output for a unit echo, at a delay that runs from -1 to 1 sample with k.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.compiled import njit

_PASSES = 12
_NEVER = 1e60
_ROUNDS = 3
"""The clutter is measured this often, as taking echoes out shows what lay between them."""
_BLOCKS, _NEAR_BLOCKS = 12, 5
"""The clutter at a block is judged from this many on each side."""
_OUTLIER, _CENSORED = 5.0, 1.1
"""A block with this many times the mean power holds an echo. Leaving it out lowers the mean."""
_ONE_SIDED = 0.4
"""A shoulder is an echo of its own if the other side of the peak has less than this share of it."""
_RESOLVED = 0.1
"""So it is if two echoes leave only noise, or this share of what one left."""


class Rules(NamedTuple):
    """What an echo must stand above. Arrays are as long as the matched filter's output."""

    threshold: float
    noise: float
    """The least that the local level can be."""
    usual: FloatArray
    """The training frames' noise by depth. The level follows it as far as white noise could."""
    unseen: float
    """Or as far as this, where the traces have lost their noise."""
    ceiling: FloatArray
    """The most that the level can be. Anything louder is a crowd of echoes."""
    ringing: FloatArray
    tail: FloatArray
    width: int
    block: int
    """The samples in a stretch over which the power is averaged."""
    parts: int
    """2 if the output is a real trace's analytic signal, which doubles the power of its noise."""
    sign: int
    """1 if echoes can only be positive, and otherwise 0."""
    first: int
    last: int
    """The half-open range of the output that lies within the frame."""


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def detect(
    outputs: FloatArray,
    envelopes: FloatArray,
    shapes: FloatArray,
    rules: Rules,
    white: FloatArray,
    marks: NDArray[np.int8],
    times: FloatArray,
    sizes: FloatArray,
) -> None:
    """Fill in each row's times, as indices of `outputs`, and sizes. Unused ones are left alone.

    `white` is each row's own white noise. `marks` is 1 where the row is clipped or holds the
    bang, so that a whole run is one echo, and -1 where samples are missing.
    """
    length, most, steps = outputs.shape[1], times.shape[1], len(shapes) // 2
    places, delays = np.zeros(most, np.int64), np.zeros(most, np.int64)
    residual, found = np.zeros(length, np.complex128), np.zeros(most, np.complex128)
    state = residual, found, places, delays
    saved = residual.copy(), found.copy(), places.copy(), delays.copy()
    level, tails = np.zeros(length), np.zeros(length)
    claimed, least = np.zeros(length, np.bool_), (rules.threshold * rules.noise) ** 2
    for frame in range(len(outputs)):
        mark, count = marks[frame], 0
        for n in range(length):
            residual[n] = outputs[frame, n]
            tails[n] = _NEVER if mark[n] < 0 else (mark[n] == 0) * rules.ringing[n] ** 2
        claimed[:] = False
        for _ in range(_ROUNDS):
            _measure(residual, mark, rules, white[frame], level)
            before = count
            while count < most:
                place = _strongest(residual, level, tails, rules)
                if place < 0:
                    break
                summit = _summit(envelopes[frame], place)
                height, width = _power(residual[place]), rules.width
                # An echo that is wider than the pulse leaves a shoulder on both sides of its peak.
                opposite = min(max(2 * summit - place, 0), length - 1)
                mirror = _highest(residual, opposite, width // 2) - tails[opposite] / 4
                doubtful = claimed[summit] and mirror > _ONE_SIDED**2 * height
                doubtful |= _is_beside(place, places[:count], width)
                _copy(state, saved)
                places[count] = place
                delays[count], found[count] = _subtract_best(residual, place, shapes)
                _relax(residual, shapes, places[: count + 1], delays, found, 4 * width)
                left = _highest(residual, summit, abs(place - summit) + width)
                merged = _is_beside(places[count], places[:count], width)
                if (doubtful or merged) and left > max(_RESOLVED**2 * height, least / 2):
                    _copy(saved, state)
                    if doubtful:
                        for n in range(place - width, place + width + 1):
                            tails[n] += height
                        continue
                    # Fitting again drew it onto a neighbour's flank, so it stays where it was.
                    places[count] = place
                    delays[count], found[count] = _subtract_best(residual, place, shapes)
                claimed[summit] = True
                _shade(tails, mark, place, _power(found[count]), rules)
                count += 1
            if count == before:
                break
        for i in range(count):
            # Fitting its neighbours again may have left nothing of an echo.
            if _power(found[i]) > 0.5 * level[places[i]]:
                times[frame, i], sizes[frame, i] = places[i] + (delays[i] - steps) / steps, found[i]


@njit(cache=True)
def _is_beside(place: int, others: IntArray, width: int) -> bool:
    beside = False
    for other in others:
        beside |= abs(other - place) < width
    return beside


@njit(cache=True)
def _copy(source: tuple[FloatArray, ...], target: tuple[FloatArray, ...]) -> None:
    """The residual, and then each echo's size, place and delay."""
    for n in range(len(source[0])):
        target[0][n] = source[0][n]
    for i in range(len(source[1])):
        target[1][i], target[2][i], target[3][i] = source[1][i], source[2][i], source[3][i]


@njit(cache=True, fastmath=True)
def _measure(
    residual: FloatArray, mark: NDArray[np.int8], rules: Rules, white: float, level: FloatArray
) -> None:
    """Set `level` to the power that an echo needs: the threshold times the noise and clutter."""
    count = max((rules.last - rules.first) // rules.block, 1)
    edges = rules.first + (rules.last - rules.first) * np.arange(count + 1) // count
    powers, near = np.zeros(count), np.zeros(2 * _BLOCKS + 1)
    for k in range(count):
        for n in range(edges[k], edges[k + 1]):
            powers[k] += _NEVER if mark[n] < 0 else _power(residual[n])
        powers[k] /= edges[k + 1] - edges[k]
    wide = variance = 0.0
    for k in range(count):
        # The wide mean is steady, and the narrow median follows a patch of clutter to its edge.
        # In a short frame, a few echoes would pass for such a patch. Both change slowly.
        if k % 6 == 0:
            wide = _quiet_mean(_sorted_around(powers, k + 3, _BLOCKS, near))
        if k % 2 == 0:
            narrow = _sorted_around(powers, k, _NEAR_BLOCKS, near)
            patch = narrow[len(narrow) // 2] if count > 4 * _NEAR_BLOCKS and len(narrow) else 0.0
            variance = max(wide, patch) / rules.parts
        for n in range(edges[k] * (k > 0), edges[k + 1] if k + 1 < count else len(level)):
            least = max(min(rules.usual[n], max(white, rules.unseen)), rules.noise)
            local = max(min(variance, max(rules.ceiling[n], white) ** 2), least**2)
            level[n] = rules.threshold**2 * local


@njit(cache=True, fastmath=True)
def _sorted_around(powers: FloatArray, centre: int, reach: int, room: FloatArray) -> FloatArray:
    """The powers of the `2 reach + 1` nearest blocks, rising, without those that have gaps."""
    start, used = max(min(centre - reach, len(powers) - 2 * reach - 1), 0), 0
    for power in powers[start : start + 2 * reach + 1]:
        if power < _NEVER**0.5:
            slot, used = used, used + 1
            while slot and room[slot - 1] > power:
                room[slot], slot = room[slot - 1], slot - 1
            room[slot] = power
    return room[:used]


@njit(cache=True, fastmath=True)
def _quiet_mean(powers: FloatArray) -> float:
    """The mean of rising powers, without those that are too far above the rest to be noise."""
    total = 0.0
    for count in range(len(powers)):
        if 3 * count > len(powers) and powers[count] * count > _OUTLIER * total:
            return _CENSORED * total / count
        total += powers[count]
    return _CENSORED * total / max(len(powers), 1)


@njit(cache=True, fastmath=True)
def _highest(values: FloatArray, centre: int, reach: int) -> float:
    """The most power within `reach` of a place."""
    low, high = max(centre - reach, 0), min(centre + reach + 1, len(values))
    return _power(values[_peak(values, low, high)]) if low < high else 0.0


@njit(cache=True, fastmath=True)
def _strongest(residual: FloatArray, level: FloatArray, tails: FloatArray, rules: Rules) -> int:
    """The highest peak above the level and the tails, or -1."""
    place, most = -1, 0.0
    for n in range(rules.first - 1, rules.last + 1):
        power = _power(residual[n])
        if power > max(most, level[n] + tails[n]) and rules.sign * residual[n].real >= 0:
            is_peak = power >= max(_power(residual[n - 1]), _power(residual[n + 1]))
            if is_peak or n == rules.first - 1 or n == rules.last:
                place, most = n, power
    return place


@njit(cache=True, fastmath=True)
def _summit(envelope: FloatArray, place: int) -> int:
    """The peak that is reached by climbing from a place."""
    step = 1 if envelope[place + 1] > envelope[place - 1] else -1
    while 0 < place < len(envelope) - 1 and envelope[place + step] > envelope[place]:
        place += step
    return place


@njit(cache=True, fastmath=True)
def _shade(
    tails: FloatArray, mark: NDArray[np.int8], place: int, power: float, rules: Rules
) -> None:
    """Add an echo's tail. A marked run is all one echo, whose tail starts at the run's ends."""
    low = high = place
    if mark[place] > 0:
        while low > 0 and mark[low - 1] > 0:
            low -= 1
        while high < len(mark) - 1 and mark[high + 1] > 0:
            high += 1
        tails[low : high + 1] = _NEVER
        low, high = min(low + rules.width, place), max(high - rules.width, place)
    reach = len(rules.tail) // 2
    for lag in range(1, min(reach, low) + 1):
        tails[low - lag] += power * rules.tail[reach - lag] ** 2
    for lag in range(min(reach + 1, len(tails) - high)):
        tails[high + lag] += power * rules.tail[reach + lag] ** 2


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def fit_strongest(
    outputs: FloatArray,
    shapes: FloatArray,
    least: float,
    overlap: int,
    most: IntArray,
    times: FloatArray,
    sizes: FloatArray,
) -> BoolArray:
    """Take up to `most` echoes above `least` out of each row, and fill in their times and sizes.

    Returns whether each row is then left with nothing above `least`.
    """
    reach, steps = shapes.shape[1] // 2, len(shapes) // 2
    places, delays = np.zeros(times.shape[1], np.int64), np.zeros(times.shape[1], np.int64)
    explained = np.zeros(len(outputs), np.bool_)
    for frame in range(len(outputs)):
        residual, found, count = outputs[frame], sizes[frame], 0
        while True:
            place = _peak(residual, reach, len(residual) - reach)
            explained[frame] = abs(residual[place]) <= least
            if explained[frame] or count == most[frame]:
                break
            places[count] = place
            delays[count], found[count] = _subtract_best(residual, place, shapes)
            count += 1
            _relax(residual, shapes, places[:count], delays, found, overlap)
        for i in range(count):
            if abs(found[i]) >= 0.6 * least:
                times[frame, i] = places[i] + (delays[i] - steps) / steps
    return explained


@njit(cache=True, fastmath=True, inline="always")
def _power(value: complex) -> float:
    return value.real**2 + value.imag**2


@njit(cache=True, fastmath=True)
def _relax(
    residual: FloatArray,
    shapes: FloatArray,
    places: IntArray,
    delays: IntArray,
    sizes: FloatArray,
    overlap: int,
) -> None:
    """Fit again the echoes that overlap the newest, until they stay where they are."""
    reach, newest = shapes.shape[1] // 2, places[-1]
    overlapping = 0
    for place in places:
        overlapping += abs(place - newest) <= overlap
    for _ in range(_PASSES if overlapping > 1 else 0):
        moved = False
        for i in range(len(places)):
            if abs(places[i] - newest) <= overlap:
                place, delay, size = places[i], delays[i], sizes[i]
                _add(residual, place, size, shapes[delay])
                places[i] = _peak(
                    residual, max(place - 2, reach), min(place + 3, len(residual) - reach)
                )
                delays[i], sizes[i] = _subtract_best(residual, places[i], shapes)
                moved |= places[i] != place or delays[i] != delay
                moved |= abs(sizes[i] - size) > 1e-3 * abs(size)
        if not moved:
            break


@njit(cache=True, fastmath=True)
def _subtract_best(residual: FloatArray, place: int, shapes: FloatArray) -> tuple[int, complex]:
    """Take out the echo that fits the five samples at a peak best; give its delay and size."""
    reach, delay, size, best = shapes.shape[1] // 2, len(shapes) // 2, 0j, -1.0
    for step in (16, 4, 1):
        for k in range(max(delay - 3 * step, 0), min(delay + 3 * step + 1, len(shapes)), step):
            match, energy = 0j, 0.0
            for lag in range(-2, 3):
                shape = shapes[k, reach + lag]
                match += shape.conjugate() * residual[place + lag]
                energy += shape.real**2 + shape.imag**2
            gain = (match.real**2 + match.imag**2) / energy
            # Where every delay fits alike, none is kept.
            if gain > best or (gain == best and k == len(shapes) // 2):
                delay, size, best = k, match / energy, gain
    _add(residual, place, -size, shapes[delay])
    return delay, size


@njit(cache=True, fastmath=True)
def _peak(values: FloatArray, start: int, stop: int) -> int:
    place, most = start, -1.0
    for n in range(start, stop):
        power = _power(values[n])
        if power > most:
            place, most = n, power
    return place


@njit(cache=True, fastmath=True)
def _add(values: FloatArray, centre: int, size: complex, shape: FloatArray) -> None:
    first = centre - len(shape) // 2
    for k in range(len(shape)):
        values[first + k] += size * shape[k]
