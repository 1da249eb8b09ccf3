"""One call for every way of turning a design's output words back into echoes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray, join_parts
from sparserx.model.design import Design, Problem
from sparserx.model.errors import InputError
from sparserx.model.status import Status

__all__ = ["Decoded", "DecoderName", "host_decoder", "make_decoder"]

DecoderName = Literal["host", "core", "float", "fista"]


@dataclass(frozen=True)
class Decoded:
    echoes: FloatArray
    """(frames, positions), in ADC codes."""
    status: IntArray
    """The `Status` flags that the decoder itself raised."""
    iterations: IntArray | None = None
    rebuilt: FloatArray | None = None
    """The traces of a decimating design, which come from the words and not from the echoes."""

    def take(self, rows: IntArray) -> "Decoded":
        """Only these frames."""
        fields: list[Any] = [None if part is None else part[rows] for part in vars(self).values()]
        return Decoded(*fields)

    def traces(self, design: Design) -> FloatArray:
        """(frames, samples) offset-free codes."""
        return self.echoes @ design.signal.dictionary.T if self.rebuilt is None else self.rebuilt


def _unconverged(converged: BoolArray) -> IntArray:
    return np.where(converged, 0, int(Status.NOT_CONVERGED))


def host_decoder(design: Design, problem: Problem) -> Callable[[FloatArray], Decoded]:
    """The most accurate solver, for (frames, outputs) words that need not be whole numbers."""
    if design.signal.autocovariance is not None:
        from sparserx.model.decoders.linear import LinearDecoder

        linear = LinearDecoder(design)
        return lambda z: Decoded(
            linear.decode(z), np.zeros(len(z), np.int64), None, linear.rebuild(z)
        )
    from sparserx.model.recovery.host import HostDecoder

    host = HostDecoder(problem)

    def decode(z: FloatArray) -> Decoded:
        result = host.solve(z)
        return Decoded(result.echoes, _unconverged(result.converged))

    return decode


def make_decoder(
    design: Design, name: DecoderName = "host", *, steps: int | None = None
) -> Callable[[IntArray], Decoded]:
    """A function of (frames, outputs, parts) words. `steps` cuts `core` and `float` short."""
    if name not in get_args(DecoderName):
        raise InputError(f"there is no decoder {name!r}; use {', '.join(get_args(DecoderName))}")
    if name == "host":
        host = host_decoder(design, design.problem)
        return lambda words: host(join_parts(words))
    if name == "fista":
        from sparserx.model.lsmbd.fista import FistaDecoder

        fista = FistaDecoder(design.problem)
        return lambda words: Decoded(
            fista.decode(join_parts(words)), np.zeros(len(words), np.int64)
        )
    core = design.core
    if core is None:
        raise InputError(
            "this design has no core: it decimates, and a sparse solver adds nothing to the "
            "linear rebuilding of a band-limited trace; use the host decoder"
        )

    def decode_fixed(words: IntArray) -> Decoded:
        from sparserx.model.decoders.core import run_core

        result = run_core(core, words, steps=steps)
        return Decoded(join_parts(result.words) * core.scale, result.status, result.iterations)

    def decode_float(words: IntArray) -> Decoded:
        from sparserx.model.decoders.sl0 import run_float

        result = run_float(design.problem, core.schedule, join_parts(words), steps=steps)
        return Decoded(result.echoes, _unconverged(result.converged), result.iterations)

    return decode_fixed if name == "core" else decode_float
