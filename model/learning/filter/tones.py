"""Filters that are a sum of as many tones as there are outputs.

Such a filter measures those Fourier coefficients of the echoes and nothing else, so it spends no
output on frequencies that the pulse lacks. The stride decides how well the outputs tell the tones
apart.
"""

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray
from sparserx.model.design import Signal

_SWAPS = 400


def choose_tones(
    signal: Signal, noise: FloatArray, outputs: int, rng: np.random.Generator
) -> BoolArray:
    """Which tones of a period to measure. `noise` is each tone's, with 1 for barely useful.

    The quietest are taken first. Useful ones to spare are then swapped in wherever that makes
    positions less alike.
    """
    period = len(noise)
    tones = np.arange(period)
    # A real filter has both signs of each frequency.
    group = tones if signal.parts == 2 else np.minimum(tones, period - tones)
    noise = noise[: group.max() + 1].copy()
    needs_sum = signal.prior.amplitudes == "positive" and noise[0] < 1
    if needs_sum:
        noise[0] = 0
    order = np.argsort(noise, kind="stable")
    count = int(np.searchsorted(np.cumsum(np.bincount(group)[order]), outputs)) + 1
    chosen = order[: max(count, int((noise < 1).sum()))]

    def confusion() -> float:
        leak = abs(np.fft.fft(np.isin(group, chosen[:count]))) ** 2
        return float((leak[1:] ** 2).sum() / leak[0] ** 2)

    least = confusion()
    for _ in range(_SWAPS if needs_sum < count < len(chosen) else 0):
        pair = [rng.integers(int(needs_sum), count), rng.integers(count, len(chosen))]
        chosen[pair] = chosen[pair[::-1]]
        if (now := confusion()) < least:
            least = now
        else:
            chosen[pair] = chosen[pair[::-1]]
    return np.isin(group, chosen[:count])


def best_stride(tones: BoolArray, most: int) -> int:
    """The stride that spreads the tones most evenly round the circle.

    That is the one with the greatest Vandermonde determinant, a product over the tones' distances.
    """
    period = len(tones)
    pairs = np.fft.ifft(abs(np.fft.fft(tones)) ** 2).real.round()[1:]
    log_distance = np.log(np.sin(np.pi * np.arange(period) / period) + 1e-30)
    strides = np.arange(1, min(max(period // 2, 1), most) + 1)
    spread = [pairs @ log_distance[stride * np.arange(1, period) % period] for stride in strides]
    return int(strides[np.argmax(spread)])
