"""The `compare` step: fixed against float, and what each stage of the receiver loses."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparserx.flow.frames import Frames, offset_free, output_words, unseen_frames
from sparserx.flow.plain import plain
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.decoders import Decoded, DecoderName, make_decoder
from sparserx.model.design import Design, Problem
from sparserx.model.design.arithmetic import limits
from sparserx.model.errors import InputError
from sparserx.model.levels import spread_out
from sparserx.model.progress import Progress, silent
from sparserx.model.scores import SUCCESS_DB, Score, aligned, error_db
from sparserx.model.separation.scores import correlation
from sparserx.model.status import Status

__all__ = ["TEST_FRAMES", "Comparison", "DecoderScore", "Stage", "Trial", "compare"]

TEST_FRAMES = 2000
MAX_TEST_WORDS = 10**8
"""Scoring keeps every frame's echoes, so that one shift and scale can serve them all."""
_STAGE_TRACES = 64
"""Measured traces are slow to decode and err alike, so this many show the stages' losses."""


@dataclass(frozen=True)
class DecoderScore:
    decoder: str
    pooled_db: float
    success_share: float | None
    """Of the frames, each at or below the target. Measured traces have no target."""
    succeeds: bool | None
    correlation: float | None
    """For a matrix design: that of each source with its estimate, averaged."""
    mean_iterations: float | None
    not_converged: int
    saturated: int
    """Frames in which the decoder's own arithmetic saturated."""


@dataclass(frozen=True)
class Stage:
    stage: str
    pooled_db: float
    """The error with this stage and all those before it."""
    loss_db: float | None


@dataclass(frozen=True)
class Trial:
    """A design and its test frames, which score any decoder's answer."""

    design: Design
    frames: Frames

    def pair(self, decoded: Decoded) -> tuple[FloatArray, FloatArray]:
        """The truth and the estimate: echoes where they are known, and otherwise waveforms."""
        if self.frames.echoes is None:
            return offset_free(self.design, self.frames.codes), decoded.waveforms(
                self.design.signal
            )
        if self.design.signal.pulse is None:
            return self.frames.echoes, decoded.echoes
        return aligned(self.frames.echoes, decoded.echoes)

    def sample(self, count: int) -> tuple["Trial", IntArray]:
        """A trial of at most this many of the frames, and their numbers."""
        frames = self.frames
        rows = spread_out(np.arange(len(frames.codes)), count)
        echoes = None if frames.echoes is None else frames.echoes[rows]
        return Trial(self.design, Frames(frames.codes[rows], echoes, frames.source)), rows

    def decode(self, name: DecoderName, *, steps: int | None = None) -> Decoded:
        words, _ = output_words(self.design, self.frames.codes)
        return make_decoder(self.design, name, steps=steps).decode(words)

    def score(self, name: str, decoded: Decoded, target_db: float = SUCCESS_DB) -> DecoderScore:
        pair = self.pair(decoded)
        score = Score.of(*pair, target_db)
        known = self.frames.echoes is not None
        return DecoderScore(
            name,
            score.pooled_db,
            score.share if known else None,
            score.succeeds if known else None,
            float(correlation(*pair)) if known and self.design.front_end is None else None,
            None if decoded.iterations is None else float(decoded.iterations.mean()),
            int(np.count_nonzero(decoded.status & Status.NOT_CONVERGED)),
            int(np.count_nonzero(decoded.status & Status.SATURATED)),
        )


@dataclass(frozen=True)
class Comparison:
    frames: int
    source: str
    error_of: Literal["echoes", "waveform"]
    fixed_against_float_db: float | None
    """How far the core's echoes are from those of the same network in floating point."""
    decoders: list[DecoderScore]
    stage_frames: int
    stages: list[Stage]
    saturated_frames: dict[str, int]
    echo_scores: list[dict[str, Any]]
    """For measured traces: each decoder's echoes against those of the full-rate trace."""
    trial: Trial = field(repr=False)
    decoded: dict[str, Decoded] = field(repr=False)

    def __getitem__(self, decoder: str) -> DecoderScore:
        """The score of "core", "float" or "host"."""
        return {score.decoder: score for score in self.decoders}[decoder]


def compare(
    design: Design,
    *,
    frames: int = TEST_FRAMES,
    seed: int = 0,
    capture: Path | str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Score the core, the float network and the host decoder on frames that training did not see.

    They are fresh simulated frames of this `seed`, the held-out traces of the design's capture,
    or the first traces of another `capture`.
    """
    most = MAX_TEST_WORDS // max(design.signal.samples, design.signal.positions)
    if not 1 <= frames <= most or seed < 0:
        raise InputError(f"compare takes 1 to {most} frames of this design, and a seed from 0")
    if capture is None:
        trial = Trial(design, unseen_frames(design, frames, seed))
    else:
        trial = Trial(design, _first_traces(design, Path(capture), frames))
    names: list[DecoderName] = ["core", "float", "host"] if design.core else ["host"]
    decoded: dict[str, Decoded] = {}
    for done, name in enumerate(names):
        progress("Comparing fixed with float", done, len(names) + 1)
        decoded[name] = trial.decode(name)
    scores = {name: trial.score(name, answer) for name, answer in decoded.items()}
    progress("Comparing fixed with float", len(names), len(names) + 1)
    few, rows = trial.sample(_STAGE_TRACES if design.signal.clutter_rms else frames)
    stages = _stages(few, {name: answer.take(rows) for name, answer in decoded.items()})
    progress("Comparing fixed with float", len(names) + 1, len(names) + 1)
    gap = float(error_db(decoded["float"].echoes, decoded["core"].echoes)) if design.core else None
    return Comparison(
        len(trial.frames.codes),
        trial.frames.source,
        "waveform" if trial.frames.echoes is None else "echoes",
        gap,
        list(scores.values()),
        len(rows),
        stages,
        _saturations(trial, scores),
        _echo_scores(trial, decoded) if trial.frames.echoes is None else [],
        trial,
        decoded,
    )


def _first_traces(design: Design, path: Path, count: int) -> Frames:
    from sparserx.flow.steps.compress import open_capture

    chunks = []
    for chunk in open_capture(design, path).chunks():
        chunks.append(chunk)
        if sum(map(len, chunks)) >= count:
            break
    return Frames(np.concatenate(chunks)[:count], None, f"traces of {path.name}")


def _stages(trial: Trial, decoded: dict[str, Decoded]) -> list[Stage]:
    """Add one source of error at a time. The host decodes until the network takes its place."""
    design, front_end = trial.design, trial.design.front_end
    errors = {}
    if front_end is not None:
        traces = offset_free(design, trial.frames.codes)
        matrices = {"compression": front_end.filter.matrix, "taps": front_end.matrix}
        if design.signal.autocovariance is None:
            errors["ADC"] = _host_error(trial, Problem.of(design.signal, None), traces)
        for stage, matrix in matrices.items():
            problem = Problem.of(design.signal, matrix, rounded=False)
            errors[stage] = _host_error(trial, problem, traces @ matrix.T)
    words = "output words" if front_end else "input words"
    for name, stage in {"host": words, "float": "SL0 in float", "core": "core arithmetic"}.items():
        if name in decoded:
            errors[stage] = float(error_db(*trial.pair(decoded[name])))
    before = [None, *errors.values()]
    return [
        Stage(stage, error, None if last is None else round(error - last, 2) + 0.0)
        for (stage, error), last in zip(errors.items(), before, strict=False)
    ]


def _host_error(trial: Trial, problem: Problem, measurements: FloatArray) -> float:
    return float(
        error_db(*trial.pair(make_decoder(trial.design, problem=problem).solve(measurements)))
    )


def _saturations(trial: Trial, scores: dict[str, DecoderScore]) -> dict[str, int]:
    design, codes = trial.design, trial.frames.codes
    counts = {"adc": int(np.isin(codes, limits(design.adc.bits)).any(axis=(1, 2)).sum())}
    if design.front_end is not None:
        counts["front_end"] = int(np.count_nonzero(output_words(design, codes)[1]))
    if design.core is not None:
        counts["core"] = scores["core"].saturated
    return counts


def _echo_scores(trial: Trial, decoded: dict[str, Decoded]) -> list[dict[str, Any]]:
    from sparserx.model.echoes.scores import EchoScores

    signal = trial.design.signal
    if signal.pulse is None:
        return []
    return [
        {"decoder": name} | plain(EchoScores.of(signal, *trial.pair(answer)))
        for name, answer in decoded.items()
    ]
