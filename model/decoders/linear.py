"""Rebuilds traces from a decimating design's words, by one matrix."""

from functools import cached_property

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Design, FrontEnd, Problem

__all__ = ["LinearDecoder", "wiener_matrix"]


def wiener_matrix(front_end: FrontEnd, autocovariance: FloatArray) -> FloatArray:
    """(samples, outputs): the least-squares rebuilding of traces that have these lags."""
    matrix, samples = front_end.matrix, len(autocovariance)
    # The covariance is Toeplitz, so its product with the filter is a convolution.
    lags = np.concatenate([autocovariance, [0], autocovariance[:0:-1].conj()])
    full = np.fft.ifft(np.fft.fft(lags) * np.fft.fft(matrix.conj(), 2 * samples))[:, :samples].T
    cross = full if front_end.parts == 2 else full.real
    words = matrix @ cross
    rounding = max(front_end.parts / 12, 1e-13 * np.trace(words).real)
    return np.linalg.solve(words + rounding * np.eye(len(words)), cross.conj().T).conj().T


class LinearDecoder:
    """For a design whose `signal.autocovariance` is set."""

    def __init__(self, design: Design) -> None:
        assert design.front_end is not None
        assert design.signal.autocovariance is not None
        self._signal = design.signal
        self._matrix = wiener_matrix(design.front_end, design.signal.autocovariance)

    def rebuild(self, z: FloatArray) -> FloatArray:
        """(frames, samples) offset-free traces from (frames, outputs) words."""
        return z @ self._matrix.T

    def decode(self, z: FloatArray) -> FloatArray:
        """Dense (frames, positions) echoes, which give the rebuilt traces in the pulse's band."""
        return z @ self._to_echoes.T

    @cached_property
    def _to_echoes(self) -> FloatArray:
        problem = Problem.of(self._signal, None)
        pulses, prior = problem.matrix, problem.prior
        power = prior.rms**2 * prior.echoes / pulses.shape[1] + problem.clutter_rms**2
        spread = pulses @ pulses.conj().T
        ridge = problem.noise / power + 1e-9 * np.eye(len(spread))
        return pulses.conj().T @ np.linalg.solve(spread + ridge, self._matrix)
