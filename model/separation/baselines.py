"""CSANN and RASR, reconstructed from how the UBSSANN paper describes them.

Where it gives no step size, these use the one that scored best on its random scenes.
"""

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.decoders.textbook import anneal, bell
from sparserx.model.separation.gaussians import blocks
from sparserx.model.separation.ubssann import SIGMA_MIN

__all__ = ["BETA", "csann", "rasr"]

BETA = 10
_CSANN_ITERATIONS = 500
_CSANN_SETTLED = 1e-5
"""A sample is finished when no source moves further than this."""


def csann(matrix: FloatArray, mixtures: FloatArray) -> tuple[FloatArray, IntArray]:
    """Descend `|x - A s|^2 + sum(1 - exp(-10 |s|))`. Returns the sources and iteration counts."""
    sources = mixtures @ np.linalg.pinv(matrix).T
    iterations = np.zeros(len(sources), np.int64)
    step = 1 / (2 * np.linalg.norm(matrix, 2) ** 2)
    for part in blocks(len(sources), matrix.shape[1], 1 << 15):
        live = np.arange(*part.indices(len(sources)))
        s, x = sources[live], mixtures[live]
        for _ in range(_CSANN_ITERATIONS):
            moved = s - (s @ matrix.T - x) @ (2 * step * matrix.conj())
            size = np.maximum(abs(moved), 1e-30)
            # The penalty's step stops at zero: crossing it would make every silent source ring.
            moved *= np.maximum(1 - step * BETA * np.exp(-BETA * np.minimum(size, 8)) / size, 0)
            sources[live] = moved
            iterations[live] += 1
            going = (abs(moved - s) > _CSANN_SETTLED).any(axis=1)
            live, s, x = live[going], moved[going], x[going]
            if not len(live):
                break
    return sources, iterations


def rasr(
    matrix: FloatArray, mixtures: FloatArray, *, most: int | None = None
) -> tuple[FloatArray, IntArray]:
    """At each sigma, one Gaussian radial-basis gradient step and one least-squares correction."""
    inverse = np.linalg.pinv(matrix)

    def update(s: FloatArray, x: FloatArray, sigma: FloatArray) -> None:
        s -= s * bell(s, np.sqrt(2) * sigma)
        s -= (s @ matrix.T - x) @ inverse.T

    return anneal(mixtures @ inverse.T, mixtures, update, 0.6, SIGMA_MIN, most)
