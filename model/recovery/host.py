"""The host decoder: the most accurate solver for a PC."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from sparserx.model.arrays import BoolArray, FloatArray
from sparserx.model.design import Problem
from sparserx.model.errors import InputError
from sparserx.model.separation.host import MmseDecoder

__all__ = ["HostDecoder", "HostResult"]

_TASK_FRAMES = 2048
"""Enough frames to hide the cost of handing them to a thread."""


class HostResult(NamedTuple):
    echoes: FloatArray
    """(frames, positions), float32 or complex64."""
    converged: BoolArray
    """False where no few echoes explain a frame down to its noise."""


class HostDecoder:
    """Recovers echoes with the solver that suits a problem.

    It keeps nothing between calls, so a long recording can be decoded chunk by chunk. `threads`
    defaults to every core that the process may use.
    """

    def __init__(self, problem: Problem, *, threads: int | None = None) -> None:
        self._outputs, self._positions = problem.matrix.shape
        self._type = np.complex64 if problem.prior.amplitudes == "complex" else np.float32
        self._threads = threads or _cores()
        self._estimator = self._sparse = None
        if MmseDecoder.suits(problem):
            self._estimator = MmseDecoder(problem).decode
        elif problem.clutter_rms > 0:
            from sparserx.model.recovery.bayes import BayesDecoder

            self._estimator = BayesDecoder(problem).decode
        else:
            from sparserx.model.recovery.host_sparse import SparseSolver

            self._sparse = SparseSolver(problem)
        self._libraries = ThreadpoolController()

    def decode(self, z: FloatArray) -> FloatArray:
        """(frames, positions) echoes from (frames, outputs) words, as real or complex numbers."""
        return self.solve(z).echoes

    def solve(self, z: FloatArray) -> HostResult:
        """The echoes, and whether they explain each frame."""
        z = self._checked(np.asarray(z))
        converged = np.ones(len(z), bool)
        if self._estimator is not None:
            return HostResult(self._estimator(z).astype(self._type), converged)
        echoes = np.zeros((len(z), self._positions), self._type)
        size = max(min(_TASK_FRAMES, len(z) // self._threads), 64)
        parts = [slice(start, start + size) for start in range(0, len(z), size)]

        def run(part: slice) -> None:
            assert self._sparse is not None
            self._sparse.solve(z[part], echoes[part], converged[part])

        # The products are small, and BLAS's own threads would only compete with these.
        with self._libraries.limit(limits=1, user_api="blas"):
            if self._threads == 1 or len(parts) <= 1:
                list(map(run, parts))
            else:
                with ThreadPoolExecutor(self._threads) as pool:
                    list(pool.map(run, parts))
        return HostResult(echoes, converged)

    def _checked(self, z: FloatArray) -> FloatArray:
        if z.ndim != 2 or z.shape[1] != self._outputs:
            raise InputError(
                f"the words have shape {z.shape}; this design needs (frames, {self._outputs})"
            )
        if np.iscomplexobj(z) and self._type is np.float32:
            raise InputError("the words are complex, but this design is for real signals")
        if not np.isfinite(z).all():
            frame, output = np.argwhere(~np.isfinite(z))[0]
            raise InputError(f"output {output} of frame {frame} is not a finite number")
        return z


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
