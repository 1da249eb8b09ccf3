"""The `inspect` step: what a capture holds, and a spec to start from."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from sparserx.flow.io.capture import Capture, read_capture
from sparserx.flow.io.contents import Contents, shape_text
from sparserx.flow.io.files import check_output, replacing, write_text
from sparserx.flow.io.formats import read_file
from sparserx.flow.io.options import CaptureOptions, locate
from sparserx.flow.io.traces import Traces, find_traces
from sparserx.model.arrays import FloatArray, join_parts, split_parts
from sparserx.model.design.compression import MAX_SAMPLES
from sparserx.model.design.faults import explained
from sparserx.model.errors import InputError
from sparserx.model.learning.pulse.background import echo_frames, find_background, notes
from sparserx.model.levels import (
    bang_end,
    clipped_samples,
    levelled,
    noise_power,
    power_spectrum,
    spread_out,
    transmit_bang,
)

__all__ = ["Inspection", "inspect"]

_ECHO = 2.2
"""The highest that noise gets at one sample is seldom this many times what it gets at most."""
_OCCUPIED = 0.99
_LISTED_VARIABLES = 8
_SHADES = " .:-=+*#"
_COLUMNS = 72
_COMPRESSION = """
[compression]
# With no request, a capture is compressed down to its own noise. To ask for something else,
# set `error_db` (the waveform error to reach) or `bits` (the most that a frame may take).
"""


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found in a capture. `spec` is the TOML text that it proposes."""

    variables: list[dict[str, str]]
    variable: str
    time_axis: int
    traces: int
    samples: int
    """In a trace, before the gate."""
    iq: bool
    sample_rate: float | None
    gate: tuple[int, int] | None
    """Everything below is measured within it."""
    adc_bits: int
    scale: float
    """One ADC step, in the file's units."""
    offset: float | list[float]
    """The baseline, in the file's units."""
    clipped_share: float
    noise_rms: float
    """In ADC steps."""
    band: tuple[float, float]
    """Where 99% of the power above the noise lies, in cycles a sample."""
    inferred: dict[str, str]
    spec: str
    frames: FloatArray = field(repr=False)
    """(frames, samples): some gated traces in ADC steps, less their baselines and padding."""

    def summary(self) -> dict[str, Any]:
        """The findings in words, with the level and the spectrum sketched for a terminal."""
        low, high = self.band
        band = f"{low:.3g} to {high:.3g} cycles a sample"
        if rate := self.sample_rate:
            band += f" ({low * rate / 1e6:.3g} to {high * rate / 1e6:.3g} MHz)"
        listed, more = self.variables[:_LISTED_VARIABLES], self.variables[_LISTED_VARIABLES:]
        return {
            "variables": [*listed, {"name": f"and {len(more)} smaller"}] if more else listed,
            "traces": f"{self.traces} of {self.samples} {'I/Q' if self.iq else 'real'} samples",
            "clipping": f"{100 * self.clipped_share:.2g}% of the gated samples",
            "noise": f"{self.noise_rms:.3g} ADC steps rms",
            "occupied band": band,
            "level": _sketch((abs(self.frames) ** 2).mean(axis=0)),
            "spectrum": _sketch(_spectrum(self.frames)[1]),
            "inferred": self.inferred,
        }


def inspect(
    path: Path | str,
    *,
    spec: Path | str | None = None,
    plot: Path | str | None = None,
    **keys: Any,
) -> Inspection:
    """Look into a capture. `keys` are those of a spec's `[capture]` section.

    Args:
        spec: a TOML file to write the proposed spec to. An existing one is never replaced.
        plot: a PNG, SVG or PDF file to draw traces and their spectrum in.

    For example, `inspect("scan.mat", gate=(150, 750), spec="scan.toml").noise_rms`.
    """
    with explained(CaptureOptions.model_fields):
        options = CaptureOptions(
            path=locate(Path(path)), **{k: v for k, v in keys.items() if v is not None}
        )
    _check_outputs(options.path, spec, plot)
    contents = read_file(options.path, options.layout)
    traces = find_traces(options.path, contents, options.layout)
    gate, reason = (options.gate, None) if options.gate else _likely_gate(traces)
    capture = read_capture(options.replace(gate=gate), contents)
    adc, frames = capture.adc, join_parts(spread_out(capture.train, 500) - capture.offset)
    levels = [float(f"{adc.zero + adc.step * code:.12g}") for code in capture.offset]
    offset, background = levels if len(levels) == 2 else levels[0], find_background(frames)
    noise = noise_power(echoes := echo_frames(frames, background, 1))
    # The capture's own estimates name any bang.
    remarks = notes(background.replace(bang=0)) if background else {}
    found = Inspection(
        variables=_variables(contents),
        variable=str(traces.layout.variable),
        time_axis=traces.layout.time_axis or 0,
        traces=traces.count,
        samples=traces.samples,
        iq=len(levels) == 2,
        sample_rate=adc.sample_rate,
        gate=gate,
        adc_bits=adc.bits,
        scale=adc.step,
        offset=offset,
        clipped_share=float(clipped_samples(frames).mean()),
        noise_rms=noise**0.5,
        band=_band(echoes, noise),
        inferred=({"gate": reason} if reason else {}) | capture.estimates | remarks,
        spec=_spec(options, contents, traces, capture, offset, spec),
        frames=background.removed(frames, 0) if background else frames,
    )
    if plot is not None:
        _draw(found, Path(plot))
    if spec is not None:
        write_text(Path(spec), found.spec)
    return found


def _check_outputs(capture: Path, spec: Path | str | None, plot: Path | str | None) -> None:
    if spec is not None and Path(spec).exists():
        raise InputError(f"{spec} exists, and may hold your edits; remove it or name another file")
    if plot is not None and Path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot draw {plot}; end it in .png, .svg or .pdf")
    for output in filter(None, (spec, plot)):
        check_output(Path(output), capture)


def _variables(contents: Contents) -> list[dict[str, str]]:
    arrays = sorted(contents.variables.items(), key=lambda item: -item[1].size)
    return [
        {"name": n, "shape": shape_text(array), "type": str(array.dtype)} for n, array in arrays
    ]


def _likely_gate(traces: Traces) -> tuple[tuple[int, int] | None, str | None]:
    """Past any transmit bang, and round every echo if the traces are too long."""
    if traces.count < 4 or traces.samples < 16:
        return None, None
    frames = levelled(join_parts(split_parts(next(traces.chunks())[1])))
    start = transmit_bang(frames)
    if not start and traces.samples <= MAX_SAMPLES:
        return None, None
    # An echo that only one trace holds counts too.
    highest = np.zeros(traces.samples)
    for _, values in traces.chunks():
        highest = np.maximum(highest, abs(levelled(join_parts(split_parts(values)))).max(axis=0))
    start = bang_end(highest, start)
    if traces.samples - start <= MAX_SAMPLES:
        reason = f"a transmit bang or header fills the first {start} samples"
        return ((start, traces.samples), reason) if start else (None, None)
    heard = start + np.flatnonzero(highest[start:] > _ECHO * np.median(highest[start:]))
    first, last = (int(heard[0]), int(heard[-1]) + 1) if len(heard) else (start, start)
    if last - first > MAX_SAMPLES:
        raise InputError(
            f"the echoes in {traces.path} lie from sample {first} to {last}, and a frame holds "
            f"{MAX_SAMPLES} at most; choose a part with --gate, and make a design for each part"
        )
    start = int(np.clip((first + last - MAX_SAMPLES) // 2, start, traces.samples - MAX_SAMPLES))
    reason = f"a whole trace is too long, and its echoes lie from sample {first} to {last}"
    return (start, start + MAX_SAMPLES), reason


def _spectrum(frames: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Rising frequencies in cycles a sample, and the mean power at each."""
    power = np.fft.fftshift(power_spectrum(frames, 512))
    frequency = np.fft.fftshift(np.fft.fftfreq(len(power)))
    shown = np.iscomplexobj(frames) | (frequency >= 0)
    return frequency[shown], power[shown]


def _band(frames: FloatArray, noise: float) -> tuple[float, float]:
    frequency, power = _spectrum(frames)
    power = (power - noise).clip(1e-30)
    ends = np.searchsorted(power.cumsum() / power.sum(), [(1 - _OCCUPIED) / 2, (1 + _OCCUPIED) / 2])
    return float(frequency[ends[0]]), float(frequency[ends[1]])


def _spec(
    options: CaptureOptions,
    contents: Contents,
    traces: Traces,
    capture: Capture,
    offset: float | list[float],
    home: Path | str | None,
) -> str:
    adc, path = capture.adc, options.path.resolve()
    keys = options.model_dump(mode="json", exclude_defaults=True) | {
        "path": os.path.relpath(path, Path(home).resolve().parent) if home else str(path),
        "variable": traces.layout.variable if len(contents.variables) > 1 else None,
        "time_axis": traces.layout.time_axis,
        "gate": adc.gate,
        "adc_bits": adc.bits,
        # Unrounded values have no step of their own, and a stated one would forbid saturating.
        "scale": adc.step if adc.source and adc.source.quantised else None,
        "offset": offset,
        "sample_rate": adc.sample_rate,
    }
    if traces.layout.variable in contents.cells:
        keys["variable"] = traces.layout.variable
    spec = {
        "name": re.sub(r"\W+", "_", f"{path.stem[:40]}_rx", flags=re.ASCII).lstrip("_0123456789"),
        "capture": {key: value for key, value in keys.items() if value is not None},
    }
    # The library puts each member of a list on its own line.
    return re.sub(r"\[\n +(\S+),\n +(\S+),\n\]", r"[\1, \2]", tomli_w.dumps(spec)) + _COMPRESSION


def _decibels(power: FloatArray) -> FloatArray:
    return 10 * np.log10(power + 1e-3)


def _draw(found: Inspection, path: Path) -> None:
    """Three traces, all of them as an image, and the mean spectrum."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3), dpi=90, layout="constrained")
    lines, image, spectrum = figure.subplots(1, 3)
    first, last = found.gate or (0, found.samples)
    for trace in found.frames[:: len(found.frames) // 3 + 1]:
        lines.plot(np.arange(first, last), abs(trace) if found.iq else trace, linewidth=0.7)
    lines.set(title="Three traces", xlabel="sample", ylabel="ADC steps")
    size = abs(found.frames)
    extent = first, last, len(size), 0
    image.imshow(size, cmap="Greys", aspect="auto", extent=extent, vmax=np.quantile(size, 0.995))
    image.set(title=f"{len(size)} traces", xlabel="sample", yticks=[])
    unit, label = (found.sample_rate / 1e6, "MHz") if found.sample_rate else (1, "cycles a sample")
    frequency, power = _spectrum(found.frames)
    spectrum.plot(frequency * unit, _decibels(power), linewidth=0.9)
    spectrum.axvspan(found.band[0] * unit, found.band[1] * unit, alpha=0.12, label="occupied")
    spectrum.axhline(20 * np.log10(found.noise_rms), color="grey", linestyle=":", label="noise")
    spectrum.set(title="Mean spectrum", xlabel=label, ylabel="dB")
    spectrum.legend(frameon=False, loc="center")
    with replacing(path) as scratch:
        figure.savefig(scratch)


def _sketch(power: FloatArray) -> str:
    """One line of text, darker where the power is higher."""
    decibels = _decibels(power)
    peaks = np.array([run.max() for run in np.array_split(decibels, min(_COLUMNS, len(decibels)))])
    span = max(min(np.ptp(peaks), 40), 10)
    shades = ((peaks - peaks.max()) / span + 1).clip(0) * (len(_SHADES) - 1)
    return f"|{''.join(_SHADES[round(shade)] for shade in shades)}|"
