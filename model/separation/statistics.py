"""Noise, sparsity and source levels from the mixtures alone, by expectation-maximisation."""

from dataclasses import dataclass, replace

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.separation.gaussians import unpack_products
from sparserx.model.separation.mmse import Posterior, Statistics

__all__ = ["TYPICAL_SPARSITY", "active_rms", "estimate_statistics", "spread_out"]

TYPICAL_SPARSITY = 0.8
_FIT_WORDS = 1 << 21
"""Samples times supports in one round of the fit."""
_RUN = 256
_ROUNDS = 60
_LASTING = 0.2
"""Neighbouring samples whose powers correlate by less than this are taken as independent."""


@dataclass(frozen=True)
class _Fit:
    statistics: Statistics
    log_likelihood: float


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
    # Each free number must earn its place, by a margin that chance alone all but never gives.
    price = np.log(len(mixtures)) / 2 + 2
    alike = _fit(matrix, mixtures, start, shared=True)
    if expected is not None:
        given = _improve(matrix, mixtures, expected, shared=True)[0]
        if given + 3 * price >= alike.log_likelihood:
            return expected
    apart = _fit(matrix, mixtures, alike.statistics, shared=False, settled=price / 2)
    if apart.log_likelihood - alike.log_likelihood < (sources - 1) * price:
        return alike.statistics
    return _fit(matrix, mixtures, apart.statistics, shared=False).statistics


def active_rms(matrix: FloatArray, mixtures: FloatArray, sparsity: float) -> float:
    """The amplitude of an active source, if sources are silent for this share of the time."""
    power = np.sum(abs(mixtures) ** 2) / (len(mixtures) * np.sum(abs(matrix) ** 2))
    return float(np.sqrt(power / (1 - sparsity)))


def _excerpt(mixtures: FloatArray, samples: int) -> FloatArray:
    """Evenly spread runs of samples. Runs of digital silence would hide the noise."""
    starts = np.arange(0, len(mixtures), _RUN)
    starts = spread_out(
        starts[np.logical_or.reduceat(mixtures.any(axis=1), starts)], samples // _RUN
    )
    return np.concatenate([mixtures[start : start + _RUN] for start in starts])


def spread_out(starts: IntArray, most: int) -> IntArray:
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
) -> _Fit:
    """Improve until a round gains less log likelihood than `settled`."""
    best, trial = _Fit(start, -np.inf), start
    for _ in range(_ROUNDS):
        log_likelihood, improved = _improve(matrix, mixtures, trial, shared=shared)
        gain = log_likelihood - best.log_likelihood
        if gain > 0:
            best = _Fit(trial, log_likelihood)
        if not gain > settled:
            break
        trial = improved
    return best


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
    due = (probes.conj() * whitened).real.sum(axis=1) * counts[:, np.newaxis]
    sources = matrix.shape[1]
    along = [(each[:, :sources] * posterior.supports).sum(axis=0) for each in (seen, due)]
    traces = [each[:, sources:].sum() for each in (seen, due)]
    active = counts @ posterior.supports / len(mixtures)
    if shared:
        along, active = [row.sum() for row in along], np.full_like(active, active.mean())
    return log_likelihood, Statistics(
        sparsity=1 - active,
        rms=statistics.rms * np.sqrt(np.clip(along[0] / along[1], 1e-2, 1e2)),
        noise_rms=float(np.sqrt(posterior.noise * np.clip(traces[0] / traces[1], 1e-4, 1e4))),
        persistence=stays / len(mixtures),
    )
