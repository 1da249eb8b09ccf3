"""Fits a few echoes of a known pulse to full-rate frames.

Positions follow `edges = "cut"`: an echo at position n starts at sample `n - (len(pulse) - 1)`.
Samples that are not `valid` (clipped ones) take no part in a fit, like those beyond the gate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.compiled import njit

_MIN_ENERGY = 1e-9
"""An echo needs this much of its energy in view, and apart from the echoes already fitted."""

_NONE = np.zeros(0, np.int64)
_RETRY_WORK = 10_000_000
"""About the most products to spend on retries in a frame, so that dense frames cost no more."""


class Descent(NamedTuple):
    """One frame's fit. Its cost is the residual's energy, plus a penalty for each echo."""

    positions: IntArray
    amplitudes: FloatArray
    residual: FloatArray
    cost: float


@dataclass(frozen=True)
class EchoFit:
    positions: IntArray
    """(frames, most echoes in any frame). A frame uses its first `counts` entries."""
    amplitudes: FloatArray
    counts: IntArray
    residual: FloatArray
    strongest: FloatArray
    """(frames,): the energy that the best single echo explains."""

    @property
    def used(self) -> BoolArray:
        return np.arange(self.positions.shape[1]) < self.counts[:, np.newaxis]

    @property
    def misfit(self) -> FloatArray:
        """(frames,): the energy left over."""
        return (abs(self.residual) ** 2).sum(axis=1)


def fit_echoes(
    frames: FloatArray,
    valid: BoolArray,
    pulse: FloatArray,
    *,
    least: float,
    relative: float = 0,
    most: int,
    retries: int = 0,
) -> EchoFit:
    """Add, drop and move echoes in each frame until no step lowers the cost.

    An echo must explain `least` energy, and `relative` times that of the frame's strongest.
    Close echoes can trap that descent, so up to `retries` times a frame it starts again.
    `frames` and `valid` are (frames, samples), and a frame gets at most `most` echoes:

        fit = fit_echoes(frames, np.ones(frames.shape, bool), pulse, least=12 * noise, most=8)
    """
    pulse = pulse.astype(frames.dtype)
    autocorrelation = abs(np.correlate(pulse, pulse, "full"))[len(pulse) - 1 :]
    lobe_width = int(np.flatnonzero(autocorrelation > 0.2 * autocorrelation[0])[-1])
    positions = np.zeros((len(frames), most), np.int64)
    amplitudes = np.zeros(positions.shape, frames.dtype)
    counts, strongest = np.zeros(len(frames), np.int64), np.zeros(len(frames))
    residual = np.ascontiguousarray(frames * valid)
    for i, weights in enumerate(valid.astype(float)):
        frame = _Frame.of(residual[i], weights, pulse, least, relative, most)
        best = frame.descend(_NONE)
        if retries and lobe_width:
            best = _retry_in_pieces(frame, best, lobe_width, retries)
        places, sizes, residual[i], _ = best
        counts[i], strongest[i] = len(places), frame.strongest
        positions[i, : len(places)], amplitudes[i, : len(places)] = places, sizes
    width = max(counts.max(), 1)
    return EchoFit(positions[:, :width], amplitudes[:, :width], counts, residual, strongest)


class _Frame(NamedTuple):
    """The arguments of `_descend`."""

    values: FloatArray
    weights: FloatArray
    pulse: FloatArray
    match: FloatArray
    energy: FloatArray
    ridge: float
    penalty: float
    most: int

    @classmethod
    def of(
        cls,
        values: FloatArray,
        weights: FloatArray,
        pulse: FloatArray,
        least: float,
        relative: float,
        most: int,
    ) -> "_Frame":
        match = np.correlate(values, pulse, "full")
        energy = np.correlate(weights, abs(pulse) ** 2, "full")
        frame = cls(values, weights, pulse, match, energy, 0, 0, most)
        strongest = frame.strongest
        # Echoes are no larger than about the strongest, which keeps crowded fits well posed.
        ridge = max(least / 16 / (strongest + least + 1e-30), 1e-11)
        return frame._replace(ridge=float(ridge), penalty=float(max(least, relative * strongest)))

    @property
    def strongest(self) -> float:
        return float((abs(self.match) ** 2 / np.maximum(self.energy, _MIN_ENERGY)).max())

    def piece(self, first: int, last: int) -> "_Frame":
        cut = _Frame.of(
            self.values[first:last], self.weights[first:last], self.pulse, 0, 0, self.most
        )
        return cut._replace(ridge=self.ridge, penalty=self.penalty)

    def descend(self, start: IntArray) -> Descent:
        return Descent(*_descend(*self, start))


def _retry_in_pieces(frame: _Frame, best: Descent, lobe_width: int, retries: int) -> Descent:
    """Echoes on either side of a silence do not interact, so each piece is cheap to retry."""
    places, length = np.sort(best.positions), len(frame.pulse)
    breaks = np.flatnonzero(np.diff(places) > length + 2) + 1
    if not len(breaks):
        return _retry(frame, best, lobe_width, retries)
    ends = [0, *((places[breaks - 1] + places[breaks] - length) // 2 + 1), len(frame.values)]
    found = []
    for (first, last), group in zip(pairwise(ends), np.split(places, breaks), strict=True):
        if next(_splits(group, lobe_width), None) is not None:
            piece = frame.piece(first, last)
            group = (
                first + _retry(piece, piece.descend(group - first), lobe_width, retries).positions
            )
        found.append(group)
    return min(best, frame.descend(np.unique(np.concatenate(found))), key=lambda fit: fit.cost)


def _retry(frame: _Frame, best: Descent, lobe_width: int, retries: int) -> Descent:
    """The best descent from this fit with some of its crowded echoes split in two."""
    starts = _splits(best.positions, lobe_width)
    work = (len(best.positions) + 1) ** 2 * len(frame.values)
    for _ in range(min(retries, _RETRY_WORK // work)):
        if (start := next(starts, None)) is None:
            break
        trial = frame.descend(start)
        if trial.cost < 0.999 * best.cost:
            best, starts = trial, _splits(trial.positions, lobe_width)
    return best


def _splits(positions: IntArray, lobe_width: int) -> Iterator[IntArray]:
    places = sorted(positions.tolist())
    near = [b - a <= lobe_width + 2 for a, b in pairwise(places)]
    for run, step in [(1, 1), (2, 1), (3, 1), (1, lobe_width // 2 + 1), (2, lobe_width // 2 + 1)]:
        for i in range(len(places) - run + 1):
            if all(near[i : i + run - 1]) and any(near[max(i - 1, 0) : i + 1]):
                halves = {place + side for place in places[i : i + run] for side in (-step, step)}
                yield np.array(sorted(halves.union(places[:i], places[i + run :])))


@njit(cache=True, fastmath=True)
def _descend(
    frame: FloatArray,
    weights: FloatArray,
    pulse: FloatArray,
    match: FloatArray,
    energy: FloatArray,
    ridge: float,
    penalty: float,
    most: int,
    start: IntArray,
) -> tuple[IntArray, FloatArray, FloatArray, float]:
    """Stepwise regression by the sweep operator, from the positions in `start`.

    For each position, `match` is its product with the residual, `energy` the part of it that the
    chosen echoes do not span, and `coeffs[i]` its coefficient on chosen echo i. `inverse` is the
    inverse of the chosen echoes' Gram matrix.
    """
    match, energy, size, length = match.copy(), energy + ridge, len(match), len(pulse)
    positions, amplitudes = np.zeros(most, np.int64), np.zeros(most, match.dtype)
    coeffs, inverse = np.empty((most, size), match.dtype), np.empty((most, most), match.dtype)
    count = 0
    for step in range(6 * most + 20):
        if step < len(start):
            drop, add = -1, start[step]
            if not (0 <= add < size and count < most and energy[add] > _MIN_ENERGY):
                continue
        else:
            drop, add = _move(match, energy, coeffs, inverse, positions, amplitudes, count, penalty)
            if drop < 0 and add < 0:
                break
        if drop >= 0:
            count -= 1
            _drop(drop, count, match, energy, coeffs, inverse, positions, amplitudes)
        if add >= 0:
            overlap = np.zeros(size, match.dtype)
            for sample in range(max(add - length + 1, 0), min(add + 1, len(weights))):
                value = weights[sample] * pulse[sample - add + length - 1].conjugate()
                for k in range(length):
                    overlap[sample + k] += value * pulse[length - 1 - k]
            overlap[add] += ridge
            positions[count] = add
            _add(overlap, count, match, energy, coeffs, inverse, positions, amplitudes)
            count += 1
    residual, cost = frame.copy(), penalty * count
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
    coeffs: FloatArray,
    inverse: FloatArray,
    positions: IntArray,
    amplitudes: FloatArray,
    count: int,
    penalty: float,
) -> tuple[int, int]:
    """The echo to drop and the position to add, either of which may be -1."""
    drop, add, saving = -1, -1, 0.0
    for i in range(count):
        cost = abs(amplitudes[i]) ** 2 / inverse[i, i].real
        if penalty - cost > saving:
            drop, saving = i, penalty - cost
    if drop >= 0:
        return drop, -1
    if count < len(positions):
        place, gain = _best(match, energy, match, match[0], 0.0)
        if gain > penalty:
            return -1, place
    saving = 0.01 * penalty
    for i in range(count):
        scale = 1 / inverse[i, i].real
        place, gain = _best(match, energy, coeffs[i], amplitudes[i] * scale, scale)
        gain -= abs(amplitudes[i]) ** 2 * scale
        if gain > saving and place != positions[i]:
            drop, add, saving = i, place, gain
    return drop, add


@njit(cache=True, fastmath=True)
def _best(
    match: FloatArray, energy: FloatArray, coeffs: FloatArray, share: complex, scale: float
) -> tuple[int, float]:
    """The position that explains most once the echo behind `coeffs` is taken out (if `scale`)."""
    best, most = -1, 0.0
    for n in range(len(match)):
        product, free = match[n], energy[n]
        if scale:
            product += coeffs[n].conjugate() * share
            free += (coeffs[n].real ** 2 + coeffs[n].imag ** 2) * scale
        gain = product.real**2 + product.imag**2
        if gain > most * free and free > _MIN_ENERGY:
            best, most = n, gain / free
    return best, most


@njit(cache=True, fastmath=True)
def _add(
    overlap: FloatArray,
    new: int,
    match: FloatArray,
    energy: FloatArray,
    coeffs: FloatArray,
    inverse: FloatArray,
    positions: IntArray,
    amplitudes: FloatArray,
) -> None:
    place, row = positions[new], coeffs[new]
    scale = 1 / energy[place]
    amplitudes[new] = amplitude = match[place] * scale
    for n in range(len(row)):
        row[n] = overlap[n]
    for i in range(new):
        _subtract(row, overlap[positions[i]], coeffs[i])
    for n in range(len(row)):
        match[n] -= row[n].conjugate() * amplitude
        energy[n] -= (row[n].real ** 2 + row[n].imag ** 2) * scale
        row[n] *= scale
    for i in range(new):
        for k in range(new):
            inverse[i, k] += coeffs[i, place] * coeffs[k, place].conjugate() * scale
    for i in range(new):
        part = coeffs[i, place]
        inverse[i, new], inverse[new, i] = -part * scale, -part.conjugate() * scale
        amplitudes[i] -= part * amplitude
        _subtract(coeffs[i], part, row)
    inverse[new, new] = scale


@njit(cache=True, fastmath=True)
def _drop(
    old: int,
    last: int,
    match: FloatArray,
    energy: FloatArray,
    coeffs: FloatArray,
    inverse: FloatArray,
    positions: IntArray,
    amplitudes: FloatArray,
) -> None:
    row, scale = coeffs[old], 1 / inverse[old, old].real
    for i in range(last + 1):
        if i != old:
            part = inverse[i, old] * scale
            amplitudes[i] -= part * amplitudes[old]
            _subtract(coeffs[i], part, row)
            _subtract(inverse[i], part, inverse[old])
    for n in range(len(row)):
        match[n] += row[n].conjugate() * amplitudes[old] * scale
        energy[n] += (row[n].real ** 2 + row[n].imag ** 2) * scale
        row[n] = coeffs[last, n]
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
