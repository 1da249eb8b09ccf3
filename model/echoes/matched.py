"""The matched filter of a pulse, and the shapes that echoes have after it."""

import numpy as np
import scipy.fft

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Signal

STEPS = 64
"""Delays in a sample."""
_EVEN = 0.03
"""The envelope takes all frequencies alike at which the pulse has this share of its most power."""


class MatchedFilter:
    """A bipolar pulse's filter gives the analytic signal, whose size is the envelope.

    Its output has a `margin` at each end. An echo of amplitude `a` whose peak lies at sample `t`
    gives `a` at index `t + start`.
    """

    def __init__(self, signal: Signal) -> None:
        whole = signal.require_pulse()
        visible = np.flatnonzero(abs(whole) > 1e-5 * abs(whole).max())
        self.pulse = pulse = whole[visible[0] : visible[-1] + 1]
        self.reach = reach = len(pulse) + 4
        self.margin = 2 * reach
        spectrum = np.fft.fft(pulse, 8 * reach)
        frequency, power = np.fft.fftfreq(len(spectrum)), abs(spectrum) ** 2
        self.smooth = bool(power[abs(frequency) > 0.47].mean() < 0.25 * power.mean())
        """A pulse with power at half the sample rate has no one shape between its samples."""
        self.bipolar = self.smooth and signal.parts == 1 and bool(power[0] < 0.1 * power.max())
        # A sharp edge between the positive and negative frequencies would ring beyond `reach`.
        band = 1 + self.bipolar * np.tanh(np.sin(2 * np.pi * frequency) * reach / np.pi)
        peak = _peak_time(spectrum * band, 8 if self.smooth else 1)
        self.start = self.margin - peak
        self.origin = visible[0] + peak - (len(whole) - 1) * (signal.edges == "cut")
        """The time of the peak of an echo at position 0."""

        delays = np.arange(-STEPS, STEPS + 1) / STEPS * self.smooth
        phase_ramps = np.exp(-2j * np.pi * delays[:, np.newaxis] * frequency)
        lags = np.arange(-reach, reach + 1)
        self.shapes = np.ascontiguousarray(np.fft.ifft(power * band * phase_ramps)[:, lags])
        """(2 STEPS + 1, 2 reach + 1): a unit echo's output, at delays from -1 to 1 sample."""
        self.width = int(np.argmax(abs(self.shapes[STEPS, reach:]) < 0.5))
        """Half the length, in samples, of an echo after the filter."""
        self._taps = np.fft.ifft(spectrum.conj() * band)[lags]
        evened = spectrum.conj() * band / np.sqrt(power + _EVEN * power.max())
        self._sharp_taps = np.fft.ifft(evened)[lags]

    def of_traces(self, traces: FloatArray) -> FloatArray:
        """(frames, samples + 2 margin) complex outputs."""
        return self._convolved(traces, self._taps)[0]

    def with_envelopes(self, traces: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The outputs, and envelopes as sharp as the traces' own, which the filter would blur."""
        outputs, sharp = self._convolved(traces, self._taps, self._sharp_taps)
        return outputs, abs(sharp)

    def of_echoes(self, echoes: FloatArray) -> FloatArray:
        """The outputs for a decoder's (frames, positions) answer. Position 0 is at `margin`."""
        return self._convolved(echoes, self.shapes[STEPS])[0]

    def _convolved(self, rows: FloatArray, *filters: FloatArray) -> list[FloatArray]:
        length = rows.shape[1] + 2 * self.margin
        size = scipy.fft.next_fast_len(length)
        gains = scipy.fft.fft(np.pad(filters, [(0, 0), (self.reach, 0)]), size)
        spectra = scipy.fft.fft(rows.astype(np.complex64), size)
        whole = (scipy.fft.ifft(spectra * g, overwrite_x=True) for g in gains.astype(np.complex64))
        return [np.ascontiguousarray(outputs[:, :length]) for outputs in whole]


def _peak_time(spectrum: FloatArray, fineness: int) -> float:
    """The middle of the top of a pulse's envelope, which for a chirp is the middle of the chirp."""
    finer = np.insert(spectrum, len(spectrum) // 2, np.zeros((fineness - 1) * len(spectrum)))
    envelope = abs(np.fft.fftshift(np.fft.ifft(finer)))
    top = (envelope - 0.8 * envelope.max()).clip(0)
    return float(top @ np.arange(len(top)) / top.sum() - len(top) // 2) / fineness
