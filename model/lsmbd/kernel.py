"""FISTA's iterations on a CPU, at a cost in proportion to the number of non-zeros."""

import numpy as np
from numba import njit, prange

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design.signal import Amplitudes
from sparserx.model.lsmbd.vectors import BLOCK, advance

__all__ = ["iterate"]

_CACHE_LINE = 64


def iterate(
    transition: FloatArray,
    drive: FloatArray,
    thresholds: FloatArray,
    momenta: FloatArray,
    amplitudes: Amplitudes,
) -> tuple[FloatArray, FloatArray]:
    """Run FISTA from zero, and give its last `x` and the `point` that it would go on from.

    An iteration is `new = shrink(point @ transition + drive)`, and then
    `point = new + momentum (new - x)`. `drive` is (frames, positions) and sets the precision.
    Complex amplitudes are pairs of neighbouring real positions.
    """
    lows = np.full(len(thresholds), -np.inf) if amplitudes == "positive" else -thresholds
    schedule = np.stack([lows, thresholds, momenta], axis=1).astype(drive.dtype)
    frames, positions = drive.shape
    matrix = _aligned_zeros((positions,), drive)
    # Entries this small change no sum, and their subnormal products stall some processors.
    matrix[:, :positions] = transition * (abs(transition) > np.finfo(drive.dtype).tiny ** 0.5)
    states = _aligned_zeros((frames, 4), drive)
    states[:, 3, :positions] = drive
    _iterate(matrix, states, schedule, int(amplitudes == "complex"))
    return states[:, 0, :positions], states[:, 1 + len(schedule) % 2, :positions]


def _aligned_zeros(rows: tuple[int, ...], like: FloatArray) -> FloatArray:
    """Rows of whole blocks that start on cache lines, where vector loads are twice as fast."""
    shape = (*rows, -(-like.shape[-1] // BLOCK) * BLOCK)
    size = int(np.prod(shape))
    memory = np.zeros(size + _CACHE_LINE, like.dtype)
    return memory[-memory.ctypes.data % _CACHE_LINE // like.itemsize :][:size].reshape(shape)


@njit(cache=True, parallel=True)
def _iterate(transition: FloatArray, states: FloatArray, schedule: FloatArray, pairs: int) -> None:
    for frame in prange(len(states)):
        rows = np.zeros(len(transition) + 1, np.int64)
        _iterate_frame(transition, states[frame], schedule, pairs, rows)


# Reference counts on the row views have no place in this loop.
@njit(cache=True, _nrt=False)  # type: ignore[call-overload]
def _iterate_frame(
    transition: FloatArray, state: FloatArray, schedule: FloatArray, pairs: int, rows: IntArray
) -> None:
    """`state` holds `x`, two buffers that take turns as `point`, and the drive."""
    positions, width = transition.shape
    count = 0
    for t in range(len(schedule)):
        point, ahead = state[1 + t % 2], state[2 - t % 2]
        arrays = (state[0], ahead, point, state[3], transition, rows)
        numbers = (schedule[t, 0], schedule[t, 1], schedule[t, 2])
        changed = False
        for start in range(0, width, BLOCK):
            changed |= advance(arrays, numbers, (start, count, width, pairs))  # type: ignore[call-arg]
        if changed:
            count = 0
            for position in range(positions):
                rows[count] = position
                count += ahead[position] != 0
