"""Writes each source in the recording's own kind of file, as floats, so that nothing clips."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np

from sparserx.flow.io.files import array_writer, replacing
from sparserx.flow.separate.recording import Recording
from sparserx.model.arrays import FloatArray

__all__ = ["source_paths", "source_writer", "write_matrix"]

_SUFFIXES = {"audio": ".wav", "sigmf": ".sigmf-meta", "array": ".npy"}
_MOST_WAV_SAMPLES = 10**9
"""A plain WAV file ends at 4 GB."""

Append = Callable[[FloatArray], object]


def source_paths(folder: Path, recording: Recording, sources: int) -> list[Path]:
    return [folder / f"source-{n}{_SUFFIXES[recording.kind]}" for n in range(1, sources + 1)]


@contextmanager
def source_writer(path: Path, recording: Recording) -> Iterator[Append]:
    """Give a function that appends samples to one source's file."""
    writer: AbstractContextManager[Append]
    if recording.kind == "array":
        writer = array_writer(path, (), np.complex128 if recording.iq else np.float64)
    else:
        writer = (_audio_writer if recording.kind == "audio" else _sigmf_writer)(path, recording)
    with writer as append:
        yield append


@contextmanager
def _audio_writer(path: Path, recording: Recording) -> Iterator[Append]:
    import soundfile

    form = "WAV" if recording.samples <= _MOST_WAV_SAMPLES else "RF64"
    rate = round(recording.rate or 0)
    with (
        replacing(path) as scratch,
        soundfile.SoundFile(scratch, "w", rate, 1, "FLOAT", format=form) as file,
    ):
        yield file.write


@contextmanager
def _sigmf_writer(path: Path, recording: Recording) -> Iterator[Append]:
    datatype, dtype = ("cf32_le", "<c8") if recording.iq else ("rf32_le", "<f4")
    fields = {"core:datatype": datatype, "core:version": "1.2.0"}
    rate = {"core:sample_rate": recording.rate} if recording.rate else {}
    meta = {"global": fields | rate, "captures": recording.captures, "annotations": []}
    with (
        replacing(path) as scratch,
        replacing(path.with_suffix(".sigmf-data")) as data,
        data.open("wb") as file,
    ):
        scratch.write_text(json.dumps(meta, indent=1), encoding="utf-8")
        yield lambda samples: file.write(samples.astype(dtype).data)


def write_matrix(path: Path, matrix: FloatArray) -> None:
    """As CSV, or as `.npy` if it is complex. Either can be given back as the mixing matrix."""
    with replacing(path) as scratch:
        if path.suffix == ".npy":
            np.save(scratch, matrix)
        else:
            np.savetxt(scratch, matrix, fmt="%.9g", delimiter=",")
