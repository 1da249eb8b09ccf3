"""The mixing matrix of a recording: read and checked against it, or estimated from it."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sparserx.flow.io import read_array
from sparserx.flow.separate.recording import Recording
from sparserx.flow.separate.survey import Survey
from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError
from sparserx.model.progress import Progress
from sparserx.model.separation.clustering import estimate_matrix
from sparserx.model.separation.mixing import check_matrix, rank
from sparserx.model.separation.stft import Stft

__all__ = ["MOST_SOURCES", "blind_matrix", "count_sources", "read_matrix"]

MOST_SOURCES = 64
_FEWEST_SAMPLES = 20
"""For each source, to estimate its column."""
_REPEAT_POWER = 1e-5
"""A channel that the others predict to within this share of its power repeats them."""


def read_matrix(
    mixing: str | PathLike[str] | ArrayLike, recording: Recording, sources: int | None
) -> FloatArray:
    matrix = read_array(Path(mixing)) if isinstance(mixing, str | PathLike) else np.asarray(mixing)
    matrix = np.atleast_2d(matrix).astype(np.result_type(matrix, float))
    wanted = (recording.channels, sources or matrix.shape[-1])
    if matrix.shape != wanted:
        turned = matrix.shape[::-1] == (recording.channels, sources or len(matrix))
        raise InputError(
            f"the mixing matrix has shape {' x '.join(map(str, matrix.shape))}, but it needs one "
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


def count_sources(sources: int | None, matrix: FloatArray | None) -> int:
    if sources is None:
        if matrix is None:
            raise InputError("say how many sources there are with --sources, or give --mixing")
        sources = matrix.shape[1]
    if not 1 <= sources <= MOST_SOURCES:
        raise InputError(f"cannot separate {sources} sources; give from 1 to {MOST_SOURCES}")
    return sources


def blind_matrix(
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
