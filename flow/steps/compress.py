"""The `compress` step: the exact words that the front end sends for a capture."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparserx.flow.io import CodeReader, open_codes
from sparserx.flow.io.files import array_writer, check_output
from sparserx.model import link
from sparserx.model.arrays import join_parts
from sparserx.model.design import Design
from sparserx.model.errors import InputError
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
    saturated_frames: int
    """Those with an output word at its limit, which the hardware flags too."""
    clipped_samples: int
    """Those beyond the range of the design's ADC."""


def open_capture(
    design: Design,
    capture: Path | str | NDArray[Any],
    variable: str | None = None,
    time_axis: int | None = None,
) -> CodeReader:
    """Read traces with the design's own gate, code step and zero."""
    return open_codes(
        capture,
        design.adc,
        samples=design.signal.samples,
        parts=design.signal.parts,
        variable=variable,
        time_axis=time_axis,
        measurements=design.kind == "matrix",
    )


def compress(design: Design, traces: NDArray[Any]) -> NDArray[Any]:
    """(frames, outputs) words from (frames, samples) traces, which may be gated already.

    The words are integers, or for I/Q complex numbers with whole parts. For a `[matrix]` design
    the traces are measurement vectors, and the words are the core's inputs.

    For example, `compress(design, np.load("traces.npy"))`.
    """
    reader = open_capture(design, np.atleast_2d(traces), time_axis=1)
    return np.concatenate([words for words, _ in _chunks(design, reader)])


def compress_file(
    design: Design,
    capture: Path | str,
    output: Path | str,
    *,
    variable: str | None = None,
    time_axis: int | None = None,
    progress: Progress = silent,
) -> Compressed:
    """Like `compress`, from a capture to a `.npy` file, a chunk at a time.

    `compress_file(design, "traces.mat", "z.npy")` writes (frames, outputs) words. `variable` names
    the traces in a file of several arrays, and `time_axis` is the axis of their samples.
    """
    output = Path(output)
    if output.suffix.lower() != ".npy":
        raise InputError(f"the words are written as a NumPy array; end {output} in .npy")
    check_output(output, Path(capture), *design.files)
    reader = open_capture(design, capture, variable, time_axis)
    frames = saturated = 0
    with array_writer(output, (design.outputs,), _word_type(design)) as append:
        for words, flagged in _chunks(design, reader):
            append(words)
            frames, saturated = frames + len(words), saturated + flagged
            progress("Compressing", frames, reader.frames)
    return Compressed(output, frames, design.outputs, design.output_bits, saturated, reader.clipped)


def _word_type(design: Design) -> type:
    if design.signal.parts == 1:
        return np.int32
    return np.complex64 if design.output_bits <= _SINGLE_BITS else np.complex128


def _chunks(design: Design, reader: CodeReader) -> Iterator[tuple[NDArray[Any], int]]:
    """Words, and how many of their frames saturated."""
    for codes in reader.chunks():
        words, status = link.send(design, codes)
        yield join_parts(words).astype(_word_type(design)), int(np.count_nonzero(status))
