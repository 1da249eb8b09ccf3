"""Scores in users' terms: the echoes of rebuilt traces against those of the full-rate ones.

One detector lists both. An echo's strength is its amplitude over the noise after the matched
filter.
"""

from itertools import pairwise
from typing import Self

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.design import Signal
from sparserx.model.design.base import Record
from sparserx.model.design.measured import Background
from sparserx.model.echoes.finder import THRESHOLD, Echoes, EchoFinder
from sparserx.model.scores import error_db, waveform_db

_STRENGTHS = 0, 10, 30, 100, 1000, np.inf
_DEPTHS = 5
_SURVIVING, _GROUP, _GROUPS = 0.9, 20, 40
"""Echoes are ranked by strength in groups, and a group survives if this share of it is found."""


class Band(Record):
    """The echoes of one range of strength, or of depth."""

    start: float
    end: float | None
    """In times the noise, or in samples from the frame's start. The strongest band has no end."""
    echoes: int
    """How many the full-rate traces have."""
    missed: int
    false: int
    timing_rms: float | None


class EchoScores(Record):
    """For example, `EchoScores.of(design.signal, traces, rebuilt).missed`."""

    weakest_surviving: float | None
    """The strength down to which nine echoes in ten are found, if there is any."""
    waveform_db: float
    echoes_db: float
    """The error without each frame's own baseline, the padding and the bang."""
    echoes: int
    """How many the full-rate traces have, after any bang."""
    missed: float
    """The share of them with no rebuilt echo within the pulse's half width."""
    false: float
    """The same share of the rebuilt ones."""
    timing_rms: float | None
    """In samples, over the echoes that were found."""
    amplitude_rms: float | None
    """As a share of the full-rate amplitude."""
    strongest_within_one: float
    """The share of frames whose strongest echo is rebuilt, as a strong one, within one sample."""
    by_strength: list[Band]
    by_depth: list[Band]

    @classmethod
    def of(
        cls, signal: Signal, traces: FloatArray, rebuilt: FloatArray, threshold: float = THRESHOLD
    ) -> Self:
        """Both are (frames, samples) offset-free traces, and have their echoes found alike."""
        finder, samples = EchoFinder(signal, threshold, full_rate=True), signal.samples
        bang = signal.background.bang if signal.background else 0
        listed = finder.in_traces(traces), EchoFinder(signal, threshold).in_traces(rebuilt)
        truth, found = (each.where(each.times >= bang) if bang else each for each in listed)
        reach = max(finder.width, 1.5)
        late, partner = _nearest(truth, found, samples)
        strays, claimant = _nearest(found, truth, samples)
        hit = abs(late) <= reach
        # One rebuilt echo stands for one true echo only, the nearest.
        hit[hit] = claimant[partner[hit]] == np.flatnonzero(hit)
        stray = abs(strays) > reach
        ratios = abs(found.amplitudes[partner[hit]] / truth.amplitudes[hit])
        # Two echoes of nearly one size may swap places as the strongest.
        close = _nearest(truth, found.where(_shares(found) >= 0.8), samples)[0][_shares(truth) == 1]

        def bands(edges: FloatArray, true: FloatArray, claimed: FloatArray) -> list[Band]:
            rows = []
            for start, end in pairwise(edges):
                here = (true >= start) & (true < end)
                rows += [
                    Band(
                        start=start,
                        end=end if end < np.inf else None,
                        echoes=here.sum(),
                        missed=(here & ~hit).sum(),
                        false=(stray & (claimed >= start) & (claimed < end)).sum(),
                        timing_rms=_rms(late[here & hit]),
                    )
                ]
            return [row for row in rows if row.echoes or row.false]

        strengths = [abs(each.amplitudes) / max(finder.noise, 1e-9) for each in (truth, found)]
        depths = np.linspace(bang, samples, _DEPTHS + 1).round()
        return cls(
            weakest_surviving=_weakest(strengths[0], hit),
            waveform_db=waveform_db(traces, rebuilt),
            echoes_db=echoes_db(signal, traces, rebuilt),
            echoes=len(hit),
            missed=float(np.mean(~hit)) if len(hit) else 0,
            false=stray.mean() if len(stray) else 0,
            timing_rms=_rms(late[hit]),
            amplitude_rms=_rms(ratios - 1),
            strongest_within_one=np.mean(abs(close) <= 1) if len(close) else 1,
            by_strength=bands(np.array(_STRENGTHS), *strengths),
            by_depth=bands(depths, truth.times.clip(0), found.times.clip(0)),
        )


def echoes_db(signal: Signal, traces: FloatArray, rebuilt: FloatArray) -> float:
    """The pooled error without each frame's own baseline, the padding and the bang."""
    background = signal.background
    if background is None or background.replace(rails=None) == Background():
        return waveform_db(traces, rebuilt)
    missing = background.missing(traces, 0)
    truth, error = background.removed(traces, 0), np.where(missing, 0, traces - rebuilt)
    truth, error, live = (part[:, background.bang :] for part in (truth, error, ~missing))
    if background.baseline_rms:
        counts = live.sum(axis=1, keepdims=True).clip(1)
        error = error - live * error.sum(axis=1, keepdims=True) / counts
    return float(error_db(truth, truth - error))


def _rms(values: FloatArray) -> float | None:
    return float(np.sqrt(np.mean(values**2))) if len(values) else None


def _weakest(strengths: FloatArray, hit: BoolArray) -> float | None:
    """The least strength in the last group that survives, going down from the strongest."""
    weakest, count = None, int(np.clip(len(hit) // _GROUP, 1, _GROUPS))
    for group in np.array_split(np.argsort(-strengths), count):
        if not len(group) or hit[group].mean() < _SURVIVING:
            break
        weakest = float(strengths[group[-1]])
    return weakest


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
