"""The report's pictures of a `coded` design: its filter bank, and its frames' codes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparserx.flow.report.plots import COLOURS, frame_errors, frequencies, level_db, panels
from sparserx.flow.steps.compare import Comparison
from sparserx.model.arrays import FloatArray, split_parts
from sparserx.model.design import Design

_SPECTRUM_POINTS = 512
_SHOWN_FILTERS = 8


def bank(design: Design) -> Figure:
    """The pulse, the first filters one above another, and the spectra of them all."""
    filters, pulse = design.require_codec().bank, design.signal.require_pulse()
    figure, (left, middle, right) = panels(1, 3)
    left.plot(split_parts(pulse), marker=".", markersize=3, linewidth=1)
    left.set(title="Pulse", xlabel="sample")

    taps = filters.taps.reshape(filters.bands, -1, filters.parts) / abs(filters.taps).max()
    for band, row in enumerate(taps[:_SHOWN_FILTERS]):
        for part, style in zip(row.T, ["-", ":"], strict=False):
            middle.plot(band + 0.6 * part, style, color=f"C{band}", linewidth=1)
    shown = f"{min(filters.bands, _SHOWN_FILTERS)} of {filters.bands}"
    middle.set(title=f"Filters ({shown}), {filters.tap_bits}-bit", xlabel="tap", ylabel="band")
    middle.locator_params(integer=True)

    # A word is the real part of a frame's product with the conjugate of these taps.
    responses = taps @ np.array([1, 1j][: filters.parts])
    size = max(_SPECTRUM_POINTS, len(pulse))
    frequency, order = frequencies(right, size, design)
    levels = level_db(abs(np.fft.fft(responses, size)) ** 2)
    right.plot(frequency, levels[:, order].T, linewidth=0.8)
    heard = level_db(abs(np.fft.fft(pulse, size)) ** 2)[order]
    right.plot(frequency, heard, "--", color="black", linewidth=1.2, label="pulse")
    right.set_ylim(-50, 3)
    right.legend(loc="lower right")
    return figure


def codes(comparison: Comparison) -> Figure:
    """The lengths of the frames' codes, their steps under a budget, and error against length."""
    trial = comparison.sample.trial
    codec, bits = trial.design.require_codec(), trial.wire_bits()
    figure, (left, *middle, right) = panels(1, 3 if codec.coder.most_bytes else 2)
    width = 8 * max(int(np.ptp(bits)) // 320, 1)
    left.hist(bits, range(bits.min() - 4, bits.max() + width, width), color=COLOURS["host"])
    left.axvline(bits.mean(), color=COLOURS["truth"], label=f"mean, {bits.mean():.0f}")
    if budget := codec.coder.most_bytes:
        left.axvline(8 * budget, color=COLOURS["core"], ls=":", label=f"budget, {8 * budget}")
    left.set(title="Lengths of the codes", xlabel="bits", ylabel="frames")
    left.legend(fontsize="small")

    for axis in middle:
        _steps(axis, codec.steps(trial.sent.values))

    errors = frame_errors(trial.pair(comparison.sample.decoded["host"]))
    right.plot(bits, errors, ".", color=COLOURS["host"], markersize=3, alpha=0.6)
    right.set(title="Error against length", xlabel="bits", ylabel="error, dB")
    return figure


def _steps(axis: Axes, used: FloatArray) -> None:
    axis.plot(used, ".", color=COLOURS["host"], markersize=3)
    silenced = int(np.isinf(used).sum())
    title = f"Each frame's step ({silenced} sent as silence)" if silenced else "Each frame's step"
    axis.set(title=title, xlabel="frame", ylabel="ADC codes")
    axis.set_ylim(0, 1.15 * used[np.isfinite(used)].max(initial=0.1))
