"""Reads the capture that a design is made from, and notes what a user should check in it."""

from dataclasses import dataclass

import numpy as np

from sparserx.flow.io.codes import CodeReader, open_codes
from sparserx.flow.io.contents import Contents
from sparserx.flow.io.converter import infer_adc
from sparserx.flow.io.formats import read_file
from sparserx.flow.io.options import CaptureOptions, data_folder, locate, split_traces
from sparserx.flow.io.stated import Stated
from sparserx.flow.io.traces import Traces, find_traces
from sparserx.model.arrays import FloatArray, IntArray, join_parts
from sparserx.model.design.adc import Adc
from sparserx.model.design.compression import MAX_SAMPLES
from sparserx.model.errors import InputError
from sparserx.model.levels import clipped_samples, levelled, spread_out, transmit_bang

__all__ = ["Capture", "read_capture"]

MOST_TRACES = 4096
"""Of each kind. More would change no design and no score, so they are only checked."""
LEAST_SAMPLES = 8


@dataclass(frozen=True)
class Capture:
    adc: Adc
    offset: IntArray
    """(parts,): the baseline, in codes."""
    train: IntArray
    """(frames, samples, parts) gated codes."""
    held_out: IntArray
    estimates: dict[str, str]
    """What was inferred or noticed, for the user to check."""


def read_capture(options: CaptureOptions, contents: Contents | None = None) -> Capture:
    """The training and held-out codes, and the ADC that they came from.

    For example, `read_capture(CaptureOptions(path="scan.npy", gate=(150, 750))).train`.
    """
    options = options.replace(path=locate(options.path))
    contents = contents or read_file(options.path, options.layout)
    traces, gate = find_traces(options.path, contents, options.layout), options.gate
    _check_length(traces, gate)
    train, held_out = split_traces(traces.count, contents, options)
    values = traces.take(spread_out(train, MOST_TRACES), gate)
    adc, offset, inferred = infer_adc(traces, spread_out(values, 500), options)
    stated = Stated.of(contents, traces)
    rate = stated.rate
    adc = _with_axes(adc, stated, options.sample_rate)

    reader = CodeReader(traces, adc, gate, len(offset), measurements=True)
    codes = reader.codes(values)
    if options.held_out_path is not None:
        reader = open_codes(options.held_out_path, adc, samples=codes.shape[1], parts=reader.parts)
        held_out = np.arange(reader.frames)
    unseen = reader.codes(reader.traces.take(spread_out(held_out, MOST_TRACES), reader.gate))

    estimates = traces.inferred | inferred
    if (data := data_folder()) and options.path.is_relative_to(data):
        estimates = {"file": f"{options.path.relative_to(data)}, in SPARSERX_DATA"} | estimates
    if options.sample_rate is None:
        unknown = "not given in a unit that is understood; set sample_rate for times in seconds"
        estimates["sample rate"] = f"{rate.hertz:.7g} Hz, from {rate.source}" if rate else unknown
    if reader.clipped:
        estimates["held-out clipping"] = f"{reader.clipped} samples lie beyond the ADC's range"
    chosen = options.train or options.held_out or options.held_out_path
    which = "" if chosen else ", the last of the file"
    estimates["traces"] = f"{len(train)} to train on; {len(held_out)} held out{which}"
    frames = join_parts(spread_out(codes, 500) - offset)
    first = gate[0] if gate else 0
    if note := _clipping_note(frames, first):
        estimates["clipping"] = note
    if end := transmit_bang(levelled(frames)):
        estimates["transmit bang"] = f"until sample {first + end}; start the gate there"
    return Capture(adc, offset, codes, unseen, estimates)


def _with_axes(adc: Adc, stated: Stated, given_rate: float | None) -> Adc:
    """With the sample rate, and what later captures and echo lists need of the file's own axes."""
    file_rate = stated.rate.hertz if stated.rate else None
    overruled = given_rate not in (None, file_rate)
    source = adc.source and adc.source.replace(
        time_zero=None if overruled else stated.time_zero,
        shape=stated.shape,
        file_rate=file_rate if overruled else None,
    )
    return adc.replace(sample_rate=given_rate or file_rate, source=source)


def _check_length(traces: Traces, gate: tuple[int, int] | None) -> None:
    samples = gate[1] - gate[0] if gate and gate[1] <= traces.samples else traces.samples
    if traces.count < 16 and traces.samples > MAX_SAMPLES and traces.layout.period is None:
        period = _likely_period(traces.first(1)[0])
        raise InputError(
            f"{traces.path} is a continuous recording of {traces.samples} samples; set period to "
            "the number of samples from one pulse to the next"
            + (f", which looks like {period}" if period else "")
        )
    if not LEAST_SAMPLES <= samples <= MAX_SAMPLES:
        raise InputError(
            f"frames from {traces.path} have {samples} samples, and the limits are {LEAST_SAMPLES} "
            f"and {MAX_SAMPLES}; check capture.gate and capture.time_axis"
        )


def _clipping_note(frames: FloatArray, first: int) -> str | None:
    """How much of these frames clips, and where. `first` is the number of their first sample."""
    clipped = clipped_samples(frames)
    if not clipped.any():
        return None
    where = first + np.flatnonzero(clipped.any(axis=0))
    return (
        f"{100 * clipped.mean():.2g}% of samples, in {100 * clipped.any(axis=1).mean():.3g}% of "
        f"traces, between samples {where[0]} and {where[-1]}"
    )


def _likely_period(recording: FloatArray) -> int | None:
    """The lag at which a continuous recording's power repeats, if it clearly does."""
    values = np.nan_to_num(recording[:1_000_000], posinf=0, neginf=0)
    power = abs(values - values.mean()) ** 2
    spectrum = abs(np.fft.rfft(power - power.mean(), 2 * len(power))) ** 2
    likeness = np.fft.irfft(spectrum)[: len(power) // 2]
    likeness = likeness / max(likeness[0], 1e-300)
    # The lags within one echo are alike too.
    likeness[: max(int(np.argmax(likeness < 0)), 16)] = 0
    return int(likeness.argmax()) if likeness.max() > 0.3 else None
