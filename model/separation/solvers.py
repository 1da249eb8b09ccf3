"""Every separation method behind one interface, and the choice of method and domain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import gamma

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.mmse import FEW_SOURCES
from sparserx.model.decoders.posterior import (
    TYPICAL_SPARSITY,
    Posterior,
    Statistics,
    active_rms,
    estimate_statistics,
    mmse,
)
from sparserx.model.decoders.textbook import textbook_iterations, textbook_sl0
from sparserx.model.errors import InputError
from sparserx.model.separation.mixing import check_matrix, unit_columns
from sparserx.model.separation.stft import Stft
from sparserx.model.separation.ubssann import SIGMA_MIN, csann, rasr, ubssann
from sparserx.model.separation.wiener import REACH, wiener

__all__ = [
    "METHODS",
    "PAPER_METHODS",
    "Solver",
    "as_dense_as_noise",
    "default_method",
    "make_solver",
    "sparser_in_stft",
    "sparsest_stft",
    "take_turns",
]

Solve = Callable[[FloatArray], FloatArray]

PAPER_METHODS: dict[str, Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]] = {
    "sl0": lambda a, x: (textbook_sl0(a, x, SIGMA_MIN), textbook_iterations(a, x, SIGMA_MIN)),
    "csann": csann,
    "rasr": rasr,
    "ubssann": ubssann,
}
"""From a matrix and mixtures of unit-sized sources, to the sources and the iterations taken."""
METHODS = ("mmse", "wiener", *PAPER_METHODS)

_CHAIN_REACH = 1024
_TYPICAL_BINS = 4096
_RESOLVED = 0.7
_DENSE = 0.99


@dataclass(frozen=True)
class Solver:
    """Call it on (samples, antennas) mixtures for (samples, sources) estimates."""

    solve: Solve
    statistics: Statistics | None = None
    """What `mmse` estimated, in the time domain."""
    hop: int = 1
    reach: int = 0
    """To work in pieces, start each at a multiple of `hop` and add this many samples each side."""

    def __call__(self, mixtures: FloatArray) -> FloatArray:
        return self.solve(mixtures)


def make_solver(
    method: str, matrix: FloatArray, typical: FloatArray, stft: Stft | None = None
) -> Solver:
    """A method made ready for mixtures like the `typical` ones, which may be the whole input.

    It works on samples, or with an `stft` on bins. Real and complex data of any level will do,
    and scaling a column only scales its source the other way.
    `matrix` is (antennas, sources), and mixtures are (samples, antennas):

        sources = make_solver("mmse", matrix, mixtures)(mixtures)
    """
    check_matrix(matrix)
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    if not typical.any():
        raise InputError("the mixtures are silent, so there is nothing to separate")
    # Every method starts from the least-norm solution, which would favour the longer columns.
    unit = unit_columns(matrix)
    norms = abs(matrix).max(axis=0) / abs(unit).max(axis=0)
    solver = _unit_solver(method, unit, typical, stft)
    statistics = solver.statistics and replace(solver.statistics, rms=solver.statistics.rms / norms)
    return replace(solver, solve=lambda mixtures: solver(mixtures) / norms, statistics=statistics)


def _unit_solver(method: str, matrix: FloatArray, typical: FloatArray, stft: Stft | None) -> Solver:
    if stft is None:
        if method == "wiener":
            raise InputError("wiener works in the stft domain; in the time domain choose mmse")
        return _pointwise(method, matrix, typical, unit_bins=False)
    if method == "wiener":
        solve = partial(wiener, matrix, stft=stft)
        return Solver(solve, None, stft.hop, REACH * stft.hop)
    bins, lengths = _unit_bins(stft.forward(typical.T))
    drawn = np.random.default_rng(0).choice(len(bins), _TYPICAL_BINS, p=lengths / lengths.sum())
    solver = _pointwise(method, matrix, bins[drawn], unit_bins=True)
    return Solver(partial(_on_bins, solver, stft), None, stft.hop, stft.length)


def _pointwise(method: str, matrix: FloatArray, typical: FloatArray, *, unit_bins: bool) -> Solver:
    if method == "mmse":
        statistics = estimate_statistics(matrix, typical, ordered=not unit_bins)
        reach = _CHAIN_REACH if statistics.persistence else 0
        return Solver(partial(mmse, matrix, statistics=statistics), statistics, reach=reach)
    # The paper's constants assume that matrix entries and active sources are of unit size.
    gain = np.sqrt(np.mean(abs(matrix) ** 2))
    rms = active_rms(matrix, typical, 0 if unit_bins else TYPICAL_SPARSITY)
    return Solver(lambda x: rms * PAPER_METHODS[method](matrix / gain, x / (gain * rms))[0])


def _on_bins(solve: Solve, stft: Stft, mixtures: FloatArray) -> FloatArray:
    spectra = stft.forward(mixtures.T)
    bins, lengths = _unit_bins(spectra)
    sources = solve(bins).T * lengths
    return stft.inverse(sources.reshape(-1, *spectra.shape[1:]), len(mixtures)).T


def _unit_bins(spectra: FloatArray) -> tuple[FloatArray, FloatArray]:
    """(bins, antennas) unit vectors, and their lengths.

    Bins span many decades, and these methods expect sources of one size.
    """
    bins = spectra.reshape(len(spectra), -1).astype(np.complex128, copy=False)
    lengths = np.linalg.norm(bins, axis=0)
    return (bins / np.where(lengths > 0, lengths, 1)).T, lengths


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
    matrix = unit_columns(matrix)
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
