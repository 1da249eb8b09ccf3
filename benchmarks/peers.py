"""The public sparse solvers that the host decoder is compared with, each at its best."""

import logging
import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls
from sklearn.linear_model import orthogonal_mp_gram
from spgl1 import spg_bpdn

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Problem

Decode = Callable[[FloatArray], FloatArray]

logging.getLogger("spgl1").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")


class Whitened:
    """A real problem with white noise, or given a `ridge`, with orthonormal rows."""

    def __init__(self, problem: Problem, ridge: float | None = None) -> None:
        covariance = problem.noise
        if ridge is not None:
            covariance = (
                ridge * covariance + problem.prior.rms**2 * problem.matrix @ problem.matrix.T
            )
        self.transform = np.linalg.inv(np.linalg.cholesky(covariance))
        self.matrix = self.transform @ problem.matrix
        self.noise_energy = np.trace(self.transform @ problem.noise @ self.transform.T)
        self.norms = np.linalg.norm(self.matrix, axis=0)
        self.unit = self.matrix / self.norms
        self.gram = self.unit.T @ self.unit

    def omp(self, z: FloatArray, echoes: int | None) -> FloatArray:
        """Stops at this many echoes, or without it, at the noise."""
        white = self.transform @ z.T
        found = orthogonal_mp_gram(
            self.gram,
            self.unit.T @ white,
            n_nonzero_coefs=echoes,
            tol=None if echoes else 1.5 * self.noise_energy,
            norms_squared=(white**2).sum(axis=0),
        )
        return found.T / self.norms

    def nnls(self, z: FloatArray) -> FloatArray:
        limit = 30 * len(self.norms)
        found = [nnls(self.unit, white, maxiter=limit)[0] for white in z @ self.transform.T]
        return np.array(found) / self.norms

    def spgl1(self, z: FloatArray) -> FloatArray:
        """Its tolerances are absolute, so each frame is scaled to unit norm."""
        found = []
        for white in z @ self.transform.T:
            norm = np.linalg.norm(white)
            sigma = np.sqrt(self.noise_energy) / norm
            found.append(norm * spg_bpdn(self.unit, white / norm, sigma, iter_lim=2000)[0])
        return np.array(found) / self.norms

    def least_squares(self, z: FloatArray, truth: FloatArray) -> FloatArray:
        """On the true positions, which no decoder knows."""
        found = np.zeros_like(truth)
        for row, white, true in zip(found, z @ self.transform.T, truth, strict=True):
            row[true != 0] = np.linalg.lstsq(self.matrix[:, true != 0], white)[0]
        return found


def peers(problem: Problem) -> dict[str, Decode]:
    """Every peer that applies, under both kinds of whitening and both stopping rules."""
    found: dict[str, Decode] = {}
    for name, view in {
        "white noise": Whitened(problem),
        "orthonormal": Whitened(problem, 100),
    }.items():
        found[f"OMP, {name}, true count"] = lambda z, v=view: v.omp(z, problem.prior.echoes)
        found[f"OMP, {name}, to the noise"] = lambda z, v=view: v.omp(z, None)
        found[f"spgl1, {name}"] = view.spgl1
        if problem.prior.amplitudes == "positive":
            found[f"nnls, {name}"] = view.nnls
    return found
