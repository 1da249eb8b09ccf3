"""The `compare` step: fixed against float, and what each stage of the receiver loses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparserx.flow.frames import chunk_sizes, unseen_chunks
from sparserx.flow.io.codes import CodeReader
from sparserx.flow.steps.compress import open_capture
from sparserx.flow.tally import Sample, Tally
from sparserx.model import link
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.dataset import Frames
from sparserx.model.decoders import Decoded, make_decoder
from sparserx.model.design import Design, Problem
from sparserx.model.echoes.finder import THRESHOLD
from sparserx.model.echoes.scores import Band, EchoScores
from sparserx.model.errors import InputError
from sparserx.model.goal import DecoderScore, Trial
from sparserx.model.progress import Progress, silent

TEST_FRAMES = 2000
MAX_TEST_FRAMES = 10**7
_CHUNK_WORDS = 10**6
"""A chunk holds about this many samples, and never fewer frames than `TEST_FRAMES`."""
_TASK = "Comparing fixed with float"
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
    weakest_surviving_echo: float | None
    """For measured traces, in times the noise: down to it, the host lists nine echoes in ten."""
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
    echoes_by_strength: list[Band]
    echoes_by_depth: list[Band]
    """The host's, by times the noise and by sample."""
    threshold: float = field(repr=False)
    sample: Sample = field(repr=False)
    """One chunk's worth of the frames, from all over, for the stages and the plots."""
    files: list[Path] = field(repr=False)
    """Those that were read."""
    _chunks: Callable[[], Iterator[Frames]] = field(repr=False)

    @property
    def design(self) -> Design:
        return self.sample.trial.design

    @cached_property
    def _whole(self) -> Sample:
        if len(self.sample.trial.frames.codes) == self.frames:
            return self.sample
        return Sample.join([_decoded(Trial(self.design, frames)) for frames in self._chunks()])

    @property
    def trial(self) -> Trial:
        """All the frames. More than one chunk's are not kept, so they are then made again."""
        return self._whole.trial

    @property
    def decoded(self) -> dict[str, Decoded]:
        """Each decoder's answer to all the frames, made again in the same way."""
        return self._whole.decoded

    def __getitem__(self, decoder: str) -> DecoderScore:
        """The score of "core", "float" or "host"."""
        return {score.decoder: score for score in self.decoders}[decoder]


def compare(
    design: Design,
    *,
    frames: int = TEST_FRAMES,
    seed: int = 0,
    capture: Path | str | None = None,
    threshold: float = THRESHOLD,
    progress: Progress = silent,
) -> Comparison:
    """Score the core, the float network and the host decoder on frames that training did not see.

    They are fresh simulated frames of this `seed`, the held-out traces of the design's capture,
    or the first traces of another `capture`. For example, `compare(design)["core"].pooled_db` is
    the core's error, and `.decoded["core"].echoes` its (frames, positions) echoes. Measured echoes
    are scored if they stand `threshold` times above the local noise.
    """
    if not 1 <= frames <= MAX_TEST_FRAMES or seed < 0:
        raise InputError(f"compare takes 1 to {MAX_TEST_FRAMES} frames, and a seed from 0")
    signal, files = design.signal, design.files
    size = max(_CHUNK_WORDS // max(signal.samples, signal.positions), TEST_FRAMES)
    if capture is None:
        frames, chunks = unseen_chunks(design, frames, size, seed)
    else:
        reader = open_capture(design, Path(capture))
        frames, files = min(frames, reader.frames), [*files, Path(capture).absolute()]
        chunks = partial(_first_traces, reader, chunk_sizes(frames, size), Path(capture).name)
    rounds, tally, kept = len(chunk_sizes(frames, size)), Tally(), []
    progress(_TASK, 0, rounds + 1)
    for some in chunks():
        chunk = _decoded(Trial(design, some))
        tally.add(chunk)
        kept.append(chunk.spread(-(-size // rounds)))
        progress(_TASK, len(kept), rounds + 1)
    sample = Sample.join(kept)
    few = sample.spread(_STAGE_TRACES) if signal.measured else sample
    stages = _stages(few.trial, few.decoded)
    listed = _echo_scores(sample, threshold)
    host, tables = listed.get("host"), {"by_strength", "by_depth"}
    progress(_TASK, rounds + 1, rounds + 1)
    return Comparison(
        tally.frames,
        sample.trial.frames.source,
        "waveform" if sample.trial.frames.echoes is None else "echoes",
        host.weakest_surviving if host else None,
        tally.bits / tally.frames,
        tally.longest_bits,
        tally.fixed_against_float_db,
        tally.scores,
        len(few.trial.frames.codes),
        stages,
        dict(tally.saturated),
        [{"decoder": name} | scores.model_dump(exclude=tables) for name, scores in listed.items()],
        host.by_strength if host else [],
        host.by_depth if host else [],
        threshold,
        sample,
        files,
        chunks,
    )


def _decoded(trial: Trial) -> Sample:
    return Sample(trial, {name: trial.decode(name) for name in trial.decoders})


def _first_traces(reader: CodeReader, sizes: list[int], name: str) -> Iterator[Frames]:
    pieces = reader.chunks()
    held: list[IntArray] = []
    for size in sizes:
        while sum(map(len, held)) < size:
            held.append(next(pieces))
        codes = np.concatenate(held)
        held = [codes[size:]]
        yield Frames(codes[:size], None, f"traces of {name}")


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


def _echo_scores(sample: Sample, threshold: float) -> dict[str, EchoScores]:
    trial = sample.trial
    if trial.frames.echoes is not None or trial.design.kind == "matrix":
        return {}
    signals = {"host": (signal := trial.design.signal)}
    return {
        name: EchoScores.of(
            signals.get(name) or signal.behind_core(), *trial.pair(answer), threshold
        )
        for name, answer in sample.decoded.items()
    }
