"""The codecs that an engineer would use instead, as bits a frame against waveform error.

Each has one step for all frames, is tuned on the frames that it is scored on, and pays for no
header or padding, so its figures favour it. I and Q are coded apart.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Literal

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.levels import spread_out

STOCK = ("block floating point", "Rice", "MDCT with Rice")
"""The codecs that instruments ship with. The context coder is what an expert would build."""
CONTEXT = "context coder"
HOPS = (4, 8, 16, 32, 64)

Code = Callable[[float], tuple[float, float]]
"""From a step to the bits and the squared error."""
Setting = tuple[str, Callable[[FloatArray, FloatArray], Code]]
"""A codec's name, and how to make one of its settings from training rows and rows to code."""

_HALF_OCTAVE_DB = 10 * np.log10(2)
_BLOCKS = (4, 8, 16, 32)
_ROUNDING = 0.42
"""A little under a half, which widens the cell of zero and needs fewer bits for one error."""
_QUICK_VALUES = 20_000
_CLOSE = 1.06
"""A setting is dropped if, on that many values, it always needs this many times another's bits."""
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


def curves(
    train: FloatArray,
    test: FloatArray,
    errors_db: FloatArray,
    codecs: Collection[str] = (*STOCK, CONTEXT),
) -> dict[str, FloatArray]:
    """The fewest bits a frame with which each codec reaches each error on (frames, samples) `test`.

    Only the context coder learns from `train`. Frames of under 8 samples get no MDCT.

        curves(train, test, np.array([-20.0, -30.0]))["Rice"]
    """
    seen, rows = _real_rows(train), _real_rows(test)
    few = spread_out(rows, max(_QUICK_VALUES // rows.shape[1], 48))
    settings = [setting for setting in _settings(rows.shape[1]) if setting[0] in codecs]
    if len(few) < len(rows) / 2:
        settings = _promising(settings, few, rows, errors_db)
    best: dict[str, FloatArray] = {}
    for name, prepare in settings:
        needed = _needed(prepare(seen, rows), rows, errors_db) / len(test)
        best[name] = np.minimum(needed, best.get(name, np.inf))
    return {name: best[name] for name in codecs if name in best}


def _promising(
    settings: list[Setting], few: FloatArray, rows: FloatArray, errors_db: FloatArray
) -> list[Setting]:
    """Those that come close to their codec's best on a few rows, at some error."""
    # The same absolute errors as on all the rows, however loud these few are.
    errors_db = errors_db + 10 * np.log10(_power(rows) / _power(few))
    needed = [_needed(prepare(few, few), few, errors_db, 1) for _, prepare in settings]
    names = np.array([name for name, _ in settings])
    return [
        setting
        for setting, bits in zip(settings, needed, strict=True)
        if (bits <= _CLOSE * np.array(needed)[names == setting[0]].min(axis=0)).any()
    ]


def _needed(
    code: Code, rows: FloatArray, errors_db: FloatArray, octaves: float = 0.5
) -> FloatArray:
    """The bits of all the rows at each error, from steps that lie `octaves` apart."""
    power = _power(rows)
    # An error is never far above a step squared over 12, so this step is fine enough.
    step = np.sqrt(power) * 2 ** (np.floor(errors_db.min() / _HALF_OCTAVE_DB) / 2 + 1.5)
    bits: list[float] = []
    reached_db: list[float] = []
    peak = np.sqrt(2 * HOPS[-1]) * 2 * abs(rows).max()
    while not bits or (reached_db[-1] < errors_db.max() and step < peak):
        length, lost = code(step)
        bits.append(length)
        reached_db.append(10 * np.log10(lost / rows.size / power + 1e-30))
        step *= 2**octaves
    return bits_at(np.array(bits), np.array(reached_db), errors_db)


def _power(rows: FloatArray) -> float:
    return max(float((rows**2).mean()), 1e-30)


def bits_at(bits: FloatArray, errors_db: FloatArray, wanted_db: FloatArray) -> FloatArray:
    """Read a curve at other errors. An error below its best takes infinitely many bits."""
    order = np.argsort(errors_db)
    return np.expm1(np.interp(wanted_db, errors_db[order], np.log1p(bits[order]), left=np.inf))


def _settings(samples: int) -> Iterator[Setting]:
    yield STOCK[0], lambda _, rows: partial(_stock, _block_float, rows)
    for order in range(3):
        yield STOCK[1], partial(_differences, order)
    for hop in (hop for hop in HOPS if 2 * hop <= samples):
        yield STOCK[2], partial(_transformed, hop, "C")
        yield STOCK[2], partial(_transformed, hop, "F")
        yield CONTEXT, partial(_in_context, hop)


def _differences(order: int, _: FloatArray, rows: FloatArray) -> Code:
    """Rice on the words themselves, or on their first or second differences."""
    start = np.zeros((len(rows), order), np.int32)
    return partial(_stock, lambda words: _rice(np.diff(np.c_[start, words], order)), rows)


def _transformed(hop: int, order: Literal["C", "F"], _: FloatArray, rows: FloatArray) -> Code:
    """Rice on the MDCT's words, block by block or band by band."""
    return partial(_stock, _rice, mdct(rows, hop).reshape(len(rows), -1, order=order))


def _in_context(hop: int, seen: FloatArray, rows: FloatArray) -> Code:
    return partial(context_code, mdct(seen, hop), mdct(rows, hop))


def _stock(
    length: Callable[[IntArray], float], values: FloatArray, step: float
) -> tuple[float, float]:
    words = _words(values, step)
    return length(words), float(((values - step * words) ** 2).sum())


def _block_float(words: IntArray) -> float:
    """Each block has a 3-bit exponent, and words just long enough for its peak."""
    peaks = {size: _in_blocks(abs(words), size).max(axis=2) for size in _BLOCKS}
    return min((3 + size * np.frexp(2 * peak)[1]).sum() for size, peak in peaks.items())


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
