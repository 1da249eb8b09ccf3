"""Adds, drops and moves the echoes of one frame until no step pays."""

import numpy as np
from numba import njit

from sparserx.model.arrays import FloatArray, IntArray

__all__ = ["LEAST_VISIBLE", "Descent", "descend"]

LEAST_VISIBLE = 1e-9
"""An echo needs this much of its energy in view, and apart from the echoes already fitted."""

Descent = tuple[IntArray, FloatArray, FloatArray, float]
"""Positions, amplitudes, residual, and the cost: the residual's energy plus the echoes' price."""


@njit(cache=True, fastmath=True)
def descend(
    frame: FloatArray,
    weights: FloatArray,
    pulse: FloatArray,
    match: FloatArray,
    energy: FloatArray,
    ridge: float,
    price: float,
    most: int,
    start: IntArray,
) -> Descent:
    """Stepwise regression by the sweep operator, from the positions in `start`.

    For each position, `match` is its product with the residual, `energy` the part of it that the
    chosen echoes do not span, and `mix[i]` its coefficient on chosen echo i. `inverse` is the
    inverse of the chosen echoes' Gram matrix.
    """
    match, energy, size, length = match.copy(), energy + ridge, len(match), len(pulse)
    positions, amplitudes = np.zeros(most, np.int64), np.zeros(most, match.dtype)
    mix, inverse = np.empty((most, size), match.dtype), np.empty((most, most), match.dtype)
    count = 0
    for step in range(6 * most + 20):
        if step < len(start):
            drop, add = -1, start[step]
            if not (0 <= add < size and count < most and energy[add] > LEAST_VISIBLE):
                continue
        else:
            drop, add = _move(match, energy, mix, inverse, positions, amplitudes, count, price)
            if drop < 0 and add < 0:
                break
        if drop >= 0:
            count -= 1
            _drop(drop, count, match, energy, mix, inverse, positions, amplitudes)
        if add >= 0:
            overlap = np.zeros(size, match.dtype)
            for sample in range(max(add - length + 1, 0), min(add + 1, len(weights))):
                value = weights[sample] * pulse[sample - add + length - 1].conjugate()
                for k in range(length):
                    overlap[sample + k] += value * pulse[length - 1 - k]
            overlap[add] += ridge
            positions[count] = add
            _add(overlap, count, match, energy, mix, inverse, positions, amplitudes)
            count += 1
    residual, cost = frame.copy(), price * count
    for i in range(count):
        first = positions[i] - length + 1
        for sample in range(max(first, 0), min(first + length, len(frame))):
            residual[sample] -= weights[sample] * amplitudes[i] * pulse[sample - first]
    for value in residual:
        cost += value.real**2 + value.imag**2
    return positions[:count], amplitudes[:count], residual, cost


@njit(cache=True, fastmath=True)
def _move(
    match: FloatArray,
    energy: FloatArray,
    mix: FloatArray,
    inverse: FloatArray,
    positions: IntArray,
    amplitudes: FloatArray,
    count: int,
    price: float,
) -> tuple[int, int]:
    """The echo to drop and the position to add, either of which may be -1."""
    drop, add, saving = -1, -1, 0.0
    for i in range(count):
        cost = abs(amplitudes[i]) ** 2 / inverse[i, i].real
        if price - cost > saving:
            drop, saving = i, price - cost
    if drop >= 0:
        return drop, -1
    if count < len(positions):
        place, gain = _best(match, energy, match, match[0], 0.0)
        if gain > price:
            return -1, place
    saving = 0.01 * price
    for i in range(count):
        scale = 1 / inverse[i, i].real
        place, gain = _best(match, energy, mix[i], amplitudes[i] * scale, scale)
        gain -= abs(amplitudes[i]) ** 2 * scale
        if gain > saving and place != positions[i]:
            drop, add, saving = i, place, gain
    return drop, add


@njit(cache=True, fastmath=True)
def _best(
    match: FloatArray, energy: FloatArray, mix: FloatArray, share: complex, scale: float
) -> tuple[int, float]:
    """The position that explains most once the echo behind `mix` is taken out (if `scale`)."""
    best, most = -1, 0.0
    for n in range(len(match)):
        product, free = match[n], energy[n]
        if scale:
            product += mix[n].conjugate() * share
            free += (mix[n].real ** 2 + mix[n].imag ** 2) * scale
        gain = product.real**2 + product.imag**2
        if gain > most * free and free > LEAST_VISIBLE:
            best, most = n, gain / free
    return best, most


@njit(cache=True, fastmath=True)
def _add(
    overlap: FloatArray,
    new: int,
    match: FloatArray,
    energy: FloatArray,
    mix: FloatArray,
    inverse: FloatArray,
    positions: IntArray,
    amplitudes: FloatArray,
) -> None:
    place, row = positions[new], mix[new]
    scale = 1 / energy[place]
    amplitudes[new] = amplitude = match[place] * scale
    for n in range(len(row)):
        row[n] = overlap[n]
    for i in range(new):
        _subtract(row, overlap[positions[i]], mix[i])
    for n in range(len(row)):
        match[n] -= row[n].conjugate() * amplitude
        energy[n] -= (row[n].real ** 2 + row[n].imag ** 2) * scale
        row[n] *= scale
    for i in range(new):
        for k in range(new):
            inverse[i, k] += mix[i, place] * mix[k, place].conjugate() * scale
    for i in range(new):
        part = mix[i, place]
        inverse[i, new], inverse[new, i] = -part * scale, -part.conjugate() * scale
        amplitudes[i] -= part * amplitude
        _subtract(mix[i], part, row)
    inverse[new, new] = scale


@njit(cache=True, fastmath=True)
def _drop(
    old: int,
    last: int,
    match: FloatArray,
    energy: FloatArray,
    mix: FloatArray,
    inverse: FloatArray,
    positions: IntArray,
    amplitudes: FloatArray,
) -> None:
    row, scale = mix[old], 1 / inverse[old, old].real
    for i in range(last + 1):
        if i != old:
            part = inverse[i, old] * scale
            amplitudes[i] -= part * amplitudes[old]
            _subtract(mix[i], part, row)
            _subtract(inverse[i], part, inverse[old])
    for n in range(len(row)):
        match[n] += row[n].conjugate() * amplitudes[old] * scale
        energy[n] += (row[n].real ** 2 + row[n].imag ** 2) * scale
        row[n] = mix[last, n]
    for i in range(last):
        inverse[old, i], inverse[i, old] = inverse[last, i], inverse[i, last]
    inverse[old, old] = inverse[last, last]
    positions[old], amplitudes[old] = positions[last], amplitudes[last]


@njit(cache=True, fastmath=True)
def _subtract(row: FloatArray, factor: complex, other: FloatArray) -> None:
    # Most echoes do not overlap, so most factors are zero.
    if factor != 0:
        for n in range(len(row)):
            row[n] -= factor * other[n]
