"""Rebuilds traces from a decimating design's words, by one matrix."""

from functools import cached_property

import numpy as np

from sparserx.model import link
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.decoders import Decoded, Decoder
from sparserx.model.errors import InputError


def wiener_matrix(matrix: FloatArray, word_noise: float, autocovariance: FloatArray) -> FloatArray:
    """(samples, outputs): the least-squares inverse of a filter, for traces with these lags."""
    samples = len(autocovariance)
    # The covariance is Toeplitz, so its product with the filter is a convolution.
    lags = np.concatenate([autocovariance, [0], autocovariance[:0:-1].conj()])
    full = np.fft.ifft(np.fft.fft(lags) * np.fft.fft(matrix.conj(), 2 * samples))[:, :samples].T
    cross = full if np.iscomplexobj(matrix) or np.iscomplexobj(lags) else full.real
    words = matrix @ cross
    rounding = max(word_noise, 1e-13 * np.trace(words).real)
    return np.linalg.solve(words + rounding * np.eye(len(words)), cross.conj().T).conj().T


class LinearDecoder(Decoder):
    """Rebuilds the waveforms first. Its dense echoes give them again in the pulse's band."""

    def solve(self, z: FloatArray) -> Decoded:
        rebuilt = z @ self._matrix.T
        signal = self.design.signal
        echoes = signal.deconvolved(signal.echoes_only(rebuilt))
        return self.checked(Decoded.of(echoes, rebuilt=rebuilt))

    def rebuild(self, words: IntArray) -> FloatArray:
        return link.measurements(self.design, words) @ self._matrix.T

    @cached_property
    def _matrix(self) -> FloatArray:
        compression, lags = self.problem.compression, self.design.signal.autocovariance
        if compression is None or lags is None:
            raise InputError("only a decimation design's words can be rebuilt linearly")
        return wiener_matrix(compression, self.problem.word_noise, lags)
