"""The `compress` step: the exact words that the front end sends for a capture."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparserx.flow.io import CodeReader, open_codes
from sparserx.flow.io.files import array_writer, check_output, replacing
from sparserx.flow.io.units import in_design_units
from sparserx.model.arrays import IntArray, join_parts
from sparserx.model.design import Design
from sparserx.model.errors import InputError
from sparserx.model.levels import NEAREST_RAIL, piled_extremes
from sparserx.model.link import Stream, pack, send
from sparserx.model.link.packets import DEFAULT_BYTES, MOST_BYTES, Content, Pulse, Source, gather
from sparserx.model.progress import Progress, silent

_SINGLE_BITS = 24
"""The longest word that single precision holds exactly."""


@dataclass(frozen=True)
class Compressed:
    """What `compress_file` wrote."""

    output: Path
    frames: int
    outputs: int
    output_bits: int
    bits_per_frame: float
    longest_frame_bits: int
    """The mean and the most that a frame takes on the link, in whole bytes. The mean has its
    share of any packet's overhead."""
    saturated_frames: int
    """Those with an output word at its limit, which the hardware flags too."""
    clipped_samples: int
    """Those at the limit of the design's ADC, or of the one that recorded them."""


def open_capture(
    design: Design,
    capture: Path | str | NDArray[Any],
    variable: str | None = None,
    time_axis: int | None = None,
) -> CodeReader:
    """Read traces with the design's own gate, code step and zero."""
    reader = open_codes(
        capture,
        design.adc,
        samples=design.signal.samples,
        parts=design.signal.parts,
        variable=variable,
        time_axis=time_axis,
        measurements=design.kind == "matrix",
    )
    return in_design_units(reader, design.signal) if design.adc.source else reader


def compress(design: Design, traces: NDArray[Any]) -> NDArray[Any]:
    """(frames, outputs) words from (frames, samples) traces, which may be gated already.

    The words are integers, or for I/Q complex numbers with whole parts. A coded design's row starts
    with the frame's level and its baseline. For a `[matrix]` design the traces are measurement
    vectors, and the words are the core's inputs.

    For example, `compress(design, np.load("traces.npy"))`.
    """
    reader = open_capture(design, np.atleast_2d(traces), time_axis=1)
    return np.concatenate([_numbers(design, send(design, codes)) for codes in reader.chunks()])


def compress_file(
    design: Design,
    capture: Path | str,
    output: Path | str,
    *,
    variable: str | None = None,
    time_axis: int | None = None,
    link: bool = False,
    channels: int = 1,
    packet_bytes: int = DEFAULT_BYTES,
    progress: Progress = silent,
) -> Compressed:
    """Like `compress`, from a capture to a file, a chunk at a time.

    `compress_file(design, "traces.mat", "z.bin")` writes the exact bytes that the front end sends,
    and with `"z.npy"`, the (frames, outputs) words. `variable` names the traces in a file of
    several arrays, and `time_axis` is the axis of their samples.

    With `link` the bytes go in packets of at most `packet_bytes`, or one pulse. A pulse is
    `channels` traces in a row.
    """
    output = Path(output)
    if output.suffix.lower() not in (".npy", ".bin"):
        raise InputError(
            f"end {output} in .npy for an array of words, or .bin for the link's bytes"
        )
    if link and output.suffix.lower() != ".bin":
        raise InputError(f"packets are bytes; end {output} in .bin, or leave out --link")
    if not link and (channels, packet_bytes) != (1, DEFAULT_BYTES):
        raise InputError("--channels and --packet-bytes describe packets; add --link")
    if not (1 <= channels <= 256 and 1 <= packet_bytes <= MOST_BYTES):
        raise InputError(f"packets take 1 to 256 channels, and a limit of 1 to {MOST_BYTES} bytes")
    check_output(output, Path(capture), *design.files)
    reader = open_capture(design, capture, variable, time_axis)
    tally = _Tally()

    def chunks() -> Iterator[tuple[Stream, Stream]]:
        for codes in reader.chunks():
            words = send(design, codes)
            tally.clipped += _clipped(design, codes)
            yield words, tally.add(pack(design, words))
            progress("Compressing", tally.frames, reader.frames)

    if output.suffix.lower() == ".npy":
        with array_writer(output, (design.outputs,), _word_type(design)) as append:
            for words, _ in chunks():
                append(_numbers(design, words))
    else:
        sent = (frames for _, frames in chunks())
        with replacing(output) as scratch, scratch.open("wb") as file:
            if link:
                source = Source.of(design, channels, Content.sent_by(design))
                pulses = _pulses(sent, channels, 1 if design.codec else design.outputs)
                packets = gather(source, pulses, packet_bytes)
                file.writelines(packet.encode() for packet in packets)
            else:
                file.writelines(b"".join(frames.values) for frames in sent)
            tally.total = file.tell()
    sizes = design.outputs, design.output_bits, 8 * tally.total / tally.frames, 8 * tally.longest
    return Compressed(output, tally.frames, *sizes, tally.saturated, tally.clipped)


@dataclass
class _Tally:
    frames: int = 0
    saturated: int = 0
    clipped: int = 0
    total: int = 0
    longest: int = 0
    """In bytes."""

    def add(self, sent: Stream) -> Stream:
        lengths = list(map(len, sent.values))
        self.frames += len(lengths)
        self.saturated += int(np.count_nonzero(sent.status))
        self.total, self.longest = self.total + sum(lengths), max(self.longest, *lengths)
        return sent


def _clipped(design: Design, codes: IntArray) -> int:
    """How many of some (frames, samples, parts) codes lie at a limit."""
    signal, (low, high) = design.signal, design.rails
    values = codes - design.offset
    if signal.background:
        values = values[~signal.background.missing(join_parts(values), 0)]
    # The capture's converter may have fewer codes than the design's.
    own = design.adc.source and piled_extremes(values, NEAREST_RAIL * signal.noise_rms)
    low, high = (max(low, own[0]), min(high, own[1])) if own else (low, high)
    return int(np.count_nonzero((values <= low) | (values >= high)))


def _word_type(design: Design) -> type:
    if design.signal.parts == 1:
        return np.int32
    return np.complex64 if design.output_bits <= _SINGLE_BITS else np.complex128


def _numbers(design: Design, words: Stream) -> NDArray[Any]:
    values = words.values
    return (join_parts(values) if values.shape[2] == 2 else values[..., 0]).astype(
        _word_type(design)
    )


def _pulses(chunks: Iterator[Stream], channels: int, beats: int) -> Iterator[Pulse]:
    """From frames of bytes. The channels take turns in each of a frame's `beats`."""
    frames = (
        pair for sent in chunks for pair in zip(sent.values, sent.status.tolist(), strict=True)
    )
    for number in count():
        if not (pulse := list(islice(frames, channels))):
            return
        if len(pulse) < channels:
            raise InputError(
                f"the capture's {number * channels + len(pulse):,} traces are no whole number of "
                f"pulses of {channels} channels; check --channels"
            )
        data, flags = zip(*pulse, strict=True)
        payload = b"".join(data)
        if channels > 1 and beats > 1:
            words = np.frombuffer(payload, np.uint8).reshape(channels, beats, -1)
            payload = words.swapaxes(0, 1).tobytes()
        yield Pulse(number, payload, flags)
