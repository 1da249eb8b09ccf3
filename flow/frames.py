"""Frames to test a design on, none of which its training saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparserx.flow.provenance import Provenance, fingerprint
from sparserx.model import link
from sparserx.model.arrays import FloatArray, IntArray, join_parts
from sparserx.model.cases import digitise
from sparserx.model.design import Design, Signal
from sparserx.model.design.arithmetic import saturate
from sparserx.model.errors import InputError
from sparserx.model.levels import spread_out

__all__ = [
    "Frames",
    "model_frames",
    "offset_free",
    "output_words",
    "training_rng",
    "unseen_frames",
]

# Other streams of random numbers start from the spec's seed too, so these two are set well apart.
_TRAINING_STREAM, _TEST_STREAM = 1000, 1001


@dataclass(frozen=True)
class Frames:
    codes: IntArray
    """(frames, samples, parts): what the front end receives, or the core of a matrix design."""
    echoes: FloatArray | None
    """(frames, positions): the truth, which only simulated frames have."""
    source: str
    """In words, such as "held-out traces"."""

    @classmethod
    def held_out(cls, codes: IntArray, count: int) -> Self:
        return cls(spread_out(codes, count), None, "held-out traces")


def training_rng(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, _TRAINING_STREAM])


def unseen_frames(design: Design, count: int, seed: int = 0) -> Frames:
    """Fresh simulated frames, or at most `count` of a capture's held-out traces."""
    provenance = Provenance.of(design)
    if provenance.truth is not None:
        return _drawn(design, provenance.truth, count, seed, "simulated frames")
    if provenance.held_out_sha256 is None:
        return model_frames(design, count, seed)
    return Frames.held_out(_held_out(provenance), count)


def model_frames(design: Design, count: int, seed: int = 0) -> Frames:
    """Frames drawn from the design's own pulse and prior, which needs no other file."""
    signal = design.signal
    analogue = signal.replace(noise_rms=max(signal.noise_rms**2 - signal.parts / 12, 0) ** 0.5)
    return _drawn(design, analogue, count, seed, "frames drawn from the design's model")


def offset_free(design: Design, codes: IntArray) -> FloatArray:
    """(frames, samples) floats, with the baseline removed as the front end removes it."""
    return join_parts(codes - design.front_end.offset if design.front_end else codes)


def output_words(design: Design, codes: IntArray) -> tuple[IntArray, IntArray]:
    """The (frames, outputs, parts) words that a decoder receives, and each frame's `Status`."""
    return link.send(design, codes)


def _drawn(design: Design, signal: Signal, count: int, seed: int, source: str) -> Frames:
    rng = np.random.default_rng([seed, _TEST_STREAM])
    codes, echoes = digitise(signal, count, design.adc.bits, rng)
    if design.front_end is not None:
        codes = saturate(codes + design.front_end.offset, design.adc.bits)
    return Frames(codes, echoes, source)


def _held_out(provenance: Provenance) -> IntArray:
    from sparserx.flow.io import CaptureOptions, read_capture

    fix = "restore it, or name traces to score with `compare --capture`"
    try:
        options = CaptureOptions.model_validate(provenance.spec.get("capture"))
        codes = read_capture(options).held_out
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the design's capture ({error}); {fix}") from None
    if fingerprint(codes) != provenance.held_out_sha256:
        raise InputError(f"{options.path} has changed since the design was made; {fix}")
    return codes
