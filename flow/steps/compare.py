"""The `compare` step: fixed against float, and what each stage of the receiver loses."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparserx.flow.frames import unseen_frames
from sparserx.flow.plain import plain
from sparserx.flow.steps.compress import open_capture
from sparserx.model import link
from sparserx.model.arrays import FloatArray
from sparserx.model.dataset import Frames
from sparserx.model.decoders import Decoded, make_decoder
from sparserx.model.design import Design, Problem
from sparserx.model.design.arithmetic import limits
from sparserx.model.errors import InputError
from sparserx.model.goal import DecoderScore, Trial
from sparserx.model.progress import Progress, silent
from sparserx.model.scores import error_db

TEST_FRAMES = 2000
MAX_TEST_WORDS = 10**8
"""Scoring keeps every frame's echoes, so that one shift and scale can serve them all."""
_STAGE_TRACES = 64
"""Measured traces are slow to decode and err alike, so this many show the stages' losses."""


@dataclass(frozen=True)
class StageLoss:
    stage: str
    pooled_db: float
    """The error with this stage and all those before it."""
    loss_db: float | None


@dataclass(frozen=True)
class Comparison:
    """What `compare` gives. `comparison["core"]` is one decoder's score."""

    frames: int
    source: str
    error_of: Literal["echoes", "waveform"]
    bits_per_frame: float
    longest_frame_bits: int
    """The mean and the most that these frames take on the link, in whole bytes."""
    fixed_against_float_db: float | None
    """How far the core's echoes are from those of the same network in floating point."""
    decoders: list[DecoderScore]
    stage_frames: int
    stages: list[StageLoss]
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
    or the first traces of another `capture`. For example, `compare(design)["core"].pooled_db` is
    the core's error, and `.decoded["core"].echoes` its (frames, positions) echoes.
    """
    most = MAX_TEST_WORDS // max(design.signal.samples, design.signal.positions)
    if not 1 <= frames <= most or seed < 0:
        raise InputError(f"compare takes 1 to {most} frames of this design, and a seed from 0")
    if capture is None:
        trial = Trial(design, unseen_frames(design, frames, seed))
    else:
        trial = Trial(design, _first_traces(design, Path(capture), frames))
    names, decoded = trial.decoders, {}
    for done, name in enumerate(names):
        progress("Comparing fixed with float", done, len(names) + 1)
        decoded[name] = trial.decode(name)
    scores = {name: trial.score(name, answer) for name, answer in decoded.items()}
    progress("Comparing fixed with float", len(names), len(names) + 1)
    rows = trial.frames.spread(_STAGE_TRACES if design.signal.measured else frames)
    few = Trial(design, trial.frames.take(rows))
    stages = _stages(few, {name: answer.take(rows) for name, answer in decoded.items()})
    progress("Comparing fixed with float", len(names) + 1, len(names) + 1)
    gap = float(error_db(decoded["float"].echoes, decoded["core"].echoes)) if design.core else None
    lengths = list(map(len, link.pack(design, trial.sent).values))
    return Comparison(
        len(trial.frames.codes),
        trial.frames.source,
        "waveform" if trial.frames.echoes is None else "echoes",
        8 * float(np.mean(lengths)),
        8 * max(lengths),
        gap,
        list(scores.values()),
        len(rows),
        stages,
        _saturations(trial, scores),
        _echo_scores(trial, decoded),
        trial,
        decoded,
    )


def _first_traces(design: Design, path: Path, count: int) -> Frames:
    chunks = []
    for chunk in open_capture(design, path).chunks():
        chunks.append(chunk)
        if sum(map(len, chunks)) >= count:
            break
    return Frames(np.concatenate(chunks)[:count], None, f"traces of {path.name}")


def _stages(trial: Trial, decoded: dict[str, Decoded]) -> list[StageLoss]:
    """Add one source of error at a time. The host decodes until the network takes its place."""
    design, front_end, errors = trial.design, trial.design.front_end, {}
    if design.kind == "sparse":
        errors["ADC"] = _unrounded_db(trial, None)
    if design.kind == "coded":
        errors = _coded_stages(trial)
    if front_end is not None:
        errors["compression"] = _unrounded_db(trial, front_end.filter.matrix)
        errors["taps"] = _unrounded_db(trial, front_end.matrix)
    words = {"coded": "decoder's network", "matrix": "input words"}.get(design.kind, "output words")
    for name, stage in {"host": words, "float": "SL0 in float", "core": "core arithmetic"}.items():
        if name in decoded:
            errors[stage] = trial.score(name, decoded[name]).pooled_db
    before = [None, *errors.values()]
    return [
        StageLoss(stage, error, None if last is None else round(error - last, 2) + 0.0)
        for (stage, error), last in zip(errors.items(), before, strict=False)
    ]


def _coded_stages(trial: Trial) -> dict[str, float]:
    """The linear inverse of the filters' exact outputs, of the words, and of the decoded bytes."""
    from sparserx.model.decoders.synthesis import Synthesiser
    from sparserx.model.link.bank import unrounded_rows

    design, codes = trial.design, trial.frames.codes
    codec = design.require_codec()
    rows = {
        "filters": unrounded_rows(codec.bank, codes),
        "step": trial.sent.values,
        "entropy coder": link.receive(design, link.pack(design, trial.sent)).values,
    }
    waveforms = map(Synthesiser(codec, network=False), rows.values())
    answers = (Decoded.of(design.signal.deconvolved(w), rebuilt=w) for w in waveforms)
    return {stage: trial.score(stage, a).pooled_db for stage, a in zip(rows, answers, strict=True)}


def _unrounded_db(trial: Trial, compression: FloatArray | None) -> float:
    """The host's error from a filter's exact outputs, or with no filter from the traces."""
    problem = Problem.of(trial.design.signal, compression, rounded=False)
    z = trial.traces if compression is None else trial.traces @ compression.T
    return trial.score("host", make_decoder(trial.design, problem=problem).solve(z)).pooled_db


def _saturations(trial: Trial, scores: dict[str, DecoderScore]) -> dict[str, int]:
    design, codes = trial.design, trial.frames.codes
    counts = {"adc": int(np.isin(codes, limits(design.adc.bits)).any(axis=(1, 2)).sum())}
    if design.front_end is not None:
        counts["front_end"] = int(np.count_nonzero(trial.sent.status))
    if design.core is not None:
        counts["core"] = scores["core"].saturated
    return counts


def _echo_scores(trial: Trial, decoded: dict[str, Decoded]) -> list[dict[str, Any]]:
    if trial.frames.echoes is not None or trial.design.kind == "matrix":
        return []
    from sparserx.model.echoes.scores import EchoScores

    return [
        {"decoder": name} | plain(EchoScores.of(trial.design.signal, *trial.pair(answer)))
        for name, answer in decoded.items()
    ]
