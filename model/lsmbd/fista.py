"""The paper's encoder as a decoder for any problem, in NumPy's types."""

from dataclasses import replace

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Prior, Problem
from sparserx.model.lsmbd.kernel import iterate
from sparserx.model.lsmbd.settings import Unfolding

__all__ = ["FistaDecoder", "fista", "peak_amplitude"]


def fista(matrix: FloatArray, z: FloatArray, unfolding: Unfolding) -> FloatArray:
    """(frames, positions) echoes `x` from (frames, outputs) `z = matrix x`, in z's precision."""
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


class FistaDecoder:
    """15,000 iterations of FISTA, on the problem scaled to the paper's units.

    The threshold stops falling where the noise would pass it. Noiseless data never gets there.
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
