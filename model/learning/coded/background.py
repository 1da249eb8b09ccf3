"""Finds what to take from each frame before it is filtered: its padding and its baseline."""

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.conventional import HOPS, context_code, mdct
from sparserx.model.dataset import Dataset
from sparserx.model.design.arithmetic import signed_bits
from sparserx.model.design.codec import GAIN_SHIFT, MAX_WORD_BITS, Bank, Baseline
from sparserx.model.link.bank import baselines, filter_inputs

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
    rows = inputs(bank, codes).transpose(0, 2, 1).reshape(-1, bank.samples)
    own = filter_inputs(bank, codes)[1]
    header = own.size * np.log2(1 + 4 * own.std(axis=0).mean())
    costs = []
    for hop in HOPS[:3]:
        lines = mdct(rows, hop)
        bits, error = context_code(lines, lines, step)
        costs.append(bits + 6 * error / step**2)
    return float(min(costs) + header)
