"""One pass through a recording, which refuses what cannot be separated and keeps an excerpt."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparserx.flow.io.files import chunk_slices
from sparserx.flow.io.recording import Recording
from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.posterior import evenly_spaced
from sparserx.model.errors import InputError
from sparserx.model.progress import Progress
from sparserx.model.separation.instantaneous import CONVOLVED, STRETCH_WINDOWS, phase_agreement
from sparserx.model.separation.stft import Stft

__all__ = ["Survey", "check_channels", "check_instantaneous", "survey"]

MOST_CHANNELS = 32
_RUN = 1 << 13
_EXCERPT_RUNS = 16
_STRETCHES = 3
_LEAST_WINDOW = 1024
_CHUNK_WORDS = 1 << 20
_OFFSET_SPREADS = 3
"""Sparse sources cannot lift a channel's mean this many standard deviations, but an ADC can."""


@dataclass(frozen=True)
class Survey:
    """A recording as the solvers see it: less its offset, and over its peak."""

    recording: Recording
    offset: FloatArray
    peak: float
    sounding: list[int]
    """Where the runs that are not silent start."""

    def read(self, part: slice) -> FloatArray:
        return (self.recording.read(part) - self.offset) / self.peak

    def excerpt(self) -> FloatArray:
        starts = evenly_spaced(np.array(self.sounding), _EXCERPT_RUNS)
        return np.concatenate([self.read(slice(start, start + _RUN)) for start in starts])

    def chunks(self, task: str, progress: Progress) -> Iterator[FloatArray]:
        return map(self.read, _parts(self.recording, task, progress))


def check_channels(recording: Recording) -> None:
    if recording.channels == 1:
        raise InputError(
            f"{recording.path} is mono, and one channel cannot be separated; give a recording "
            "with two or more channels"
        )
    if recording.channels > MOST_CHANNELS:
        raise InputError(
            f"{recording.path} has {recording.channels} channels of {recording.samples} samples; "
            f"the limit is {MOST_CHANNELS} channels"
        )


def check_instantaneous(surveyed: Survey) -> None:
    """Refuse real channels with delay or reverberation. In I/Q, a phase is part of the matrix."""
    recording = surveyed.recording
    if recording.iq:
        return
    window = Stft.suiting(recording.rate, iq=False).length
    window = window if recording.kind == "audio" else max(window, _LEAST_WINDOW)
    length, starts = STRETCH_WINDOWS * window, list[int]()
    for start in surveyed.sounding:
        if not starts or start >= starts[-1] + length:
            starts.append(start)
    for start in evenly_spaced(np.array(starts), _STRETCHES):
        if phase_agreement(surveyed.read(slice(start, start + length)), window) > CONVOLVED:
            raise InputError(
                f"{recording.path} is not an instantaneous mixture: its sources reach the channels "
                "out of phase, because of a delay between the channels or reverberation, and would "
                "not come apart; record with coincident microphones in a dry room, or try anyway "
                "with --assume-instantaneous"
            )


def survey(recording: Recording, progress: Progress) -> Survey:
    peak, sounding = 0.0, []
    for part in _parts(recording, "Reading", progress):
        start, chunk = part.start, recording.read(part)
        if not np.isfinite(chunk).all():
            sample, channel = np.argwhere(~np.isfinite(chunk))[0]
            raise InputError(
                f"{recording.path} holds a NaN or an infinity at sample {start + sample} of "
                f"channel {channel + 1}; replace it, or cut that part out"
            )
        peak = max(peak, float(abs(chunk).max()))
        runs = {start + at: chunk[at : at + _RUN] for at in range(0, len(chunk), _RUN)}
        sounding += [at for at, run in runs.items() if (run[1:] != run[:-1]).any()]
    if not sounding:
        raise InputError(f"{recording.path} is silent, so there is nothing to separate")
    excerpt = Survey(recording, np.zeros(recording.channels), peak, sounding).excerpt()
    lifted = abs(excerpt.mean(axis=0)) > _OFFSET_SPREADS * excerpt.std(axis=0)
    baseline = np.median(excerpt.real, axis=0)
    if recording.iq:
        baseline = baseline + 1j * np.median(excerpt.imag, axis=0)
    return Survey(recording, peak * baseline * lifted.any(), peak, sounding)


def _parts(recording: Recording, task: str, progress: Progress) -> Iterator[slice]:
    for part in chunk_slices(recording.samples, recording.channels**2, _CHUNK_WORDS, multiple=_RUN):
        progress(task, part.start, recording.samples)
        yield part
    progress(task, recording.samples, recording.samples)
