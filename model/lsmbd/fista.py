"""The paper's encoder as a decoder for any problem, in NumPy's types."""

from dataclasses import replace

import numpy as np
from numba import prange

from sparserx.model.arrays import FloatArray
from sparserx.model.compiled import njit
from sparserx.model.design import Prior, Problem
from sparserx.model.design.signal import Amplitudes
from sparserx.model.lsmbd.settings import Unfolding

__all__ = ["FistaSolver", "fista", "iterate", "peak_amplitude"]

_CACHE_LINE = 64


def fista(matrix: FloatArray, z: FloatArray, unfolding: Unfolding) -> FloatArray:
    """(frames, positions) echoes `x` from (frames, outputs) `z = matrix x`, in z's precision.

    For example, `fista(matrix, x @ matrix.T, Unfolding())` gives back a sparse, positive `x`.
    """
    paired = unfolding.amplitudes == "complex"
    gram, target = matrix.T @ matrix.conj(), z @ matrix.conj()
    if paired:
        gram = np.kron(gram.real, np.eye(2)) + np.kron(gram.imag, [[0, 1], [-1, 0]])
        target = target.astype(complex).view(float)
    step = unfolding.step / max(1, unfolding.step * float(np.linalg.norm(matrix, 2)) ** 2)
    echoes, _ = iterate(
        np.eye(len(gram)) - step * gram,
        (step * target).astype(z.real.dtype),
        step * unfolding.penalties,
        unfolding.momenta,
        unfolding.amplitudes,
    )
    return echoes[:, ::2] + 1j * echoes[:, 1::2] if paired else echoes.copy()


def peak_amplitude(prior: Prior) -> float:
    """The amplitude that the paper's settings, made for echoes between 0 and 1, take as 1."""
    return prior.rms * 3**0.5


class FistaSolver:
    """15,000 iterations of FISTA, on the problem scaled to the paper's units.

    The threshold stops falling where the noise would pass it. Noiseless data never gets there.
    For example, `FistaSolver(design.problem).decode(z)`.
    """

    def __init__(self, problem: Problem) -> None:
        unfolding = Unfolding(amplitudes=problem.prior.amplitudes)
        self._peak = peak_amplitude(problem.prior)
        self._gain = 1 / (np.linalg.norm(problem.matrix, 2) * unfolding.step**0.5)
        self._matrix = self._gain * problem.matrix
        variances = np.sum(self._matrix.conj() * (problem.noise @ self._matrix), axis=0).real
        noise = self._gain / self._peak * variances.mean() ** 0.5
        penalty = max(unfolding.penalty, noise)
        decay = max(unfolding.decay, (noise / penalty) ** (1 / unfolding.iterations))
        self._unfolding = replace(unfolding, penalty=penalty, decay=decay)

    def decode(self, z: FloatArray) -> FloatArray:
        """(frames, positions) echoes from (frames, outputs) words."""
        return self._peak * fista(self._matrix, z * (self._gain / self._peak), self._unfolding)


def iterate(
    transition: FloatArray,
    drive: FloatArray,
    thresholds: FloatArray,
    momenta: FloatArray,
    amplitudes: Amplitudes,
) -> tuple[FloatArray, FloatArray]:
    """Run FISTA from zero, and give its last `x` and the `point` that it would go on from.

    An iteration is `new = shrink(point @ transition + drive)`, and then
    `point = new + momentum (new - x)`. `drive` and both results are (frames, positions), in the
    same precision. Complex amplitudes are pairs of neighbouring real positions.
    """
    lows = np.full(len(thresholds), -np.inf) if amplitudes == "positive" else -thresholds
    schedule = np.stack([lows, thresholds, momenta], axis=1).astype(drive.dtype)
    frames, positions = drive.shape
    matrix = _aligned_zeros((positions, positions), drive.dtype)
    # Entries this small change no sum, and their subnormal products stall some processors.
    matrix[:, :positions] = transition * (abs(transition) > np.finfo(drive.dtype).tiny ** 0.5)
    states = _aligned_zeros((frames, 4, positions), drive.dtype)
    states[:, 2:, :positions] = drive[:, np.newaxis]
    _iterate(matrix, states, schedule, amplitudes == "complex")
    return states[:, 0, :positions], states[:, 1, :positions]


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> FloatArray:
    """Zeros with each row padded to whole cache lines, where vector loads are twice as fast."""
    shape = (*shape[:-1], shape[-1] + -shape[-1] % (_CACHE_LINE // dtype.itemsize))
    size = int(np.prod(shape))
    memory = np.zeros(size + _CACHE_LINE, dtype)
    return memory[-memory.ctypes.data % _CACHE_LINE // dtype.itemsize :][:size].reshape(shape)


@njit(cache=True, parallel=True)
def _iterate(matrix: FloatArray, states: FloatArray, schedule: FloatArray, paired: bool) -> None:
    for frame in prange(len(states)):
        _iterate_frame(matrix, states[frame], schedule, paired)


@njit(cache=True, fastmath={"contract", "nsz"}, error_model="numpy")
def _iterate_frame(
    matrix: FloatArray, state: FloatArray, schedule: FloatArray, paired: bool
) -> None:
    """Few entries of `point` are not zero, so only their `rows` of the matrix are summed."""
    x, point, sums, drive = state[0], state[1], state[2], state[3]
    rows, count = np.zeros(len(x) + 4, np.uint64), 0
    weights = np.zeros(len(rows), x.dtype)
    for t in range(len(schedule)):
        low, high, momentum = schedule[t, 0], schedule[t, 1], schedule[t, 2]
        for k in range(count):
            weights[k] = point[rows[k]]
        # Four rows to a pass, since loading and storing the sums takes most of the time.
        for k in range(0, count, 4):
            a, b, c, d = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
            wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
            for n in range(len(x)):
                half = sums[n] + wa * matrix[a, n] + wb * matrix[b, n]
                sums[n] = half + wc * matrix[c, n] + wd * matrix[d, n]
        if paired:
            for n in range(len(x) // 2):
                size = np.sqrt(sums[2 * n] ** 2 + sums[2 * n + 1] ** 2)
                kept = (size - high) / size if size > high else 0
                sums[2 * n] *= kept
                sums[2 * n + 1] *= kept
            low = high = x.dtype.type(0)
        changed = False
        for n in range(len(x)):
            new = sums[n] - min(max(sums[n], low), high)
            ahead = new + momentum * (new - x[n])
            changed |= (ahead == 0) != (point[n] == 0)
            x[n], point[n], sums[n] = new, ahead, drive[n]
        if changed:
            count = 0
            for n in range(len(x)):
                rows[count] = n
                count += point[n] != 0
            rows[count : count + 4] = 0
            weights[count : count + 4] = 0
