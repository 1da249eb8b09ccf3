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
from sparserx.model.learning.pulse.descent import LEAST_VISIBLE, Descent, descend

__all__ = ["EchoFit", "fit_echoes"]

_NONE = np.zeros(0, np.int64)
_SHAKING_WORK = 10_000_000
"""About the most products to spend on retries in a frame, so that dense frames cost no more."""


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
    """Add, drop and move echoes in each frame until no step pays.

    An echo must explain `least` energy, and `relative` times that of the frame's strongest.
    Close echoes can trap that descent, so up to `retries` times a frame it is shaken loose.
    """
    pulse = pulse.astype(frames.dtype)
    likeness = abs(np.correlate(pulse, pulse, "full"))[len(pulse) - 1 :]
    reach = int(np.flatnonzero(likeness > 0.2 * likeness[0])[-1])
    positions = np.zeros((len(frames), most), np.int64)
    amplitudes = np.zeros(positions.shape, frames.dtype)
    counts, strongest = np.zeros(len(frames), np.int64), np.zeros(len(frames))
    residual = np.ascontiguousarray(frames * valid)
    for i, weights in enumerate(valid.astype(float)):
        frame = _Frame.of(residual[i], weights, pulse, least, relative, most)
        best = frame.descend(_NONE)
        if retries and reach:
            best = _shaken_in_pieces(frame, best, reach, retries)
        places, sizes, residual[i], _ = best
        counts[i], strongest[i] = len(places), frame.strongest
        positions[i, : len(places)], amplitudes[i, : len(places)] = places, sizes
    width = max(counts.max(), 1)
    return EchoFit(positions[:, :width], amplitudes[:, :width], counts, residual, strongest)


class _Frame(NamedTuple):
    """The arguments of `descend`."""

    values: FloatArray
    weights: FloatArray
    pulse: FloatArray
    match: FloatArray
    energy: FloatArray
    ridge: float
    price: float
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
        return frame._replace(ridge=float(ridge), price=float(max(least, relative * strongest)))

    @property
    def strongest(self) -> float:
        return float((abs(self.match) ** 2 / np.maximum(self.energy, LEAST_VISIBLE)).max())

    def piece(self, first: int, last: int) -> "_Frame":
        cut = _Frame.of(
            self.values[first:last], self.weights[first:last], self.pulse, 0, 0, self.most
        )
        return cut._replace(ridge=self.ridge, price=self.price)

    def descend(self, start: IntArray) -> Descent:
        return descend(*self, start)


def _shaken_in_pieces(frame: _Frame, best: Descent, reach: int, retries: int) -> Descent:
    """Echoes on either side of a silence do not interact, so each piece is cheap to retry."""
    places, length = np.sort(best[0]), len(frame.pulse)
    breaks = np.flatnonzero(np.diff(places) > length + 2) + 1
    if not len(breaks):
        return _shaken(frame, best, reach, retries)
    ends = [0, *((places[breaks - 1] + places[breaks] - length) // 2 + 1), len(frame.values)]
    found = []
    for (first, last), group in zip(pairwise(ends), np.split(places, breaks), strict=True):
        if next(_splits(group, reach), None) is not None:
            piece = frame.piece(first, last)
            group = first + _shaken(piece, piece.descend(group - first), reach, retries)[0]
        found.append(group)
    return min(best, frame.descend(np.unique(np.concatenate(found))), key=lambda fit: fit[3])


def _shaken(frame: _Frame, best: Descent, reach: int, retries: int) -> Descent:
    """The best descent from this fit with some of its crowded echoes split in two."""
    starts = _splits(best[0], reach)
    work = (len(best[0]) + 1) ** 2 * len(frame.values)
    for _ in range(min(retries, _SHAKING_WORK // work)):
        if (start := next(starts, None)) is None:
            break
        trial = frame.descend(start)
        if trial[3] < 0.999 * best[3]:
            best, starts = trial, _splits(trial[0], reach)
    return best


def _splits(positions: IntArray, reach: int) -> Iterator[IntArray]:
    places = sorted(positions.tolist())
    near = [b - a <= reach + 2 for a, b in pairwise(places)]
    for run, step in [(1, 1), (2, 1), (3, 1), (1, reach // 2 + 1), (2, reach // 2 + 1)]:
        for i in range(len(places) - run + 1):
            if all(near[i : i + run - 1]) and any(near[max(i - 1, 0) : i + 1]):
                halves = {place + side for place in places[i : i + run] for side in (-step, step)}
                yield np.array(sorted(halves.union(places[:i], places[i + run :])))
