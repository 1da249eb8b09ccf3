"""Separates a recording, piece by piece, so that memory does not grow with its length."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparserx.flow.io.files import check_output
from sparserx.flow.separate.matrix import blind_matrix, count_sources, read_matrix
from sparserx.flow.separate.outputs import source_paths, source_writer, write_matrix
from sparserx.flow.separate.recording import Recording, open_recording
from sparserx.flow.separate.survey import Survey, survey
from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError
from sparserx.model.progress import Progress, silent
from sparserx.model.separation.choice import (
    as_dense_as_noise,
    default_method,
    sparser_in_stft,
    sparsest_stft,
    take_turns,
)
from sparserx.model.separation.mixing import close_columns
from sparserx.model.separation.solvers import METHODS, Solver, make_solver
from sparserx.model.separation.stft import Stft

__all__ = ["Separation", "separate"]

_PIECE_WORDS = 1 << 21
_WINDOWS = range(16, (1 << 14) + 1, 2)


@dataclass(frozen=True)
class Separation:
    files: list[Path]
    """One for each column of `mixing`."""
    method: str
    domain: str
    window: int | None
    samples: int
    channels: int
    sample_rate: float | None
    mixing: FloatArray = field(repr=False)
    """(channels, sources). It times the sources gives the recording."""
    mixing_file: Path | None
    """Where the matrix was written, if it was estimated."""
    directions_deg: list[float] | None
    """For two real channels, each column's angle: 0 is the first channel alone, 90 the second."""
    estimates: dict[str, Any]
    warnings: list[str]


def separate(
    mixture: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    sources: int | None = None,
    mixing: str | PathLike[str] | ArrayLike | None = None,
    method: str = "auto",
    domain: str = "auto",
    window: int | None = None,
    variable: str | None = None,
    progress: Progress = silent,
) -> Separation:
    """Write `folder/source-1`, `source-2`, ... from a multichannel WAV, SigMF or array file.

    `mixing` is the (channels, sources) matrix or its file. Without it, the matrix is estimated for
    this many `sources`. `domain` is "time" or "stft", whose `window` is in samples.
    """
    domain = _check_options(method, domain, window)
    inputs = [Path(path) for path in (mixture, mixing) if isinstance(path, str | PathLike)]
    with open_recording(Path(mixture), variable) as recording:
        matrix = None if mixing is None else read_matrix(mixing, recording, sources)
        sources = count_sources(sources, matrix)
        files = source_paths(Path(folder), recording, sources)
        for path in files:
            check_output(path, *inputs)
        surveyed = survey(recording, progress)
        excerpt = surveyed.excerpt()
        stft, mixing_file = _first_domain(recording, excerpt, domain, window), None
        if matrix is None:
            mixing_file = Path(folder, "mixing.npy" if recording.iq else "mixing.csv")
            check_output(mixing_file, *inputs)
            matrix = blind_matrix(surveyed, sources, stft, progress)
        if stft and not window and recording.kind != "audio":
            pulsed = domain == "auto" and take_turns(matrix, excerpt)
            stft = None if pulsed else sparsest_stft(excerpt, iq=recording.iq)
        method = default_method(sources, stft) if method == "auto" else method
        solver = make_solver(method, matrix, excerpt, stft)
        peak = _write(files, recording, _pieces(surveyed, solver, sources, progress))
    if mixing_file:
        write_matrix(mixing_file, matrix)
    warnings = [*close_columns(matrix), *_file_warnings(files, recording, peak)]
    if (mixing_file or sources > recording.channels) and as_dense_as_noise(excerpt, stft):
        warnings.append("the recording is no sparser than noise, so the sources are unreliable")
    return Separation(
        files=files,
        method=method,
        domain="stft" if stft else "time",
        window=stft.length if stft else None,
        samples=recording.samples,
        channels=recording.channels,
        sample_rate=recording.rate,
        mixing=matrix,
        mixing_file=mixing_file,
        directions_deg=_directions(matrix),
        estimates=_estimates(surveyed, solver),
        warnings=warnings,
    )


def _check_options(method: str, domain: str, window: int | None) -> str:
    """The domain, which a window or the method may settle."""
    if method not in ("auto", *METHODS):
        raise InputError(f"there is no method {method!r}; choose from auto, {', '.join(METHODS)}")
    if domain not in ("auto", "time", "stft"):
        raise InputError(f"there is no domain {domain!r}; choose from auto, time, stft")
    if window is not None and window not in _WINDOWS:
        raise InputError(
            f"the window is {window} samples; give an even number from {_WINDOWS[0]} "
            f"to {_WINDOWS[-1]}"
        )
    if window is None and method != "wiener":
        return domain
    if domain == "time":
        raise InputError("--window and --method wiener need the stft domain; drop --domain time")
    return "stft"


def _first_domain(
    recording: Recording, excerpt: FloatArray, domain: str, window: int | None
) -> Stft | None:
    """The transform, if any, in which to look for directions before the matrix is known."""
    stft = Stft(window, recording.iq) if window else Stft.suiting(recording.rate, iq=recording.iq)
    spectral = sparser_in_stft(excerpt, stft) if domain == "auto" else domain == "stft"
    return stft if spectral else None


def _pieces(
    surveyed: Survey, solver: Solver, sources: int, progress: Progress
) -> Iterator[FloatArray]:
    samples, channels = surveyed.recording.samples, surveyed.recording.channels
    step = max(_PIECE_WORDS // (channels**2 + sources) // solver.hop * solver.hop, 2 * solver.reach)
    for start in range(0, samples, step):
        progress("Separating", start, samples)
        before = min(start, solver.reach)
        solved = solver(surveyed.read(start - before, start + step + solver.reach))
        yield solved[before : before + step] * surveyed.peak
    progress("Separating", samples, samples)


def _write(files: list[Path], recording: Recording, pieces: Iterator[FloatArray]) -> float:
    """Returns the largest sample. No file is replaced until every source is complete."""
    peak = 0.0
    with ExitStack() as stack:
        writers = [stack.enter_context(source_writer(path, recording)) for path in files]
        for piece in pieces:
            peak = max(peak, float(abs(piece).max()))
            for append, source in zip(writers, piece.T, strict=True):
                append(np.ascontiguousarray(source))
    return peak


def _directions(matrix: FloatArray) -> list[float] | None:
    if len(matrix) != 2 or np.iscomplexobj(matrix):
        return None
    angles = (np.degrees(np.arctan2(matrix[1], matrix[0])) + 45) % 180 - 45
    return angles.round(2).tolist()


def _estimates(surveyed: Survey, solver: Solver) -> dict[str, Any]:
    estimates: dict[str, Any] = {}
    if surveyed.offset.any():
        estimates["offset_removed"] = surveyed.offset.tolist()
    if statistics := solver.statistics:
        estimates["sparsity"] = statistics.sparsity.tolist()
        estimates["source_rms"] = (statistics.rms * surveyed.peak).tolist()
        estimates["noise_rms"] = statistics.noise_rms * surveyed.peak
        estimates["persistence"] = statistics.persistence
    return estimates


def _file_warnings(files: list[Path], recording: Recording, peak: float) -> Iterator[str]:
    if recording.kind == "audio" and peak > 1:
        yield (
            f"the loudest source peaks at {peak:.3g} times full scale; the floating-point files "
            "hold it whole, but turn it down before playing it or converting it to integers"
        )
    others = set(files[0].parent.glob(f"source-*{files[0].suffix}")) - set(files)
    if others:
        yield f"{', '.join(sorted(path.name for path in others))}: left over, and not of this run"
