"""The codecs that an engineer would use instead, as bits a frame against waveform error.

Each has one step for all frames, is tuned on the frames that it is scored on, and pays for no
header or padding, so its figures favour it. I and Q are coded apart.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray

__all__ = ["HOPS", "STOCK", "bits_at", "context_code", "curves", "mdct", "mdct_basis"]

STOCK = ("block floating point", "Rice", "MDCT with Rice")
"""The codecs that instruments ship with. The context coder is what an expert would build."""
HOPS = (4, 8, 16, 32, 64)

_BLOCKS = (4, 8, 16, 32)
_ROUNDING = 0.42
"""A little under a half, which widens the cell of zero and needs fewer bits for one error."""
_SIZES = 40
"""Symbols of the context coder: sizes up to 7, and then one for each bit length."""


def mdct_basis(hop: int) -> FloatArray:
    """(2 hop, hop): the orthonormal MDCT with a sine window."""
    time, band = np.ogrid[0.5 : 2 * hop, 0.5:hop]
    window = np.sin(np.pi * time / (2 * hop))
    return np.sqrt(2 / hop) * window * np.cos(np.pi * band * (time / hop + 0.5))


def mdct(rows: FloatArray, hop: int) -> FloatArray:
    """(rows, blocks, hop) coefficients of real rows, each taken as a circle."""
    blocks, basis = _in_blocks(rows, hop), mdct_basis(hop)
    return blocks @ basis[:hop] + np.roll(blocks @ basis[hop:], -1, axis=1)


def context_code(train: FloatArray, test: FloatArray, step: float) -> tuple[float, float]:
    """The ideal bits and the squared error of `test`, with tables counted on `train`.

    Both are MDCT coefficients. A word's table depends on its band and on five neighbours' sizes.
    """
    counts = np.bincount(_symbols(_words(train, step))[0], minlength=64 * _SIZES) + 0.02
    counts = counts.reshape(-1, _SIZES)
    lengths = np.log2(counts.sum(axis=1, keepdims=True) / counts).ravel()
    words = _words(test, step)
    symbols, raw = _symbols(words)
    return float(lengths[symbols].sum() + raw), float(((test - step * words) ** 2).sum())


def curves(train: FloatArray, test: FloatArray, errors_db: FloatArray) -> dict[str, FloatArray]:
    """The fewest bits a frame with which each codec reaches each error on (frames, samples) `test`.

    Only the context coder learns from `train`.
    """
    seen, rows = _real_rows(train), _real_rows(test)
    power = max(float((rows**2).sum()), 1e-30)
    # An error is never above a step squared over 12 by much, and may lie far below it.
    finest = np.sqrt(power / rows.size) * 10 ** (errors_db.min() / 20) * 2
    span_db = np.ptp(errors_db)
    steps = finest * 2 ** np.arange(0, span_db / 6 + 3, 0.5)
    best: dict[str, FloatArray] = {}
    for name, code in _settings(seen, rows):
        bits, lost = np.transpose([code(step) for step in steps])
        needed = bits_at(bits / len(test), 10 * np.log10(lost / power + 1e-30), errors_db)
        best[name] = np.minimum(needed, best.get(name, np.inf))
    return best


def bits_at(bits: FloatArray, errors_db: FloatArray, wanted_db: FloatArray) -> FloatArray:
    """Read a curve at other errors. An error below its best takes infinitely many bits."""
    order = np.argsort(errors_db)
    return np.expm1(np.interp(wanted_db, errors_db[order], np.log1p(bits[order]), left=np.inf))


def _settings(
    seen: FloatArray, rows: FloatArray
) -> Iterator[tuple[str, Callable[[float], tuple[float, float]]]]:
    """Each codec at each setting, as a function from a step to bits and squared error."""
    yield STOCK[0], partial(_stock, _block_float, rows)
    yield STOCK[1], partial(_stock, _rice_of_differences, rows)
    for hop in (hop for hop in HOPS if 2 * hop <= rows.shape[1]):
        lines = mdct(rows, hop)
        yield STOCK[2], partial(_stock, _rice_by_time_or_band, lines)
        yield "context coder", partial(context_code, mdct(seen, hop), lines)


def _stock(
    length: Callable[[IntArray], float], values: FloatArray, step: float
) -> tuple[float, float]:
    words = _words(values, step)
    return length(words), float(((values - step * words) ** 2).sum())


def _block_float(words: IntArray) -> float:
    """Each block has a 3-bit exponent, and words just long enough for its peak."""
    peaks = {size: _in_blocks(abs(words), size).max(axis=2) for size in _BLOCKS}
    return min((3 + size * np.frexp(2 * peak)[1]).sum() for size, peak in peaks.items())


def _rice_of_differences(words: IntArray) -> float:
    """The best of the words, their differences and their second differences."""
    once = np.diff(words, prepend=0)
    return min(map(_rice, [words, once, np.diff(once, prepend=0)]))


def _rice_by_time_or_band(words: IntArray) -> float:
    return min(_rice(order.reshape(len(words), -1)) for order in [words, words.swapaxes(1, 2)])


def _rice(words: IntArray) -> float:
    """Each block has its best Rice parameter, in 2 bits. Empty blocks are counted in runs."""
    folded, lengths = (words << 1) ^ (words >> 31), []
    for size in _BLOCKS:
        blocks = _in_blocks(folded, size)
        sums = blocks @ np.ones(size, blocks.dtype)
        busy, near = blocks[sums > 0], np.frexp(sums[sums > 0] // size)[1][:, np.newaxis] - 1
        tried = ((near + change).clip(0) for change in (-1, 0, 1))
        coded = np.min([(busy >> k).sum(axis=1) + size * (k[:, 0] + 1) for k in tried], axis=0)
        marks = np.flatnonzero(np.diff(np.pad(sums == 0, [(0, 0), (1, 1)]).ravel()))
        runs = 2 * np.frexp(marks[1::2] - marks[::2])[1].sum()
        lengths.append((coded + 2).sum() + min(runs, (sums == 0).sum()))
    return min(lengths)


def _symbols(words: IntArray) -> tuple[IntArray, int]:
    """Each word's symbol within its table, as one number, and the bits that are sent raw."""
    size, (_, blocks, bands) = abs(words), words.shape
    around = np.pad(size, [(0, 0), (1, 0), (1, 1)])
    before, now = around[:, :blocks], around[:, 1:]
    activity = 2 * (before[..., 1:-1] + now[..., :-2]) + before[..., :-2] + before[..., 2:]
    activity[:, 2:] += size[:, :-2]
    table = 4 * np.log2((1.0 + activity) ** 2).astype(int).clip(max=15)
    table += 4 * np.arange(bands) // bands
    raw = np.where(size < 8, 0, np.frexp(size)[1] - 1)
    symbols = _SIZES * table + np.where(raw, raw + 5, size)
    return symbols.ravel(), int(raw.sum() + np.count_nonzero(size))


def _words(values: FloatArray, step: float) -> IntArray:
    return (values / step + np.copysign(_ROUNDING, values)).astype(np.int32)


def _in_blocks(rows: FloatArray, size: int) -> FloatArray:
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % size)]).reshape(len(rows), -1, size)


def _real_rows(frames: FloatArray) -> FloatArray:
    parts = [frames.real, frames.imag] if np.iscomplexobj(frames) else [frames]
    return np.concatenate([part - np.median(part) for part in parts])
