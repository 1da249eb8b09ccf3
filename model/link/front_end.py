"""The bit-true front end, and the quantisation that makes one."""

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray, join_parts, multiply_parts, split_parts
from sparserx.model.design import Filter, FrontEnd
from sparserx.model.design.arithmetic import (
    ROUNDING_NOISE,
    limits,
    overflows,
    round_shift,
    saturate,
)
from sparserx.model.link import Stage, Stream
from sparserx.model.status import Status

HEADROOM = 2
"""Words are scaled for this many times the training peak."""
_SPARE_TAP_BITS = 8
"""Taps this long can give up part of a bit without changing shape."""


class FilterStage(Stage):
    """Removes the baseline, filters, and rounds each of a few outputs to a word."""

    block = "sparserx.hdl.front_end:Compressor"

    def encode(self, stream: Stream) -> Stream:
        words, status = run_front_end(self.design.require_front_end(), stream.values)
        return Stream(words, stream.status | status)

    def decode(self, stream: Stream) -> Stream:
        """The words are the filter's outputs as they stand. Only a decoder can undo the filter."""
        return stream

    @property
    def noise(self) -> float:
        return self.design.signal.parts * ROUNDING_NOISE


def run_front_end(front_end: FrontEnd, codes: IntArray) -> tuple[IntArray, IntArray]:
    """(frames, outputs, parts) words and each `Status`, from (frames, samples, parts) codes."""
    sums = multiply_parts(front_end.table, codes - front_end.offset)
    words = round_shift(sums, front_end.shift)
    saturated = overflows(words, front_end.output_bits).any(axis=(1, 2))
    if saturated.any():
        words = saturate(words, front_end.output_bits)
    return words, saturated * int(Status.SATURATED)


def quantise_front_end(
    original: Filter,
    frames: FloatArray,
    *,
    offset: IntArray,
    input_bits: int,
    tap_bits: int,
    output_bits: int,
) -> FrontEnd:
    """Round a filter's taps, and scale its outputs for (frames, samples) offset-free codes."""
    parts = split_parts(original.taps.astype(complex if len(offset) == 2 else float))
    if tap_bits == 1:
        gain, taps = 1 / abs(parts).mean(), np.where(parts < 0, -1, 1)
    else:
        gain = limits(tap_bits)[1] / abs(parts).max()
        taps = np.rint(parts * gain).astype(np.int64)
    peak = abs(split_parts(frames @ join_parts(taps)[original.tap_index].T)).max()
    excess = max(HEADROOM * peak / limits(output_bits)[1], 1)
    shift = int(np.ceil(np.log2(excess)))
    if tap_bits >= _SPARE_TAP_BITS and shift > 0:
        # A shift alone would leave up to half of the word unused. Smaller taps and one shift
        # fewer fill it, and cost nothing, since decoders know the rounded taps.
        shift -= 1
        gain *= 2**shift / excess
        taps = np.rint(parts * gain).astype(np.int64)
    return FrontEnd(
        filter=original.replace(taps=original.taps * gain / 2**shift),
        taps=taps,
        offset=offset,
        input_bits=input_bits,
        tap_bits=tap_bits,
        output_bits=output_bits,
        shift=shift,
    )
