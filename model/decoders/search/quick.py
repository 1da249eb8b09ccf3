"""Settles the easy frames of a problem whose columns are nearly orthogonal, in single precision.

Each round takes every position that stands out, and refits the amplitudes by coordinate descent.
That needs a few passes over the positions for each echo, where the exact search needs one for each
pair of echoes. A frame with any doubt about it is left to that search.
"""

from typing import Any, NamedTuple

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.compiled import njit
from sparserx.model.decoders.search.exact import CERTAIN, NEAR_MISS, OPTIONS, Rules, compiled

_STANDS_OUT = 0.2
"""The share of the best position's gain that another needs to join it."""
_ROUNDS = 24
_SWEEPS = 40
_EXACT = 0.02
"""A sweep that takes less than this off the residual has found the amplitudes."""


class _Quick(NamedTuple):
    """Rows of `gram` are each unit column's inner products. The noise is white, with power 1."""

    gram: FloatArray
    units: FloatArray
    """What turns each position's amplitude into ADC codes."""
    match: FloatArray
    gains: FloatArray
    positions: IntArray
    amplitudes: FloatArray
    own_gram: FloatArray
    own_match: FloatArray


class _Limits(NamedTuple):
    """Echoes are settled only if their gains exceed `sure`, or `certain` if more than expected."""

    expected: int
    trusted: int
    positive: bool
    min_gain: float
    sure: float
    certain: float


class QuickSolver:
    """`views` turns words into inner products with the columns whose Gram matrix is `gram`."""

    def __init__(self, gram: FloatArray, views: FloatArray, rules: Rules, unit: float) -> None:
        self._type = np.complex64 if np.iscomplexobj(gram) else np.float32
        norms = np.sqrt(gram.diagonal().real)
        self._gram = (gram / norms / norms[:, np.newaxis]).conj().astype(self._type)
        self._views = (views / norms).astype(self._type)
        self._units = unit / norms
        middle = rules.expected // 2
        penalty = rules.penalties[middle + 1] - rules.penalties[middle] + np.log(np.mean(norms**2))
        min_gain = max(float(penalty) - NEAR_MISS / rules.sharpness, 1.0)
        self._limits = _Limits(
            rules.expected, rules.trusted, rules.positive, min_gain, 1.5 * rules.doubt, CERTAIN
        )

    def solve(self, z: FloatArray, echoes: FloatArray) -> BoolArray:
        """Fill the `echoes` of the frames that it settles, and say which those are."""
        limits, size = self._limits, len(self._gram)
        capacity = min(limits.trusted + limits.expected, size)
        quick = _Quick(
            gram=self._gram,
            units=self._units,
            match=np.zeros(size, self._type),
            gains=np.zeros(size, np.float32),
            positions=np.zeros(capacity, np.int64),
            amplitudes=np.zeros(capacity, self._type),
            own_gram=np.zeros((capacity, capacity), self._type),
            own_match=np.zeros(capacity, self._type),
        )
        settled = np.zeros(len(z), bool)
        matches = z.astype(self._type) @ self._views
        _settle(matches, quick, limits, echoes, settled)
        return settled


@njit(**OPTIONS, nogil=True, cache=True)
def _settle(
    matches: FloatArray, quick: _Quick, limits: _Limits, echoes: FloatArray, settled: BoolArray
) -> None:
    """Write a frame's echoes if all are beyond doubt and nothing else exceeds `min_gain`."""
    for index in range(len(matches)):
        count = _find(quick, matches[index], limits.min_gain)
        clear = 0 <= count <= limits.trusted
        least = limits.sure if count <= limits.expected else limits.certain
        for echo in range(count):
            value = quick.amplitudes[echo]
            clear &= _power(value) > least and (value.real > 0 or not limits.positive)
        settled[index] = clear
        for echo in range(count if clear else 0):
            position = quick.positions[echo]
            echoes[index, position] = quick.units[position] * quick.amplitudes[echo]


@compiled
def _find(quick: _Quick, matches: FloatArray, min_gain: float) -> int:
    """The number of echoes that leave only noise, or -1."""
    count, error = np.int64(0), 0.0
    for _ in range(_ROUNDS):
        top = _correlate(quick, matches, count)
        if top > max(min_gain, 10 * error):
            threshold = max(_STANDS_OUT * top, min_gain)
            count = _take(quick, count, threshold)
            if count < 0:
                return -1
            error = _descend(quick, count, max(1e-3 * threshold, _EXACT))
            continue
        # What stands out now may be only the error of the last refit.
        if error > _EXACT and _descend(quick, count, _EXACT) > _EXACT:
            return -1
        kept = _drop(quick, count, min_gain)
        if error <= _EXACT and kept == count:
            return kept
        error = _descend(quick, kept, _EXACT)
        count = kept
    return -1


@compiled
def _correlate(quick: _Quick, matches: FloatArray, count: int) -> np.float32:
    """Match the residual against every column, and return the best gain."""
    match, gains, gram = quick.match, quick.gains, quick.gram
    where, values = quick.positions, quick.amplitudes
    for n in range(len(match)):
        match[n] = matches[n]
    for echo in range(0, count - 1, 2):
        one, other = gram[where[echo]], gram[where[echo + 1]]
        first, second = values[echo], values[echo + 1]
        for n in range(len(match)):
            match[n] -= first * one[n] + second * other[n]
    if count % 2:
        one, first = gram[where[count - 1]], values[count - 1]
        for n in range(len(match)):
            match[n] -= first * one[n]
    for echo in range(count):
        match[where[echo]] = 0
    # Positive floats order as their bits do, and an integer maximum is vectorised.
    top: Any = np.int32(0)
    for n in range(len(match)):
        gain = np.float32(_power(match[n]))
        gains[n] = gain
        top = max(top, np.float32(gain).view(np.int32))
    return np.int32(top).view(np.float32)


@compiled
def _power(value: Any) -> float:
    # Not the exact search's, since numba's cache would miss a change made in that file.
    return value.real * value.real + value.imag * value.imag


@compiled
def _take(quick: _Quick, count: int, threshold: float) -> int:
    """Add each position whose gain reaches `threshold`. Give the count, or -1 for too many."""
    for n in range(len(quick.gains)):
        if quick.gains[n] >= threshold:
            if count == len(quick.positions):
                return -1
            quick.positions[count], quick.amplitudes[count] = n, 0
            quick.own_match[count] = quick.match[n]
            for echo in range(count + 1):
                overlap = quick.gram[n, quick.positions[echo]]
                quick.own_gram[count, echo] = overlap
                quick.own_gram[echo, count] = overlap.conjugate()
            count += 1
    return count


@compiled
def _descend(quick: _Quick, count: int, enough: float) -> float:
    """Refit until a sweep takes less than `enough` off the residual. Return what it took."""
    taken, own_match = 0.0, quick.own_match
    for _ in range(_SWEEPS):
        taken = 0.0
        for echo in range(count):
            step, row = own_match[echo], quick.own_gram[echo]
            quick.amplitudes[echo] += step
            taken += _power(step)
            for other in range(count):
                own_match[other] -= step * row[other]
        if taken < enough:
            break
    return taken


@compiled
def _drop(quick: _Quick, count: int, min_gain: float) -> int:
    """Remove the echoes that have faded, and return how many are left."""
    for echo in range(count - 1, -1, -1):
        value = quick.amplitudes[echo]
        if _power(value) < min_gain:
            count -= 1
            for other in range(count + 1):
                quick.own_match[other] += value * quick.own_gram[echo, other]
                quick.own_gram[echo, other] = quick.own_gram[count, other]
            for other in range(count):
                quick.own_gram[other, echo] = quick.own_gram[other, count]
            quick.positions[echo] = quick.positions[count]
            quick.amplitudes[echo] = quick.amplitudes[count]
            quick.own_match[echo] = quick.own_match[count]
    return count
