"""What every decoder solves: sparse `x` from `z = A x + noise`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design.signal import Prior, Signal

__all__ = ["Problem"]


@dataclass(frozen=True)
class Problem:
    matrix: FloatArray
    """(outputs, positions): `A`."""
    noise: FloatArray
    """(outputs, outputs): the covariance of the noise in `z`."""
    prior: Prior
    clutter_rms: float = 0

    @classmethod
    def of(cls, signal: Signal, compression: FloatArray | None, *, rounded: bool = True) -> Self:
        """The problem behind an (outputs, samples) matrix, whose outputs are `rounded` to words.

        Without a matrix, the decoder sees the samples themselves.
        """
        if compression is None:
            matrix, noise = signal.dictionary, signal.noise_rms**2 * np.eye(signal.samples)
        else:
            matrix = compression @ signal.dictionary
            noise = signal.noise_rms**2 * compression @ compression.conj().T
            noise = noise + rounded * signal.parts / 12 * np.eye(len(compression))
        return cls(matrix, noise, signal.prior, signal.clutter_rms)
