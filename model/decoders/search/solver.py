"""Sets a sparse problem up for the compiled search, and runs it on blocks of frames."""

import math
from dataclasses import replace

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray
from sparserx.model.decoders.search.exact import Rules, decode_block, new_fit, new_scratch
from sparserx.model.decoders.search.quick import QuickSolver
from sparserx.model.design import Prior, Problem

_GUIDED_COHERENCE = 0.5
"""Columns more alike than this lead a greedy search astray."""
_SURPRISE = math.log(20)
"""How much less likely each echo beyond the expected number makes a frame."""
_SEARCH_WORK = 5e8
"""Multiplications that fruitless restarts may spend on one frame."""
_BEST_SNR = 1e10
"""Residuals are differences of energies, so double precision resolves little more than this."""
_GUIDE_SNR = 300.0
"""The guide weighs alike all measurements in which echoes have this much power over the noise."""
_QUICK_COHERENCE = 0.45
_NOISE_STEP = 4
_BLOCK_VALUES = 1 << 16
"""A block's inner products stay in the processor's cache."""


class SparseSolver:
    """Whitens the noise, and counts amplitudes in units of the prior's spread.

    A band-limited pulse makes neighbouring columns so alike that a greedy search goes astray. It
    then follows a guide, which is the same problem with its weak measurements raised.

        echoes = np.zeros((len(z), problem.matrix.shape[1]), np.float32)
        converged = SparseSolver(problem).solve(z, echoes)
    """

    def __init__(self, problem: Problem, *, noise_factor: float = 1) -> None:
        self._problem, prior = problem, problem.prior
        kind = complex if prior.amplitudes == "complex" else float
        self._unit = math.sqrt(2) * prior.rms
        matrix = self._unit * problem.matrix.astype(kind)
        least_noise = float((abs(matrix) ** 2).sum(axis=0).max()) / _BEST_SNR or 1.0
        scaled = replace(problem, matrix=matrix, noise=noise_factor * problem.noise)
        whiten, self._columns, self._powers = scaled.whitened(noise_factor * least_noise)
        outputs, positions = self._columns.shape
        self._gram = self._guide = self._columns.conj().T @ self._columns
        coherence, worst_coherence = _coherence(self._gram)
        views = [whiten, self._columns.conj().T @ whiten]
        if coherence > _GUIDED_COHERENCE:
            raised = self._columns.conj().T * _guide_weights(self._powers)
            self._guide = raised @ self._columns
            views.append(raised @ whiten)
        # The ridge is the prior on amplitudes. It bounds them however alike the columns are.
        self._gram = self._gram + np.eye(positions)
        self._views = np.concatenate(views).T.copy()
        strong = int((self._powers > _GUIDE_SNR).sum())
        self._rules = _search_rules(prior, outputs, positions, strong=strong, coherence=coherence)
        self._capacity = len(self._rules.penalties) - 1
        self._quick = None
        if worst_coherence < _QUICK_COHERENCE and _is_large_and_easy(prior, outputs, positions):
            self._quick = QuickSolver(self._gram, views[1].T, self._rules, self._unit)

    def solve(self, z: FloatArray, echoes: FloatArray) -> BoolArray:
        """Fill the zeroed `echoes`, and say which frames they explain. Threads may share this.

        `z` is (frames, outputs) words, and `echoes` is (frames, positions).
        """
        if self._quick is None:
            return self._solve_exactly(z, echoes)
        converged = self._quick.solve(z, echoes)
        left = np.flatnonzero(~converged)
        found = np.zeros_like(echoes[left])
        converged[left] = self._solve_exactly(z[left], found)
        echoes[left] = found
        return converged

    def _solve_exactly(self, z: FloatArray, echoes: FloatArray) -> BoolArray:
        costs, misfits = self._search(z, echoes)
        failed = np.flatnonzero(misfits)
        wiener, dense_costs = self._wiener(z[failed])
        dense = dense_costs < costs[failed]
        echoes[failed[dense]] = wiener[dense]
        # The rest are sparse, but noisier than the design says or off its grid of positions.
        noisy = failed[~dense]
        levels = np.rint(np.log(misfits[noisy]) / np.log(_NOISE_STEP))
        for level in np.unique(levels[levels > 0]):
            rows = noisy[levels == level]
            again = np.zeros_like(echoes[rows])
            louder = SparseSolver(self._problem, noise_factor=_NOISE_STEP**level)
            louder._search(z[rows], again)
            echoes[rows] = again
        return misfits == 0

    def _search(self, z: FloatArray, echoes: FloatArray) -> FloatArray:
        """Fill `echoes`. Return each frame's cost and misfit, or zeros if it is explained."""
        fit, guide = new_fit(self._gram, self._capacity), new_fit(self._guide, self._capacity)
        scratch = new_scratch(len(self._gram), self._capacity)
        failures = np.zeros((len(z), 2))
        step = max(_BLOCK_VALUES // self._views.shape[1], 128)
        for start in range(0, len(z), step):
            rows = slice(start, start + step)
            views, found = z[rows] @ self._views, echoes[rows]
            decode_block(views, fit, guide, self._rules, scratch, self._unit, found, failures[rows])
        return failures.T

    def _wiener(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The estimate that takes every position to hold a small echo, and what that view costs."""
        white = z @ self._views[:, : self._rules.outputs]
        energy = abs(white) ** 2
        level = energy.sum(axis=1, keepdims=True) / max(self._powers.sum(), 1)
        variance = 1 + level * self._powers
        echoes = (white * level / variance) @ self._columns.conj() * self._unit
        costs = (np.log(variance) + energy / variance).sum(axis=1)
        return echoes.clip(min=0) if self._rules.positive else echoes, costs


def _coherence(gram: FloatArray) -> tuple[float, float]:
    """How alike a typical column and its nearest other are, and the two most alike."""
    norms = np.sqrt(gram.diagonal().real + 1)
    coherence = abs(gram) / norms / norms[:, np.newaxis]
    np.fill_diagonal(coherence, 0)
    return float(np.median(coherence.max(axis=1))), float(coherence.max())


def _guide_weights(powers: FloatArray) -> FloatArray:
    """Weights on the measurements' powers, scaled to leave unit noise in a column's direction."""
    weights = 1 / (powers + _GUIDE_SNR)
    return weights * (weights * powers).sum() / (weights**2 * powers).sum()


def _search_rules(
    prior: Prior, outputs: int, positions: int, *, strong: int, coherence: float
) -> Rules:
    """The search's penalties and effort. `strong` measurements lie well above the noise."""
    expected = _expected(prior, positions)
    capacity = max(outputs - max(2, outputs // 8), min(expected, outputs))
    capacity = min(capacity, 4 * expected + 16, positions)
    # Restarts are worth most where outputs are few, and there they also cost least.
    wanted = max(2000 * _difficulty(prior, outputs, positions) ** 8, 30)
    if outputs < 1.5 * expected:
        # So many wrong answers fit that finding the right one would not tell it from them.
        wanted = 30
    rounds = min(wanted, _SEARCH_WORK / (capacity**2 * positions), 5 * positions**2)
    sharpness = 1.0 if prior.amplitudes == "complex" else 0.5
    return Rules(
        outputs=outputs,
        expected=expected,
        trusted=min(max(expected + 1, int(0.55 * strong)), outputs - 1),
        penalties=_log_odds(prior, positions, capacity) / sharpness,
        positive=prior.amplitudes == "positive",
        guided=coherence > _GUIDED_COHERENCE,
        rounds=max(int(rounds), 2),
        sharpness=sharpness,
        doubt=15 / sharpness / max(1 - coherence**2, 0.01) ** 1.5,
    )


def _is_large_and_easy(prior: Prior, outputs: int, positions: int) -> bool:
    """Whether taking many echoes at a time would usually work, and be faster."""
    large = _expected(prior, positions) * positions >= 1500
    return large and outputs <= positions and _difficulty(prior, outputs, positions) < 0.6


def _difficulty(prior: Prior, outputs: int, positions: int) -> float:
    """About 1 where convex solvers fail on half of the frames."""
    expected = _expected(prior, positions)
    needed = expected * math.log(max(positions / expected, 2))
    return needed * (1.25 if prior.amplitudes == "signed" else 1) / outputs


def _expected(prior: Prior, positions: int) -> int:
    if prior.sparsity is None:
        return min(prior.echoes, positions)
    mean = positions * (1 - prior.sparsity)
    return min(math.ceil(mean + 2 * math.sqrt(mean * prior.sparsity)), positions)


def _log_odds(prior: Prior, positions: int, capacity: int) -> FloatArray:
    """Minus the log probability of a given set of 0, 1, 2, ... positions, against the empty set."""
    count = np.arange(capacity)
    if prior.sparsity is None:
        # Half of all frames have the expected number of echoes, and the rest any number below it.
        steps = np.log((positions - count) / (count + 1)) + _SURPRISE * (count >= prior.echoes)
        steps -= math.log(prior.echoes) * (count == prior.echoes - 1)
    else:
        steps = np.full(capacity, math.log(max(prior.sparsity, 1e-3) / (1 - prior.sparsity)))
    # Positive amplitudes are twice as dense on the half that they cover.
    steps = steps - math.log(2) * (prior.amplitudes == "positive")
    return np.concatenate([[0], np.cumsum(steps)])
