"""Scores a design on a capture's held-out traces, beside everything that could replace it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparserx.model import conventional
from sparserx.model.arrays import FloatArray
from sparserx.model.dataset import Dataset, Frames, to_codes
from sparserx.model.design import Design, Kind, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.errors import CheckError, InputError
from sparserx.model.goal import Trial
from sparserx.model.learning import coded
from sparserx.model.learning.designer import Learned, Request, quantise
from sparserx.model.learning.pulse.coding import fit_echoes
from sparserx.model.learning.sentences import explain
from sparserx.model.learning.splits import WORD_LENGTHS, Splits, affordable_traces, wire_bits
from sparserx.model.learning.target import noise_db
from sparserx.model.levels import spread_out
from sparserx.model.progress import tracked
from sparserx.model.verdict import Curve, Point, Row, Verdict

_FIXED: tuple[Kind, Kind] = "sparse", "decimation"
_DESIGN_WORK, _POINT_WORK = 8e9, 1e9
"""Products in one round of the Bayesian decoder, over all the traces of one score."""
_POINT_TRACES, _VALUES = 200, 400_000
"""The most traces for a point of a fixed kind's curve, and the most real values for any score."""
_SIZES = 0.5, 1, 2, 4, 8
"""The fixed kinds' bits, as multiples of the design's. They end once a kind is well past it."""
_PAST_DB = 3
_STEPS = 2.8, 1.7, 1, 0.6, 0.35
"""The coded kind's steps, as multiples of the trained one."""
_ERRORS_DB = np.array([*range(9, -19, -3), -24, -30, -36])
"""The conventional codecs' errors, from the design's."""
_FINEST_DB = -120
_BRIEF_EFFORT = 0.05
_LEVEL_DB = -15
_BINS_PER_ECHO = 8
"""Locating an echo takes about four outputs, so fewer bins than this leave little to gain."""
_PROOF_DB = 6
"""A capture that sparse recovery rebuilds this much better than decimation is sparse anyway."""


def judge(data: Dataset, request: Request, design: Design) -> Verdict:
    """The verdict on a design. Its work is bounded by counts, so it is the same every time."""
    count = _VALUES // (data.signal.samples * data.signal.parts)
    if design.kind != "coded":
        count = min(count, affordable_traces(data, design.outputs, _DESIGN_WORK))
    trial, splits = Trial(design, data.test_frames(count)), _splits(data, request)
    own = _point(trial)
    found = {"coded": _coded_points(data, request, trial, own)}
    for kind in tracked(request.progress, "Scoring held-out traces", _FIXED):
        found[kind] = _fixed_points(data, splits, kind, trial, own)
    curves = [Curve(method=kind, points=points) for kind, points in found.items() if points]
    curves += _conventional_curves(data, trial, own)
    sparse, evidence = _sparsity(data, {curve.method: curve.error_at(own.bits) for curve in curves})
    asked_db = request.compression.error_db
    if request.is_open and not request.compression.has_target:
        asked_db = round(noise_db(data, trial.traces, design.kind), 2)
    verdict = Verdict(
        sparse=sparse,
        chosen=design.kind,
        summary="",
        traces=len(trial.frames.codes),
        rows=[_row(design.kind, trial, own.waveform_db)],
        design=own,
        longest_bits=int(trial.wire_bits().max()),
        asked_db=asked_db,
        curves=curves,
    )
    if design.kind != "coded":
        verdict = verdict.replace(rows=list(_rows(data, request, splits, trial, verdict.rows[0])))
    return verdict.replace(summary=" ".join(explain(verdict, design, request, evidence)))


def rotated(frames: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Each frame turned by a random delay, which defeats a decoder that has learned the scene."""
    samples = frames.shape[1]
    delays = rng.integers(samples, size=(len(frames), 1))
    return np.take_along_axis(frames, (np.arange(samples) - delays) % samples, axis=1)


def _splits(data: Dataset, request: Request) -> Splits:
    """The rivals keep the length of the user's taps, and are otherwise free."""
    options = CompressionOptions(tap_bits=request.compression.tap_bits)
    return Splits(data, replace(request, compression=options), WORD_LENGTHS, quick=True)


def _point(trial: Trial) -> Point:
    if trial.design.kind != "coded":
        return _fixed_point(trial.design, trial.waveform_db())
    bits = round(float(trial.wire_bits().mean()), 1)
    return Point(bits=bits, waveform_db=round(trial.waveform_db(), 2))


def _fixed_point(design: Design, error_db: float) -> Point:
    return Point(
        bits=wire_bits(design.outputs, design.output_bits, design.signal.parts),
        waveform_db=round(error_db, 2),
        outputs=design.outputs,
        output_bits=design.output_bits,
    )


def _fixed_points(
    data: Dataset, splits: Splits, kind: Kind, trial: Trial, own: Point
) -> list[Point]:
    """The best split at each size. Larger sizes are slower, so they get fewer traces."""
    points: list[Point] = []
    # Where the wire pads the design's words, their own bits are a size worth knowing too.
    unpadded = trial.design.bits_per_frame / own.bits if own.outputs else 1
    for size in sorted({*_SIZES, unpadded}):
        outputs = max(splits.outputs_within(size * own.bits), 1)
        count = min(affordable_traces(data, outputs, _POINT_WORK), _POINT_TRACES)
        frames = trial.frames.take(trial.frames.spread(count))
        if not (found := splits.best(kind, size * own.bits, frames)):
            continue
        point = _fixed_point(*found)
        if size == 1 and kind == trial.design.kind:
            # The design stands for its kind, unless another split is better on the same traces.
            gain = Trial(trial.design, frames).waveform_db() - point.waveform_db
            same = point.words == own.words or gain <= 0
            point = own if same else point.replace(waveform_db=round(own.waveform_db - gain, 2))
        if not points or point.bits > points[-1].bits:
            points.append(point)
        past = point.waveform_db < own.waveform_db - _PAST_DB
        if (size >= 1 and outputs == splits.most_outputs) or (size >= 2 and past):
            break
    return points


def _coded_points(data: Dataset, request: Request, trial: Trial, own: Point) -> list[Point]:
    """Those of the design's own codec, or else of one that is trained briefly for its error."""
    design = trial.design
    if design.kind != "coded":
        if not (data.measured and request.effort and own.waveform_db < 0):
            return []
        brief = replace(request, compression=CompressionOptions(error_db=own.waveform_db))
        try:
            design = coded.design_coded(data, brief, effort=_BRIEF_EFFORT * request.effort)
        except (CheckError, InputError):
            return []
    unchanged = design.require_codec().coder.most_bytes is None
    designs = (design if s == 1 and unchanged else coded.at_step(design, data, s) for s in _STEPS)
    points = [_point(Trial(other, trial.frames)) for other in designs]
    return sorted(points, key=lambda point: point.bits)


def _conventional_curves(data: Dataset, trial: Trial, own: Point) -> Iterator[Curve]:
    errors_db = max(own.waveform_db, _FINEST_DB) + _ERRORS_DB
    errors_db = errors_db[(errors_db < 0) & (errors_db >= _FINEST_DB)]
    train = spread_out(data.frames, _VALUES // (data.signal.samples * data.signal.parts))
    for codec, needed in conventional.curves(train, trial.traces, errors_db).items():
        points = [
            Point(bits=round(bits, 1), waveform_db=round(error_db, 2))
            for bits, error_db in sorted(zip(needed.tolist(), errors_db.tolist(), strict=True))
            if np.isfinite(bits)
        ]
        if points:
            yield Curve(method=codec, points=points)


def _rows(data: Dataset, request: Request, splits: Splits, trial: Trial, own: Row) -> Iterator[Row]:
    """Sparse recovery, a random filter and decimation, all with the design's own words."""
    design = trial.design
    sparse, decimation = (
        design if kind == design.kind else splits.draft(kind, design.outputs, design.output_bits)
        for kind in _FIXED
    )
    rivals = {"sparse": sparse, "random": _random(data, request, sparse), "decimation": decimation}
    for method, rival in rivals.items():
        other = Trial(rival, trial.frames)
        yield own if rival is design else _row(method, other, other.waveform_db())


def _random(data: Dataset, request: Request, design: Design) -> Design:
    """The design with white Gaussian taps that never repeat, at its own stride."""
    original, parts = design.require_front_end().filter, design.signal.parts
    size = original.samples + (original.outputs - 1) * original.stride
    taps = np.random.default_rng([request.seed, 5]).standard_normal(size * parts)
    white = original.replace(taps=taps.view(complex) if parts == 2 else taps)
    return quantise(data, request.changed(output_bits=design.output_bits), Learned(white, None))


def _row(method: str, trial: Trial, error_db: float) -> Row:
    design, rotated_db, bits = trial.design, None, trial.design.bits_per_frame
    # A rotated frame has echoes at its ends, which `edges = "inside"` rules out.
    if design.signal.edges == "cut":
        codes = to_codes(rotated(trial.traces, np.random.default_rng(0)), design.offset)
        rotated_db = round(Trial(design, Frames(codes, None, "rotated traces")).waveform_db(), 2)
    if design.kind == "coded":
        bits = round(float(trial.wire_bits().mean()), 1)
    return Row(
        method=method, bits_per_frame=bits, waveform_db=round(error_db, 2), rotated_db=rotated_db
    )


def _sparsity(data: Dataset, errors_db: dict[str, float | None]) -> tuple[bool, str]:
    """Whether echoes describe a capture with far fewer numbers than Fourier bins, and why."""
    if not data.measured:
        return True, f"{data.signal.prior.echoes} echoes a frame explain it down to the noise"
    echoes, bins, level_db = _description_lengths(data.signal, spread_out(data.frames, 60))
    sparse_db, decimation_db = map(errors_db.get, _FIXED)
    proven = sparse_db and decimation_db and sparse_db < decimation_db - _PROOF_DB
    concise = level_db < -3 and bins >= _BINS_PER_ECHO * echoes
    return bool(concise or proven), (
        f"{echoes:.0f} echoes a frame explain it to {level_db:.0f} dB, which takes {bins} "
        "Fourier coefficients"
    )


def _description_lengths(signal: Signal, frames: FloatArray) -> tuple[float, int, float]:
    """The echoes and the fixed Fourier coefficients that reach one error, and that error in dB."""
    noise, total = signal.noise_rms**2, (abs(frames) ** 2).sum()
    everywhere, most = np.ones(frames.shape, bool), 1
    goal = 10 ** (_LEVEL_DB / 10) * total + noise * frames.size
    while True:
        fit = fit_echoes(frames, everywhere, signal.require_pulse(), least=12 * noise, most=most)
        if (
            fit.misfit.sum() <= goal
            or fit.counts.max() < most
            or most > min(signal.samples / 8, 100)
        ):
            break
        most += most // 2 + 1
    power = np.sort((abs(np.fft.fft(frames, norm="ortho")) ** 2).sum(axis=0))
    bins = int((power.cumsum() > fit.misfit.sum()).sum())
    return float(fit.counts.mean()), bins, float(10 * np.log10(fit.misfit.sum() / total + 1e-30))
