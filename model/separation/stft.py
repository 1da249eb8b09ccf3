"""A short-time Fourier transform with half-overlapping sine windows, which inverts exactly."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparserx.model.arrays import FloatArray

_SECONDS = 0.064
"""Long enough to resolve the harmonics of a voice, and short enough for it to hold still."""
_AUDIO_RATES = (4e3, 200e3)


@dataclass(frozen=True)
class Stft:
    """For example, `stft.inverse(stft.forward(signals), signals.shape[1])` gives `signals`."""

    length: int
    """Samples in a window. It is even."""
    iq: bool

    @classmethod
    def suiting(cls, rate: float | None, *, iq: bool) -> Self:
        """About 64 ms for audio, and otherwise 256 samples."""
        if rate is None or iq or not _AUDIO_RATES[0] <= rate <= _AUDIO_RATES[1]:
            return cls(256, iq)
        return cls(256 * round(_SECONDS * rate / 256), iq)

    @property
    def hop(self) -> int:
        return self.length // 2

    def forward(self, signals: FloatArray, shift: int = 0) -> FloatArray:
        """(channels, windows, bins) from (channels, samples), with the windows `shift` early."""
        before = self.hop + shift
        after = self.hop + -(signals.shape[1] + before) % self.hop
        padded = np.pad(signals, [(0, 0), (before, after)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, self.length, axis=1)
        transform = np.fft.fft if self.iq else np.fft.rfft
        return transform(windows[:, :: self.hop] * self._taper(signals), norm="ortho")

    def inverse(self, spectra: FloatArray, samples: int, shift: int = 0) -> FloatArray:
        """(channels, samples) from what `forward` gave."""
        windows = (np.fft.ifft if self.iq else np.fft.irfft)(spectra, norm="ortho")
        windows *= self._taper(windows)
        summed = windows[:, :-1, self.hop :] + windows[:, 1:, : self.hop]
        return summed.reshape(len(spectra), -1)[:, shift : shift + samples]

    def _taper(self, like: FloatArray) -> FloatArray:
        return np.sin(np.pi * (np.arange(self.length) + 0.5) / self.length).astype(like.real.dtype)


def smooth(values: FloatArray, *, across_bins: float = 1) -> FloatArray:
    """Add to each of (..., windows, bins) its eight neighbours, weighting the bins either side."""
    along = values.copy()
    along[..., 1:, :] += values[..., :-1, :]
    along[..., :-1, :] += values[..., 1:, :]
    beside = across_bins * along
    along[..., 1:] += beside[..., :-1]
    along[..., :-1] += beside[..., 1:]
    return along
