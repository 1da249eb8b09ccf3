"""Textbook SL0 (Mohimani, Babaie-Zadeh, Jutten 2009): the reference for every other decoder."""

from collections.abc import Callable

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray

GAIN = 2.0
INNER_STEPS = 3
SIGMA_FACTOR = 0.5
_BLOCK_WORDS = 1 << 15
"""Frames are solved in blocks that stay in the processor's cache."""
_FINEST = 2.0**-52
"""The least sigma, as a share of the first. Below it nothing changes in double precision."""

Update = Callable[[FloatArray, FloatArray, FloatArray], None]
"""Improves (frames, positions) estimates in place, given their `z` and a column of sigmas."""


def textbook_sl0(matrix: FloatArray, z: FloatArray, sigma_min: float) -> FloatArray:
    """Sparse (frames, positions) `x` with `matrix @ x = z`, from real or complex (frames, outputs).

    Each frame starts at the least-norm solution with sigma at twice its peak, and halves sigma
    while it is above `sigma_min`. Set that to 2 to 4 times the noise in `x`.
    """
    inverse = np.linalg.pinv(matrix)

    def update(s: FloatArray, target: FloatArray, sigma: FloatArray) -> None:
        for _ in range(INNER_STEPS):
            s -= GAIN * s * bell(s, sigma)
            s -= (s @ matrix.T - target) @ inverse.T

    return anneal(z @ inverse.T, z, update, SIGMA_FACTOR, sigma_min)[0]


def textbook_iterations(matrix: FloatArray, z: FloatArray, sigma_min: float) -> IntArray:
    """How many shrink-and-project steps `textbook_sl0` spends on each frame."""
    return INNER_STEPS * _sigmas(z @ np.linalg.pinv(matrix).T, SIGMA_FACTOR, sigma_min)[1]


def bell(s: FloatArray, width: FloatArray) -> FloatArray:
    """`exp(-|s|^2 / width^2)`."""
    # The cap changes no result, and keeps the exponential clear of slow underflow.
    return np.exp(-np.minimum((abs(s) / width) ** 2, 80))


def anneal(
    start: FloatArray,
    z: FloatArray,
    update: Update,
    factor: float,
    sigma_min: float,
    most: int | None = None,
) -> tuple[FloatArray, IntArray]:
    """Update `start` in place at each of a frame's falling sigmas, or at the first `most` of them.

    Returns the estimates, and how many sigmas each frame took.
    """
    first, levels = _sigmas(start, factor, sigma_min)
    levels = levels.clip(0, most)
    block = max(_BLOCK_WORDS // start.shape[1], 1)
    for begin in range(0, len(start), block):
        wanted = levels[begin : begin + block]
        for level in range(wanted.max()):
            live = begin + np.flatnonzero(wanted > level)
            s = start[live]
            update(s, z[live], first[live, np.newaxis] * factor**level)
            start[live] = s
    return start, levels


def _sigmas(start: FloatArray, factor: float, sigma_min: float) -> tuple[FloatArray, IntArray]:
    """Each frame's first sigma, and how many of its sigmas lie above `sigma_min`."""
    first = 2 * abs(start).max(axis=1)
    fall = np.divide(sigma_min, first, out=np.ones_like(first), where=first > 0)
    return first, np.ceil(np.log2(fall.clip(_FINEST, 1)) / np.log2(factor)).astype(np.int64)
