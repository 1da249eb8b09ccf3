"""Scores in users' terms: the echoes of rebuilt traces against those of the full-rate ones."""

from typing import Self

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design import Signal
from sparserx.model.design.base import Record
from sparserx.model.echoes.finder import Echoes, EchoFinder
from sparserx.model.scores import error_db

_COUNTED = 0.2
"""An echo counts if it has this share of the amplitude of its frame's strongest."""


class EchoScores(Record):
    """For example, `EchoScores.of(design.signal, traces, rebuilt).missed`."""

    waveform_db: float
    missed: float
    """The share of counted full-rate echoes with no rebuilt echo within the pulse's width."""
    false: float
    """The same share of the rebuilt ones."""
    timing_rms: float | None
    """In samples, over the echoes that were found."""
    amplitude_rms: float | None
    """As a share of the full-rate amplitude."""
    strongest_within_one: float
    """The share of frames whose strongest echo is rebuilt, as a strong one, within one sample."""

    @classmethod
    def of(cls, signal: Signal, traces: FloatArray, rebuilt: FloatArray) -> Self:
        """Both are (frames, samples) offset-free traces, and have their echoes found alike."""
        finder = EchoFinder(signal)
        truth, found = finder.in_traces(traces), finder.in_traces(rebuilt)
        true_share, found_share = _shares(truth), _shares(found)
        late, partner = _nearest(truth, found, signal.samples)
        reach = max(finder.width, 1.5)
        counted, claimed = true_share >= _COUNTED, found_share >= _COUNTED
        hit = counted & (abs(late) <= reach)
        stray = abs(_nearest(found, truth, signal.samples)[0]) > reach
        ratios = abs(found.amplitudes[partner[hit]] / truth.amplitudes[hit])
        # Two echoes of nearly one size may swap places as the strongest.
        close = _nearest(truth, found.where(found_share >= 0.8), signal.samples)[0][true_share == 1]
        return cls(
            waveform_db=float(error_db(traces, rebuilt)),
            missed=1 - hit.sum() / counted.sum() if counted.any() else 0,
            false=(stray & claimed).sum() / max(claimed.sum(), 1),
            timing_rms=np.sqrt(np.mean(late[hit] ** 2)) if hit.any() else None,
            amplitude_rms=np.sqrt(np.mean((ratios - 1) ** 2)) if hit.any() else None,
            strongest_within_one=np.mean(abs(close) <= 1) if len(close) else 1,
        )


def _shares(echoes: Echoes) -> FloatArray:
    """Each amplitude over the largest in its frame."""
    largest = np.zeros(echoes.frames.max(initial=0) + 1)
    np.maximum.at(largest, echoes.frames, abs(echoes.amplitudes))
    return abs(echoes.amplitudes) / largest[echoes.frames]


def _nearest(echoes: Echoes, others: Echoes, samples: int) -> tuple[FloatArray, IntArray]:
    """For each echo, how much later the nearest of the others is, and which that is."""
    # On one line, with the frames so far apart that no echo is near another frame's.
    here = 4 * samples * echoes.frames + echoes.times
    there = np.concatenate([[-np.inf], 4 * samples * others.frames + others.times, [np.inf]])
    after = np.searchsorted(there, here)
    nearest = after - (here - there[after - 1] < there[after] - here)
    return there[nearest] - here, nearest - 1
