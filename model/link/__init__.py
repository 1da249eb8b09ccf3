"""The way from ADC codes to the link, bit-true, as a chain of stages.

    words, status = link.send(design, codes)

To add a stage, write a `Stage` in a file of its own and name it in `STAGES`.
"""

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray, join_parts
from sparserx.model.design import Design, Kind
from sparserx.model.design.arithmetic import limits

__all__ = ["STAGES", "Stage", "Stream", "measurements", "pack", "receive", "send", "stages"]

_FILTER, _WIRE = "sparserx.model.link.front_end:FilterStage", "sparserx.model.link.wire:WireStage"
STAGES: dict[Kind, list[str]] = {
    "sparse": [_FILTER, _WIRE],
    "decimation": [_FILTER, _WIRE],
    "coded": ["sparserx.model.link.bank:BankStage", "sparserx.model.link.coder:CoderStage"],
    "matrix": [_WIRE],
}
"""Each kind's stages, from the ADC onwards. A stage is imported when a design first needs it."""

Form = Literal["words", "bytes"]


class Stream(NamedTuple):
    """Frames on their way between two stages."""

    values: Any
    """(frames, words, parts) integers, or once they are bytes, a `bytes` for each frame."""
    status: IntArray
    """(frames,) `Status` flags."""


class Stage(ABC):
    """One block of the hardware, and the host's way back through it."""

    block: ClassVar[str]
    """The Amaranth component that gives the same bits as `encode`."""
    gives: ClassVar[Form] = "words"
    """Stages that give bytes come last. They lose nothing, so decoders work from words."""

    def __init__(self, design: Design) -> None:
        self.design = design

    @abstractmethod
    def encode(self, stream: Stream) -> Stream:
        """What the block sends for these frames, with its own flags added."""

    @abstractmethod
    def decode(self, stream: Stream) -> Stream:
        """Undo `encode` as far as is possible without knowing the signal."""

    @property
    def noise(self) -> float:
        """The variance that the stage adds to each decoded value, over both parts for I/Q."""
        return 0


def stages(design: Design, gives: Form | None = None) -> list[Stage]:
    """A design's stages in order, or only those that give words or bytes."""
    classes = map(resolve_name, STAGES[design.kind])
    return [stage(design) for stage in classes if gives in (None, stage.gives)]


def send(design: Design, codes: IntArray, to: Form = "words") -> Stream:
    """(frames, outputs, parts) words and their flags, from (frames, samples, parts) codes.

    Codes beyond the ADC's range saturate first. With `to="bytes"`, every stage runs.
    """
    low, high = limits(design.adc.bits)
    if codes.min(initial=0) < low or codes.max(initial=0) > high:
        codes = codes.clip(low, high)
    stream = Stream(codes, np.zeros(len(codes), np.int64))
    for stage in stages(design, "words"):
        stream = stage.encode(stream)
    return stream if to == "words" else pack(design, stream)


def pack(design: Design, stream: Stream) -> Stream:
    """The bytes on the link for each frame of words, as `send(..., to="bytes")` gives them."""
    for stage in stages(design, "bytes"):
        stream = stage.encode(stream)
    return stream


def receive(design: Design, stream: Stream, gives: Form = "bytes") -> Stream:
    """Go back through the stages that give bytes, to words, or through those that give words."""
    for stage in reversed(stages(design, gives)):
        stream = stage.decode(stream)
    return stream


def measurements(design: Design, words: IntArray) -> FloatArray:
    """The (frames, outputs) real or complex numbers `z` that words stand for."""
    return join_parts(
        receive(design, Stream(words, np.zeros(len(words), np.int64)), "words").values
    )
