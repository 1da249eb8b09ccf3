"""The host decoder: the most accurate solver for a PC."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import ThreadpoolController

from sparserx.model.arrays import BoolArray, FloatArray
from sparserx.model.decoders import Decoded, Decoder
from sparserx.model.decoders.misfit import BaselineShift, WaveformCheck, explains
from sparserx.model.decoders.mmse import MmseSolver
from sparserx.model.design import Design, Problem
from sparserx.model.errors import InputError

__all__ = ["HostDecoder", "PaperDecoder", "SparseDecoder"]

_TASK_FRAMES = 2048
"""Enough frames to hide the cost of handing them to a thread."""
_SHRINKAGE = 0.05
"""The share of a frame's energy that FISTA may leave, as it shrinks every echo."""

Solver = Callable[[FloatArray, FloatArray], BoolArray]
"""Takes words, fills their zeroed echoes, and says which frames it explained."""


class SparseDecoder(Decoder):
    """The `host` decoder of a design whose frames hold few echoes."""

    def __init__(self, design: Design, problem: Problem | None, steps: int | None) -> None:
        super().__init__(design, problem, steps)
        self._host = HostDecoder(self.problem)

    def solve(self, z: FloatArray) -> Decoded:
        decoded = self._host.solve(z)
        return self.checked(decoded, fit=False) if self.design.adc.source else decoded


class PaperDecoder(Decoder):
    """The `fista` decoder, which is the LS-MBD paper's."""

    def solve(self, z: FloatArray) -> Decoded:
        from sparserx.model.lsmbd.fista import FistaSolver

        problem = self.problem
        echoes = FistaSolver(problem).decode(z)
        whiten, white, _ = problem.whitened(1e-12 * problem.noise.trace().real + 1e-30)
        allowed = _SHRINKAGE * (abs(z @ whiten.T) ** 2).sum(axis=1)
        decoded = Decoded.of(echoes, explains(z @ whiten.T - echoes @ white.T, allowed))
        return self.checked(decoded) if self.design.signal.measured else decoded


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
        self._libraries = ThreadpoolController()
        self._problem, signal = problem, problem.signal
        self._fits = WaveformCheck(signal) if signal and signal.measured else None
        self._shift = None
        if signal and signal.profile and not (signal.background and signal.background.baseline_rms):
            self._shift = BaselineShift(problem, signal.samples)
        self._solver = _solver(self._shift.problem if self._shift else problem)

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
        signal = self._problem.signal
        if signal is None or not (signal.measured or signal.background):
            return Decoded.of(echoes, converged)
        rebuilt = signal.operator.apply(echoes)
        if self._shift:
            rebuilt += self._shift(z, echoes)[:, np.newaxis]
        if (shapes := signal.background_shapes).any():
            left = z - echoes @ self._problem.matrix.T
            rebuilt += left @ self._shape_weights(shapes) @ shapes.T
        fits = self._fits(rebuilt) if self._fits else True
        return Decoded.of(echoes, converged & fits, rebuilt=rebuilt)

    def _shape_weights(self, shapes: FloatArray) -> FloatArray:
        """(outputs, shapes): from what echoes leave of the words to the likeliest background."""
        compression = self._problem.compression
        seen = shapes if compression is None else compression @ shapes
        return np.linalg.lstsq(self._problem.noise, seen)[0].conj()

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
        return MmseSolver(problem).solve
    if problem.clutter_rms > 0:
        from sparserx.model.decoders.bayes import BayesSolver

        return BayesSolver(problem).solve
    from sparserx.model.decoders.search.solver import SparseSolver

    return SparseSolver(problem).solve


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
