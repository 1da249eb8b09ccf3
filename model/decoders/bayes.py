"""The host decoder for measured data, which a few echoes explain only roughly.

Each position holds a Gaussian echo of its own variance: a floor for clutter, plus a part that is
learned from the frame itself (sparse Bayesian learning, with MacKay's update). Neighbours share
their evidence, since an echo between grid points, or of a slightly different shape, spreads over
them. The answer is the posterior mean. No position is favoured, so no scene is memorised.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from threadpoolctl import threadpool_limits

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Problem

_ROUNDS = 6
_FLOOR = 0.4
"""The share of the clutter's power that is everywhere. The rest is weak echoes to be found."""
_OVERSHOOT = 0.5
"""A variance moves this much further than MacKay's step, which saves about half the rounds."""
_SINGLE_RANGE = 1e4
"""Single precision serves until echoes have this many times the floor's power."""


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
        names = "herk" if is_complex else "syrk", "trmm"
        self._square, self._multiply = get_blas_funcs(names, dtype=self._type)
        self._factor, self._invert = get_lapack_funcs(("potrf", "trtri"), dtype=self._type)

    def decode(self, z: FloatArray) -> FloatArray:
        """(frames, positions) echoes from (frames, outputs) words."""
        echoes = np.zeros((len(z), self._matrix.shape[1]), self._type)
        # NumPy's and SciPy's own threads would spin against each other on products this small.
        with threadpool_limits(1, user_api="blas"):
            for i, words in enumerate(z.astype(self._type)):
                if words.any():
                    echoes[i] = self._solve(self._whiten @ words)
        return echoes

    def _solve(self, z: FloatArray) -> FloatArray:
        """`match` is `A' inv(C) z` and `precision` is the diagonal of `A' inv(C) A`."""
        real = self._power.dtype
        level = (abs(z) ** 2).sum() / self._gains.sum()
        weights = (1 / (1 + level * self._gains)).astype(real)
        match, precision = (weights * z) @ self._matrix.conj(), weights @ self._power
        excess = np.full(len(match), level, real)
        for done in range(_ROUNDS):
            variance = excess + self._floor
            wanted = self._shared(abs(variance * match) ** 2)
            wanted = wanted / self._shared(variance * precision + 1e-9)
            if done:
                wanted *= (wanted / variance).clip(0.2, 3) ** _OVERSHOOT
            excess = wanted.astype(real)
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

    def _shared(self, values: FloatArray) -> FloatArray:
        reach = len(self._sharing) // 2
        return np.convolve(values, self._sharing)[reach:-reach]


def _sharing(matrix: FloatArray) -> FloatArray:
    """How far evidence reaches: about a sample, or further where the pulse is oversampled."""
    likeness = abs(np.vdot(matrix[:, 1:], matrix[:, :-1])) / np.vdot(matrix, matrix).real
    width = max(0.8, 0.3 / max(np.arccos(min(likeness, 1)), 0.01))
    lags = np.arange(-round(3 * width), round(3 * width) + 1)
    return np.exp(-((lags / width) ** 2) / 2)
