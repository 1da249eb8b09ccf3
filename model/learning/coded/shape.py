"""Chooses what training cannot: a frame's padding and baseline, and the bank's stride."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.conventional import HOPS, context_code, mdct
from sparserx.model.dataset import Dataset
from sparserx.model.design.arithmetic import signed_bits
from sparserx.model.design.codec import GAIN_SHIFT, MAX_WORD_BITS, Bank, Baseline
from sparserx.model.errors import InputError
from sparserx.model.learning.coded.training import Aim, Trainer
from sparserx.model.learning.designer import Request
from sparserx.model.link.bank import baselines, filter_inputs

_SPANS = {1: 7, 2: 7, 4: 5, 8: 5, 16: 5, 32: 3}
"""The blocks that a filter covers, for each number of bands that is tried."""
_LARGER_WORTH = 0.99
"""Twice the bands take more hardware, so they must leave no more than this share of the bits."""
_CLOSE = 1.06
"""The two best shapes train on for twice as long if they lie within this ratio."""
_ERROR_WEIGHT = 6
"""The bits that a squared error of one step is worth, where a uniform quantiser balances them."""
_LEAD = 1.3
"""The context coder usually takes about this many times a trained codec's bits."""
_WINDOWS = (8, 32)
"""Short windows lie between the echoes. The longest is tried too, as it has the least noise."""
_WORTH = 0.99
"""A baseline must leave no more than this share of the bits."""
_LEAST_FRAMES = 16
"""Fewer frames could end alike by chance."""


def plain_bank(data: Dataset, codes: IntArray, step: float) -> Bank:
    """A bank with the padding and the baseline that suit (frames, samples, parts) codes.

    Its filters pass each sample as it is. `step` is about the one that the design will have.
    """
    _, samples, parts = codes.shape
    plain = Bank(
        samples=samples,
        input_bits=data.adc.bits,
        offset=data.offset,
        padding=0,
        fill=data.offset,
        baseline=None,
        taps=np.eye(parts, dtype=np.int64),
        tap_bits=2,
        shift=0,
        gains=np.array([1 << GAIN_SHIFT]),
        rounding=0,
    )
    varies = np.flatnonzero((codes != codes[0, -1]).any(axis=(0, 2)))
    if len(codes) >= _LEAST_FRAMES and len(varies) and samples // 2 <= varies[-1] + 1 < samples:
        plain = plain.replace(padding=samples - 1 - varies[-1], fill=codes[0, -1])
    live = samples - plain.padding
    windows = {window for window in _WINDOWS if window <= live} | {1 << (live.bit_length() - 1)}
    # Rounding the baseline this finely costs a frame as much error as rounding one word does.
    shift = round(np.log2(step / np.sqrt(live)))
    values = codes[:, :live] - data.offset
    options = [plain.replace(baseline=_sized(n, shift, values)) for n in sorted(windows) if n >= 4]
    return min(
        [plain, *options],
        key=lambda bank: _cost(bank, codes, step) * (1 if bank.baseline else _WORTH),
    )


def inputs(bank: Bank, codes: IntArray) -> FloatArray:
    """(frames, samples, parts): what the bank's filters receive, in ADC codes."""
    values = filter_inputs(bank, codes)[0].reshape(len(codes), -1, bank.parts)
    return values[:, : bank.samples] / 2**bank.fraction_bits


def _sized(window: int, shift: int, values: IntArray) -> Baseline:
    """With words for twice the largest baseline that is common."""
    shift = max(shift, -3, 1 - window.bit_length())
    widest = Baseline(window=window, shift=shift, bits=MAX_WORD_BITS)
    peak = np.quantile(abs(baselines(widest, values)), 0.99)
    return widest.replace(bits=min(signed_bits(int(2 * peak) + 4), MAX_WORD_BITS))


def _cost(bank: Bank, codes: IntArray, step: float) -> float:
    """The bits of a conventional coder and of the baselines, with the error counted as bits."""
    own = filter_inputs(bank, codes)[1]
    header = own.size * np.log2(1 + 4 * own.std(axis=0).mean())
    return min(_conventional_costs(inputs(bank, codes), step, HOPS[:3])) + float(header)


def _conventional_costs(values: FloatArray, step: float, hops: Sequence[int]) -> list[float]:
    """For each hop of an MDCT, the context coder's bits, with its error counted as bits."""
    rows = values.transpose(0, 2, 1).reshape(-1, values.shape[1])
    codes = (context_code(lines := mdct(rows, hop), lines, step) for hop in hops)
    return [bits + _ERROR_WEIGHT * error / step**2 for bits, error in codes]


def step_for_bits(values: IntArray, bits: float, least: float) -> float:
    """About the step at which a trained codec spends this many bits on each real value."""
    rows = values.transpose(0, 2, 1).reshape(-1, values.shape[1]).astype(float)
    lines = mdct(rows - np.median(rows, axis=1, keepdims=True), HOPS[1])
    low, high = math.log(least), math.log(8 * abs(rows).max() + 1)
    for _ in range(10):
        middle = (low + high) / 2
        spent = context_code(lines, lines, math.exp(middle))[0] / rows.size
        low, high = (middle, high) if spent > _LEAD * bits else (low, middle)
    return math.exp(high)


def best_shape(
    values: FloatArray,
    trial: FloatArray,
    aim: Aim,
    request: Request,
    steps: int,
    tick: Callable[[], None],
) -> Trainer:
    """Train a few strides for `steps` each, and keep the one that does best on the `trial` frames.

    It starts at half the best hop of an MDCT, and goes shorter or longer while that pays.
    """
    _, samples, parts = values.shape
    strides = _strides(request.compression.stride, samples, parts)
    hop = HOPS[np.argmin(_conventional_costs(trial, 1, HOPS))]
    first = min(int(np.searchsorted(strides, hop // 2 // parts)), len(strides) - 1)

    @cache
    def trained(index: int) -> Trainer:
        stride = strides[index]
        span = min(_SPANS[1 << (stride * parts - 1).bit_length()], (samples // stride - 1) | 1)
        trainer = Trainer(values, stride, span, aim, request.seed)
        trainer.train(steps, tick)
        return trainer

    if not steps or len(strides) == 1:
        return trained(first)
    _, usual = trained(first).scores(trial)

    def cost(index: int) -> float:
        """The bits that it would take at the first shape's error."""
        bits, error = trained(index).scores(trial)
        slope = trained(first).weight * usual
        return (bits + slope * math.log(error / usual)) / _LARGER_WORTH**index

    costs = {first: cost(first)}
    for direction in (-1, 1):
        index = first
        while index == min(costs, key=costs.__getitem__) and 0 <= index + direction < len(strides):
            index += direction
            costs[index] = cost(index)
    best, second = sorted(costs, key=costs.__getitem__)[:2]
    if costs[second] > _CLOSE * costs[best]:
        return trained(best)
    for finalist in best, second:
        trained(finalist).train(2 * steps, tick)
    return trained(min(best, second, key=cost))


def _strides(asked: int | str, samples: int, parts: int) -> list[int]:
    most = max(min(max(_SPANS) // parts, samples // 3), 1)
    if not isinstance(asked, int):
        return [bands // parts for bands in _SPANS if parts <= bands <= most * parts]
    if asked > most:
        raise InputError(f"a coded design of these frames takes a compression.stride up to {most}")
    return [asked]
