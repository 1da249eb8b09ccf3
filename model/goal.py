"""Scoring a design on frames, and finding the smallest design that scores well enough."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparserx.model import link
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.dataset import Frames
from sparserx.model.decoders import Decoded, DecoderName, make_decoder
from sparserx.model.design import Design
from sparserx.model.link.wire import StreamFormat
from sparserx.model.progress import Progress, silent
from sparserx.model.scores import SUCCESS_DB, Score, aligned, waveform_db
from sparserx.model.separation.scores import correlation
from sparserx.model.status import Status

__all__ = ["Attempt", "DecoderScore", "Goal", "Trial", "smallest"]

_FIRST_FRAMES = 30, 200
_HOPELESS_MISSES, _HOPELESS_DB = 3, 6
"""A design is given up if it misses more of the first frames than this, or by this much."""


@dataclass(frozen=True)
class DecoderScore:
    decoder: str
    pooled_db: float
    success_share: float | None = None
    """Of the frames, each at or below the target. Measured traces have no target."""
    succeeds: bool | None = None
    correlation: float | None = None
    """For a matrix design: that of each source with its estimate, averaged."""
    mean_iterations: float | None = None
    not_converged: int = 0
    saturated: int = 0
    """Frames in which the decoder's own arithmetic saturated."""


@dataclass(frozen=True)
class Trial:
    """A design and its test frames, which score any decoder's answer."""

    design: Design
    frames: Frames

    @cached_property
    def sent(self) -> link.Stream:
        """The frames' words and flags."""
        return link.send(self.design, self.frames.codes)

    @property
    def traces(self) -> FloatArray:
        """(frames, samples) offset-free codes."""
        return self.design.offset_free(self.frames.codes)

    def decode(self, name: DecoderName, *, steps: int | None = None) -> Decoded:
        return make_decoder(self.design, name, steps=steps).decode(self.sent.values)

    @property
    def decoders(self) -> list[DecoderName]:
        """Those that a comparison shows."""
        return ["core", "float", "host"] if self.design.core else ["host"]

    def waveform_db(self) -> float:
        """The pooled error of the waveforms that the host rebuilds."""
        return waveform_db(self.traces, make_decoder(self.design).rebuild(self.sent.values))

    def wire_bits(self) -> IntArray:
        """(frames,): what each frame takes on the wire, where a word fills whole bytes."""
        design, codes = self.design, self.frames.codes
        if design.kind == "coded":
            return np.array([8 * len(code) for code in link.send(design, codes, "bytes").values])
        wire = StreamFormat(
            beats=design.outputs, bits=design.output_bits, parts=design.signal.parts, channels=1
        )
        return np.full(len(codes), wire.beats * wire.width)

    def pair(self, decoded: Decoded) -> tuple[FloatArray, FloatArray]:
        """The truth and the estimate: echoes where they are known, and otherwise waveforms."""
        if self.frames.echoes is None:
            return self.traces, decoded.waveforms(self.design.signal)
        if self.design.kind == "matrix":
            return self.frames.echoes, decoded.echoes
        return aligned(self.frames.echoes, decoded.echoes, decoded.converged)

    def score(self, name: str, decoded: Decoded, target_db: float = SUCCESS_DB) -> DecoderScore:
        pair = self.pair(decoded)
        score = Score.of(*pair, target_db)
        known = self.frames.echoes is not None
        return DecoderScore(
            name,
            score.pooled_db if known else waveform_db(*pair),
            score.share if known else None,
            score.succeeds if known else None,
            float(correlation(*pair)) if known and self.design.kind == "matrix" else None,
            None if decoded.iterations is None else float(decoded.iterations.mean()),
            int(np.count_nonzero(~decoded.converged)),
            int(np.count_nonzero(decoded.status & Status.SATURATED)),
        )


@dataclass(frozen=True)
class Goal:
    """What a decoder must reach on some frames. A limit that is left out is always met.

    `Goal(frames, pooled_db=-20)` asks for a pooled error, and `Goal(frames, share=0.995)` for
    that share of frames to reach `frame_db` each.
    """

    frames: Frames
    decoder: DecoderName = "host"
    pooled_db: float = math.inf
    share: float = 0
    frame_db: float = SUCCESS_DB
    mean_iterations: float = math.inf
    not_converged: float = math.inf
    screen: bool = True
    """Whether to try a few frames first, as a hopeless design is the slowest to decode."""

    def score(self, design: Design) -> DecoderScore:
        """On all the frames, or on the first few if those show that the design is hopeless."""
        for count in _FIRST_FRAMES if self.screen else ():
            score = self._score(Trial(design, self.frames.take(slice(count))))
            missed = self.share and (score.success_share or 0) < 1 - _HOPELESS_MISSES / count
            if missed or score.pooled_db > self.pooled_db + _HOPELESS_DB:
                return score
        return self._score(Trial(design, self.frames))

    def _score(self, trial: Trial) -> DecoderScore:
        if self.decoder == "host" and self.frames.echoes is None:
            return DecoderScore("host", trial.waveform_db())
        return trial.score(self.decoder, trial.decode(self.decoder), self.frame_db)

    def met_by(self, score: DecoderScore) -> bool:
        return (
            score.pooled_db <= self.pooled_db
            and (score.success_share or 0) >= self.share
            and (score.mean_iterations or 0) <= self.mean_iterations
            and score.not_converged <= self.not_converged
        )


class Attempt(NamedTuple):
    size: int
    design: Design
    score: DecoderScore
    met: bool


def smallest(
    build: Callable[[int], Design],
    goal: Goal,
    sizes: range,
    *,
    first: int | None = None,
    slack: float = 0,
    progress: Progress = silent,
) -> Attempt:
    """Bisect for the least size whose design meets the goal. If none does, give the largest.

    Args:
        build: makes the design of a size, such as a number of outputs or a word's length.
        sizes: those allowed, at least one. Larger ones are taken to do better.
        first: the size to start from, doubled until it is enough. Small designs are quicker.
        slack: stop within this share of the least size.
    """
    failed, passed, best = sizes.start - 1, sizes.stop, None
    size, rounds = first or (failed + passed) // 2, 2 * sizes.stop.bit_length()
    for done in range(rounds):
        progress("Finding the smallest design", done, rounds)
        design = build(size)
        score = goal.score(design)
        attempt = Attempt(size, design, score, goal.met_by(score))
        if attempt.met:
            best, passed = attempt, size
        else:
            failed = size
        if passed - failed <= (max(slack * passed, 1) if best else 1):
            break
        size = min(2 * size, sizes[-1]) if first and not best else (failed + passed) // 2
    progress("Finding the smallest design", rounds, rounds)
    return best or attempt
