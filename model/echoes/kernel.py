"""Fits echoes of any delay to a matched filter's output, one at a time and then each again.

`shapes[k]` is the output for a unit echo, at a delay that runs from -1 to 1 sample with k.
"""

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.compiled import njit

_PASSES = 12


@njit(cache=True, fastmath={"contract", "reassoc"})
def fit_delays(
    rows: FloatArray,
    taps: FloatArray,
    shapes: FloatArray,
    most: IntArray,
    rough: BoolArray,
    limits: tuple[float, float, float, float],
    times: FloatArray,
    sizes: FloatArray,
    explained: BoolArray,
) -> None:
    """Fill in each row's times and sizes, and whether they leave nothing above the least echo.

    `taps` make the matched filter's output from a row. Times count from `reach` before its start.
    """
    least, faintest, satellite, overlap = limits
    reach, steps = len(taps) // 2, len(shapes) // 2
    places, delays = np.zeros(times.shape[1], np.int64), np.zeros(times.shape[1], np.int64)
    for frame in range(len(rows)):
        # The margins let an echo at either end be taken out whole.
        residual, found = np.zeros(rows.shape[1] + 4 * reach, np.complex128), sizes[frame]
        for n in range(rows.shape[1]):
            if rows[frame, n] != 0:
                _add(residual, n + 2 * reach, rows[frame, n], taps)
        count, floor = 0, least
        while True:
            place = _peak(residual, reach, len(residual) - reach)
            if count == 0 and rough[frame]:
                floor = max(least, faintest * abs(residual[place]))
            explained[frame] = abs(residual[place]) <= floor
            if explained[frame] or count == most[frame]:
                break
            places[count] = place
            delays[count], found[count] = _subtract_best(residual, place, shapes)
            count += 1
            _relax(residual, shapes, places[:count], delays, found, 2 * overlap)
        for i in range(count):
            times[frame, i] = places[i] - reach + (delays[i] - steps) / steps
            for k in range(count):
                near = rough[frame] and abs(places[k] - places[i]) <= overlap
                if abs(found[i]) < max(0.6 * floor, near * satellite * abs(found[k])):
                    times[frame, i] = np.nan


@njit(cache=True, fastmath=True)
def _relax(
    residual: FloatArray,
    shapes: FloatArray,
    places: IntArray,
    delays: IntArray,
    sizes: FloatArray,
    overlap: float,
) -> None:
    """Fit again the echoes that overlap the newest, until they stay where they are."""
    reach, newest = shapes.shape[1] // 2, places[-1]
    for _ in range(_PASSES):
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
        power = values[n].real ** 2 + values[n].imag ** 2
        if power > most:
            place, most = n, power
    return place


@njit(cache=True, fastmath=True)
def _add(values: FloatArray, centre: int, size: complex, shape: FloatArray) -> None:
    first = centre - len(shape) // 2
    for k in range(len(shape)):
        values[first + k] += size * shape[k]
