"""Every separation method behind one interface, in the time or the STFT domain."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError
from sparserx.model.recovery.sl0_textbook import textbook_iterations, textbook_sl0
from sparserx.model.separation import wiener
from sparserx.model.separation.baselines import csann, rasr
from sparserx.model.separation.mixing import check_matrix
from sparserx.model.separation.mmse import Statistics, mmse
from sparserx.model.separation.statistics import estimate_statistics, typical_rms
from sparserx.model.separation.stft import Stft
from sparserx.model.separation.ubssann import SIGMA_MIN, ubssann

__all__ = ["METHODS", "PAPER_METHODS", "Solver", "make_solver"]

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


@dataclass(frozen=True)
class Solver:
    """Call it on (samples, antennas) mixtures for (samples, sources) estimates."""

    solve: Solve
    statistics: Statistics | None = None
    """What `mmse` estimated."""
    hop: int = 1
    reach: int = 0
    """To work in pieces, start each at a multiple of `hop` and add this many samples each side."""

    def __call__(self, mixtures: FloatArray) -> FloatArray:
        return self.solve(mixtures)


def make_solver(
    method: str, matrix: FloatArray, typical: FloatArray, stft: Stft | None = None
) -> Solver:
    """A method made ready for mixtures like the `typical` ones, which may be the whole input.

    It works on samples, or with an `stft` on bins. Real and complex data of any level will do.
    """
    check_matrix(matrix)
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    if not typical.any():
        raise InputError("the mixtures are silent, so there is nothing to separate")
    if stft is None:
        if method == "wiener":
            raise InputError("wiener works in the stft domain; in the time domain choose mmse")
        return _pointwise(method, matrix, typical, ordered=True)
    if method == "wiener":
        solve = partial(wiener.wiener, matrix, stft=stft)
        return Solver(solve, None, stft.hop, wiener.REACH * stft.hop)
    bins = stft.forward(typical.T).reshape(len(matrix), -1).T
    solver = _pointwise(method, matrix, bins, ordered=False)
    return Solver(partial(_on_bins, solver, stft), solver.statistics, stft.hop, stft.length)


def _pointwise(method: str, matrix: FloatArray, typical: FloatArray, *, ordered: bool) -> Solver:
    if method == "mmse":
        statistics = estimate_statistics(matrix, typical, ordered=ordered)
        reach = _CHAIN_REACH if statistics.persistence else 0
        return Solver(partial(mmse, matrix, statistics=statistics), statistics, reach=reach)
    # The paper's constants assume that matrix entries and active sources are of unit size.
    gain, rms = np.sqrt(np.mean(abs(matrix) ** 2)), typical_rms(matrix, typical)
    return Solver(lambda x: rms * PAPER_METHODS[method](matrix / gain, x / (gain * rms))[0])


def _on_bins(solve: Solve, stft: Stft, mixtures: FloatArray) -> FloatArray:
    spectra = stft.forward(mixtures.T)
    sources = solve(spectra.reshape(len(spectra), -1).T)
    return stft.inverse(sources.T.reshape(-1, *spectra.shape[1:]), len(mixtures)).T
