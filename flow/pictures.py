"""B-scans and zoomed traces with their listed echoes, for the report and for `recover`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Design
from sparserx.model.echoes.finder import Echoes, EchoFinder

_ZOOM_WIDTHS, _HEADROOM = 10, 3
_DOTS = 6000
"""More marks than this would hide the picture, so then only some traces have theirs."""
_FULL, _REBUILT = "#52606d", "#d55e00"


def scans(
    design: Design,
    threshold: float,
    rebuilt: FloatArray,
    traces: FloatArray | None = None,
    core: FloatArray | None = None,
) -> Figure:
    """(frames, samples) offset-free traces as B-scans in dB above the noise, and three close-ups.

    With the full-rate `traces`, those and the difference are drawn beside the `rebuilt` ones.
    `core` is the waveforms of the core's echoes, which get a B-scan too.
    """
    signal, first = design.signal, design.adc.gate[0] if design.adc.gate else 0
    named = {"Rebuilt": rebuilt} if traces is None else {"Full rate": traces, "Rebuilt": rebuilt}
    listed = {}
    for name, rows in named.items():
        finder = EchoFinder(signal, threshold, design.rails, full_rate=rows is traces)
        listed[name] = finder.in_traces(rows)
    shown = {name: signal.echoes_only(rows) for name, rows in named.items()}
    if traces is not None:
        shown["Difference"] = shown["Full rate"] - shown["Rebuilt"]
    marked = dict(listed)
    if core is not None:
        shown["SL0 core"] = signal.echoes_only(core)
        marked["SL0 core"] = EchoFinder(signal.behind_core(), threshold).in_traces(core)
    figure = Figure(figsize=(11, 7.4), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[5, 2.4])[:, 0]
    axes = top.subplots(1, len(shown), sharex=True, sharey=True, squeeze=False)[0]
    levels = {name: _level_db(rows, finder, signal.noise_rms) for name, rows in shown.items()}
    highest = max(10, *(level.max() for level in levels.values()))
    extent = -0.5, len(rebuilt) - 0.5, first + signal.samples - 0.5, first - 0.5
    for axis, (name, level) in zip(axes, levels.items(), strict=True):
        image = axis.imshow(level.T, "Greys", aspect="auto", extent=extent, vmin=0, vmax=highest)
        axis.set(title=name, xlabel="trace")
        if found := marked.get(name):
            found = found.where(found.frames % (len(found.frames) // _DOTS + 1) == 0)
            axis.plot(found.frames, first + found.times, ".", color=_REBUILT, ms=2.2, mew=0)
    axes[0].set(ylabel="sample", xlim=extent[:2], ylim=extent[2:])
    top.suptitle("B-scans, with the listed echoes in orange")
    top.colorbar(image, ax=axes, label="dB above the noise")
    picks = _close_ups(next(iter(listed.values())))
    for axis, (title, frame, time) in zip(bottom.subplots(1, 3), picks, strict=True):
        reach = _ZOOM_WIDTHS * max(finder.width, 2)
        span = np.arange(max(round(time) - reach, 0), min(round(time) + reach, signal.samples))
        for name, found in listed.items():
            times = found.times[(found.frames == frame) & (abs(found.times - time) < reach)]
            _trace(axis, name, first + span, shown[name][frame, span], first + times)
        # A strong neighbour runs off the plot, or it would flatten the echo.
        own = abs(shown["Rebuilt"][frame, span])[abs(span - time) <= finder.width].max(initial=1)
        low, high = axis.get_ylim()
        axis.set_ylim(max(low, -_HEADROOM * own), min(high, _HEADROOM * own))
        axis.set(title=f"{title}, trace {frame}", xlabel="sample", ylabel="codes")
    bottom.axes[0].legend(fontsize="small")
    return figure


def _level_db(rows: FloatArray, finder: EchoFinder, noise_rms: float) -> FloatArray:
    """The envelope over the noise."""
    if finder.filter.bipolar:
        size = 2 * rows.shape[1]
        rows = np.fft.ifft(2 * np.fft.rfft(rows, size), size)[:, : rows.shape[1]]
    return 20 * np.log10(abs(rows) / max(noise_rms, 0.1) + 1e-3)


def _close_ups(found: Echoes) -> list[tuple[str, int, float]]:
    """The title, the frame and the time of a strong, a typical and a weak echo."""
    if not len(found.times):
        return [("No echo", 0, 0)] * 3
    order = np.argsort(abs(found.amplitudes))
    ranks = {"A strong echo": 0.95, "A typical echo": 0.5, "A weak echo": 0.1}
    picks = {title: order[int(rank * len(order))] for title, rank in ranks.items()}
    return [(title, found.frames[n], found.times[n]) for title, n in picks.items()]


def _trace(axis: Axes, name: str, time: FloatArray, values: FloatArray, echoes: FloatArray) -> None:
    colour, width, mark = (_REBUILT, 0.9, "v") if name == "Rebuilt" else (_FULL, 1.8, "^")
    heights = abs(values) if np.iscomplexobj(values) else values
    axis.plot(time, heights, color=colour, linewidth=width, label=name.lower())
    edge = np.full(len(echoes), 0.97 if name == "Rebuilt" else 0.03)
    axis.plot(echoes, edge, mark, color=colour, transform=axis.get_xaxis_transform())
