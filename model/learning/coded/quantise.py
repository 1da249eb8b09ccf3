"""From a trained codec to the integers of a `Codec`, with tables counted on its real words."""

from dataclasses import dataclass

import numpy as np
import torch

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design.arithmetic import limits, signed_bits
from sparserx.model.design.codec import (
    BASELINE_ROW,
    COST_SHIFT,
    FINE_BITS,
    FLAGS_ROW,
    GAIN_SHIFT,
    HEADER,
    LEANS,
    LEVEL_ROW,
    MAX_WORD_BITS,
    PROBABILITY_BITS,
    SCALE_BITS,
    SCALES,
    Bank,
    Codec,
    Coder,
    Synthesis,
    symbol_edges,
)
from sparserx.model.errors import CheckError
from sparserx.model.learning.coded.network import ROUNDING, FloatCodec
from sparserx.model.link.bank import coded_rows, filter_inputs, filtered
from sparserx.model.link.coder import encode_frames, symbol_counts

_TOTAL = 1 << PROBABILITY_BITS
_PRIOR_WORDS = 20
"""A table's smooth starting shape counts as much as this many words."""
_FLAGGED = 0.01
"""The share of frames that the table of flags expects to have any."""
_BEAT_BITS, _BEAT_PRICE = 16, 1.02
"""Words of at most two bytes give the hardware a fixed rate. That may cost this many more bits."""
_LEAST_STRETCH = 12
"""Below this, too many of the spread's weights would round to 0."""
_INVERSE_SPAN = 12
"""The host's inverse covers this many more blocks than the filters."""


@dataclass(frozen=True)
class Trained:
    """A float codec, whose input was the output of `plain` in units of `unit` ADC codes."""

    network: FloatCodec
    plain: Bank
    unit: float

    def bank(self, tap_bits: int, steps: FloatArray) -> Bank:
        """With a level for each step, as multiples of the trained one, the finest first."""
        taps = self.network.taps.detach().double().numpy().T / (self.unit * steps[0])
        gains = np.rint(2**GAIN_SHIFT * steps[0] / steps).astype(np.int64)
        return with_taps(self.plain, taps, tap_bits).replace(gains=gains, rounding=ROUNDING)

    def taps(self, bank: Bank, finest: float) -> torch.Tensor:
        """A bank's rounded taps, as the network would hold them."""
        return torch.tensor(bank.real_taps.T * self.unit * finest, dtype=torch.float32)

    @torch.no_grad()
    def codec(self, bank: Bank, codes: IntArray, most_bytes: int | None = None) -> Codec:
        """Its tables are counted on (frames, samples, parts) codes."""
        network = self.network
        means = network.mean_words().numpy().T
        scales, floors = network.scales.numpy().T, network.log_floors.exp().numpy()
        # Only the ratios of these matter, since the tables are counted afterwards.
        stretch = (2**SCALE_BITS - 1) / max(np.quantile(scales, 0.97), 0.25)
        # Loud words must not all fall beyond the widest table.
        words = abs(filtered(bank, filter_inputs(bank, codes[:200])[0])) >> FINE_BITS
        loud = np.quantile(words[words > 0], 0.97) if words.any() else 1
        stretch = min(stretch, max(2 ** (SCALES / 2) / loud, _LEAST_STRETCH))
        spreads = 2 ** (np.arange(SCALES).repeat(LEANS)[:, np.newaxis] / 2 - 0.75) / stretch
        edges = symbol_edges(bank.word_bits)
        beyond = network.tail(torch.tensor(edges / 2 + 0.25 * (edges == 1)), torch.tensor(spreads))
        coder = Coder(
            word_bits=bank.word_bits,
            history_bits=min(bank.word_bits, 16),
            means=means.astype(np.int64),
            scales=np.rint(scales * stretch).clip(0, 2**SCALE_BITS - 1).astype(np.int64),
            floors=np.rint(floors * stretch).clip(1, 4095).astype(np.int64),
            frequencies=_frequencies(_with_header(-np.diff(beyond.numpy()), edges), 1),
            most_bytes=most_bytes,
        )
        inverse = network.inverse(torch.tensor(bank.real_taps.T).contiguous(), _INVERSE_SPAN)
        synthesis = Synthesis(
            layers=tuple(_short(layer.numpy()) for layer in network.layers),
            taps=_short(inverse.numpy()),
            level=np.zeros(bank.parts),
        )
        return counted(bank, coder, synthesis, codes)


def with_taps(bank: Bank, taps: FloatArray, tap_bits: int) -> Bank:
    """A bank with these (bands, span * bands) taps, from ADC codes to steps, rounded."""
    fine = taps * 2.0 ** (FINE_BITS - bank.fraction_bits)
    shift = int(np.floor(np.log2(limits(tap_bits)[1] / abs(fine).max())))
    if shift < 0:
        raise CheckError(f"so fine a step needs taps of over {tap_bits} bits; ask for more error")
    rounded = np.rint(fine * 2**shift).astype(np.int64)
    bank = bank.replace(taps=rounded, tap_bits=tap_bits, shift=shift)
    if bank.word_bits > MAX_WORD_BITS:
        raise CheckError(
            f"so fine a step needs words of over {MAX_WORD_BITS} bits; ask for more error"
        )
    return bank


def counted(bank: Bank, coder: Coder, synthesis: Synthesis, codes: IntArray) -> Codec:
    """A codec whose tables suit these codes. The coder's own tables are the starting shape.

    Under a budget the tables decide the levels, and the levels the tables, so it counts twice.
    """
    prior, flags = coder.frequencies / _TOTAL, np.zeros(len(codes), np.int64)
    for _ in range(2 if coder.most_bytes else 1):
        codec = Codec.model_construct(bank=bank, coder=coder, synthesis=synthesis)
        rows = coded_rows(codec, codes, flags)
        peak = np.quantile(abs(rows[:, HEADER:]).max(axis=(1, 2)), 0.99)
        coder = coder.replace(history_bits=min(max(signed_bits(peak), 4), 16))
        counts = symbol_counts(codec.model_copy(update={"coder": coder}), rows, flags)
        shares = counts + _PRIOR_WORDS * prior
        shares[FLAGS_ROW] = prior[FLAGS_ROW]
        free = coder.replace(frequencies=_frequencies(shares, 1))
        # A symbol of frequency f costs just over 15 - log2(f) bits, and then its raw bits.
        least = np.where(coder.raw_bits, 2 ** (coder.raw_bits - 1.0) + 2, 1)
        coder = free
        if least.sum() < _TOTAL / 2:
            steady = free.replace(frequencies=_frequencies(shares, least))
            affordable = (counts * steady.costs).sum() <= _BEAT_PRICE * (counts * free.costs).sum()
            if (
                affordable
                and not coder.most_bytes
                and steady.costs.max() <= _BEAT_BITS << COST_SHIFT
            ):
                coder = steady
    codec = Codec.model_construct(bank=bank, coder=coder, synthesis=synthesis)
    if coder.most_bytes and codec.silent_cost >= coder.cost_limit:
        least_bits = 8 * ((codec.silent_cost >> COST_SHIFT) // 8 + 2)
        raise CheckError(f"a coded frame needs at least {least_bits} bits; raise compression.bits")
    lengths = map(len, encode_frames(codec, coded_rows(codec, codes, flags), flags))
    mean_bits = round(8 * sum(lengths) / len(codes), 1)
    return Codec(bank=bank, coder=coder, synthesis=synthesis, mean_bits=mean_bits)


def _with_header(shares: FloatArray, edges: IntArray) -> FloatArray:
    """The header's tables expect no flags, any level, and a baseline of any size."""
    shares[FLAGS_ROW] = np.where(edges[:-1] == 0, 1, _FLAGGED / 10 * (edges[:-1] < 16))
    shares[LEVEL_ROW] = np.diff(edges.clip(max=64))
    shares[BASELINE_ROW : BASELINE_ROW + 2] = 1
    return shares


def _frequencies(shares: FloatArray, least: FloatArray | int) -> IntArray:
    """Rows that sum to the coder's total, in these proportions but with no symbol below `least`."""
    shares = shares + 1e-30
    wanted = shares / shares.sum(axis=1, keepdims=True) * _TOTAL
    lifted = np.maximum(wanted, least)
    spare = lifted - least
    excess = lifted.sum(axis=1, keepdims=True) - _TOTAL
    exact = lifted - spare * excess / spare.sum(axis=1, keepdims=True)
    frequencies = np.maximum(np.rint(exact), least).astype(np.int64)
    frequencies[np.arange(len(shares)), spare.argmax(axis=1)] += _TOTAL - frequencies.sum(axis=1)
    return frequencies


def _short(values: FloatArray) -> FloatArray:
    """With the digits of single precision, which keeps the design's file small."""
    return values.astype(np.float32).astype(str).astype(float)
