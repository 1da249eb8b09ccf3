"""The exact minimum mean-square-error estimate, which weighs all 2^N sets of active sources.

Its statistics (noise, sparsity and source levels) can be estimated from the mixtures alone, by
expectation-maximisation. For (samples, antennas) mixtures and an (antennas, sources) matrix:

    sources = mmse(matrix, mixtures, estimate_statistics(matrix, mixtures))
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.decoders.gaussians import (
    CACHED_WORDS,
    Gaussians,
    blocks,
    normalise,
    pair_products,
    unpack_products,
)
from sparserx.model.errors import InputError

MOST_SOURCES = 16
_QUIETEST = 1e-12
"""The least noise power, as a share of the mixture's, at which the energies keep their digits."""
_CHAIN_WORDS = 1 << 22
TYPICAL_SPARSITY = 0.8
_FIT_WORDS = 1 << 21
"""Samples times supports in one round of the fit."""
_RUN = 256
_ROUNDS = 60
_LASTING = 0.2
"""Neighbouring samples whose powers correlate by less than this are taken as independent."""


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
        words = _CHAIN_WORDS if self._persistence else CACHED_WORDS
        for part in blocks(len(mixtures), len(self.supports), words):
            products = pair_products(mixtures[part], imaginary=imaginary)
            weights = self.gaussians.energies(-half * products)
            weights += offset[:, np.newaxis]
            log_likelihood, stays = float(normalise(weights).sum()), 0.0
            if self._persistence:
                # Only sources that last need numba.
                from sparserx.model.decoders.chain import smooth_chain

                weights = np.asfortranarray(weights)
                gain, stays = smooth_chain(weights.T, np.exp(self._log_prior), self._persistence)
                log_likelihood += gain
            yield Weighed(part, products, weights, log_likelihood, stays)


def estimate_statistics(
    matrix: FloatArray,
    mixtures: FloatArray,
    *,
    expected: Statistics | None = None,
    ordered: bool = False,
) -> Statistics:
    """The statistics that explain the mixtures best. The mixtures must not be all zero.

    Simpler accounts are kept unless the data rejects them: first the `expected` one, and then
    sources that are all alike. If the samples are `ordered` in time, supports may persist.
    """
    sources = matrix.shape[1]
    mixtures = _excerpt(mixtures, int(np.clip(_FIT_WORDS >> sources, 2 * _RUN, 64 * _RUN)))
    noise_rms = 0.1 * float(np.sqrt(np.mean(abs(mixtures) ** 2)))
    rms = active_rms(matrix, mixtures, TYPICAL_SPARSITY)
    start = Statistics.shared(sources, TYPICAL_SPARSITY, rms, noise_rms)
    if ordered and _lasts(mixtures):
        start = replace(start, persistence=0.9)
    # Each free parameter must raise the likelihood by more than chance alone would.
    penalty = np.log(len(mixtures)) / 2 + 2
    alike, alike_likelihood = _fit(matrix, mixtures, start, shared=True)
    if expected is not None:
        given = _improve(matrix, mixtures, expected, shared=True)[0]
        if given + 3 * penalty >= alike_likelihood:
            return expected
    apart, apart_likelihood = _fit(matrix, mixtures, alike, shared=False, settled=penalty / 2)
    if apart_likelihood - alike_likelihood < (sources - 1) * penalty:
        return alike
    return _fit(matrix, mixtures, apart, shared=False)[0]


def active_rms(matrix: FloatArray, mixtures: FloatArray, sparsity: float) -> float:
    """The amplitude of an active source, if sources are silent for this share of the time."""
    power = np.sum(abs(mixtures) ** 2) / (len(mixtures) * np.sum(abs(matrix) ** 2))
    return float(np.sqrt(power / (1 - sparsity)))


def _excerpt(mixtures: FloatArray, samples: int) -> FloatArray:
    """Evenly spread runs of samples. Runs of digital silence would hide the noise."""
    starts = np.arange(0, len(mixtures), _RUN)
    starts = evenly_spaced(
        starts[np.logical_or.reduceat(mixtures.any(axis=1), starts)], samples // _RUN
    )
    return np.concatenate([mixtures[start : start + _RUN] for start in starts])


def evenly_spaced(starts: IntArray, most: int) -> IntArray:
    """At most so many of the values, evenly spaced."""
    return starts[np.linspace(0, len(starts) - 1, min(most, len(starts))).astype(int)]


def _lasts(mixtures: FloatArray) -> bool:
    power = np.linalg.norm(mixtures, axis=1)
    power = power - power.mean()
    return bool(power[1:] @ power[:-1] > _LASTING * (power @ power))


def _fit(
    matrix: FloatArray,
    mixtures: FloatArray,
    start: Statistics,
    *,
    shared: bool,
    settled: float = 0.5,
) -> tuple[Statistics, float]:
    """The best statistics and their log likelihood, once a round gains less than `settled`."""
    best, best_likelihood, trial = start, -np.inf, start
    for _ in range(_ROUNDS):
        log_likelihood, improved = _improve(matrix, mixtures, trial, shared=shared)
        gain = log_likelihood - best_likelihood
        if gain > 0:
            best, best_likelihood = trial, log_likelihood
        if not gain > settled:
            break
        trial = improved
    return best, best_likelihood


def _improve(
    matrix: FloatArray, mixtures: FloatArray, statistics: Statistics, *, shared: bool
) -> tuple[float, Statistics]:
    """The log likelihood of these statistics, and better ones."""
    posterior = Posterior(matrix, statistics)
    log_likelihood = stays = 0.0
    counts, sums = np.zeros(len(posterior.supports)), np.zeros(())
    for block in posterior.weigh(mixtures):
        log_likelihood, stays = log_likelihood + block.log_likelihood, stays + block.stays
        counts, sums = counts + block.weights.sum(axis=1), sums + block.products @ block.weights.T
    # At the optimum the whitened scatter that was seen equals the one expected, along every
    # source's column and in total. Scaling each variance by their ratio converges in a few rounds.
    probes, whitened = posterior.gaussians.probes, posterior.gaussians.solved
    scatter = unpack_products(sums, len(matrix))
    seen = (whitened.conj() * (scatter @ whitened)).real.sum(axis=1)
    expected = (probes.conj() * whitened).real.sum(axis=1) * counts[:, np.newaxis]
    sources = matrix.shape[1]
    along = [(each[:, :sources] * posterior.supports).sum(axis=0) for each in (seen, expected)]
    traces = [each[:, sources:].sum() for each in (seen, expected)]
    active = counts @ posterior.supports / len(mixtures)
    if shared:
        along, active = [row.sum() for row in along], np.full_like(active, active.mean())
    return log_likelihood, Statistics(
        sparsity=1 - active,
        rms=statistics.rms * np.sqrt(np.clip(along[0] / along[1], 1e-2, 1e2)),
        noise_rms=float(np.sqrt(posterior.noise * np.clip(traces[0] / traces[1], 1e-4, 1e4))),
        persistence=stays / len(mixtures),
    )
