"""The exact minimum mean-square-error estimate, which weighs all 2^N sets of active sources."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError
from sparserx.model.separation.gaussians import Gaussians, blocks, normalise, pair_products

__all__ = ["MOST_SOURCES", "Posterior", "Statistics", "mmse"]

MOST_SOURCES = 16
_QUIETEST = 1e-12
"""The least noise power, as a share of the mixture's, at which the energies keep their digits."""
_CHAIN_WORDS = 1 << 22


@dataclass(frozen=True)
class Statistics:
    """Each source is silent or Gaussian, and each antenna adds white noise."""

    sparsity: FloatArray
    """(sources,): the chance that a source is silent."""
    rms: FloatArray
    """(sources,): the amplitude of a source that is active."""
    noise_rms: float
    persistence: float = 0
    """The chance that a sample keeps the active sources of the last, and does not draw anew."""

    @classmethod
    def shared(cls, sources: int, sparsity: float, rms: float, noise_rms: float) -> Self:
        """Sources that are all alike, and independent from sample to sample."""
        return cls(np.full(sources, sparsity, float), np.full(sources, rms, float), noise_rms)


def mmse(matrix: FloatArray, mixtures: FloatArray, statistics: Statistics) -> FloatArray:
    """(samples, sources): the mean of the sources, given (samples, antennas) mixtures."""
    posterior = Posterior(matrix, statistics)
    sources = np.empty((len(mixtures), matrix.shape[1]), np.result_type(matrix, mixtures, float))
    for block in posterior.weigh(mixtures):
        sources[block.part] = posterior.gaussians.estimate(block.weights, mixtures[block.part])
    return sources


@dataclass(frozen=True)
class Weighed:
    """A run of samples, with the chance of each support at each."""

    part: slice
    products: FloatArray
    weights: FloatArray
    log_likelihood: float
    stays: float
    """How many of the samples are expected to have kept the support of the last."""


class Posterior:
    """The chance of each support (set of active sources), given the mixtures."""

    def __init__(self, matrix: FloatArray, statistics: Statistics) -> None:
        sources = matrix.shape[1]
        if sources > MOST_SOURCES:
            raise InputError(
                f"mmse weighs every set of active sources, so it takes at most {MOST_SOURCES} "
                f"sources, not {sources}; choose another method, such as rasr"
            )
        self._matrix, self._persistence = matrix, statistics.persistence
        self.supports = np.arange(1 << sources)[:, np.newaxis] >> np.arange(sources) & 1
        silent = statistics.sparsity.clip(1e-9, 1 - 1e-9)
        self._log_prior = np.log(np.where(self.supports, 1 - silent, silent)).sum(axis=1)
        loudest = np.mean(abs(matrix) ** 2 @ statistics.rms**2)
        self.noise = max(statistics.noise_rms**2, _QUIETEST * float(loudest))
        self.gaussians = Gaussians(matrix, self.supports * statistics.rms**2, self.noise)

    def weigh(self, mixtures: FloatArray) -> Iterator[Weighed]:
        """Go through the mixtures in runs of bounded size."""
        imaginary = np.iscomplexobj(self._matrix)
        mixtures = mixtures.astype(np.result_type(self._matrix, mixtures, float), copy=False)
        half = 1 if np.iscomplexobj(mixtures) else 0.5
        offset = self._log_prior - half * self.gaussians.log_determinant
        for part in self._parts(len(mixtures)):
            products = pair_products(mixtures[part], imaginary=imaginary)
            weights = self.gaussians.energies(-half * products)
            weights += offset[:, np.newaxis]
            log_likelihood, stays = float(normalise(weights).sum()), 0.0
            if self._persistence:
                from sparserx.model.separation.chain import smooth_chain

                weights = np.asfortranarray(weights)
                gain, stays = smooth_chain(weights.T, np.exp(self._log_prior), self._persistence)
                log_likelihood += gain
            yield Weighed(part, products, weights, log_likelihood, stays)

    def _parts(self, samples: int) -> list[slice]:
        if self._persistence:
            return blocks(samples, len(self.supports), _CHAIN_WORDS)
        return blocks(samples, len(self.supports))
