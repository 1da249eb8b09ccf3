"""UBSSANN (Fu, Nong, Zhou, Liu, Li 2018) and its rivals, reconstructed from the paper's prose.

A perceptron's weights `s` descend `E = |x - A s|^2 + sum(1 - exp(-|s|^2 / 2 sigma^2))` while sigma
falls. The two terms are added as they are, so sources and matrix should be of about unit size.
Where the paper gives CSANN and RASR no step size, they use the one that scored best on its scenes.

Each takes an (antennas, sources) matrix and (samples, antennas) mixtures:

    sources, iterations = ubssann(matrix, mixtures)
"""

from functools import partial
from typing import Literal

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.decoders.gaussians import blocks
from sparserx.model.decoders.textbook import anneal, bell

BETA = 10
_CSANN_ITERATIONS = 500
_CSANN_SETTLED = 1e-5
"""A sample is finished when no source moves further than this."""
SIGMA_MIN = 1e-3
Reading = Literal["vector", "row", "component", "repeated"]
READINGS: dict[Reading, str] = {
    "vector": "one step of the whole vector",
    "row": "one step for each antenna, on that antenna's error",
    "component": "one step for each source, of that source alone",
    "repeated": "as many steps of the whole vector as there are sources",
}
"""What the paper's update may do at each sigma. `component` scores best, so it is the default."""


def ubssann(
    matrix: FloatArray,
    mixtures: FloatArray,
    *,
    reading: Reading = "component",
    factor: float = 0.6,
    sigma_min: float = SIGMA_MIN,
    most: int | None = None,
) -> tuple[FloatArray, IntArray]:
    """(samples, sources) estimates after at `most` so many sigmas, and each sample's count."""
    start = mixtures @ np.linalg.pinv(matrix).T
    return anneal(start, mixtures, partial(_UPDATES[reading], matrix), factor, sigma_min, most)


def steepest_descent(
    matrix: FloatArray, s: FloatArray, x: FloatArray, sigma: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The gradient of `E`, and the learning factor after which the next one is orthogonal to it.

    The factor holds the penalty's weights still over the step, which gives it a closed form.
    """
    weights = _weights(s, sigma)
    gradient = 2 * (s @ matrix.T - x) @ matrix.conj() + weights * s
    curvature = 2 * _power(gradient @ matrix.T) + _power(gradient, weights)
    return gradient, _power(gradient) / np.maximum(curvature, np.finfo(curvature.dtype).tiny)


def _weights(s: FloatArray, sigma: FloatArray) -> FloatArray:
    return bell(s, np.sqrt(2) * sigma) / sigma**2


def _power(values: FloatArray, weights: FloatArray | float = 1) -> FloatArray:
    return np.einsum("ij,ij->i", values.conj(), weights * values).real[:, np.newaxis]


def _vector(matrix: FloatArray, s: FloatArray, x: FloatArray, sigma: FloatArray) -> None:
    gradient, factor = steepest_descent(matrix, s, x, sigma)
    s -= factor * gradient


def _row(matrix: FloatArray, s: FloatArray, x: FloatArray, sigma: FloatArray) -> None:
    for row in range(len(matrix)):
        _vector(matrix[row : row + 1], s, x[:, row : row + 1], sigma)


def _component(matrix: FloatArray, s: FloatArray, x: FloatArray, sigma: FloatArray) -> None:
    weights, error = _weights(s, sigma), s @ matrix.T - x
    for source, column in enumerate(matrix.T):
        gradient = 2 * error @ column.conj() + weights[:, source] * s[:, source]
        step = gradient / (2 * np.vdot(column, column).real + weights[:, source])
        s[:, source] -= step
        error -= step[:, np.newaxis] * column


def _repeated(matrix: FloatArray, s: FloatArray, x: FloatArray, sigma: FloatArray) -> None:
    for _ in range(matrix.shape[1]):
        _vector(matrix, s, x, sigma)


_UPDATES = {"vector": _vector, "row": _row, "component": _component, "repeated": _repeated}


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
