"""Pictures of a capture: a figure, and two lines of text for a terminal."""

from typing import TYPE_CHECKING

import numpy as np

from sparserx.flow.steps.inspect import Inspection
from sparserx.model.arrays import FloatArray
from sparserx.model.levels import power_spectrum

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["draw_capture", "sketch_capture"]

_SHADES = " .:-=+*#"
_COLUMNS = 72


def _spectrum(found: Inspection) -> tuple[FloatArray, FloatArray]:
    """Cycles a sample, and the power there in dB."""
    power = np.fft.fftshift(power_spectrum(found.frames, 512))
    frequency = np.fft.fftshift(np.fft.fftfreq(len(power)))
    shown = found.iq | (frequency >= 0)
    return frequency[shown], 10 * np.log10(power[shown] + 1e-3)


def draw_capture(found: Inspection) -> "Figure":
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
    frequency, power = _spectrum(found)
    spectrum.plot(frequency * unit, power, linewidth=0.9)
    spectrum.axvspan(found.band[0] * unit, found.band[1] * unit, alpha=0.12, label="occupied")
    spectrum.axhline(20 * np.log10(found.noise_rms), color="grey", linestyle=":", label="noise")
    spectrum.set(title="Mean spectrum", xlabel=label, ylabel="dB")
    spectrum.legend(frameon=False, loc="center")
    return figure


def sketch_capture(found: Inspection) -> dict[str, str]:
    """The level along the gate and the spectrum, darker where stronger."""
    level = 10 * np.log10((abs(found.frames) ** 2).mean(axis=0) + 1e-3)
    return {"level": _shaded(level), "spectrum": _shaded(_spectrum(found)[1])}


def _shaded(decibels: FloatArray) -> str:
    peaks = np.array([run.max() for run in np.array_split(decibels, min(_COLUMNS, len(decibels)))])
    span = max(min(np.ptp(peaks), 40), 10)
    shades = ((peaks - peaks.max()) / span + 1).clip(0) * (len(_SHADES) - 1)
    return f"|{''.join(_SHADES[round(shade)] for shade in shades)}|"
