"""Every way of turning a design's words back into echoes, behind one interface.

    decoded = make_decoder(design, "core").decode(words)

To add a decoder, write a `Decoder` in a file of its own and name it in `DECODERS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from sparserx.model import link
from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.decoders.misfit import WaveformCheck, clipped
from sparserx.model.design import Design, Kind, Problem, Signal
from sparserx.model.errors import InputError
from sparserx.model.status import Status

__all__ = ["DECODERS", "Decoded", "Decoder", "DecoderName", "make_decoder"]

DECODERS: dict[str, str | dict[Kind, str]] = {
    "host": {
        "sparse": "sparserx.model.recovery.host:SparseDecoder",
        "matrix": "sparserx.model.recovery.host:SparseDecoder",
        "decimation": "sparserx.model.decoders.linear:LinearDecoder",
        "coded": "sparserx.model.decoders.synthesis:CodedDecoder",
    },
    "core": "sparserx.model.decoders.core:CoreDecoder",
    "float": {
        **dict.fromkeys(
            ["sparse", "decimation", "matrix"], "sparserx.model.decoders.sl0:FloatDecoder"
        ),
        "coded": "sparserx.model.decoders.banded:BandedDecoder",
    },
    "fista": dict.fromkeys(
        ["sparse", "decimation", "matrix"], "sparserx.model.recovery.host:PaperDecoder"
    ),
}
"""Each decoder's class, or one for each kind of design. It is imported when it is first used."""

if TYPE_CHECKING:
    DecoderName = str
else:
    DecoderName = Literal[*DECODERS]


@dataclass(frozen=True, repr=False)
class Decoded:
    """What any decoder gives. It unpacks as `echoes, converged`."""

    echoes: FloatArray
    """(frames, positions), in ADC codes."""
    status: IntArray
    """(frames,) `Status` flags."""
    iterations: IntArray | None = None
    """(frames,), from the SL0 network."""
    rebuilt: FloatArray | None = None
    """(frames, samples), from a decoder that rebuilds the waveforms before it finds echoes."""
    words: IntArray | None = None
    """(frames, positions, parts), from the core: its output, which `core.scale` makes echoes."""
    steps: FloatArray | None = None
    """(frames,), for a coded design: the step with which each was sent, in ADC codes."""
    background: FloatArray | None = None
    """(frames, samples), from a coded design's core: the baselines and the padding."""

    @classmethod
    def of(cls, echoes: FloatArray, converged: BoolArray | bool = True, **more: Any) -> Self:
        """Echoes, with the frames that have not converged flagged."""
        return cls(
            echoes, np.where(converged, 0, np.full(len(echoes), Status.NOT_CONVERGED)), **more
        )

    @classmethod
    def join(cls, chunks: Sequence[Self]) -> Self:
        """The frames of several results, in order."""
        fields = zip(*(vars(chunk).values() for chunk in chunks), strict=True)
        joined: list[Any] = [None if f[0] is None else np.concatenate(f) for f in fields]
        return cls(*joined)

    def take(self, rows: IntArray) -> Self:
        """Only these frames."""
        fields: list[Any] = [None if part is None else part[rows] for part in vars(self).values()]
        return type(self)(*fields)

    @property
    def converged(self) -> BoolArray:
        """False where a frame is a misfit: the design's echoes and noise do not explain it."""
        return self.status & Status.NOT_CONVERGED == 0

    def waveforms(self, signal: Signal) -> FloatArray:
        """(frames, samples) offset-free codes."""
        if self.rebuilt is not None:
            return self.rebuilt
        return signal.operator.apply(self.echoes) + (
            0 if self.background is None else self.background
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.echoes, self.converged))

    def __repr__(self) -> str:
        return f"<Decoded: {len(self.echoes)} frames, {np.count_nonzero(self.status)} flagged>"


class Decoder(ABC):
    """Turns one design's words into echoes. A subclass need only write `solve`."""

    needs_core: ClassVar[bool] = False

    def __init__(self, design: Design, problem: Problem | None, steps: int | None) -> None:
        if self.needs_core:
            design.require_core()
        self.design, self._problem, self.steps = design, problem, steps

    @property
    def problem(self) -> Problem:
        """What to solve. The design's own is built only if a decoder asks for it."""
        return self._problem or self.design.problem

    @abstractmethod
    def solve(self, z: FloatArray) -> Decoded:
        """Decode (frames, outputs) real or complex measurements, which need not be whole."""

    def decode(self, words: IntArray) -> Decoded:
        """Decode the (frames, outputs, parts) words that `link.send` gives."""
        return self.solve(link.measurements(self.design, words))

    def decode_waveforms(self, words: IntArray) -> Decoded:
        """The same, for a caller that does not read `echoes`, which may then have no columns."""
        return self.decode(words)

    def checked(self, decoded: Decoded, *, fit: bool = True) -> Decoded:
        """With the frames flagged whose waveforms clip, and with `fit`, those that do not fit."""
        waveforms = decoded.waveforms(self.design.signal)
        status = decoded.status | clipped(self.design, waveforms)
        if fit:
            status |= ~self._fits(waveforms) * Status.NOT_CONVERGED
        return replace(decoded, status=status)

    @cached_property
    def _fits(self) -> WaveformCheck:
        return WaveformCheck(self.design.signal)

    def rebuild(self, words: IntArray) -> FloatArray:
        """Only the (frames, samples) offset-free waveforms, which may be quicker."""
        return self.decode(words).waveforms(self.design.signal)


def make_decoder(
    design: Design,
    name: DecoderName = "host",
    *,
    steps: int | None = None,
    problem: Problem | None = None,
) -> Decoder:
    """The decoder of this name for a design.

    Args:
        steps: ends every frame of `core` and `float` after at most this many iterations.
        problem: one to solve in place of the design's own, such as that of its unrounded taps.
            The core's tables are fixed, so it does not apply to `core`.
    """
    if name not in DECODERS:
        raise InputError(f"there is no decoder {name!r}; use {', '.join(DECODERS)}")
    entry = DECODERS[name]
    if not isinstance(entry, str) and design.kind not in entry:
        raise InputError(f"the {name} decoder cannot decode a {design.kind} design; use host")
    decoder = resolve_name(entry if isinstance(entry, str) else entry[design.kind])
    return decoder(design, problem, steps)
