"""The domain and the method that suit a recording."""

from math import gamma

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.mmse import FEW_SOURCES
from sparserx.model.separation.mmse import Posterior
from sparserx.model.separation.statistics import estimate_statistics
from sparserx.model.separation.stft import Stft

__all__ = ["as_dense_as_noise", "default_method", "sparser_in_stft", "sparsest_stft", "take_turns"]

_RESOLVED = 0.7
_DENSE = 0.99


def sparser_in_stft(mixtures: FloatArray, stft: Stft) -> bool:
    """Whether the bins of the short-time spectrum hold the energy in fewer places than samples."""
    return len(mixtures) > 2 * stft.length and _fill(stft.forward(mixtures.T)) < _fill(mixtures.T)


def sparsest_stft(mixtures: FloatArray, *, iq: bool) -> Stft:
    """The window that suits the mixtures, for when nothing is known of their time scale."""
    choices = [Stft(1 << bits, iq) for bits in range(6, 13)]
    return min(choices, key=lambda stft: _fill(stft.forward(mixtures.T)))


def as_dense_as_noise(mixtures: FloatArray, stft: Stft | None) -> bool:
    """Whether the samples, or the bins, are no sparser than Gaussian noise."""
    values = stft.forward(mixtures.T).reshape(mixtures.shape[1], -1) if stft else mixtures.T
    whitened = np.linalg.svd(values, full_matrices=False)[2]
    half = len(whitened) if np.iscomplexobj(whitened) else len(whitened) / 2
    return _fill(whitened) > _DENSE * gamma(half + 0.5) / gamma(half) / np.sqrt(half)


def _fill(values: FloatArray) -> float:
    """Mean over root-mean-square length of the vectors on the first axis: 1 if all are equal."""
    lengths = np.linalg.norm(values, axis=0)
    return float(lengths.mean() / np.sqrt(np.mean(lengths**2)))


def take_turns(matrix: FloatArray, mixtures: FloatArray) -> bool:
    """Whether most of the energy arrives while fewer sources are on than there are antennas.

    Pulses do that. Their samples can then be solved exactly, however sparse their spectra are.
    """
    if matrix.shape[1] > FEW_SOURCES:
        return False
    posterior = Posterior(matrix, estimate_statistics(matrix, mixtures, ordered=True))
    few = posterior.supports.sum(axis=1) < len(matrix)
    energies = (abs(mixtures) ** 2).sum(axis=1)
    resolved = sum(few @ run.weights @ energies[run.part] for run in posterior.weigh(mixtures))
    return bool(resolved > _RESOLVED * energies.sum())


def default_method(sources: int, stft: Stft | None) -> str:
    """The most accurate method for this many sources, on bins or else on samples."""
    if stft:
        return "wiener"
    return "mmse" if sources <= FEW_SOURCES else "rasr"
