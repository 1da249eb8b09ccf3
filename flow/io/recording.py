"""Continuous recordings, read a piece at a time and written back in the same kind of file."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparserx.flow.io.files import array_writer, reading, replacing
from sparserx.flow.io.sigmf_file import read_sigmf
from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError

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
    """Reads some samples as the file holds them: (samples, channels)."""
    full_scale: float = 1
    zero: complex = 0
    """The stored value of silence, which is mid-scale for unsigned words."""
    captures: Sequence[dict[str, Any]] = ()
    """SigMF's record of when, and at what frequency, each stretch was taken."""
    gaps: Sequence[int] = ()
    """The samples before which some are missing."""
    repair: str | None = None
    """What was wrong with the file, for the user to check."""

    def check_continuous(self) -> None:
        if self.gaps:
            raise InputError(
                f"core:global_index in {self.path} shows a gap before sample {self.gaps[0]}, and "
                "nothing is read across a gap; save the stretches between gaps as separate files"
            )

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
        mended, repair = _mend_wav_length(path) or (None, None)
        info = soundfile.info(BytesIO(mended) if mended else path)
    bits = int(info.subtype[4:].lstrip("US")) if info.subtype.startswith("PCM_") else None

    def stored(part: slice) -> FloatArray:
        with reading(path, "audio"):
            dtype = "int32" if bits else "float64"
            values, _ = soundfile.read(
                BytesIO(mended) if mended else path,
                start=part.start or 0,
                stop=part.stop,
                dtype=dtype,
                always_2d=True,
            )
        # The library puts every word length at the top of an int32.
        return values >> (32 - bits) if bits else values

    scale = 2 ** (bits - 1) if bits else 1
    return Recording(
        path,
        "audio",
        info.frames,
        info.channels,
        False,
        info.samplerate,
        stored,
        scale,
        repair=repair,
    )


def _mend_wav_length(path: Path) -> tuple[bytes, str] | None:
    """A WAV file with its true length, and a note, if its header gives too short a one.

    A recorder that is cut off leaves such a header, and libsndfile believes it.
    """
    total = path.stat().st_size
    with path.open("rb") as file:
        form = file.read(12)[:4]
        if form not in (b"RIFF", b"RIFX"):
            return None
        order: Literal["little", "big"] = "little" if form == b"RIFF" else "big"
        while len(header := file.read(8)) == 8 and header[:4] != b"data":
            size = int.from_bytes(header[4:], order)
            file.seek(size + size % 2, 1)
        start, size = file.tell(), int.from_bytes(header[4:], order)
        file.seek(size, 1)
        after = file.read(9)
    after = after[1:] if size % 2 and after[:1] == b"\0" else after[:8]
    fits = int.from_bytes(after[4:], order) <= total - start - size
    if len(after) < 8 or re.match(rb"ID3|TAG|[\w ]{4}" if fits else rb"ID3|TAG", after):
        return None
    fault = f"the header gives {size} bytes of samples, but {total - start} follow it"
    if total >= 1 << 32:
        raise InputError(f"{path}: {fault}, too many for a WAV file; convert it to RF64")
    content = bytearray(path.read_bytes())
    content[4:8] = (total - 8).to_bytes(4, order)
    content[start - 4 : start] = (total - start).to_bytes(4, order)
    return bytes(content), f"{fault}, and all were read"


def open_sigmf(path: Path) -> Recording:
    """From its metadata, its data or its archive."""
    with reading(path, "SigMF"):
        file = read_sigmf(path)
        rate = float(file.fields.get("core:sample_rate", 0))
    scale = 2 ** (8 * file.word.itemsize - 1)
    return Recording(
        path,
        "sigmf",
        int(file.edges[-1]),
        file.channels,
        file.iq,
        rate=rate if 0 < rate < np.inf else None,
        stored=file.read,
        full_scale=1 if file.word.kind == "f" else scale,
        zero=scale * (1 + 1j if file.iq else 1) if file.word.kind == "u" else 0,
        captures=[{key: each[key] for key in _KEPT if key in each} for each in file.captures],
        gaps=file.gaps,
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
