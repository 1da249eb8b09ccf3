"""Textbook SL0 (Mohimani, Babaie-Zadeh, Jutten 2009): the reference for every other decoder."""

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray

__all__ = ["GAIN", "INNER_STEPS", "SIGMA_FACTOR", "textbook_iterations", "textbook_sl0"]

GAIN = 2.0
INNER_STEPS = 3
SIGMA_FACTOR = 0.5
_BLOCK_WORDS = 1 << 15
"""Frames are solved in blocks that stay in the processor's cache."""
_FINEST = 2.0**-52
"""The least sigma, as a share of the first. Below it nothing changes in double precision."""


def textbook_sl0(matrix: FloatArray, z: FloatArray, sigma_min: float) -> FloatArray:
    """Sparse (frames, positions) `x` with `matrix @ x = z`, from real or complex (frames, outputs).

    Each frame starts at the least-norm solution with sigma at twice its peak, and halves sigma
    while it is above `sigma_min`. Set that to 2 to 4 times the noise in `x`.
    """
    inverse = np.linalg.pinv(matrix)
    echoes = z @ inverse.T
    block = max(_BLOCK_WORDS // matrix.shape[1], 1)
    for start in range(0, len(echoes), block):
        part = slice(start, start + block)
        _descend(echoes[part], z[part], matrix, inverse, sigma_min)
    return echoes


def textbook_iterations(matrix: FloatArray, z: FloatArray, sigma_min: float) -> IntArray:
    """How many shrink-and-project steps `textbook_sl0` spends on each frame."""
    return INNER_STEPS * _sigmas(z @ np.linalg.pinv(matrix).T, sigma_min)[1]


def _sigmas(start: FloatArray, sigma_min: float) -> tuple[FloatArray, IntArray]:
    """Each frame's first sigma, and how many of its sigmas lie above `sigma_min`."""
    first = 2 * abs(start).max(axis=1)
    fall = np.divide(sigma_min, first, out=np.ones_like(first), where=first > 0)
    levels = np.log2(fall.clip(_FINEST, 1)) / np.log2(SIGMA_FACTOR)
    return first, np.ceil(levels).astype(np.int64)


def _descend(
    echoes: FloatArray, z: FloatArray, matrix: FloatArray, inverse: FloatArray, sigma_min: float
) -> None:
    first, levels = _sigmas(echoes, sigma_min)
    for level in range(levels.max()):
        live = np.flatnonzero(levels > level)
        s, target = echoes[live], z[live]
        sigma = first[live, np.newaxis] * SIGMA_FACTOR**level
        for _ in range(INNER_STEPS):
            # The cap changes no result, and keeps the exponential clear of slow underflow.
            s -= GAIN * s * np.exp(-np.minimum((abs(s) / sigma) ** 2, 80))
            s -= (s @ matrix.T - target) @ inverse.T
        echoes[live] = s
