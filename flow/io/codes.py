"""Reads a capture through a design's ADC, a chunk at a time."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sparserx.flow.io.contents import Contents, Lazy, choose_variable
from sparserx.flow.io.formats import is_self_describing, read_file
from sparserx.flow.io.stated import Stated
from sparserx.flow.io.traces import Traces, find_traces
from sparserx.model.arrays import FloatArray, IntArray, split_parts
from sparserx.model.design.adc import Adc, Layout
from sparserx.model.design.arithmetic import limits
from sparserx.model.errors import InputError

__all__ = ["CodeReader", "open_codes"]

_OVERDRIVE, _CLIPPED_SHARE = 4, 0.05
"""A stronger echo passes the ADC's range by less, and in fewer samples, than wrong units do."""
_RATE_TOLERANCE = 0.002
"""Times that were rounded when they were saved leave the rate this far open."""


@dataclass
class CodeReader:
    """Turns a file's traces into the codes that the hardware would have received."""

    traces: Traces
    adc: Adc
    gate: tuple[int, int] | None
    parts: int
    measurements: bool = False
    """Whether integers are values in the user's units, as they are for a `[matrix]` design."""
    clipped: int = 0
    """How many of the values read so far lay beyond the ADC's range, and were saturated."""
    stated: Stated = field(default_factory=Stated)

    @property
    def frames(self) -> int:
        return self.traces.count

    def chunks(self) -> Iterator[IntArray]:
        """(frames, samples, parts) codes."""
        for start, values in self.traces.chunks(self.gate):
            yield self.codes(values, start)

    def first(self, count: int) -> IntArray:
        """The codes of at most this many traces, from the start."""
        chunks = []
        for chunk in self.chunks():
            chunks.append(chunk)
            if sum(map(len, chunks)) >= count:
                break
        return np.concatenate(chunks)[:count]

    def _are_integers(self, values: FloatArray) -> bool:
        return values.dtype.kind in "iu" and not self.measurements

    def unrounded(self, values: FloatArray) -> FloatArray:
        """(frames, samples, parts): a file's values in codes, neither rounded nor checked."""
        adc, source = self.adc, self.adc.source
        in_units = source and source.quantised and adc.step.is_integer()
        if self._are_integers(values) and not in_units:
            return split_parts(values) - (round(adc.zero / adc.step) if source else 0.0)
        return adc.unrounded(values)

    def codes(self, values: FloatArray, start: int = 0) -> IntArray:
        """The codes of some gated traces, the first of which is number `start`."""
        adc, path, source = self.adc, self.traces.path, self.adc.source
        if np.iscomplexobj(values) != (self.parts == 2):
            found, wanted = ("real", "I/Q") if self.parts == 2 else ("complex (I/Q)", "real")
            raise InputError(f"{path} holds {found} samples, but the design is for {wanted} ones")
        codes = self.unrounded(values)
        exact = self._are_integers(values) or bool(source and source.quantised)
        if exact and 0 < np.ptp(codes) <= 2 and not np.allclose(codes, np.rint(codes), atol=0.1):
            raise InputError(
                f"the values in {path} vary by less than two of the design's ADC steps of "
                f"{adc.step:g}; save them in the units of the capture that it was made from"
            )
        codes, (low, high) = np.rint(codes), limits(adc.bits)
        if codes.min() < low or codes.max() > high:
            beyond = (codes < low) | (codes > high)
            stronger = abs(codes).max() <= _OVERDRIVE * -low and beyond.mean() <= _CLIPPED_SHARE
            if exact and not (source and stronger):
                frame, sample, _ = place = tuple(np.argwhere(beyond)[0])
                raise InputError(
                    f"frame {start + frame}, sample {sample + (self.gate or [0])[0]} of {path} is "
                    f"code {codes[place]:.0f}, outside the design's {adc.bits}-bit ADC; check the "
                    "file's units, or design with more adc_bits"
                )
            if exact and not self.clipped:
                warnings.warn(
                    f"{path} has codes beyond the design's {adc.bits}-bit ADC, and they were "
                    "clipped; if the converter has more bits, design again with its adc_bits",
                    stacklevel=2,
                )
            self.clipped += int(beyond.sum())
            codes = codes.clip(low, high)
        return codes.astype(np.int64)


def open_codes(
    capture: Path | str | FloatArray,
    adc: Adc,
    *,
    samples: int,
    parts: int,
    variable: str | None = None,
    time_axis: int | None = None,
    measurements: bool = False,
) -> CodeReader:
    """Open a capture as the design's own was opened, as far as the file is of the same kind.

    Its traces are as long as the design's were, or already gated to `samples`. Floats are in
    the first capture's units, or a simulation's. So are integers if that capture's steps were
    whole, or if they are `measurements`; otherwise they are codes.

        for codes in open_codes("later.npy", design.adc, samples=600, parts=1).chunks():
            print(codes.shape)  # (frames, 600, 1)
    """
    source = adc.source
    layout = source.layout if source else Layout()
    if isinstance(capture, np.ndarray):
        path, contents = Path("the array"), Contents.of("data", capture)
    else:
        path = Path(capture)
        contents = read_file(
            path, layout.replace(dtype=None) if is_self_describing(path) else layout
        )
    if variable is None and layout.variable in contents.variables | contents.cells:
        variable = layout.variable
    array = contents[variable := choose_variable(path, contents, variable)]
    lengths: tuple[int, ...] = (source.samples, samples) if source else (samples,)
    shape = array.shape
    if time_axis is None and layout.time_axis is not None and layout.time_axis < len(shape):
        # In a square array, only the first capture's axis can tell.
        alike = variable == layout.variable and shape[layout.time_axis] == lengths[0]
        time_axis = layout.time_axis if alike and contents.time_axis is None else None
    pairs = parts == 2 and array.dtype.kind != "c" and (layout.iq or shape[-1:] == (2,))
    if pairs and shape[-1] != 2 and layout.iq and 2 not in shape:
        lengths = tuple(2 * length for length in lengths)
    framed = len(shape) > 1 + pairs * (shape[-1] == 2) and any(size in lengths for size in shape)
    period = None if framed else layout.period
    if period is None and len(shape) == 1 and shape[0] % lengths[0] == 0 and not pairs:
        period = lengths[0]
    if period is None and not set(shape) & set(lengths):
        raise _wrong_length(path, f"shape {shape}", lengths)
    layout = layout.replace(variable=variable, time_axis=time_axis, period=period, iq=pairs)
    traces = find_traces(path, contents, layout, lengths)
    whole = source.samples if source else samples
    if traces.samples not in (whole, samples):
        raise _wrong_length(path, f"traces of {traces.samples} samples", (whole, samples))
    # Integers that pair up as I and Q become complex floats, so say here that they are codes.
    whole_parts = array.dtype.kind in "iu" or (isinstance(array, Lazy) and array.whole)
    if parts == 2 and whole_parts and not source and not measurements:
        adc = adc.replace(step=1, zero=0)
    gate = adc.gate if traces.samples == whole else None
    stated = Stated.of(contents, traces)
    wanted = source and (source.file_rate or adc.sample_rate)
    if wanted and stated.rate and abs(stated.rate.hertz / wanted - 1) > _RATE_TOLERANCE:
        raise InputError(
            f"{path} has a sample rate of {stated.rate.hertz:.7g} Hz, from {stated.rate.source}, "
            f"but the design's capture had {wanted:.7g} Hz; resample it, or design from it"
        )
    return CodeReader(traces, adc, gate, parts, measurements, stated=stated)


def _wrong_length(path: Path, found: str, lengths: tuple[int, ...]) -> InputError:
    gated = f", or {lengths[-1]} once gated" if lengths[-1] != lengths[0] else ""
    return InputError(
        f"{path} has {found}, but the design takes {lengths[0]} samples a frame{gated}"
    )
