"""Lists echoes, each once, with its time to a fraction of a sample.

Single echoes of any delay are fitted to the waveform, strongest first. Each must stand above the
local noise and clutter, and above the tails of stronger ones. A bipolar pulse may also take any
phase, which times it by its envelope, where a change of shape cannot slip a cycle.
docs/echoes.md gives the rules and the false-alarm rate.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.decoders import Decoded
from sparserx.model.decoders.misfit import at_rails
from sparserx.model.design import Signal
from sparserx.model.design.measured import Background
from sparserx.model.echoes import overlap
from sparserx.model.errors import InputError

if TYPE_CHECKING:
    from sparserx.model.echoes.kernel import Rules
    from sparserx.model.echoes.matched import MatchedFilter

THRESHOLD = 5.0
"""By default, an echo stands this many times above the local noise and clutter."""
_CROWD = 2.0
"""Clutter counts until its height is this many times the noise. More is a crowd of echoes."""
_CHUNK_SAMPLES = 1 << 16
"""Frames are taken about this many samples at a time, which stay in the processor's cache."""


@dataclass(frozen=True)
class Echoes:
    """One entry an echo, by frame and then by time."""

    frames: IntArray
    times: FloatArray
    """Of the pulse's peak, in samples from the start of the frame."""
    amplitudes: FloatArray
    """Times the unit-norm pulse."""

    def where(self, keep: BoolArray) -> "Echoes":
        return Echoes(self.frames[keep], self.times[keep], self.amplitudes[keep])

    def scaled(self, gain: float) -> "Echoes":
        return Echoes(self.frames, self.times, gain * self.amplitudes)

    def among(self, rows: IntArray) -> "Echoes":
        """With frame `n` numbered `rows[n]`."""
        return Echoes(rows[self.frames], self.times, self.amplitudes)

    def merged(self, *others: "Echoes") -> "Echoes":
        columns = zip(*(vars(part).values() for part in (self, *others)), strict=True)
        frames, times, amplitudes = map(np.concatenate, columns)
        order = np.lexsort((times, frames))
        return Echoes(frames[order], times[order], amplitudes[order])


class EchoFinder:
    """For one signal. Without a pulse, each position is an echo and its time is its number.

        found = EchoFinder(design.signal).in_decoded(decoded)
        first_frame = found.times[found.frames == 0]

    Args:
        threshold: how many times above the local noise and clutter an echo must stand.
        rails: the offset-free codes at which the ADC clips, such as `design.rails`.
        full_rate: whether the traces are the original ones, without a decoder's errors.
        banded: whether answers without waveforms are a banded core's, which parts close echoes.
    """

    def __init__(
        self,
        signal: Signal,
        threshold: float = THRESHOLD,
        rails: tuple[float, float] | None = None,
        *,
        full_rate: bool = False,
        banded: bool = False,
    ) -> None:
        if not 0 < threshold < np.inf:
            raise InputError(f"the threshold must be above 0, not {threshold}")
        self._signal, self._threshold = signal, float(threshold)
        self._banded = banded
        self._background = signal.background or Background()
        self._rails = rails or self._background.rails
        self._profile = signal.profile if full_rate else signal.rebuilt_profile or signal.profile
        self.noise = self._profile.noise if self._profile else signal.noise_rms
        """The noise after the matched filter, on the scale of the amplitudes."""

    @cached_property
    def filter(self) -> "MatchedFilter":
        from sparserx.model.echoes.matched import MatchedFilter

        return MatchedFilter(self._signal)

    @property
    def width(self) -> int:
        """Half the length, in samples, of an echo after its matched filter."""
        return self.filter.width

    def in_decoded(self, decoded: Decoded) -> Echoes:
        """From any decoder's answer."""
        signal = self._signal
        exact = not signal.measured and signal.autocovariance is None and decoded.steps is None
        if decoded.rebuilt is not None and not exact:
            return self.in_traces(decoded.rebuilt)
        return self.in_echoes(decoded.echoes, ~decoded.converged)

    def in_echoes(self, echoes: FloatArray, doubtful: BoolArray | None = None) -> Echoes:
        """From a decoder's (frames, positions) answer. It did not converge where `doubtful`."""
        signal = self._signal
        if signal.pulse is None:
            frames, positions = np.nonzero(echoes)
            return Echoes(frames, positions + 0.0, echoes[frames, positions])
        if self._banded and (signal.measured or self.filter.smooth):
            return self._core_finder._parted(echoes)
        if signal.measured or signal.autocovariance is not None:
            return self.in_traces(signal.operator.apply(echoes))
        least = self._threshold * self.noise
        present = abs(echoes) > 0.6 * least
        frames, positions = np.nonzero(present)
        listed = Echoes(frames, positions + self.filter.origin, echoes[present])
        if not self.filter.smooth:
            return listed
        counts = present.sum(axis=1)
        rough = (counts > signal.prior.echoes) | (False if doubtful is None else doubtful)
        rows = np.flatnonzero(rough)
        fitted = self.in_traces(signal.operator.apply(echoes[rows])).among(rows)
        # Neighbours in a well-decoded frame are two echoes, unless one explains them to the noise.
        tried = np.flatnonzero(~rough & (present[:, 1:] & present[:, :-1]).any(axis=1))
        fewer, explained = self._fewer(echoes[tried], counts[tried] - 1, least)
        kept = listed.where(~np.isin(frames, np.r_[rows, tried[explained]]))
        return kept.merged(fitted, fewer.where(explained[fewer.frames]).among(tried))

    def in_traces(self, traces: FloatArray) -> Echoes:
        """From (frames, samples) offset-free traces, full-rate or rebuilt."""
        # No frame can show more than one echo for each half width.
        times = np.full((len(traces), min(traces.shape[1] // self.width + 2, 512)), np.nan)
        sizes = np.zeros(times.shape, complex)
        step = max(_CHUNK_SAMPLES // traces.shape[1], 1)
        for first in range(0, len(traces), step):
            # Numba loads only once there is something to fit.
            from sparserx.model.echoes.kernel import detect

            rows = slice(first, first + step)
            levelled, marks = self.prepared(traces[rows])
            filtered, shapes = self.filter.with_envelopes(levelled), self.filter.shapes
            white = _white_noise(levelled)
            detect(*filtered, shapes, self._rules, white, marks, times[rows], sizes[rows])
        return self._listed(times - self.filter.start, sizes)

    def prepared(self, traces: FloatArray) -> tuple[FloatArray, NDArray[np.int8]]:
        """The traces without baselines and padding, and the marks that `kernel.detect` takes."""
        from scipy.ndimage import maximum_filter1d

        background, noise, matched = self._background, self._signal.noise_rms, self.filter
        missing = background.missing(traces, noise)
        levelled = traces - background.baselines(traces, missing)[:, np.newaxis]
        levelled[missing] = 0
        marks = np.zeros((len(traces), traces.shape[1] + 2 * matched.margin), np.int8)
        inside = marks[:, round(matched.start) :][:, : traces.shape[1]]
        if self._rails:
            # Each channel of an array clips at a level of its own, so the test is a loose one.
            clipped = at_rails(traces, self._rails, np.inf) & ~missing
            rows = clipped.any(axis=1)
            inside[rows] = maximum_filter1d(clipped[rows], 2 * matched.width + 1)
        ringing = self._rules.ringing
        if ringing.any():
            marks[:, : np.flatnonzero(ringing > 0.3 * ringing.max())[-1] + 1] = 1
        inside[missing] = -1
        return levelled, marks

    @cached_property
    def _rules(self) -> "Rules":
        from sparserx.model.echoes.kernel import Rules

        signal, matched, profile = self._signal, self.filter, self._profile
        time = np.arange(signal.samples + 2 * matched.margin) - matched.start
        # What counts as a crowd is the capture's own matter, so a decoder's errors play no part.
        own = signal.profile or profile
        crowd = _CROWD * (own.noise if own else self.noise) / abs(matched.pulse).max()
        ceiling, (usual, ringing) = np.full(len(time), crowd), np.zeros((2, len(time)))
        if profile is None:
            ceiling = np.maximum(ceiling, 1.5 * signal.clutter_rms)
        else:
            stretches = len(profile.depth_noise)
            middles = (np.arange(stretches) + 0.5) * signal.samples / stretches
            usual = np.interp(time, middles, profile.depth_noise)
            ceiling = np.maximum(ceiling, 1.5 * usual)
            if len(profile.ringing):
                ringing = np.interp(time, range(len(profile.ringing)), profile.ringing, right=0)
        return Rules(
            threshold=self._threshold,
            noise=float(self.noise),
            usual=usual,
            # A core zeroes the quiet stretches, so its waveforms do not show their clutter.
            unseen=crowd if profile is not None and profile == signal.core_profile else 0.0,
            ceiling=ceiling,
            ringing=ringing,
            tail=np.array(profile.tail if profile else self._usual_tail()),
            width=matched.width,
            block=2 * max(matched.width, 2),
            parts=1 + matched.bipolar,
            sign=int(signal.prior.amplitudes == "positive" and not matched.bipolar),
            first=round(matched.start),
            last=round(matched.start) + signal.samples,
        )

    def _usual_tail(self) -> FloatArray:
        """For a signal whose tail was not measured."""
        lags = abs(np.arange(-self.filter.reach, self.filter.reach + 1))
        near, far = (0.3, 0.03) if self._signal.measured else (0.1, 0.003)
        return np.where(lags <= 3 * self.width, near, far)

    @cached_property
    def _core_finder(self) -> "EchoFinder":
        return EchoFinder(self._signal.behind_core(), self._threshold, self._rails)

    def _parted(self, echoes: FloatArray) -> Echoes:
        """The list of a core's waveforms, with its own peaks in place of echoes that overlap.

        Peaks of a bipolar pulse may only be making up one echo's phase, so they are not taken.
        """
        found = self.in_traces(self._signal.operator.apply(echoes))
        if self.filter.bipolar or not self.filter.smooth:
            return found
        frames, positions, amplitudes = overlap.peaks(echoes, self._threshold * self.noise)
        peaks, reach = Echoes(frames, positions + self.filter.origin, amplitudes), 1.5 * self.width
        close = overlap.overlapping(frames, positions, abs(amplitudes), reach)
        close &= (peaks.times > -1) & (peaks.times < self._signal.samples)
        close &= overlap.near(frames, peaks.times, (found.frames, found.times), reach)
        parted, others = peaks.where(close), peaks.where(~close)
        replaced = overlap.near(found.frames, found.times, (parted.frames, parted.times), reach)
        replaced &= ~overlap.near(found.frames, found.times, (others.frames, others.times), 1)
        return found.where(~replaced).merged(parted)

    def _fewer(self, echoes: FloatArray, most: IntArray, least: float) -> tuple[Echoes, BoolArray]:
        """At most so many echoes of any delay for each row, and whether they explain it."""
        matched = self.filter
        times = np.full((len(echoes), int(most.max(initial=1))), np.nan)
        sizes, explained = np.zeros(times.shape, complex), np.zeros(len(echoes), bool)
        if len(echoes):
            from sparserx.model.echoes.kernel import fit_strongest

            outputs, reach = matched.of_echoes(echoes).astype(complex), 6 * matched.width
            explained = fit_strongest(outputs, matched.shapes, least, reach, most, times, sizes)
        return self._listed(times + matched.origin - matched.margin, sizes), explained

    def _listed(self, times: FloatArray, sizes: FloatArray) -> Echoes:
        """From a row of each for every frame, with no time where there is no echo."""
        keep = (times > -1) & (times < self._signal.samples)
        frames, times, sizes = np.nonzero(keep)[0], times[keep], sizes[keep]
        if self._signal.parts == 1:
            sizes = np.copysign(abs(sizes), sizes.real)
        found = Echoes(frames, times, sizes).merged()
        if self._signal.prior.amplitudes == "positive":
            return found.where(found.amplitudes > 0)
        return found


def _white_noise(traces: FloatArray) -> FloatArray:
    """(frames,): about the most that white noise could be, from each trace's roughness."""
    bends = abs(traces[:, 2::3] - 2 * traces[:, 1:-1:3] + traces[:, :-2:3])
    bends.sort(axis=1)
    # The median bend of white noise is 1.65 times its rms, and an estimate may be a third low.
    return bends[:, bends.shape[1] // 2].astype(float)
