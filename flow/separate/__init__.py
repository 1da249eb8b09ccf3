"""A multichannel recording in, one file for each source out.

It is separated piece by piece, so that memory does not grow with its length.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparserx.flow.io.contents import shape_text
from sparserx.flow.io.files import check_output, chunk_slices, replacing
from sparserx.flow.io.formats import open_recording, read_array
from sparserx.flow.io.recording import Recording
from sparserx.flow.separate.survey import Survey, check_channels, check_instantaneous, survey
from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError
from sparserx.model.progress import Progress, silent
from sparserx.model.separation.mixing import check_matrix, close_columns, estimate_matrix, rank
from sparserx.model.separation.solvers import (
    METHODS,
    Solver,
    as_dense_as_noise,
    default_method,
    make_solver,
    sparser_in_stft,
    sparsest_stft,
    take_turns,
)
from sparserx.model.separation.stft import Stft

__all__ = ["Separation", "separate"]

MOST_SOURCES = 64
_FEWEST_SAMPLES = 20
"""For each source, to estimate its column."""
_REPEAT_POWER = 1e-5
"""A channel that the others predict to within this share of its power repeats them."""
_PIECE_WORDS = 1 << 21
_WINDOWS = range(16, (1 << 14) + 1, 2)


@dataclass(frozen=True)
class Separation:
    """What `separate` wrote, and what it estimated on the way."""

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
    assume_instantaneous: bool = False,
    progress: Progress = silent,
) -> Separation:
    """Write `folder/source-1`, `source-2`, ... from a multichannel WAV, SigMF or array file.

    `mixing` is the (channels, sources) matrix or its file. Without it, the matrix is estimated for
    this many `sources`. `domain` is "time" or "stft", whose `window` is in samples. A recording
    with delay or reverberation is refused, unless you `assume_instantaneous`.

        result = separate("talk.wav", "out", sources=3)
        print(result.files, result.directions_deg)
    """
    domain = _check_options(method, domain, window)
    inputs = [Path(path) for path in (mixture, mixing) if isinstance(path, str | PathLike)]
    recording = open_recording(Path(mixture), variable)
    check_channels(recording)
    matrix = None if mixing is None else _read_matrix(mixing, recording, sources)
    sources = _count_sources(sources, matrix)
    files = [Path(folder, f"source-{n + 1}{recording.suffix}") for n in range(sources)]
    for path in files:
        check_output(path, *inputs)
    surveyed = survey(recording, progress)
    if not assume_instantaneous:
        check_instantaneous(surveyed)
    excerpt = surveyed.excerpt()
    stft, mixing_file = _first_domain(recording, excerpt, domain, window), None
    if matrix is None:
        mixing_file = Path(folder, "mixing.npy" if recording.iq else "mixing.csv")
        check_output(mixing_file, *inputs)
        matrix = _blind_matrix(surveyed, sources, stft, progress)
    if stft and not window and recording.kind != "audio":
        pulsed = domain == "auto" and take_turns(matrix, excerpt)
        stft = None if pulsed else sparsest_stft(excerpt, iq=recording.iq)
    method = default_method(sources, stft) if method == "auto" else method
    solver = make_solver(method, matrix, excerpt, stft)
    peak = _write(files, recording, _pieces(surveyed, solver, sources, progress))
    if mixing_file:
        _write_matrix(mixing_file, matrix)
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


def _read_matrix(
    mixing: str | PathLike[str] | ArrayLike, recording: Recording, sources: int | None
) -> FloatArray:
    matrix = read_array(Path(mixing)) if isinstance(mixing, str | PathLike) else np.asarray(mixing)
    matrix = np.atleast_2d(matrix).astype(np.result_type(matrix, float))
    wanted = (recording.channels, sources or matrix.shape[-1])
    if matrix.shape != wanted:
        turned = matrix.shape[::-1] == (recording.channels, sources or len(matrix))
        raise InputError(
            f"the mixing matrix has shape {shape_text(matrix)}, but it needs one "
            f"row for each of the {recording.channels} channels and one column for each "
            f"{f'of the {sources} sources' if sources else 'source'}; "
            f"{'transpose it' if turned else 'check the matrix and --sources'}"
        )
    check_matrix(matrix)
    if recording.iq:
        return matrix
    if matrix.imag.any():
        raise InputError(
            f"the mixing matrix is complex, but {recording.path} is real; give a real matrix, "
            "or the I/Q recording"
        )
    return matrix.real


def _count_sources(sources: int | None, matrix: FloatArray | None) -> int:
    if sources is None:
        if matrix is None:
            raise InputError("say how many sources there are with --sources, or give --mixing")
        sources = matrix.shape[1]
    if not 1 <= sources <= MOST_SOURCES:
        raise InputError(f"cannot separate {sources} sources; give from 1 to {MOST_SOURCES}")
    return sources


def _blind_matrix(
    surveyed: Survey, sources: int, stft: Stft | None, progress: Progress
) -> FloatArray:
    recording = surveyed.recording
    if recording.samples < _FEWEST_SAMPLES * sources:
        raise InputError(
            f"{recording.path} has {recording.samples} samples, too few to find the directions of "
            f"{sources} sources; give a longer recording, or --mixing"
        )
    matrix = estimate_matrix(surveyed.chunks("Finding directions", progress), sources, stft)
    found = min(rank(matrix), _independent_channels(surveyed, progress))
    if found < min(matrix.shape):
        raise InputError(
            f"the mixing matrix of {recording.path} is rank-deficient (rank {found}): a channel is "
            "silent or repeats the others, as in mono saved as stereo; leave that channel out, "
            "or ask for fewer sources"
        )
    return matrix


def _independent_channels(surveyed: Survey, progress: Progress) -> int:
    """Estimated directions scatter with the file's rounding, so the samples themselves decide."""
    chunks = surveyed.chunks("Comparing the channels", progress)
    covariance = np.sum([chunk.conj().T @ chunk for chunk in chunks], axis=0)
    levels = np.sqrt(covariance.diagonal().real).clip(min=np.finfo(float).tiny ** 0.25)
    return int(np.linalg.matrix_rank(covariance / np.outer(levels, levels), rtol=_REPEAT_POWER))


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
    size, reach = channels**2 + sources, solver.reach
    for part in chunk_slices(samples, size, _PIECE_WORDS, multiple=solver.hop, least=2 * reach):
        progress("Separating", part.start, samples)
        first = max(part.start - reach, 0)
        solved = solver(surveyed.read(slice(first, part.stop + reach)))
        yield solved[part.start - first : part.stop - first] * surveyed.peak
    progress("Separating", samples, samples)


def _write(files: list[Path], recording: Recording, pieces: Iterator[FloatArray]) -> float:
    """Returns the largest sample. No file is replaced until every source is complete."""
    peak = 0.0
    with ExitStack() as stack:
        writers = [stack.enter_context(recording.writer(path)) for path in files]
        for piece in pieces:
            peak = max(peak, float(abs(piece).max()))
            for append, source in zip(writers, piece.T, strict=True):
                append(np.ascontiguousarray(source))
    return peak


def _write_matrix(path: Path, matrix: FloatArray) -> None:
    """As CSV, or as `.npy` if it is complex. Either can be given back as the mixing matrix."""
    with replacing(path) as scratch:
        if path.suffix == ".npy":
            np.save(scratch, matrix)
        else:
            np.savetxt(scratch, matrix, fmt="%.9g", delimiter=",")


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
    if recording.repair:
        yield f"{recording.path}: {recording.repair}"
    if recording.kind == "audio" and peak > 1:
        yield (
            f"the loudest source peaks at {peak:.3g} times full scale; the floating-point files "
            "hold it whole, but turn it down before playing it or converting it to integers"
        )
    others = set(files[0].parent.glob(f"source-*{files[0].suffix}")) - set(files)
    if others:
        yield f"{', '.join(sorted(path.name for path in others))}: left over, and not of this run"
