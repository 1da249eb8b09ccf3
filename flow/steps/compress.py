"""The `compress` step: the exact words that the front end sends for a capture."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparserx.flow.io import CodeReader, open_codes
from sparserx.flow.io.files import array_writer, check_output, replacing
from sparserx.flow.io.units import in_design_units
from sparserx.model import link
from sparserx.model.arrays import IntArray, join_parts
from sparserx.model.design import Design
from sparserx.model.errors import InputError
from sparserx.model.levels import NEAREST_RAIL, piled_extremes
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
    """The mean and the most that a frame takes on the link, in whole bytes."""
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
    return np.concatenate([_numbers(design, link.send(design, codes)) for codes in reader.chunks()])


def compress_file(
    design: Design,
    capture: Path | str,
    output: Path | str,
    *,
    variable: str | None = None,
    time_axis: int | None = None,
    progress: Progress = silent,
) -> Compressed:
    """Like `compress`, from a capture to a file, a chunk at a time.

    `compress_file(design, "traces.mat", "z.bin")` writes the exact bytes that the front end sends,
    and with `"z.npy"`, the (frames, outputs) words. `variable` names the traces in a file of
    several arrays, and `time_axis` is the axis of their samples.
    """
    output = Path(output)
    if output.suffix.lower() not in (".npy", ".bin"):
        raise InputError(
            f"end {output} in .npy for an array of words, or .bin for the link's bytes"
        )
    check_output(output, Path(capture), *design.files)
    reader = open_capture(design, capture, variable, time_axis)
    frames = saturated = clipped = total = longest = 0
    with _writer(design, output) as write:
        for codes in reader.chunks():
            words = link.send(design, codes)
            lengths = write(words)
            clipped += _clipped(design, codes)
            frames, saturated = frames + len(codes), saturated + np.count_nonzero(words.status)
            total, longest = total + sum(lengths), max(longest, *lengths)
            progress("Compressing", frames, reader.frames)
    sizes = design.outputs, design.output_bits, 8 * total / frames, 8 * longest
    return Compressed(output, frames, *sizes, int(saturated), clipped)


@contextmanager
def _writer(design: Design, path: Path) -> Iterator[Callable[[link.Stream], list[int]]]:
    """Gives a function that writes some frames, and tells each one's length on the link."""
    as_bytes = path.suffix.lower() == ".bin"
    with ExitStack() as stack:
        if as_bytes:
            file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        else:
            append = stack.enter_context(array_writer(path, (design.outputs,), _word_type(design)))

        def write(words: link.Stream) -> list[int]:
            sent = link.pack(design, words).values
            if as_bytes:
                file.write(b"".join(sent))
            else:
                append(_numbers(design, words))
            return list(map(len, sent))

        yield write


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


def _numbers(design: Design, words: link.Stream) -> NDArray[Any]:
    values = words.values
    return (join_parts(values) if values.shape[2] == 2 else values[..., 0]).astype(
        _word_type(design)
    )
