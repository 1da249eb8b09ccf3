"""The host decoder of a design with few positions."""

from dataclasses import replace

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray
from sparserx.model.decoders.misfit import explains
from sparserx.model.decoders.posterior import Statistics, estimate_statistics, mmse
from sparserx.model.design import Problem

FEW_SOURCES = 12
"""Up to this many sources, the exact estimate is fast enough to be the default."""
_FEWEST_FRAMES = 100
"""Fewer frames than this say too little about the noise and the sparsity."""
_ROUNDING = 1e-10
"""The share of a frame's energy that echoes in single precision may leave."""


class MmseSolver:
    """The exact MMSE estimate. It is the best that any decoder can do on Gaussian sources.

    The design's noise, sparsity and level are used unless the frames reject them, in which case
    they are estimated from the frames.
    """

    @staticmethod
    def suits(problem: Problem) -> bool:
        return problem.matrix.shape[1] <= FEW_SOURCES and problem.prior.amplitudes != "positive"

    def __init__(self, problem: Problem) -> None:
        positions, prior = problem.matrix.shape[1], problem.prior
        noise = float(np.linalg.eigvalsh(problem.noise).max())
        shape = problem.noise / noise if noise > 0 else np.eye(len(problem.noise))
        whiten, white, _ = replace(problem, noise=shape).whitened(1e-12)
        # With more outputs than positions, the weakest rows are noise alone.
        self._whiten, self._matrix = whiten[-positions:], white[-positions:]
        self._all_rows, self._whole = whiten, white
        sparsity = prior.sparsity
        if sparsity is None:
            sparsity = max(1 - prior.echoes / positions, 0.1)
        self._expected = Statistics.shared(positions, sparsity, prior.rms, np.sqrt(noise))

    def decode(self, z: FloatArray) -> FloatArray:
        """(frames, positions) echoes from (frames, outputs) words."""
        return self._estimate(z)[0]

    def solve(self, z: FloatArray, echoes: FloatArray) -> BoolArray:
        """Fill in the echoes, and tell which frames they explain down to the noise."""
        echoes[:], noise = self._estimate(z)
        white = z @ self._all_rows.T / max(noise, 1e-30)
        residual = white - echoes @ self._whole.T / max(noise, 1e-30)
        return explains(residual, _ROUNDING * (abs(white) ** 2).sum(axis=1))

    def _estimate(self, z: FloatArray) -> tuple[FloatArray, float]:
        """The echoes, and the rms noise that they were estimated for."""
        mixtures, statistics = z @ self._whiten.T, self._expected
        if len(z) >= _FEWEST_FRAMES and z.any():
            statistics = estimate_statistics(self._matrix, mixtures, expected=statistics)
        return mmse(self._matrix, mixtures, statistics), statistics.noise_rms
