"""Tests whether real channels are an instantaneous mixture, with no delay or reverberation.

In such a mixture the channels are in phase wherever one source is alone. Where sources overlap
they are out of phase, but either way round with equal chance. A delay or a room instead gives each
source its own phase at each frequency, and gives it again whenever that source returns. So the
test asks whether moments far apart, at one frequency and from one direction, agree on which
channel leads.
"""

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.separation.stft import Stft

__all__ = ["CONVOLVED", "STRETCH_WINDOWS", "phase_agreement"]

CONVOLVED = 6.0
"""An agreement of so many standard deviations is not chance."""
STRETCH_WINDOWS = 128
"""A stretch of this many windows is enough for the test."""
_FEWEST_WINDOWS = 5
_SHORT = 4
"""Rooms show in long windows, and small delays in noise in windows this many times shorter."""
_ABOVE_STEADY = 6
_HARMLESS = 1e-3
"""Phases of about the root of this, in radians, cost a separation nothing."""
_HARMONICS = 3
_REPEATS = 0.4


def phase_agreement(mixtures: FloatArray, window: int) -> float:
    """The evidence against (samples, channels) being instantaneous, in standard deviations.

    `window` is about as long as a source holds still: 64 ms for speech. For example,
    `phase_agreement(stereo, 1024) > CONVOLVED` is true of spaced microphones.
    """
    mixtures = mixtures - mixtures.mean(axis=0)
    levels = mixtures.std(axis=0)
    mixtures = mixtures[:, levels > 0] / levels[levels > 0]
    if mixtures.shape[1] < 2 or len(mixtures) < _FEWEST_WINDOWS * window:
        return 0
    mixtures = mixtures[: _first_repeat(mixtures, window)]
    if len(mixtures) < _FEWEST_WINDOWS * window:
        return 0
    return max(_agreement(mixtures, length, 2 * window) for length in (window, window // _SHORT))


def _first_repeat(mixtures: FloatArray, window: int) -> int:
    """The lag after which a looped or pulsed recording repeats, as repeats always agree."""
    samples = len(mixtures)
    power = sum(abs(np.fft.rfft(channel, 2 * samples)) ** 2 for channel in mixtures.T)
    lags = np.arange(2 * window, samples - 2 * window)
    energy = (mixtures**2).sum(axis=1).cumsum()
    overlaps = np.sqrt(energy[samples - 1 - lags] * (energy[-1] - energy[lags - 1]).clip(0))
    alike = abs(np.fft.irfft(power)[lags]) > _REPEATS * overlaps + 1e-3 * energy[-1]
    return int(lags[alike.argmax()]) if alike.any() else samples


def _agreement(mixtures: FloatArray, length: int, apart: int) -> float:
    """Summed over all pairs of windows that lie `apart`, over the sum's spread by chance."""
    stft, products = Stft(length, iq=False), np.zeros(())
    for channel in range(mixtures.shape[1] - 1):
        leads = _leads(*stft.forward(mixtures[:, channel : channel + 2].T)[:, 1:-1, 1:-1])
        products = products + leads @ leads.T
    pairs = np.triu(products, apart // stft.hop)
    return float(pairs.sum() / np.sqrt((pairs**2).sum() + np.finfo(float).tiny))


def _leads(first: FloatArray, second: FloatArray) -> FloatArray:
    """(windows, features): which channel leads in each bin, spread over the bin's direction.

    The product of two rows is large where the same channel leads from the same direction.
    """
    cross, powers = first * second.conj(), (abs(first) ** 2, abs(second) ** 2)
    energy = powers[0] + powers[1]
    # Noise and hum are steady, and the phases between two hums are as constant as a delay's.
    steady = np.quantile(energy, 0.3, axis=0)
    floor = np.maximum(steady, 1e-4 * np.quantile(energy, 0.995)) + 1e-100
    doubt = _HARMLESS * energy**2 + floor * energy + floor**2
    lead = cross.imag / np.sqrt(cross.imag**2 + doubt) * (energy > _ABOVE_STEADY * steady)
    direction = np.arctan2(2 * cross.real, powers[0] - powers[1])
    # These weights make the products Fejér's kernel of the angle between two directions.
    turns = [
        np.sqrt(2 - 2 * harmonic / (_HARMONICS + 1)) * wave(harmonic * direction)
        for harmonic in range(1, _HARMONICS + 1)
        for wave in (np.cos, np.sin)
    ]
    return np.hstack([lead, *(lead * turn for turn in turns)]).astype(np.float32)
