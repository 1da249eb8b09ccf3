"""Matrices behind one interface, so that a structured one need never be written out."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Literal

import numpy as np

from sparserx.model.arrays import FloatArray

Edges = Literal["cut", "inside"]
"""Whether a frame's ends may cut an echo, or every echo lies wholly inside it."""

_DENSE_ENTRIES = 1 << 18
"""Up to about this size, a matrix product is faster than the FFT."""


class Operator(ABC):
    """A (rows, columns) matrix `A`, which acts on one frame in each row of an array.

    >>> Convolution(np.array([1.0, 2.0]), 3, "inside").apply(np.array([[1.0, 10.0]]))
    array([[ 1., 12., 20.]])
    """

    shape: tuple[int, int]

    @property
    @abstractmethod
    def dense(self) -> FloatArray:
        """`A`, written out."""

    def apply(self, x: FloatArray) -> FloatArray:
        """`A x`, from (frames, columns) to (frames, rows)."""
        return x @ self.dense.T

    def adjoint(self, y: FloatArray) -> FloatArray:
        """`A' y`, with the conjugate transpose, from (frames, rows) to (frames, columns)."""
        return y @ self.dense.conj()


class Dense(Operator):
    """A matrix with no structure."""

    def __init__(self, matrix: FloatArray) -> None:
        self._matrix, self.shape = matrix, matrix.shape

    @property
    def dense(self) -> FloatArray:
        return self._matrix


class Convolution(Operator):
    """The (samples, positions) Toeplitz matrix that puts a pulse at every echo's position.

    It is NumPy's `full` convolution for `inside` edges, and its `valid` one for `cut` edges.
    """

    def __init__(self, pulse: FloatArray, samples: int, edges: Edges) -> None:
        overhang = len(pulse) - 1
        self.shape = samples, samples + (overhang if edges == "cut" else -overhang)
        self._pulse, self._first = pulse, overhang if edges == "cut" else 0
        self._small = self.shape[0] * self.shape[1] <= _DENSE_ENTRIES

    @cached_property
    def dense(self) -> FloatArray:
        (samples, positions), last = self.shape, len(self._pulse) - 1
        lag = np.arange(samples)[:, np.newaxis] + self._first - np.arange(positions)
        return np.where((lag >= 0) & (lag <= last), self._pulse[lag.clip(0, last)], 0)

    def apply(self, x: FloatArray) -> FloatArray:
        if self._small:
            return super().apply(x)
        return _convolve(x, self._pulse)[..., self._first : self._first + self.shape[0]]

    def adjoint(self, y: FloatArray) -> FloatArray:
        if self._small:
            return super().adjoint(y)
        first = len(self._pulse) - 1 - self._first
        return _convolve(y, self._pulse[::-1].conj())[..., first : first + self.shape[1]]


def _convolve(rows: FloatArray, kernel: FloatArray) -> FloatArray:
    """Each row's full convolution, padded to a length at which the FFT is fast."""
    size = -(-(rows.shape[-1] + len(kernel) - 1) // 256) * 256
    rows = rows.astype(np.result_type(rows, kernel), copy=False)
    if np.iscomplexobj(rows):
        return np.fft.ifft(np.fft.fft(rows, size) * np.fft.fft(kernel, size))
    return np.fft.irfft(np.fft.rfft(rows, size) * np.fft.rfft(kernel, size), size)
