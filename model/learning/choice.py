"""Chooses between sparse recovery and decimation for a capture, and reports on both."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sparserx.model import link
from sparserx.model.arrays import FloatArray, IntArray, split_parts
from sparserx.model.decoders import make_decoder
from sparserx.model.design import Adc, Design, Filter
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.errors import CheckError, InputError
from sparserx.model.learning.decimation import design_decimation
from sparserx.model.learning.designer import build_design
from sparserx.model.learning.pulse import LearnedSignal
from sparserx.model.learning.verdict import Row, Verdict, judge
from sparserx.model.levels import spread_out
from sparserx.model.link.front_end import quantise_front_end
from sparserx.model.progress import Progress, silent
from sparserx.model.scores import error_db

if TYPE_CHECKING:
    from sparserx.model.design.core import CoreOptions

__all__ = ["choose_design", "rebuild", "rotated"]

_VALIDATION_WORK, _REPORT_WORK = 2e9, 8e9
"""Products in one round of the Bayesian decoder, over all the traces of one score."""
_CORE_WORTH_DB = 0.2
"""Decimation must win by this much, since it gives up the core and the resolving of echoes."""


def choose_design(
    name: str,
    learned: LearnedSignal,
    adc: Adc,
    *,
    offset: IntArray,
    frames: FloatArray,
    held_out: FloatArray,
    compression: CompressionOptions,
    core: "CoreOptions | None",
    seed: int = 0,
    progress: Progress = silent,
) -> tuple[Design, Verdict]:
    """The better design for these offset-free frames, and how the rivals score on `held_out`.

    The choice is made on every fifth of `frames`. Nothing depends on `held_out` but the verdict.
    """
    given = name, learned.signal, adc
    build = partial(
        build_design,
        *given,
        offset=offset,
        frames=frames,
        measured=learned.measured,
        seed=seed,
        progress=progress,
    )
    decimate = partial(design_decimation, *given, offset=offset)
    validation, rest = frames[::5], np.delete(frames, np.s_[::5], axis=0)

    def decimation_db(options: CompressionOptions, traces: FloatArray = validation) -> float:
        return _waveform_db(decimate(frames=rest, compression=options), traces)

    method = "sparse" if compression.learner == "ls-mbd" else compression.method
    fewest = _fewest_decimated(compression, learned.signal.samples, method, decimation_db)

    def decimation_wins(design: Design) -> bool:
        traces = _affordable(validation, design, _VALIDATION_WORK)
        lead = _waveform_db(design, traces) - decimation_db(_sized(compression, design), traces)
        return lead > _CORE_WORTH_DB or (fewest or design.outputs) < design.outputs

    sparse = None
    if method == "auto":
        # The core is slow to train, so it waits until it is known to be wanted.
        with suppress(*[CheckError] * (fewest is not None)):
            sparse = build(compression=compression, core=None)
        method = "decimation" if sparse is None or decimation_wins(sparse) else "sparse"
    if method == "sparse" and (sparse is None or core is not None):
        tried, sparse = sparse, build(compression=compression, core=core)
        if tried is not None and tried.front_end != sparse.front_end and decimation_wins(sparse):
            method = "decimation"
    if method == "decimation" and fewest is not None:
        compression = compression.replace(outputs=fewest)
    elif sparse is not None:
        compression = _sized(compression, sparse)
    if sparse is None or sparse.outputs != compression.outputs:
        sparse = build(compression=compression, core=None)
    decimated = decimate(frames=frames, compression=compression)

    rivals = {"sparse": sparse, "random": _random(sparse, frames, seed), "decimation": decimated}
    traces = _affordable(held_out, sparse, _REPORT_WORK)
    rows = _rows(rivals, traces, progress)
    return rivals[method], judge(learned, frames, rows, len(traces), method, compression.method)


def rebuild(design: Design, frames: FloatArray) -> FloatArray:
    """Offset-free frames after the bit-true front end and the host's decoder."""
    codes = np.rint(split_parts(frames)).astype(np.int64) + design.offset
    return make_decoder(design).rebuild(link.send(design, codes).values)


def rotated(frames: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Each frame turned by a random delay, which defeats a decoder that has learned the scene."""
    samples = frames.shape[1]
    delays = rng.integers(samples, size=(len(frames), 1))
    return np.take_along_axis(frames, (np.arange(samples) - delays) % samples, axis=1)


def _waveform_db(design: Design, traces: FloatArray) -> float:
    return float(error_db(traces, rebuild(design, traces)))


def _sized(options: CompressionOptions, design: Design) -> CompressionOptions:
    return options.replace(outputs=design.outputs)


def _affordable(traces: FloatArray, design: Design, work: float) -> FloatArray:
    return spread_out(traces, max(int(work / design.outputs**2 / design.signal.positions), 12))


def _fewest_decimated(
    options: CompressionOptions,
    samples: int,
    method: str,
    score: Callable[[CompressionOptions], float],
) -> int | None:
    """For `outputs = "auto"`, the fewest with which decimation reaches the error, if any do."""
    if options.outputs != "auto" or method == "sparse":
        return None
    failed, enough, target = 0, options.outputs_for(samples), options.error_db
    if target is None or (best := score(options.replace(outputs=enough))) > target:
        if method != "decimation":
            return None
        if target is None:
            raise InputError('decimation with outputs = "auto" needs compression.error_db')
        raise CheckError(
            f"no number of outputs reaches {target:g} dB: {enough} give {best:.1f} dB; "
            "set a higher compression.error_db, or use longer words"
        )
    while enough - failed > 1:
        middle = (failed + enough) // 2
        passes = score(options.replace(outputs=middle)) <= target
        failed, enough = (failed, middle) if passes else (middle, enough)
    return enough


def _random(design: Design, frames: FloatArray, seed: int) -> Design:
    """The design with white Gaussian taps that never repeat, at its own stride."""
    assert design.front_end is not None
    front_end, original = design.front_end, design.front_end.filter
    size = original.samples + (original.outputs - 1) * original.stride
    taps = np.random.default_rng([seed, 5]).standard_normal(size * front_end.parts)
    white: Filter = original.replace(taps=taps.view(complex) if front_end.parts == 2 else taps)
    front_end = quantise_front_end(
        white,
        frames,
        offset=front_end.offset,
        input_bits=front_end.input_bits,
        tap_bits=front_end.tap_bits,
        output_bits=front_end.output_bits,
    )
    return design.replace(front_end=front_end, core=None)


def _rows(rivals: dict[str, Design], traces: FloatArray, progress: Progress) -> list[Row]:
    rows: list[Row] = []
    for method, design in rivals.items():
        progress("Scoring held-out traces", len(rows), len(rivals))
        # A turned frame has echoes at its ends, which `edges = "inside"` rules out.
        cut = design.signal.edges == "cut"
        turned = _waveform_db(design, rotated(traces, np.random.default_rng(0))) if cut else None
        rows.append(
            Row(
                method=method,
                bits_per_frame=design.bits_per_frame,
                waveform_db=round(_waveform_db(design, traces), 2),
                rotated_db=None if turned is None else round(turned, 2),
            )
        )
    progress("Scoring held-out traces", len(rivals), len(rivals))
    return rows
