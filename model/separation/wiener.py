"""Separation of sources that are sparse in time and frequency, such as voices.

Each bin is shared out by a Wiener filter, which needs the sources' variances there. A first pass
weighs a bank of level patterns against the bin's neighbourhood. Later passes read the variances
from the last estimate through shifted windows, where its errors no longer line up with the bins.
"""

from itertools import combinations, product
from math import comb

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.gaussians import Gaussians, blocks, normalise, pair_products
from sparserx.model.separation.stft import Stft, smooth

_SHIFTS = (0.38, 0.76, 0.14)
"""Of each later pass's windows, in hops."""
REACH = 3 * (len(_SHIFTS) + 1)
"""An output sample depends on no input further away than this many hops."""

# These were tuned on mixtures of speech.
_LEVEL_STEP = 0.07
_ACROSS_BINS = 3.0
_EVIDENCE = 7.5
"""How many independent observations a neighbourhood counts as."""
_SPILL = 0.02
"""The share of its neighbours' power that a later pass adds to a bin's."""
_FLOOR = 3e-3
"""The share of a bin's power that every source is granted, so that none is ruled out for good."""
_STEP = 0.6

_MOST_PATTERNS = 400
_TINY = 1e-24


def wiener(matrix: FloatArray, mixtures: FloatArray, stft: Stft) -> FloatArray:
    """(samples, sources) that mix back to the (samples, antennas) mixtures.

    For example, `wiener(matrix, mixtures, Stft.suiting(16_000, iq=False))`.
    """
    inverse = np.linalg.pinv(matrix)
    peak = abs(mixtures).max(initial=0)
    if len(matrix) >= matrix.shape[1] or peak == 0:
        return mixtures @ inverse.T
    # Orthonormal rows and a unit peak keep single precision safe for any matrix and any level.
    gains = np.linalg.norm(matrix, axis=0)
    left, spread, rows = np.linalg.svd(matrix / gains, full_matrices=False)
    whitened = (left / spread).conj().T @ (mixtures.T / peak)
    rows, whitened = _single(rows), _single(whitened)
    samples = len(mixtures)
    first, second = (
        stft.inverse(_first_pass(rows, stft.forward(whitened, shift)), samples, shift)
        for shift in (0, stft.hop // 2)
    )
    sources = (first + second) / 2
    for fraction in _SHIFTS:
        shift = int(fraction * stft.hop)
        powers = abs(stft.forward(sources, shift)) ** 2
        shared = _share(rows, stft.forward(whitened, shift), powers + _SPILL * smooth(powers))
        sources += _STEP * (stft.inverse(shared, samples, shift) - sources)
    return sources.T * (peak / gains)


def _single(values: FloatArray) -> FloatArray:
    return values.astype(np.complex64 if np.iscomplexobj(values) else np.float32, order="C")


def _patterns(sources: int) -> FloatArray:
    """(patterns, sources) variances: a few sources at the top two levels, the rest at a third."""
    patterns: list[FloatArray] = []
    for count in range(1, sources + 1):
        if patterns and len(patterns) + comb(sources, count) * (2**count - 1) > _MOST_PATTERNS:
            break
        for chosen, steps in product(
            combinations(range(sources), count), product((0, 1), repeat=count)
        ):
            if not all(steps):
                patterns.append(np.full(sources, 2))
                patterns[-1][list(chosen)] = steps
    return _LEVEL_STEP ** np.array(patterns)


def _first_pass(matrix: FloatArray, spectra: FloatArray) -> FloatArray:
    antennas, sources = matrix.shape
    bank = Gaussians(matrix, _patterns(sources), 0)
    products = pair_products(np.moveaxis(spectra, 0, -1), imaginary=np.iscomplexobj(matrix))
    # Bins count alike, or else the loudest would rule its neighbourhood.
    products /= (abs(spectra) ** 2).sum(axis=0) + _TINY
    products = smooth(products, across_bins=_ACROSS_BINS).reshape(len(products), -1)
    bins = spectra.reshape(antennas, -1)
    volumes = bank.log_determinant.astype(np.float32)[:, np.newaxis]
    shared = np.empty((sources, bins.shape[1]), spectra.dtype)
    for part in blocks(bins.shape[1], len(bank)):
        # A pattern fixes only ratios. Its unknown level is integrated out, which leaves a log.
        energies = np.maximum(bank.energies(products[:, part]), _TINY)
        weights = -_EVIDENCE * (antennas * np.log(energies) + volumes)
        normalise(weights)
        shared[:, part] = bank.estimate(weights, bins[:, part].T).T
    return shared.reshape(sources, *spectra.shape[1:])


def _share(matrix: FloatArray, spectra: FloatArray, powers: FloatArray) -> FloatArray:
    """The Wiener estimate `V A' inv(A V A') x` in every bin, with `V` from the powers."""
    antennas, sources = matrix.shape
    bins, powers = spectra.reshape(antennas, -1), powers.reshape(sources, -1)
    pairs = matrix[:, np.newaxis] * matrix.conj()
    shared = np.empty((sources, bins.shape[1]), spectra.dtype)
    for part in blocks(bins.shape[1], antennas**2 + sources):
        variances = powers[:, part] + _TINY
        variances = variances / variances.sum(axis=0) + _FLOOR
        shared[:, part] = variances * (matrix.conj().T @ _solve(pairs @ variances, bins[:, part]))
    return shared.reshape(sources, *spectra.shape[1:])


def _solve(covariances: FloatArray, bins: FloatArray) -> FloatArray:
    """Solve (n, n, count) positive definite systems. LAPACK's cost for each call would dominate."""
    x = bins.copy()
    for pivot in range(len(x) - 1):
        ratios = covariances[pivot + 1 :, pivot] / covariances[pivot, pivot]
        covariances[pivot + 1 :] -= ratios[:, np.newaxis] * covariances[pivot]
        x[pivot + 1 :] -= ratios * x[pivot]
    for pivot in reversed(range(len(x))):
        x[pivot] *= 1 / covariances[pivot, pivot].real
        x[:pivot] -= covariances[:pivot, pivot] * x[pivot]
    return x
