"""The host decoder for measured data, which a few echoes explain only roughly.

Each position holds a Gaussian echo of its own variance: a floor for clutter, plus a part that is
learned from the frame itself (sparse Bayesian learning, with MacKay's update). Neighbours share
their evidence, since an echo between grid points, or of a slightly different shape, spreads over
them. The answer is the posterior mean. No position is favoured, so no scene is memorised.

On a large problem each round solves only for the positions with the most variance, gives the rest
their mean, and estimates the posterior's own variances from the neighbours of each position.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from threadpoolctl import threadpool_limits

from sparserx.model.arrays import BoolArray, FloatArray
from sparserx.model.compiled import njit
from sparserx.model.decoders.misfit import explains
from sparserx.model.design import Problem

_ROUNDS = 6
_FLOOR = 0.4
"""The share of the clutter's power that is everywhere. The rest is weak echoes to be found."""
_OVERSHOOT = 0.5
"""A variance moves this much further than MacKay's step, which saves about half the rounds."""
_SINGLE_RANGE = 1e4
"""Single precision serves until echoes have this many times the floor's power."""
_SMALL = 1_200_000
"""Up to this many products a round, every position is solved for."""
_ACTIVE = (0.3, 0.35, 0.45, 0.6, 0.8)
"""In each round of a large problem, this many positions are solved for, for each output."""
_BLOCK = 32
"""Frames are taken this many at a time, so that each is rounded alike wherever it lies."""
_UNEXPLAINED = 0.1
"""Beyond the noise and the clutter, echoes may leave this share of a frame's words."""


class BayesSolver:
    """`decode` treats frames one by one, so its answer does not depend on their company."""

    def __init__(self, problem: Problem) -> None:
        matrix, prior = problem.matrix, problem.prior
        self._floor = _FLOOR * max(problem.clutter_rms, 1e-4 * prior.rms) ** 2
        is_complex = prior.amplitudes == "complex"
        real = np.float32 if prior.rms**2 < _SINGLE_RANGE * self._floor else np.float64
        self._type = np.result_type(real, np.complex64 if is_complex else real)
        # In this basis the floor and the noise are white together, and the echoes uncorrelated.
        quiet = problem.noise + self._floor * matrix @ matrix.conj().T
        whiten, white, self._gains = replace(problem, noise=quiet).whitened(
            1e-12 * quiet.trace().real
        )
        self._whiten, self._matrix = whiten.astype(self._type), np.asfortranarray(white, self._type)
        self._power = abs(self._matrix) ** 2
        self._sharing = _sharing(matrix)
        self._level = 0.1 * prior.rms**2 * prior.echoes / matrix.shape[1]
        self._rounding = 32 * np.finfo(real).eps
        names = "herk" if is_complex else "syrk", "trmm"
        self._square, self._multiply = get_blas_funcs(names, dtype=self._type)
        self._factor, self._invert, self._divide = get_lapack_funcs(
            ("potrf", "trtri", "posv"), dtype=self._type
        )

    def decode(self, z: FloatArray) -> FloatArray:
        """(frames, positions) echoes from (frames, outputs) words."""
        echoes = np.zeros((len(z), self._matrix.shape[1]), self._type)
        self.solve(z, echoes)
        return echoes

    def solve(self, z: FloatArray, echoes: FloatArray) -> BoolArray:
        """Fill in the zeroed echoes, and tell which frames they explain."""
        (outputs, positions), fits = self._matrix.shape, np.ones(len(z), bool)
        heard = np.flatnonzero(z.any(axis=1))
        # NumPy's and SciPy's own threads would spin against each other on products this small.
        with threadpool_limits(1, user_api="blas"):
            for first in range(0, len(heard), _BLOCK):
                rows = heard[first : first + _BLOCK]
                white = z[np.resize(rows, _BLOCK)].astype(self._type) @ self._whiten.T
                if outputs**2 * positions <= _SMALL:
                    found = np.array([self._solve_exactly(words) for words in white[: len(rows)]])
                else:
                    found = self._solve(white, len(rows))[: len(rows)]
                white = white[: len(rows)]
                allowed = _UNEXPLAINED * (abs(white) ** 2).sum(axis=1)
                echoes[rows] = found
                fits[rows] = explains(white - found @ self._matrix.T, allowed)
        return fits

    def _start(self, z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """One excess variance for all positions, with its `match` and `precision`.

        For the words' covariance `C`, those are `A' inv(C) z` and the diagonal of `A' inv(C) A`.
        """
        level = (abs(z) ** 2).sum(axis=-1, keepdims=True) / self._gains.sum()
        weights = (1 / (1 + level * self._gains)).astype(self._power.dtype)
        match, precision = (weights * z) @ self._matrix.conj(), weights @ self._power
        return np.full(match.shape, level, self._power.dtype), match, precision

    def _updated(
        self, excess: FloatArray, match: FloatArray, precision: FloatArray, done: int
    ) -> FloatArray:
        """MacKay's step, with the evidence shared between neighbours."""
        variance = excess + excess.dtype.type(self._floor)
        wanted = _smoothed(abs(variance * match) ** 2, self._sharing)
        wanted /= _smoothed(variance * precision + 1e-9, self._sharing)
        return wanted * (wanted / variance).clip(0.2, 3) ** _OVERSHOOT if done else wanted

    def _solve_exactly(self, z: FloatArray) -> FloatArray:
        """One frame's echoes."""
        excess, match, precision = self._start(z)
        for done in range(_ROUNDS):
            excess = self._updated(excess, match, precision, done)
            match, precision = self._posterior(excess, z, with_precision=done < _ROUNDS - 1)
        return (excess + self._floor) * match

    def _posterior(
        self, excess: FloatArray, z: FloatArray, with_precision: bool
    ) -> tuple[FloatArray, FloatArray]:
        covariance = self._square(1, self._matrix * np.sqrt(excess), lower=1)
        rounding = 4 * np.finfo(excess.dtype).eps * covariance.trace().real
        covariance[np.diag_indices(len(z))] += 1 + rounding
        root, _ = self._factor(covariance, lower=1, overwrite_a=1)
        inverse, _ = self._invert(root, lower=1, overwrite_c=1)
        match = ((inverse @ z).conj() @ inverse @ self._matrix).conj()
        if not with_precision:
            return match, excess
        white = self._multiply(1, inverse, self._matrix, lower=1)
        return match, np.einsum("ij,ij->j", white.conj(), white).real

    def _solve(self, z: FloatArray, count: int) -> FloatArray:
        """The echoes of a block, whose first `count` frames are wanted."""
        (outputs, positions), real = self._matrix.shape, self._power.dtype
        excess, match, precision = self._start(z)
        level, profile = excess[:, :1], precision / precision.mean(axis=1, keepdims=True)
        for done, share in enumerate(_ACTIVE):
            wanted = self._updated(excess, match, precision, done)
            most = max(min(round(share * outputs), positions // 2), 1)
            active = np.argpartition(wanted, -most, axis=1)[:, -most:]
            places = active + positions * np.arange(len(z))[:, np.newaxis]
            high = wanted.take(places)
            wanted.put(places, 0)
            rest = wanted.sum(axis=1, keepdims=True) / (positions - most)
            excess = rest.repeat(positions, axis=1)
            excess.put(places, high)
            # The rows of the matrix are orthogonal, so an equal variance only weights the words.
            roots = ((1 + rest * self._gains) ** -0.5).astype(real)
            left, ridges = roots * z, 1 / (high - rest).clip(1e-6 * self._floor)
            sizes = np.zeros(active.shape, self._type)
            for i in range(count):
                sizes[i] = self._fit(self._columns[active[i]] * roots[i], ridges[i], left[i])
            match = (roots * left) @ self._matrix.conj()
            # At a strong echo the product above is the small difference of large numbers.
            match.put(places, sizes * ridges)
            if done < len(_ACTIVE) - 1:
                precision, level = self._precision(excess, level, profile)
        return (excess + real.type(self._floor)) * match

    def _fit(self, columns: FloatArray, ridges: FloatArray, z: FloatArray) -> FloatArray:
        """Ridge regression on (positions, outputs) columns. It leaves the residual in `z`."""
        gram = self._square(1, columns.T, trans=2, lower=1)
        diagonal = gram.reshape(-1, order="F")[:: len(gram) + 1]
        diagonal += ridges + self._rounding * diagonal.real
        _, sizes, _ = self._divide(gram, columns.conj() @ z, lower=1, overwrite_a=1)
        z -= sizes @ columns
        return sizes

    def _precision(
        self, excess: FloatArray, level: FloatArray, profile: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Each position's precision, and the equal variance that would use up as many words.

        Far positions act on a position as that `level` would, and near ones by their likeness.
        """
        (_, positions), real = self._matrix.shape, excess.dtype
        near = _smoothed(excess, self._likeness)
        levels = np.geomspace(1e-3, 1e12, 64) / self._gains.max()
        freedoms = (1 - 1 / (1 + np.outer(levels, self._gains))).sum(axis=1)
        for _ in range(3):
            weights = 1 / (1 + level * self._gains)
            taken = (1 - weights).sum(axis=1, keepdims=True) * self._likeness.sum() / positions
            mean = (weights * self._gains).sum(axis=1, keepdims=True) / positions
            alone = profile * (mean / (1 - taken).clip(0.1)).astype(real)
            precision = alone / (1 + alone * near)
            used = (excess * precision).sum(axis=1, keepdims=True)
            level = np.sqrt(level * np.interp(used, freedoms, levels))
        return precision, level

    @cached_property
    def _columns(self) -> FloatArray:
        return np.ascontiguousarray(self._matrix.T)

    @cached_property
    def _likeness(self) -> FloatArray:
        """By lag, centred: the squared correlation of two positions, as the echoes whiten them."""
        white = self._columns / np.sqrt(1 + self._level * self._gains)
        lags = np.array([abs(np.vdot(white[n:], white[: len(white) - n])) for n in range(25)])
        shares = (lags / lags[0]) ** 2
        shares = shares[: np.flatnonzero(shares > 0.02)[-1] + 1]
        return np.r_[shares[:0:-1], shares]


def _smoothed(values: FloatArray, kernel: FloatArray) -> FloatArray:
    """Each row convolved with a symmetric kernel."""
    rows = np.atleast_2d(values)
    smooth = np.zeros_like(rows)
    _add_smoothed(rows, kernel.astype(rows.dtype), smooth)
    return smooth.reshape(values.shape)


@njit(cache=True, nogil=True, fastmath=True)
def _add_smoothed(rows: FloatArray, kernel: FloatArray, sums: FloatArray) -> None:
    for i in range(len(rows)):
        for k in range(len(kernel)):
            lag = k - len(kernel) // 2
            source, target = rows[i, max(lag, 0) :], sums[i, max(-lag, 0) :]
            for n in range(rows.shape[1] - abs(lag)):
                target[n] += kernel[k] * source[n]


def _sharing(matrix: FloatArray) -> FloatArray:
    """How far evidence reaches: about a sample, or further where the pulse is oversampled."""
    likeness = abs(np.vdot(matrix[:, 1:], matrix[:, :-1])) / np.vdot(matrix, matrix).real
    width = max(0.8, 0.3 / max(np.arccos(min(likeness, 1)), 0.01))
    lags = np.arange(-round(3 * width), round(3 * width) + 1)
    return np.exp(-((lags / width) ** 2) / 2)
