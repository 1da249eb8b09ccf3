"""The host decoder of a `coded` design: a small network, then the inverse filter bank.

The network may move a word only within its own step. So whatever it has learned, it can neither
invent an echo nor remove one that the words hold.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray, split_parts
from sparserx.model.compiled import njit
from sparserx.model.decoders import Decoded, Decoder
from sparserx.model.design.codec import CELL, HEADER, Codec
from sparserx.model.link.bank import removed

_LANES = 4
"""The convolution takes this many inputs and outputs at a time. Zeros make up the numbers."""
_COLUMNS = 700
"""Blocks that are decoded together, so that a layer stays in the processor's cache."""


class CodedDecoder(Decoder):
    """Rebuilds the waveforms first. Its dense echoes give them again in the pulse's band."""

    def solve(self, z: FloatArray) -> Decoded:
        return self.decode(split_parts(z))

    def decode(self, words: IntArray) -> Decoded:
        signal, decoded = self.design.signal, self.decode_waveforms(words)
        rebuilt = decoded.waveforms(signal)
        # The front end's own baseline is a rough one, and it leaves padding of any other length.
        if signal.background:
            levelled = signal.echoes_only(rebuilt)
        else:
            levelled = rebuilt - self._synthesiser.background(words)
        return replace(decoded, echoes=signal.deconvolved(levelled))

    def decode_waveforms(self, words: IntArray) -> Decoded:
        rebuilt, steps = self._synthesiser(words), self.design.require_codec().steps(words)
        return self.checked(Decoded.of(rebuilt[:, :0], rebuilt=rebuilt, steps=steps))

    def rebuild(self, words: IntArray) -> FloatArray:
        return self._synthesiser(words)

    @cached_property
    def _synthesiser(self) -> "Synthesiser":
        return Synthesiser(self.design.require_codec())


class Synthesiser:
    """Turns (frames, outputs, parts) rows into (frames, samples) offset-free codes.

    With `network=False` it leaves the words as they are, which shows what the network gains.
    """

    def __init__(self, codec: Codec, *, network: bool = True) -> None:
        self._bank, self._level = codec.bank, codec.synthesis.level
        bands, (first, *later) = codec.bank.bands, codec.synthesis.layers
        inputs = [bands, *(layer.shape[1] for layer in codec.synthesis.layers)]
        matrices = zip([first, *later, codec.synthesis.taps], inputs, strict=True)
        self._matrices = tuple(_in_lanes(matrix, count) for matrix, count in matrices)
        self._cell = np.float32(CELL if network else 0)

    def __call__(self, rows: IntArray) -> FloatArray:
        return self.signal(rows) + self.background(rows)

    def signal(self, rows: IntArray) -> FloatArray:
        """What the words hold."""
        bank, frames = self._bank, len(rows)
        blocks = rows[:, HEADER:].astype(np.float32).reshape(frames, bank.blocks, bank.bands)
        scales = np.nan_to_num(bank.steps_of(rows), posinf=0).astype(np.float32)
        _synthesise(blocks, scales, self._matrices, self._cell)
        values = blocks.reshape(frames, bank.blocks * bank.stride, bank.parts)
        return _joined(values[:, : bank.samples])

    def background(self, rows: IntArray) -> FloatArray:
        """What the front end took away first: each frame's baseline, and the padding's fill."""
        values = removed(self._bank, rows[:, 1])
        values[:, : self._bank.samples - self._bank.padding] += self._level.astype(np.float32)
        return _joined(values)


def _joined(values: FloatArray) -> FloatArray:
    return (values.view(np.complex64) if values.shape[2] == 2 else values)[..., 0]


def _in_lanes(matrix: FloatArray, inputs: int) -> FloatArray:
    """Each group of `inputs` rows, and the columns, padded to a multiple of `_LANES`."""
    groups = matrix.reshape(-1, inputs, matrix.shape[1])
    padded = np.pad(groups, [(0, 0), (0, -inputs % _LANES), (0, -matrix.shape[1] % _LANES)])
    return padded.reshape(-1, padded.shape[2]).astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _convolve(x: FloatArray, inputs: int, weights: FloatArray, y: FloatArray, count: int) -> int:
    """`y[o, t] = sum of weights[k inputs + i, o] x[i, t + k]`. Returns half the width in blocks.

    Sixteen products for every four loads keep the vector units busy.
    """
    for o in range(0, weights.shape[1], _LANES):
        y[o : o + _LANES, :count] = 0
        y0, y1, y2, y3 = y[o], y[o + 1], y[o + 2], y[o + 3]
        for row in range(0, len(weights), _LANES):
            k, i = divmod(row, inputs)
            x0, x1, x2, x3 = x[i, k:], x[i + 1, k:], x[i + 2, k:], x[i + 3, k:]
            w0, w1, w2, w3 = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
            a0, a1, a2, a3 = w0[o], w1[o], w2[o], w3[o]
            b0, b1, b2, b3 = w0[o + 1], w1[o + 1], w2[o + 1], w3[o + 1]
            c0, c1, c2, c3 = w0[o + 2], w1[o + 2], w2[o + 2], w3[o + 2]
            d0, d1, d2, d3 = w0[o + 3], w1[o + 3], w2[o + 3], w3[o + 3]
            for t in range(count):
                v0, v1, v2, v3 = x0[t], x1[t], x2[t], x3[t]
                y0[t] += a0 * v0 + a1 * v1 + a2 * v2 + a3 * v3
                y1[t] += b0 * v0 + b1 * v1 + b2 * v2 + b3 * v3
                y2[t] += c0 * v0 + c1 * v1 + c2 * v2 + c3 * v3
                y3[t] += d0 * v0 + d1 * v1 + d2 * v2 + d3 * v3
    return len(weights) // inputs // 2


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _synthesise(
    blocks: FloatArray, scales: FloatArray, matrices: tuple[FloatArray, ...], cell: np.float32
) -> None:
    """Replace (frames, blocks, bands) words by samples, as docs/code.md defines them.

    Frames lie end to end in rows of one band each, with enough of their own wrapped ends between
    them for all the convolutions. Each convolution moves the origin left by half its width.
    """
    (frames, count, bands), one, zero = blocks.shape, np.float32(1), np.float32(0)
    lanes, hidden = matrices[-1].shape[1], matrices[0].shape[1]
    margin, inputs = 1, 3 * lanes
    for matrix in matrices:
        margin, inputs = margin + len(matrix) // inputs // 2, matrix.shape[1]
    pitch = count + 2 * margin
    group = max(_COLUMNS // pitch, 1)
    # Whole vectors, so that a frame's result does not depend on its place among the others.
    length = (group * pitch + 63) // 64 * 64
    shape = max(3 * lanes, hidden), length + (2 * margin + 63) // 64 * 64 + 16
    words, x = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    y = np.zeros(shape, np.float32)
    for first in range(0, frames, group):
        members = min(group, frames - first)
        for member in range(members):
            block = -margin % count
            for t in range(member * pitch, (member + 1) * pitch):
                for band in range(bands):
                    words[band, t] = blocks[first + member, block, band]
                block = block + 1 if block + 1 < count else 0

        level = y[0]
        level[:] = one
        for band in range(bands):
            before, now, after = words[band], words[band, 1:], words[band, 2:]
            for t in range(length):
                level[t] += (abs(before[t]) + abs(now[t]) + abs(after[t])) / np.float32(3 * bands)
        for band in range(lanes):
            now, scaled, signed, size = (
                words[band, 1:],
                x[band],
                x[lanes + band],
                x[2 * lanes + band],
            )
            for t in range(length):
                scaled[t], signed[t] = now[t] / level[t], now[t] / (one + abs(now[t]))
                size[t] = abs(signed[t])

        moved, inputs = 1, 3 * lanes
        for n in range(len(matrices) - 2):
            half, carried = _convolve(x, inputs, matrices[n], y, length), one if n else zero
            for unit in range(hidden):
                out, earlier = y[unit], x[unit, half:]
                for t in range(length):
                    out[t] = max(out[t], zero) + carried * earlier[t]
            x, y, moved, inputs = y, x, moved + half, hidden
        moved += _convolve(x, hidden, matrices[-2], y, length)
        for band in range(lanes):
            out, now = y[band], words[band, moved:]
            for t in range(length):
                out[t] = now[t] + cell * out[t] / np.sqrt(one + out[t] * out[t])
        _convolve(y, lanes, matrices[-1], x, length)

        for member in range(members):
            frame, scale = blocks[first + member], scales[first + member]
            for block in range(count):
                for band in range(bands):
                    frame[block, band] = scale * x[band, member * pitch + block]
