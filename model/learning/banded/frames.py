"""Made-up echoes, which lie between the samples, for a core to learn from."""

from typing import NamedTuple

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Signal
from sparserx.model.echoes.matched import MatchedFilter

_FINENESS, _MARGIN = 8, 32
_PAIRED = 0.6
"""The share of frames in which the echoes come in close pairs."""
_NEAREST, _FURTHEST = 0.6, 2.4
"""The gap in a pair, in half widths of an echo after its matched filter."""
_FAINTEST, _FAINT_RANGE = 10, 4
"""Faint echoes lie from this many times the noise up to this many times that."""
_POSITIONS_FOR_A_FAINT_ECHO = 300


class MadeUp(NamedTuple):
    traces: FloatArray
    """(frames, samples), with no noise."""
    echoes: FloatArray
    """(frames, positions). Each echo is shared between the two positions nearest to it."""


def overlapping(signal: Signal, frames: int, rng: np.random.Generator) -> MadeUp:
    """Echoes of the usual sizes, many of them in close pairs."""
    width, positions = MatchedFilter(signal).width, signal.positions
    most = max(min(signal.prior.echoes, positions // (8 * width)), 2)
    present = rng.random((frames, most)) < rng.uniform(0.2, 1, (frames, 1))
    sizes = _amplitudes(signal, frames, most, rng) * present * rng.lognormal(0, 0.5, (frames, 1))
    times = rng.uniform(0, positions - 1, sizes.shape)
    spread = (_FURTHEST / _NEAREST) ** (rng.random(sizes.shape) ** 1.5)
    following = np.roll(times, 1, axis=1) + max(_NEAREST * width, 2) * spread
    paired = (rng.random((frames, 1)) < _PAIRED) & (np.arange(most) % 2 == 1)
    return _rendered(signal, np.where(paired, following.clip(max=positions - 1), times), sizes)


def faint(signal: Signal, noise: float, frames: int, rng: np.random.Generator) -> MadeUp:
    """A few echoes not far above the `noise`, with their peaks inside the frame."""
    phases = _amplitudes(signal, frames, -(-signal.positions // _POSITIONS_FOR_A_FAINT_ECHO), rng)
    sizes = _FAINTEST * noise * _FAINT_RANGE ** rng.random(phases.shape) * phases / abs(phases)
    times = rng.uniform(0, signal.samples - 1, sizes.shape) - MatchedFilter(signal).origin
    return _rendered(signal, times.clip(0, signal.positions - 1), sizes)


def _amplitudes(signal: Signal, frames: int, count: int, rng: np.random.Generator) -> FloatArray:
    return signal.prior.replace(echoes=count, law="uniform", sparsity=None).draw(frames, count, rng)


def _rendered(signal: Signal, times: FloatArray, sizes: FloatArray) -> MadeUp:
    """From (frames, echoes) times, in positions, and amplitudes."""
    positions, frames = signal.positions, np.arange(len(times))[:, np.newaxis]
    # A pulse that is not smooth has no one shape between its samples.
    times = times if MatchedFilter(signal).smooth else np.rint(times)
    places, length = np.rint(times * _FINENESS), positions + _MARGIN
    fine = np.zeros((len(times), _FINENESS * length), sizes.dtype)
    np.add.at(fine, (frames, places.astype(int)), sizes)
    tones = np.rint(np.fft.fftfreq(length) * length).astype(int)
    delayed = np.fft.ifft(np.fft.fft(fine)[:, tones])[:, :positions]
    echoes = np.zeros((len(times), positions + 1), sizes.dtype)
    before, share = np.divmod(places / _FINENESS, 1)
    for place, weight in (before, 1 - share), (before + 1, share):
        np.add.at(echoes, (frames, place.astype(int)), sizes * weight)
    traces = signal.operator.apply(delayed if signal.parts == 2 else delayed.real)
    return MadeUp(traces, echoes[:, :positions])
