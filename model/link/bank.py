"""The bit-true filter bank of a `coded` design: baseline, filters, and each frame's step."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparserx.model.arrays import FloatArray, IntArray, exact_carrier
from sparserx.model.design.arithmetic import ROUNDING_NOISE, round_shift, saturate
from sparserx.model.design.codec import FINE_BITS, GAIN_SHIFT, HEADER, Bank, Baseline, Codec
from sparserx.model.link import Stage, Stream
from sparserx.model.link.coder import frame_costs

_BLOCK_VALUES = 1 << 16
"""Frames go through in blocks that stay in the processor's cache."""


class BankStage(Stage):
    """Gives each frame's row: its level, its baseline, and then its words, block by block."""

    block = "sparserx.hdl.coded:CodedFrontEnd"

    def encode(self, stream: Stream) -> Stream:
        return Stream(coded_rows(self.design.require_codec(), *stream), stream.status)

    def decode(self, stream: Stream) -> Stream:
        """A row stands as it is. Only a decoder can undo the filters."""
        return stream

    @property
    def noise(self) -> float:
        return self.design.signal.parts * ROUNDING_NOISE


def coded_rows(codec: Codec, codes: IntArray, status: IntArray) -> IntArray:
    """(frames, outputs, parts) rows from (frames, samples, parts) codes. Flags take some budget."""
    bank, size = codec.bank, max(_BLOCK_VALUES // codec.words, 1)
    result = np.empty((len(codes), HEADER + bank.blocks * bank.stride, bank.parts), np.int64)
    for some in (slice(first, first + size) for first in range(0, len(codes), size)):
        values, own = filter_inputs(bank, codes[some])
        fine = filtered(bank, values)
        result[some] = rows(bank, fine, _finest_levels(codec, fine, own, status[some]), own)
    return result


def unrounded_rows(bank: Bank, codes: IntArray) -> FloatArray:
    """The rows at the finest step before any rounding, which show what the filters alone lose."""
    values, own = filter_inputs(bank, codes)
    exact = rows(bank, 0 * values, np.zeros(len(codes), np.int64), own).astype(float)
    sums = filtered(bank.replace(shift=0), values)
    exact[:, HEADER:] = sums.reshape(exact[:, HEADER:].shape) / 2 ** (bank.shift + FINE_BITS)
    return exact


def baselines(baseline: Baseline, values: IntArray) -> IntArray:
    """(frames, parts) baseline words, from (frames, samples, parts) offset-free codes."""
    frames, samples, parts = values.shape
    whole = values[:, : samples - samples % baseline.window].transpose(0, 2, 1)
    windows = whole.reshape(frames, parts, samples // baseline.window, baseline.window)
    flattest = np.ptp(windows, axis=3).argmin(axis=2)[..., np.newaxis]
    sums = np.take_along_axis(windows.sum(axis=3), flattest, axis=2)[..., 0]
    return saturate(round_shift(sums, baseline.sum_shift), baseline.bits)


def removed(bank: Bank, own: IntArray) -> FloatArray:
    """(frames, samples, parts): what is taken from offset-free codes, given their baselines."""
    level = np.empty((len(own), bank.samples, bank.parts), np.float32)
    level[:] = own[:, np.newaxis] * 2.0 ** (bank.baseline.shift if bank.baseline else 0)
    level[:, bank.samples - bank.padding :] = bank.fill - bank.offset
    return level


def filter_inputs(bank: Bank, codes: IntArray) -> tuple[IntArray, IntArray]:
    """The filters' (frames, blocks, bands) inputs and the (frames, parts) baseline words."""
    live, fraction = bank.samples - bank.padding, bank.fraction_bits
    values = np.zeros((len(codes), bank.blocks * bank.stride, bank.parts), np.int64)
    values[:, :live] = codes[:, :live] - bank.offset
    values[:, live : bank.samples] = codes[:, live:] - bank.fill
    own = np.zeros((len(codes), bank.parts), np.int64)
    if bank.baseline:
        own = baselines(bank.baseline, values[:, :live])
        values <<= fraction
        values[:, :live] -= own[:, np.newaxis] << (bank.baseline.shift + fraction)
    return values.reshape(len(codes), bank.blocks, bank.bands), own


def filtered(bank: Bank, values: IntArray) -> IntArray:
    """(frames, blocks, bands) outputs of the filters, in `2**-FINE_BITS` of the finest step."""
    around = np.arange(bank.blocks + bank.span - 1) - bank.span // 2
    carrier = exact_carrier(bank.sum_peak)
    wrapped = values.astype(carrier).take(around, axis=1, mode="wrap").reshape(len(values), -1)
    windows = sliding_window_view(wrapped, bank.taps.shape[1], axis=1)[:, :: bank.bands]
    sums = windows.reshape(-1, bank.taps.shape[1]) @ bank.taps.T.astype(carrier)
    return round_shift(sums.astype(np.int64), bank.shift).reshape(values.shape)


def rows(bank: Bank, fine: IntArray, levels: IntArray, own: IntArray) -> IntArray:
    """(frames, outputs, parts) rows, from the filters' outputs and each frame's level."""
    sizes = abs(fine) * bank.gains[levels, np.newaxis, np.newaxis]
    words = np.sign(fine) * ((sizes + (bank.rounding << GAIN_SHIFT)) >> (GAIN_SHIFT + FINE_BITS))
    header = np.zeros((len(fine), HEADER, bank.parts), np.int64)
    header[:, 0, 0], header[:, 1] = levels, own
    body = words.reshape(len(fine), bank.blocks * bank.stride, bank.parts)
    return np.concatenate([header, body], axis=1)


def _finest_levels(codec: Codec, fine: IntArray, own: IntArray, status: IntArray) -> IntArray:
    """Bisect for each frame's level. The last always fits, since all its words are 0."""
    low, count = np.zeros(len(fine), np.int64), len(codec.bank.gains)
    while count := count // 2:
        tried = rows(codec.bank, fine, low + count - 1, own)
        low += count * (frame_costs(codec, tried, status) >= codec.coder.cost_limit)
    return low
