"""Chooses the filter's stride, period and taps for a signal."""

import math

import numpy as np
import torch

from sparserx.model.design import Filter, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.learning.filter.loss import FilterLoss, on_grid
from sparserx.model.learning.filter.starts import Start, starts
from sparserx.model.learning.threads import one_thread
from sparserx.model.progress import Progress, silent, tracked

__all__ = ["choose_filter"]

_STEPS = 300
_WORK = 2e10
"""Multiplications for the whole search. Counting them, not seconds, keeps it repeatable."""
_STORAGE_WEIGHT = 0.1
"""A period twice as long has to lower the loss by this much times log 2."""


def choose_filter(
    signal: Signal,
    options: CompressionOptions,
    *,
    seed: int = 0,
    effort: float = 1,
    toeplitz: bool = False,
    progress: Progress = silent,
) -> Filter:
    """The best filter found. Its taps are whole numbers of `options.tap_bits`.

    An `effort` below 1 shortens the search, for a designer that tries many sizes.
    With `toeplitz`, the core's tables count as storage too, which favours filters of that form.
    """
    options.check(signal.samples)
    outputs = options.outputs_for(signal.samples)
    step_work = signal.parts**2 * outputs * signal.positions * (signal.samples + signal.positions)
    affordable = 0 if signal.measured else int(effort * _WORK / step_work)
    with one_thread():
        candidates = starts(signal, options, np.random.default_rng(seed))
        if effort < 1 and not affordable:
            first = candidates[0]
            taps = _taps(torch.tensor(first.white.taps), first, options.tap_bits)
            return first.white.replace(taps=taps.numpy())
        candidates = candidates[: max(affordable // 50, 2)]
        steps = min(affordable // len(candidates), round(effort * _STEPS))
        loss = FilterLoss(signal, options)
        results = []
        for start in tracked(progress, "Choosing the filter", candidates):
            value, found = _train(start, loss, options.tap_bits, steps)
            stored = len(found.taps) + toeplitz * _table_words(signal, found)
            results.append((value + _STORAGE_WEIGHT * math.log(stored), found))
    return min(results, key=lambda result: result[0])[1]


def _table_words(signal: Signal, found: Filter) -> int:
    """About what the core stores behind this filter."""
    repeats = len(found.taps) == found.stride * found.outputs
    return signal.positions * (found.stride if repeats else 2 * found.outputs)


def _taps(white: torch.Tensor, start: Start, tap_bits: int) -> torch.Tensor:
    taps = torch.fft.ifft(torch.from_numpy(start.emphasis) * torch.fft.fft(white))
    return on_grid(taps if white.is_complex() else taps.real, tap_bits)


def _train(start: Start, loss: FilterLoss, tap_bits: int, steps: int) -> tuple[float, Filter]:
    """Adam through the tap quantiser. The best rounded taps on the way are kept."""
    index = torch.tensor(start.white.tap_index)
    white = torch.tensor(start.white.taps, requires_grad=True)
    optimiser = torch.optim.Adam([white])
    least, best = math.inf, start.white.taps
    for left in range(steps, -1, -1):
        with torch.set_grad_enabled(left > 0):
            taps = _taps(white, start, tap_bits)
            value = loss(taps[index])
        if value.item() < least:
            least, best = value.item(), taps.detach().numpy()
        if left:
            optimiser.param_groups[0]["lr"] = start.rate * left / steps
            optimiser.zero_grad()
            value.backward()
            optimiser.step()
    return least, start.white.replace(taps=best)
