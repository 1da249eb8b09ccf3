"""The host decoder: the most accurate solver for a PC."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import ThreadpoolController

from sparserx.model.arrays import BoolArray, FloatArray
from sparserx.model.decoders import Decoded, Decoder
from sparserx.model.decoders.mmse import MmseSolver
from sparserx.model.design import Design, Problem
from sparserx.model.errors import InputError

__all__ = ["HostDecoder", "PaperDecoder", "SparseDecoder"]

_TASK_FRAMES = 2048
"""Enough frames to hide the cost of handing them to a thread."""

Solver = Callable[[FloatArray, FloatArray], BoolArray | bool]
"""Takes words, fills their zeroed echoes, and says which frames it explained."""


class SparseDecoder(Decoder):
    """The `host` decoder of a design whose frames hold few echoes."""

    def __init__(self, design: Design, problem: Problem | None, steps: int | None) -> None:
        super().__init__(design, problem, steps)
        self._host = HostDecoder(self.problem)

    def solve(self, z: FloatArray) -> Decoded:
        return self._host.solve(z)


class PaperDecoder(Decoder):
    """The `fista` decoder, which is the LS-MBD paper's."""

    def solve(self, z: FloatArray) -> Decoded:
        from sparserx.model.lsmbd.fista import FistaSolver

        return Decoded.of(FistaSolver(self.problem).decode(z))


class HostDecoder:
    """Recovers echoes with the solver that suits a problem.

    It keeps nothing between calls, so a long recording can be decoded chunk by chunk. `threads`
    defaults to every core that the process may use.
    """

    def __init__(self, problem: Problem, *, threads: int | None = None) -> None:
        self._outputs, self._positions = problem.matrix.shape
        self._type = np.complex64 if problem.prior.amplitudes == "complex" else np.float32
        self._threads = threads or _cores()
        # The MMSE decoder checks its statistics against all the frames of a call.
        self._divisible = not MmseSolver.suits(problem)
        self._solver = _solver(problem)
        self._libraries = ThreadpoolController()

    def decode(self, z: FloatArray) -> FloatArray:
        """(frames, positions) echoes from (frames, outputs) words, as real or complex numbers."""
        return self.solve(z).echoes

    def solve(self, z: FloatArray) -> Decoded:
        """The float32 or complex64 echoes, and whether they explain each frame."""
        z = self._checked(np.asarray(z))
        echoes, converged = np.zeros((len(z), self._positions), self._type), np.ones(len(z), bool)

        def run(part: slice) -> None:
            converged[part] = self._solver(z[part], echoes[part])

        size = min(_TASK_FRAMES, -(-len(z) // self._threads)) if self._divisible else len(z)
        size = max(size, 64)
        parts = [slice(start, start + size) for start in range(0, len(z), size)]
        # The products are small, and BLAS's own threads would only compete with these.
        with self._libraries.limit(limits=1, user_api="blas"):
            if self._threads == 1 or len(parts) <= 1:
                list(map(run, parts))
            else:
                with ThreadPoolExecutor(self._threads) as pool:
                    list(pool.map(run, parts))
        return Decoded.of(echoes, converged)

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


def _solver(problem: Problem) -> Solver:
    if MmseSolver.suits(problem):
        return _always_explains(MmseSolver(problem).decode)
    if problem.clutter_rms > 0:
        from sparserx.model.decoders.bayes import BayesSolver

        return _always_explains(BayesSolver(problem).decode)
    from sparserx.model.decoders.search.solver import SparseSolver

    return SparseSolver(problem).solve


def _always_explains(decode: Callable[[FloatArray], FloatArray]) -> Solver:
    """A soft estimate has no search that could fail."""

    def solve(z: FloatArray, echoes: FloatArray) -> bool:
        echoes[:] = decode(z)
        return True

    return solve


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
