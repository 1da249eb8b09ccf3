"""Lists echoes, each once, with its time to a fraction of a sample.

A decoder spreads an echo that falls between grid points over its neighbours. So single echoes of
any delay are fitted to the decoded waveform, strongest first. A bipolar pulse may also take any
phase, which times it by its envelope, where a change of shape cannot slip a cycle.
"""

from dataclasses import dataclass

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.design import Signal

_STEPS = 64
"""Delays in a sample."""
_DETECTION_THRESHOLD = 5
"""An echo stands this many times above the noise and clutter."""
_FAINTEST = 0.03
"""In a frame that is decoded only roughly, less than this share of the strongest is error."""
_SATELLITE = 0.3
"""Less than this share of an echo that overlaps it is that echo's change of shape."""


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

    def merged(self, other: "Echoes") -> "Echoes":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        frames, times, amplitudes = (np.concatenate(pair) for pair in pairs)
        order = np.lexsort((times, frames))
        return Echoes(frames[order], times[order], amplitudes[order])


class EchoFinder:
    """For one signal. Without a pulse, each position is an echo and its time is its number.

    found = EchoFinder(design.signal).in_echoes(decoded.echoes)
    first_frame = found.times[found.frames == 0]
    """

    def __init__(self, signal: Signal) -> None:
        self._signal = signal
        self._origin, self._threshold, self._smooth = 0.0, 0.0, False
        if signal.pulse is None:
            return
        visible = np.flatnonzero(abs(signal.pulse) > 1e-5 * abs(signal.pulse).max())
        self._pulse = pulse = signal.pulse[visible[0] : visible[-1] + 1]
        self._reach = reach = len(pulse) + 4
        spectrum = np.fft.fft(pulse, 8 * reach)
        frequency, power = np.fft.fftfreq(len(spectrum)), abs(spectrum) ** 2
        # A pulse with power at half the sample rate has no one shape between its samples.
        self._smooth = power[abs(frequency) > 0.47].mean() < 0.25 * power.mean()
        bipolar = self._smooth and signal.parts == 1 and power[0] < 0.1 * power.max()
        self._band = 1 + bipolar * np.sign(frequency)
        self._peak = _peak_time(spectrum * self._band, 8 if self._smooth else 1)
        self._origin = visible[0] + self._peak - (len(signal.pulse) - 1) * (signal.edges == "cut")

        delays = np.arange(-_STEPS, _STEPS + 1) / _STEPS * self._smooth
        phase_ramps = np.exp(-2j * np.pi * delays[:, np.newaxis] * frequency)
        lags = np.arange(-reach, reach + 1)
        self._shapes = np.ascontiguousarray(np.fft.ifft(power * self._band * phase_ramps)[:, lags])
        self._filter = np.fft.ifft(spectrum.conj() * self._band)[lags]
        autocorrelation = abs(self._shapes[_STEPS, reach:])
        self.width = int(np.argmax(autocorrelation < 0.5))
        """Half the length, in samples, of an echo after its matched filter."""
        self._threshold = _DETECTION_THRESHOLD * np.sqrt(
            signal.noise_rms**2 + signal.clutter_rms**2 * (power**2).mean()
        )

    def in_echoes(self, echoes: FloatArray, doubtful: BoolArray | None = None) -> Echoes:
        """From a decoder's (frames, positions) answer. It did not converge where `doubtful`."""
        signal = self._signal
        present = abs(echoes) > 0.6 * self._threshold
        frames, positions = np.nonzero(present)
        listed = Echoes(frames, positions + self._origin, echoes[present])
        dense = signal.measured or signal.autocovariance is not None
        if signal.pulse is None or not (self._smooth or dense):
            return listed
        counts = present.sum(axis=1)
        rough = dense | (counts > signal.prior.echoes) | (False if doubtful is None else doubtful)
        # Neighbours in a well-decoded frame are two echoes, unless one explains them to the noise.
        tried = np.flatnonzero(rough | (present[:, 1:] & present[:, :-1]).any(axis=1))
        most = np.where(rough, 2 * signal.prior.echoes + 4, counts - 1)[tried]
        fitted, explained = self._fit(
            echoes[tried], self._shapes[_STEPS], self._origin, most, rough[tried]
        )
        better = explained | rough[tried]
        fitted = fitted.where(better[fitted.frames])
        fitted = Echoes(tried[fitted.frames], fitted.times, fitted.amplitudes)
        return listed.where(~np.isin(frames, tried[better])).merged(fitted)

    def in_traces(self, traces: FloatArray) -> Echoes:
        """From (frames, samples) offset-free traces."""
        most = np.full(len(traces), 2 * self._signal.prior.echoes + 4)
        return self._fit(traces, self._filter, self._peak, most, most > 0)[0]

    def _fit(
        self, rows: FloatArray, taps: FloatArray, origin: float, most: IntArray, rough: BoolArray
    ) -> tuple[Echoes, BoolArray]:
        # Numba loads only once there is something to fit.
        from sparserx.model.echoes.kernel import fit_delays

        times = np.full((len(rows), int(most.max(initial=1))), np.nan)
        sizes, explained = np.zeros(times.shape, complex), np.zeros(len(rows), bool)
        limits = self._threshold, _FAINTEST, _SATELLITE, 3.0 * self.width
        rows = np.ascontiguousarray(rows, complex)
        fit_delays(rows, taps, self._shapes, most, rough, limits, times, sizes, explained)
        order = np.argsort(times, axis=1)
        times = np.take_along_axis(times, order, axis=1) + origin - self._reach
        sizes = np.take_along_axis(sizes, order, axis=1)
        if self._signal.parts == 1:
            sizes = np.copysign(abs(sizes), sizes.real)
        keep = (times > -1) & (times < self._signal.samples)
        if self._signal.prior.amplitudes == "positive":
            keep &= sizes > 0
        return Echoes(np.nonzero(keep)[0], times[keep], sizes[keep]), explained


def _peak_time(spectrum: FloatArray, fineness: int) -> float:
    """The middle of the top of a pulse's envelope, which for a chirp is the middle of the chirp."""
    finer = np.insert(spectrum, len(spectrum) // 2, np.zeros((fineness - 1) * len(spectrum)))
    envelope = abs(np.fft.fftshift(np.fft.ifft(finer)))
    top = (envelope - 0.8 * envelope.max()).clip(0)
    return float(top @ np.arange(len(top)) / top.sum() - len(top) // 2) / fineness
