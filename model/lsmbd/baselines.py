"""The baselines that learn no filter: G-MBD, GS-MBD and FS-MBD.

Each compression is an (outputs, samples) matrix for a `Receiver`:

    echoes = Receiver([dense_gaussian(198, 47, rng)], dictionary, Unfolding()).recover(frames)
"""

from dataclasses import replace

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.lsmbd.compression import random_filter
from sparserx.model.lsmbd.examples import Receiver

__all__ = ["dense_gaussian", "fourier_samples", "refit_spectrum", "toeplitz_gaussian"]


def dense_gaussian(samples: int, outputs: int, rng: np.random.Generator) -> FloatArray:
    """G-MBD's compression: independent entries, in rows of about a filter's norm."""
    return rng.standard_normal((outputs, samples)) / samples**0.5


def toeplitz_gaussian(samples: int, outputs: int, rng: np.random.Generator) -> FloatArray:
    """GS-MBD's compression: a random filter."""
    return random_filter(samples, outputs, rng).matrix


def fourier_samples(samples: int, outputs: int) -> FloatArray:
    """FS-MBD's compression: the real and then the imaginary parts of the lowest Fourier samples.

    A sum-of-tones filter determines these, but at stride 1 too weakly to compute them, so they
    are given exactly. The first imaginary part is zero, and an even `outputs` is rounded up.
    """
    rows = np.fft.rfft(np.eye(samples), axis=0)[: outputs // 2 + 1] * (2 / samples) ** 0.5
    return np.concatenate([rows.real, rows.imag])


def refit_spectrum(receiver: Receiver, frames: FloatArray, rounds: int = 10) -> Receiver:
    """FS-MBD: alternate FISTA with a least-squares pulse at each frequency that was sampled."""
    samples, positions = receiver.dictionary.shape
    bins = len(receiver.compressions[0]) // 2
    measured = np.fft.rfft(frames)[:, :bins]
    norm = np.linalg.norm(np.fft.rfft(receiver.dictionary[:, 0])[:bins])
    lags = np.subtract.outer(np.arange(samples), np.arange(positions))
    for _ in range(rounds):
        echoes = np.fft.rfft(receiver.recover(frames), samples)[:, :bins]
        spectrum = (measured * echoes.conj()).sum(axis=0) / (abs(echoes) ** 2).sum(axis=0)
        pulse = np.fft.irfft(spectrum * norm / np.linalg.norm(spectrum), samples)
        receiver = replace(receiver, dictionary=pulse[lags])
    return receiver
