"""The report's pictures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparserx.flow.steps.compare import Comparison
from sparserx.model.arrays import FloatArray, IntArray, join_parts, split_parts
from sparserx.model.design import Design
from sparserx.model.goal import Trial
from sparserx.model.scores import SUCCESS_DB, error_db

COLOURS = {"truth": "#52606d", "core": "#d55e00", "float": "#0072b2", "host": "#009e73"}
"""They stay distinct under the common kinds of colour blindness."""

_ITERATION_FRAMES = 200
_ITERATION_POINTS = 16
_SPECTRUM_FLOOR_DB = -80
_ERROR_FLOOR_DB = -140
_MARKERS = {"core": "x", "host": "+"}


def panels(down: int, across: int) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, and its axes in reading order."""
    figure = Figure(figsize=(11, 3.1 * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False).flat)
    for axis in axes:
        axis.grid(alpha=0.25)
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def signal(design: Design) -> Figure:
    """The pulse, the taps and their spectra, or else the matrix."""
    if design.kind == "matrix":
        figure, (axis,) = panels(1, 1)
        figure.colorbar(axis.imshow(abs(design.signal.dictionary), aspect="auto"))
        axis.set(title="Size of the matrix's entries", xlabel="source", ylabel="measurement")
        axis.grid(False)
        axis.locator_params(integer=True)
        return figure
    pulse, front_end = design.signal.require_pulse(), design.require_front_end()
    figure, (left, middle, right) = panels(1, 3)
    left.plot(split_parts(pulse), marker=".", markersize=3, linewidth=1)
    left.set(title="Pulse", xlabel="sample")
    middle.plot(front_end.taps, drawstyle="steps-mid", linewidth=0.7)
    middle.set(title=f"Taps, {front_end.tap_bits}-bit", xlabel="tap")
    if design.signal.parts == 2:
        middle.legend(["I", "Q"])
    # One output sees a frame's worth of taps, whatever the period.
    _spectrum(right, join_parts(front_end.table)[:, ::-1], "filter", design)
    _spectrum(right, pulse[np.newaxis], "pulse", design)
    right.legend(loc="lower right")
    return figure


def _spectrum(axis: Axes, rows: FloatArray, name: str, design: Design) -> None:
    size, rate = design.signal.samples, design.adc.sample_rate
    power = np.fft.fftshift((abs(np.fft.fft(rows, size)) ** 2).mean(axis=0))
    frequency = np.fft.fftshift(np.fft.fftfreq(size, 1e6 / rate if rate else 1))
    shown = (frequency >= 0) | (design.signal.parts == 2)
    level = 10 * np.log10(np.maximum(power / power.max(), 10 ** (_SPECTRUM_FLOOR_DB / 10)))
    axis.plot(frequency[shown], level[shown], label=name, linewidth=1.2)
    axis.set(title="Spectra", xlabel="MHz" if rate else "cycles per sample", ylabel="dB")


def _frame_errors(pair: tuple[FloatArray, FloatArray]) -> FloatArray:
    """A frame with no signal has no relative error, so it is NaN and is not drawn."""
    return np.where(pair[0].any(axis=1), error_db(*pair, axis=1).clip(_ERROR_FLOOR_DB), np.nan)


def echoes(comparison: Comparison) -> Figure:
    """The median frame and the worst, by the error of the core where there is one."""
    trial = comparison.trial
    names = [name for name in _MARKERS if name in comparison.decoded]
    pairs = {name: trial.pair(comparison.decoded[name]) for name in names}
    frame_errors = _frame_errors(pairs[names[0]])
    ranked = np.argsort(frame_errors)[: max(np.isfinite(frame_errors).sum(), 1)]
    figure, axes = panels(2, 2)
    chosen = {"Median": ranked[len(ranked) // 2], "Worst": ranked[-1]}
    for (kind, frame), left, right in zip(chosen.items(), axes[::2], axes[1::2], strict=True):
        trace = trial.design.offset_free(trial.frames.codes[frame : frame + 1])[0]
        left.plot(trace.real, color=COLOURS["truth"], linewidth=1.6, label="full rate")
        left.set(title=f"{kind} frame: {names[0]} error {frame_errors[frame]:.1f} dB")
        left.set(xlabel="sample", ylabel="codes" if trial.design.signal.parts == 1 else "I, codes")
        if trial.frames.echoes is None:
            left.plot(
                pairs[names[0]][1][frame].real, color=COLOURS[names[0]], lw=0.8, label=names[0]
            )
            found = {name: comparison.decoded[name].echoes[frame] for name in names}
            _stems(right, None, found)
        else:
            _stems(
                right,
                trial.frames.echoes[frame],
                {n: _on_truth(trial.frames.echoes, p, frame) for n, p in pairs.items()},
            )
    for axis in axes[:2]:
        axis.legend(fontsize="small")
    return figure


def _on_truth(truth: FloatArray, pair: tuple[FloatArray, FloatArray], frame: int) -> FloatArray:
    """A frame's aligned estimate, cut to the truth's own positions."""
    first = pair[0].any(axis=0).argmax() - truth.any(axis=0).argmax()
    return pair[1][frame, first : first + truth.shape[1]]


def _stems(axis: Axes, truth: FloatArray | None, found: dict[str, FloatArray]) -> None:
    def heights(values: FloatArray) -> tuple[np.ndarray, FloatArray]:
        where = np.flatnonzero(abs(values) > 0.005 * abs(values).max())
        return where, abs(values[where]) if np.iscomplexobj(values) else values[where]

    if truth is not None:
        where, size = heights(truth)
        axis.vlines(where, 0, size, color=COLOURS["truth"], linewidth=1)
        axis.plot(where, size, "o", color=COLOURS["truth"], fillstyle="none", ms=10, label="true")
    for name, values in found.items():
        where, size = heights(values)
        if truth is None:
            axis.vlines(where, 0, size, color=COLOURS[name], linewidth=0.5)
        axis.plot(where, size, _MARKERS[name], color=COLOURS[name], label=name, ms=5)
        axis.set_xlim(-0.5 - 0.02 * len(values), 1.02 * len(values) - 0.5)
    axis.axhline(0, color=COLOURS["truth"], linewidth=0.6)
    title = "Recovered echoes" if truth is None else "True against recovered echoes"
    axis.set(title=title, xlabel="position", ylabel="codes")


def errors(comparison: Comparison) -> Figure:
    """How the error is spread over frames, how it falls, and the core's against the float's."""
    trial = comparison.trial
    figure, axes = panels(1, 3 if trial.design.core else 1)
    found = {n: _frame_errors(trial.pair(d)) for n, d in comparison.decoded.items()}
    for name, values in found.items():
        ranked = np.sort(values[np.isfinite(values)])
        worse = np.arange(len(ranked), 0, -1) / len(ranked)
        axes[0].semilogy(ranked, worse, color=COLOURS[name], label=name)
    if trial.frames.echoes is not None:
        axes[0].axvline(SUCCESS_DB, color=COLOURS["truth"], linestyle=":")
    axes[0].set(title="Spread over frames", xlabel="error, dB", ylabel="share of frames this bad")
    axes[0].legend(fontsize="small")
    if trial.design.core and (iterations := comparison.decoded["core"].iterations) is not None:
        _by_iteration(axes[1], trial, iterations)
        axes[2].plot(found["float"], found["core"], ".", color=COLOURS["core"], ms=3, alpha=0.5)
        axes[2].axline(
            (np.nanmax(found["float"], initial=_ERROR_FLOOR_DB),) * 2,
            slope=1,
            color=COLOURS["truth"],
            linewidth=0.8,
        )
        axes[2].set(title="Fixed against float", xlabel="float error, dB", ylabel="core error, dB")
    return figure


def _by_iteration(axis: Axes, trial: Trial, iterations: IntArray) -> None:
    trial = Trial(trial.design, trial.frames.take(trial.frames.spread(_ITERATION_FRAMES)))
    last = max(np.quantile(iterations, 0.99), 2)
    counts = np.unique(np.geomspace(1, last, _ITERATION_POINTS).round().astype(int)).tolist()
    for name in "float", "core":
        pairs = [trial.pair(trial.decode(name, steps=count)) for count in counts]
        axis.plot(
            counts,
            [error_db(*p) for p in pairs],
            ".-",
            color=COLOURS[name],
            label=f"{name}, pooled",
        )
        medians = [np.nanmedian(_frame_errors(pair)) for pair in pairs]
        axis.plot(counts, medians, "--", color=COLOURS[name], linewidth=1, label=f"{name}, median")
    axis.set(title="Error against iteration", xlabel="iterations allowed", ylabel="error, dB")
    axis.locator_params("x", integer=True)
    axis.legend(fontsize="small")
