"""Continuous recordings, read a piece at a time and written back in the same kind of file."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparserx.flow.io.files import array_writer, reading, replacing
from sparserx.model.arrays import FloatArray

__all__ = ["Recording", "open_audio", "open_sigmf"]

_SUFFIXES = {"audio": ".wav", "sigmf": ".sigmf-meta", "array": ".npy"}
_KEPT = ("core:sample_start", "core:frequency", "core:datetime")
_MOST_WAV_SAMPLES = 10**9
"""A plain WAV file ends at 4 GB."""

Append = Callable[[FloatArray], object]


@dataclass(frozen=True)
class Recording:
    path: Path
    kind: Literal["audio", "sigmf", "array"]
    samples: int
    channels: int
    iq: bool
    rate: float | None
    stored: Callable[[slice], FloatArray]
    """Reads some samples as the file holds them: (samples, channels), or (samples,) if mono."""
    full_scale: float = 1
    zero: complex = 0
    """The stored value of silence, which is mid-scale for unsigned words."""
    captures: Sequence[dict[str, Any]] = ()
    """SigMF's record of when, and at what frequency, each stretch was taken."""

    @property
    def suffix(self) -> str:
        """Of the files that `writer` makes."""
        return _SUFFIXES[self.kind]

    def read(self, part: slice) -> FloatArray:
        """(samples, channels) in double precision. Full scale in audio and SigMF is 1."""
        values = np.asarray(self.stored(part), np.complex128 if self.iq else np.float64)
        return values if self.full_scale == 1 else (values - self.zero) / self.full_scale

    def writer(self, path: Path) -> AbstractContextManager[Append]:
        """Give a function that appends to a one-channel file, as floats so that nothing clips."""
        if self.kind == "array":
            return array_writer(path, (), np.complex128 if self.iq else np.float64)
        return (_audio_writer if self.kind == "audio" else _sigmf_writer)(path, self)


def open_audio(path: Path) -> Recording:
    """WAV, or anything else that libsndfile reads."""
    import soundfile

    with reading(path, "audio"):
        info = soundfile.info(path)
    bits = int(info.subtype[4:].lstrip("US")) if info.subtype.startswith("PCM_") else None

    def stored(part: slice) -> FloatArray:
        with reading(path, "audio"):
            dtype = "int32" if bits else "float64"
            values, _ = soundfile.read(path, start=part.start, stop=part.stop, dtype=dtype)
        # The library puts every word length at the top of an int32.
        return values >> (32 - bits) if bits else values

    scale = 2 ** (bits - 1) if bits else 1
    return Recording(
        path, "audio", info.frames, info.channels, False, info.samplerate, stored, scale
    )


def open_sigmf(path: Path) -> Recording:
    """From its metadata, its data or its archive."""
    import sigmf

    with reading(path, "SigMF"):
        file = sigmf.fromfile(str(path), autoscale=False)
        samples, word = (
            len(file),
            sigmf.sigmffile.dtype_info(file.get_global_field("core:datatype")),
        )
    iq, scale = word["is_complex"], 2 ** (8 * word["component_size"] - 1)
    return Recording(
        path,
        "sigmf",
        samples,
        file.num_channels,
        iq,
        rate=file.get_global_field("core:sample_rate"),
        stored=lambda part: np.asarray(file[part], np.complex64 if iq else np.float32),
        full_scale=scale if word["is_fixedpoint"] else 1,
        zero=scale * (1 + 1j if iq else 1) if word["is_unsigned"] else 0,
        captures=[{key: each[key] for key in _KEPT if key in each} for each in file.get_captures()],
    )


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
