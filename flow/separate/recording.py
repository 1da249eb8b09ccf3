"""A multichannel recording that is read a piece at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparserx.flow.io import read_recording
from sparserx.flow.io.formats import reading
from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError

__all__ = ["MOST_CHANNELS", "Recording", "open_recording"]

MOST_CHANNELS = 32
_AUDIO = (".wav", ".flac", ".aif", ".aiff", ".ogg")
_KEPT = ("core:sample_start", "core:frequency", "core:datetime")


@dataclass(frozen=True)
class Recording:
    path: Path
    kind: Literal["audio", "sigmf", "array"]
    samples: int
    channels: int
    iq: bool
    rate: float | None
    _read: Callable[[slice], FloatArray]
    captures: Sequence[dict[str, Any]] = ()
    """SigMF's record of when, and at what frequency, each stretch was taken."""

    def __post_init__(self) -> None:
        if self.channels == 1:
            raise InputError(
                f"{self.path} is mono, and one channel cannot be separated; give a recording "
                "with two or more channels"
            )
        if self.channels > MOST_CHANNELS:
            raise InputError(
                f"{self.path} has {self.channels} channels of {self.samples} samples; "
                f"the limit is {MOST_CHANNELS} channels"
            )

    def read(self, start: int, stop: int) -> FloatArray:
        """(samples, channels) in double precision. Full scale in audio and SigMF is 1."""
        values = self._read(slice(start, min(stop, self.samples)))
        return np.asarray(values, np.complex128 if self.iq else np.float64)


@contextmanager
def open_recording(path: Path, variable: str | None = None) -> Iterator[Recording]:
    """Audio, SigMF and `.npy` files stay on disk. Other kinds are read whole."""
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix in _AUDIO:
        yield from _audio(path)
    elif suffix.startswith(".sigmf"):
        yield _sigmf(path)
    else:
        values, rate = read_recording(path, variable)
        (samples, channels), iq = values.shape, np.iscomplexobj(values)
        yield Recording(path, "array", samples, channels, iq, rate, values.__getitem__)


def _audio(path: Path) -> Iterator[Recording]:
    import soundfile

    def read(part: slice) -> FloatArray:
        with reading(path, "audio"):
            file.seek(part.start)
            return file.read(part.stop - part.start)

    with reading(path, "audio"):
        file = soundfile.SoundFile(path)
    with file:
        yield Recording(path, "audio", file.frames, file.channels, False, file.samplerate, read)


def _sigmf(path: Path) -> Recording:
    import sigmf

    with reading(path, "SigMF"):
        file = sigmf.fromfile(str(path))
        samples, iq = len(file), np.iscomplexobj(file[:1])
    rate = file.get_global_field("core:sample_rate")
    captures = [{key: each[key] for key in _KEPT if key in each} for each in file.get_captures()]
    return Recording(
        path, "sigmf", samples, file.num_channels, iq, rate, file.__getitem__, captures
    )
