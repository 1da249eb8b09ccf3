"""The bit-true entropy coder: from a frame's flags and row of words to bytes, and back.

docs/code.md defines the code. The loops are compiled, and stay in this file so that numba's cache
notices every change to them.
"""

from typing import NamedTuple

import numpy as np

from sparserx.model.arrays import BoolArray, IntArray
from sparserx.model.compiled import njit
from sparserx.model.design.codec import (
    BASELINE_ROW,
    FLAGS_ROW,
    HEADER,
    LEANS,
    LEVEL_ROW,
    PROBABILITY_BITS,
    SCALES,
    WEIGHT_SHIFT,
    Codec,
)
from sparserx.model.link import Stage, Stream
from sparserx.model.link.wire import Bytes
from sparserx.model.status import TUSER_BITS, Status

_RANGE_BITS = 16
_MEAN_SHIFT = 32
"""One number holds a word's two sums: the mean above this bit, and the spread below it."""
_ENDING_BITS = 2
"""With two more bits than the range has shifted, any bytes that follow stay inside it."""


class _Tables(NamedTuple):
    """A `Codec`, as the compiled loops take it."""

    weights: IntArray
    """(2 * bands, lags): what a word of +1, and one of -1, adds to each later word's sums."""
    floors: IntArray
    """(words + lags,): the sums before any word."""
    starts: IntArray
    costs: IntArray
    edges: IntArray
    raw_bits: IntArray
    header: IntArray
    word_bits: int
    history_bits: int
    bands: int
    parts: int
    words: int
    levels: int


class Read(NamedTuple):
    """Frames read from bytes."""

    rows: IntArray
    """(frames, outputs, parts)."""
    status: IntArray
    ends: IntArray
    """(frames,): one past each code's last byte."""
    whole: BoolArray
    """False where the bytes are no code of this design. That frame's row means nothing."""


class CoderStage(Stage):
    """Gives each frame's code, a `bytes` that holds its flags and loses nothing of its row."""

    block = "sparserx.hdl.coded:CodedFrontEnd"
    gives = "bytes"

    def encode(self, stream: Stream) -> Stream:
        return Stream(encode_frames(self.design.require_codec(), *stream), stream.status)

    def decode(self, stream: Stream) -> Stream:
        """A frame whose bytes are not exactly one code is all zeros, and flagged as lost."""
        edges = np.cumsum([0, *map(len, stream.values)])
        octets = np.frombuffer(b"".join(stream.values), np.uint8)
        read = read_frames(self.design.require_codec(), octets, edges[:-1])
        lost = ~read.whole | (read.ends != edges[1:])
        read.rows[lost] = 0
        return Stream(read.rows, np.where(lost, Status.LOST, read.status) | stream.status)


def encode_frames(codec: Codec, rows: IntArray, status: IntArray) -> list[bytes]:
    """Each frame's code, from (frames, outputs, parts) rows and their flags."""
    # Rows that are not the bank's own may pass `most_bytes`, so allow for the worst.
    longest = (codec.words + 4) * (_RANGE_BITS + codec.coder.word_bits) // 8 + 2
    codes, lengths = np.empty((len(rows), longest), np.uint8), np.empty(len(rows), np.int64)
    _encode(_tables(codec), _flat(rows), _integers(status), codes, lengths)
    return [code[:n].tobytes() for code, n in zip(codes, lengths.tolist(), strict=True)]


def read_frames(codec: Codec, octets: Bytes, starts: IntArray) -> Read:
    """Decode a frame at each of `starts`, or where that is -1, at the end of a whole one before."""
    bank, frames = codec.bank, len(starts)
    rows = np.zeros((frames, HEADER + codec.words // bank.parts, bank.parts), np.int64)
    status, ends = np.zeros((2, frames), np.int64)
    whole = np.zeros(frames, bool)
    octets = np.asarray(octets).view()
    octets.flags.writeable = False
    _decode(_tables(codec), octets, _integers(starts), _flat(rows), status, ends, whole)
    return Read(rows, status, ends, whole)


def frame_costs(codec: Codec, rows: IntArray, status: IntArray) -> IntArray:
    """(frames,): the sum of `Coder.costs` over each frame's values."""
    return _measured(codec, rows, status)[0]


def symbol_counts(codec: Codec, rows: IntArray, status: IntArray) -> IntArray:
    """(tables, symbols): how often these frames use each symbol of each table."""
    return _measured(codec, rows, status)[1]


def _measured(codec: Codec, rows: IntArray, status: IntArray) -> tuple[IntArray, IntArray]:
    costs, counts = np.zeros(len(rows), np.int64), np.zeros(codec.coder.costs.shape, np.int64)
    _measure(_tables(codec), _flat(rows), _integers(status), costs, counts)
    return costs, counts


def _integers(values: IntArray) -> IntArray:
    """Always the same type of array, so that each loop is compiled only once."""
    return np.require(values, np.int64, ["C", "W"])


def _flat(rows: IntArray) -> IntArray:
    return _integers(rows.reshape(len(rows), rows.shape[1] * rows.shape[2]))


def _tables(codec: Codec) -> _Tables:
    coder = codec.coder
    bands, lags = coder.means.shape
    later = (np.arange(bands)[:, np.newaxis] + 1 + np.arange(lags)) % bands, np.arange(lags)
    means, scales = coder.means[later] << _MEAN_SHIFT, coder.scales[later]
    forward = np.stack([scales + means, scales - means], axis=1).reshape(-1, lags)
    weights = forward, np.resize(coder.floors, codec.words + lags)
    symbols = coder.starts, coder.costs, coder.edges, coder.raw_bits, np.array(codec.header_rows)
    sizes = coder.word_bits, coder.history_bits, bands, codec.bank.parts, codec.words
    return _Tables._make([*map(_integers, weights + symbols), *sizes, len(codec.bank.gains)])


@njit(inline="always")
def _bit_length(value: int) -> int:
    """Of a value from 1 to 2**53, read from its exponent as a float."""
    return int(np.float64(value).view(np.int64) >> 52) - 1022


@njit(inline="always")
def _wrapped(value: int, bits: int) -> int:
    return (value << (64 - bits)) >> (64 - bits)


@njit(inline="always")
def _folded(value: int) -> int:
    """0, -1, 1, -2 ... as 0, 1, 2, 3 ..."""
    return (value << 1) ^ (value >> 63)


@njit(inline="always")
def _unfolded(value: int) -> int:
    return (value >> 1) ^ -(value & 1)


@njit(inline="always")
def _symbol(value: int) -> int:
    if value < 8:
        return value
    length = _bit_length(value)
    return length + 6 if length > 5 else 2 * length + ((value >> (length - 2)) & 1)


@njit(inline="always")
def _context(sums: int) -> tuple[int, int, int]:
    """A word's table, its prediction, and 1 or -1 for the side on which the mean lies."""
    mean, spread = sums >> _MEAN_SHIFT, sums & ((1 << _MEAN_SHIFT) - 1)
    length = _bit_length(spread)
    scale = min(2 * length + (((2 * spread) >> (length - 1)) & 1), SCALES - 1)
    rest = _wrapped(mean, WEIGHT_SHIFT)
    lean = (rest ^ (rest >> 63)) >> 3
    return LEANS * scale + lean, (mean - rest) >> WEIGHT_SHIFT, 1 | (rest >> 63)


@njit(inline="always")
def _spread_forward(weights: IntArray, sums: IntArray, n: int, band: int, word: int) -> None:
    """Add word `n` to the sums of the words after it. Most words are 0, and need not be."""
    side, size = np.uint64(2 * band + (word < 0)), abs(word)
    for lag in range(weights.shape[1]):
        sums[np.uint64(n + 1 + lag)] += size * weights[side, np.uint64(lag)]


@njit(cache=True, nogil=True)
def _values(t: _Tables, row: IntArray, status: int, tables: IntArray, values: IntArray) -> None:
    """The table and the unsigned value of everything that a frame's code holds, in order."""
    weights, header, high = t.weights, t.header, (1 << (t.history_bits - 1)) - 1
    for n, table in enumerate(header):
        tables[n] = table
        if table >= BASELINE_ROW:
            values[n] = _folded(row[t.parts + table - BASELINE_ROW])
        else:
            values[n] = status if table == FLAGS_ROW else row[0]
    words, tables, values = row[HEADER * t.parts :], tables[len(header) :], values[len(header) :]
    sums, word_bits = t.floors.copy(), t.word_bits
    for n, word in enumerate(words):
        if word:
            _spread_forward(weights, sums, n, n % t.bands, min(max(word, -high - 1), high))
    for n in range(len(words)):
        tables[n], guess, side = _context(sums[n])
        values[n] = _folded(_wrapped(side * (guess - words[n]), word_bits))


@njit(cache=True, nogil=True)
def _measure(
    t: _Tables, rows: IntArray, status: IntArray, costs: IntArray, counts: IntArray
) -> None:
    tables = np.empty(len(t.header) + t.words, np.int64)
    values = np.empty_like(tables)
    for frame in range(len(rows)):
        _values(t, rows[frame], status[frame], tables, values)
        for n in range(len(values)):
            symbol = _symbol(values[n])
            costs[frame] += t.costs[tables[n], symbol]
            counts[tables[n], symbol] += 1


@njit(cache=True, nogil=True)
def _encode(t: _Tables, rows: IntArray, status: IntArray, codes: Bytes, lengths: IntArray) -> None:
    tables = np.empty(len(t.header) + t.words, np.int64)
    values = np.empty_like(tables)
    digits = np.empty(codes.shape[1], np.int64)
    starts, edges, raw_bits = t.starts, t.edges, t.raw_bits
    for frame in range(len(rows)):
        _values(t, rows[frame], status[frame], tables, values)
        # `low` holds `held` bits above the range's. Carries into `digits` are settled at the end.
        low, width, held, count = 0, (1 << _RANGE_BITS) - 1, 0, 0
        for n in range(len(values)):
            symbol = _symbol(values[n])
            start, stop, raw = starts[tables[n], symbol], starts[tables[n], symbol + 1], 0
            low += (width * start) >> PROBABILITY_BITS
            width = (width * (stop - start)) >> PROBABILITY_BITS
            if width < 1 << (_RANGE_BITS - 1) or symbol >= 8:
                shift, raw = _RANGE_BITS - _bit_length(width), raw_bits[symbol]
                width <<= shift
                low, held = low << shift, held + shift
                while held >= 8:
                    held -= 8
                    digits[count], count = low >> (_RANGE_BITS + held), count + 1
                    low &= (1 << (_RANGE_BITS + held)) - 1
                low, held = (low << raw) + (values[n] - edges[symbol]) * width, held + raw
                while held >= 8:
                    held -= 8
                    digits[count], count = low >> (_RANGE_BITS + held), count + 1
                    low &= (1 << (_RANGE_BITS + held)) - 1
        last = (held + _ENDING_BITS + 7) // 8
        digits[count : count + last] = 0
        count += last
        carry = -(-low >> (_RANGE_BITS + held - 8 * last))
        for n in range(count - 1, -1, -1):
            carry += digits[n]
            codes[frame, n], carry = carry & 255, carry >> 8
        lengths[frame] = count


@njit(cache=True, nogil=True)
def _decode(
    t: _Tables,
    octets: Bytes,
    firsts: IntArray,
    rows: IntArray,
    status: IntArray,
    ends: IntArray,
    whole: BoolArray,
) -> None:
    weights, header, high = t.weights, t.header, (1 << (t.history_bits - 1)) - 1
    starts, edges, raw_bits = t.starts, t.edges, t.raw_bits
    end = 0
    for frame in range(len(firsts)):
        at = firsts[frame] if firsts[frame] >= 0 else end
        if at >= len(octets) or (firsts[frame] < 0 and frame and not whole[frame - 1]):
            continue
        # `code` is the bytes read so far less the interval's start, with `spare` bits read ahead.
        code, spare, width, read, valid = 0, -_RANGE_BITS, (1 << _RANGE_BITS) - 1, 0, True
        sums, guess, side = t.floors.copy(), 0, 1
        for n in range(-len(header), t.words):
            while spare < 39:
                byte = octets[at + read] if at + read < len(octets) else 0
                code, spare, read = (code << 8) | byte, spare + 8, read + 1
            if n < 0:
                table = header[n]
            else:
                table, guess, side = _context(sums[n])
            symbol, start, stop, top = 0, 0, starts[table, 1], code >> spare
            while top >= (width * stop) >> PROBABILITY_BITS and symbol + 1 < len(raw_bits):
                symbol += 1
                start, stop = stop, starts[table, symbol + 1]
            code -= ((width * start) >> PROBABILITY_BITS) << spare
            width = (width * (stop - start)) >> PROBABILITY_BITS
            if code >> spare >= width:
                valid = False
                break
            if width < 1 << (_RANGE_BITS - 1):
                shift = _RANGE_BITS - _bit_length(width)
                width, spare = width << shift, spare - shift
            value = symbol
            if symbol >= 8:
                spare -= raw_bits[symbol]
                raw = (code >> spare) // width
                code, value = code - ((raw * width) << spare), edges[symbol] + raw
            if n >= 0:
                word = _wrapped(guess - side * _unfolded(value), t.word_bits)
                rows[frame, HEADER * t.parts + n] = word
                if word:
                    _spread_forward(weights, sums, n, n % t.bands, min(max(word, -high - 1), high))
            elif table == FLAGS_ROW:
                status[frame] = value
            elif table == LEVEL_ROW:
                rows[frame, 0] = value
            else:
                rows[frame, t.parts + table - BASELINE_ROW] = _unfolded(value)
        length = (8 * read - spare - _RANGE_BITS + _ENDING_BITS + 7) // 8
        # A true code is the least number of its length that lies in the interval.
        beyond = 0
        for n in range(length, read):
            beyond = (beyond << 8) | (octets[at + n] if at + n < len(octets) else 0)
        end = at + length
        valid &= end <= len(octets) and 0 <= code - beyond < 1 << (8 * (read - length))
        valid &= status[frame] < 1 << TUSER_BITS and rows[frame, 0] < t.levels
        ends[frame], whole[frame] = end, valid
