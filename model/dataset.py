"""The frames that a design is trained and tested on, and what the design remembers of them."""

from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, ValidationError

from sparserx.model.arrays import FloatArray, IntArray, join_parts, split_parts
from sparserx.model.cases import digitise
from sparserx.model.design import Adc, Design, Signal
from sparserx.model.design.arithmetic import ROUNDING_NOISE, saturate
from sparserx.model.design.base import Record
from sparserx.model.errors import InputError
from sparserx.model.levels import spread_out
from sparserx.model.verdict import Verdict

# Other streams of random numbers start from the spec's seed too, so these two are set well apart.
_TRAINING_STREAM, _TEST_STREAM = 1000, 1001


def to_codes(frames: FloatArray, offset: IntArray) -> IntArray:
    """The nearest (frames, samples, parts) codes to (frames, samples) offset-free values."""
    parts = split_parts(frames.astype(complex if len(offset) == 2 else float, copy=False))
    return np.rint(parts).astype(np.int64) + offset


def fingerprint(codes: IntArray) -> str:
    return sha256(np.ascontiguousarray(codes, "<i8").data).hexdigest()


@dataclass(frozen=True)
class Frames:
    """Frames to score a design on."""

    codes: IntArray = field(repr=False)
    """(frames, samples, parts): what the front end receives, or the core of a matrix design."""
    echoes: FloatArray | None = field(repr=False)
    """(frames, positions): the truth, which only simulated frames have."""
    source: str
    """In words, such as "held-out traces"."""

    @classmethod
    def simulate(
        cls,
        truth: Signal,
        adc: Adc,
        offset: IntArray,
        count: int,
        seed: int,
        stream: int = _TEST_STREAM,
        chunk: int = 0,
    ) -> Self:
        """Fresh frames of the signal at the ADC's input. Each `chunk` of a seed has others."""
        analogue, echoes = truth.draw(count, np.random.default_rng([seed, stream, chunk]))
        return cls(saturate(to_codes(analogue, offset), adc.bits), echoes, "simulated frames")

    def spread(self, most: int) -> IntArray:
        """The numbers of at most this many frames, from all over."""
        return spread_out(np.arange(len(self.codes)), most)

    def take(self, rows: IntArray | slice) -> Self:
        echoes = None if self.echoes is None else self.echoes[rows]
        return replace(self, codes=self.codes[rows], echoes=echoes)


@dataclass(frozen=True)
class Dataset:
    """All that training and testing need. It names no file, so it can go to another machine."""

    signal: Signal
    """What was learned from the training frames."""
    adc: Adc
    offset: IntArray
    """(parts,): the baseline, in codes."""
    frames: FloatArray = field(repr=False)
    """(frames, samples) offset-free training codes."""
    measured: bool = False
    """Whether training must use these very frames, as `signal` explains them only roughly."""
    held_out: IntArray | None = field(default=None, repr=False)
    """A capture's (frames, samples, parts) codes for testing."""
    truth: Signal | None = None
    """The signal that simulated frames were drawn from."""
    estimates: dict[str, str] = field(default_factory=dict)
    """What was inferred, for the user to check."""

    @classmethod
    def simulate(cls, truth: Signal, adc: Adc, count: int, seed: int) -> Self:
        """Training frames of a known signal, with nothing left to learn about it."""
        rng = np.random.default_rng([seed, _TRAINING_STREAM])
        frames = join_parts(digitise(truth, count, adc.bits, rng)[0])
        noise_rms = (truth.noise_rms**2 + truth.parts * ROUNDING_NOISE) ** 0.5
        offset = np.zeros(truth.parts, np.int64)
        return cls(truth.replace(noise_rms=noise_rms), adc, offset, frames, truth=truth)

    def test_frames(self, count: int, seed: int = 0) -> Frames:
        """At most `count` held-out traces, or else fresh frames of the truth or the signal."""
        if self.held_out is not None:
            return Frames(spread_out(self.held_out, count), None, "held-out traces")
        truth = self.truth or self.signal.before_rounding()
        return Frames.simulate(truth, self.adc, self.offset, count, seed)

    def training_traces(self, count: int) -> Frames:
        """At most `count` training frames, for a search that must leave the held-out ones alone."""
        return Frames(
            to_codes(spread_out(self.frames, count), self.offset), None, "training traces"
        )

    def split(self) -> Self:
        """A dataset that holds out every fifth training frame, on which to make a choice."""
        rest = np.delete(self.frames, np.s_[::5], axis=0)
        return replace(self, frames=rest, held_out=to_codes(self.frames[::5], self.offset))


class Provenance(Record):
    """The contents of `Design.provenance`: enough to score it again, but no capture's samples."""

    model_config = ConfigDict(extra="ignore")

    version: str | None = None
    """The release that made the design."""
    spec: dict[str, Any] = Field(default_factory=dict)
    """The keys that the user set."""
    estimates: dict[str, str] = Field(default_factory=dict)
    truth: Signal | None = None
    held_out_sha256: str | None = None
    """For a capture, a fingerprint of the codes that training did not see."""
    verdict: Verdict | None = None

    @classmethod
    def of(cls, design: Design) -> Self:
        try:
            return cls.model_validate(design.provenance)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(
                f"the design is damaged at provenance.{where}; make it again with `sparserx design`"
            ) from None

    def stamp(self, design: Design) -> Design:
        """The design with this provenance."""
        # Every row of a verdict has the same fields, so an empty one stays.
        verdict = {"verdict": self.verdict.model_dump()} if self.verdict else {}
        return design.replace(provenance=self.model_dump(exclude_none=True) | verdict)
