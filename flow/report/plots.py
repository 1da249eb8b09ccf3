"""The report's pictures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from sparserx.flow import pictures
from sparserx.flow.steps.compare import Comparison
from sparserx.model.arrays import FloatArray, IntArray, join_parts, split_parts
from sparserx.model.conventional import CONTEXT, STOCK
from sparserx.model.design import Design
from sparserx.model.goal import Trial
from sparserx.model.scores import SUCCESS_DB, error_db
from sparserx.model.verdict import Curve, Point, Verdict

COLOURS = {"truth": "#52606d", "core": "#d55e00", "float": "#0072b2", "host": "#009e73"}
"""They stay distinct under the common kinds of colour blindness."""

_ITERATION_FRAMES = 200
_ITERATION_POINTS = 16
_SPECTRUM_FLOOR_DB = -80
_ERROR_FLOOR_DB = -140
_MARKERS = {"core": "x", "host": "+"}
_CURVES = {
    "coded": ("o-", "#009e73"),
    "sparse": ("s-", "#d55e00"),
    "decimation": ("^-", "#0072b2"),
    STOCK[0]: (":", "#52606d"),
    STOCK[1]: ("-.", "#52606d"),
    STOCK[2]: ("--", "#52606d"),
    CONTEXT: ("--", "#cc79a7"),
}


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
    size = design.signal.samples
    frequency, order = frequencies(axis, size, design)
    power = (abs(np.fft.fft(rows, size)) ** 2).mean(axis=0)
    axis.plot(frequency, level_db(power)[order], label=name, linewidth=1.2)


def frequencies(axis: Axes, size: int, design: Design) -> tuple[FloatArray, IntArray]:
    """Label an axis for spectra. Gives the frequencies to show, rising, and their FFT bins."""
    rate = design.adc.sample_rate
    axis.set(title="Spectra", xlabel="MHz" if rate else "cycles per sample", ylabel="dB")
    frequency = np.fft.fftfreq(size, 1e6 / rate if rate else 1)
    order = np.argsort(frequency)
    order = order[(frequency[order] >= 0) | (design.signal.parts == 2)]
    return frequency[order], order


def level_db(power: FloatArray) -> FloatArray:
    return 10 * np.log10(np.maximum(power / power.max(), 10 ** (_SPECTRUM_FLOOR_DB / 10)))


def verdict(found: Verdict) -> Figure:
    """Error against bits on the wire, for every kind of design and the conventional codecs."""
    figure, (axis,) = panels(1, 1)
    figure.set_figheight(4.6)
    # A verdict of release 0.1.0 has only one point for each method.
    curves = found.curves or [
        Curve(method=r.method, points=[Point(bits=r.bits_per_frame, waveform_db=r.waveform_db)])
        for r in found.rows
    ]
    for curve in curves:
        bits, errors_db = np.transpose([(p.bits, p.waveform_db) for p in curve.points])
        style, colour = _CURVES.get(curve.method, ("x", "black"))
        axis.plot(bits, errors_db, style, color=colour, label=curve.method, ms=5, linewidth=1.4)
    if own := found.design:
        axis.plot(own.bits, own.waveform_db, "k*", ms=16, fillstyle="none", label="this design")
        fewest = min(own.bits / 3, *(c.bits_for(own.waveform_db) or own.bits for c in curves)) / 1.5
        shown = [p for c in curves for p in c.points if fewest <= p.bits <= 5 * own.bits]
        bits, errors_db = np.transpose([(p.bits, p.waveform_db) for p in [own, *shown]])
        axis.set_xlim(bits.min() / 1.1, bits.max() * 1.1)
        axis.set_ylim(errors_db.min() - 2, errors_db.max() + 2)
    if found.asked_db is not None:
        axis.axhline(found.asked_db, color="black", linewidth=0.6, linestyle=":", label="goal")
    axis.set(xscale="log", xlabel="bits a frame", ylabel="waveform error, dB")
    axis.set_title("Error against bits, on held-out traces: lower left is better")
    axis.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
    axis.xaxis.set_major_formatter("{x:,.0f}")
    axis.minorticks_off()
    figure.legend(loc="outside right center")
    return figure


def frame_errors(pair: tuple[FloatArray, FloatArray]) -> FloatArray:
    """A frame with no signal has no relative error, so it is NaN and is not drawn."""
    return np.where(pair[0].any(axis=1), error_db(*pair, axis=1).clip(_ERROR_FLOOR_DB), np.nan)


def scans(comparison: Comparison) -> Figure:
    """The full-rate traces, the host's, their difference and any core's, with the listed echoes."""
    design, sample = comparison.design, comparison.sample
    traces, rebuilt = sample.trial.pair(sample.decoded["host"])
    core = sample.trial.pair(sample.decoded["core"])[1] if "core" in sample.decoded else None
    return pictures.scans(design, comparison.threshold, rebuilt, traces, core)


def echoes(comparison: Comparison) -> Figure:
    """The median frame and the worst, by the error of the core where there is one."""
    trial = comparison.sample.trial
    names = [name for name in _MARKERS if name in comparison.sample.decoded]
    # A coded design is there for the host's waveforms, and its core only lists echoes.
    names = ["host"] if trial.design.kind == "coded" else names
    pairs = {name: trial.pair(comparison.sample.decoded[name]) for name in names}
    by_frame = frame_errors(pairs[names[0]])
    ranked = np.argsort(by_frame)[: max(np.isfinite(by_frame).sum(), 1)]
    figure, axes = panels(2, 2)
    chosen = {"Median": ranked[len(ranked) // 2], "Worst": ranked[-1]}
    for (kind, frame), left, right in zip(chosen.items(), axes[::2], axes[1::2], strict=True):
        trace = trial.design.offset_free(trial.frames.codes[frame : frame + 1])[0]
        left.plot(trace.real, color=COLOURS["truth"], linewidth=1.6, label="full rate")
        left.set(title=f"{kind} frame: {names[0]} error {by_frame[frame]:.1f} dB")
        left.set(xlabel="sample", ylabel="codes" if trial.design.signal.parts == 1 else "I, codes")
        if trial.design.kind == "matrix":
            left.lines[0].set(marker="o", linestyle="none", label="input")
            left.set(xlabel="measurement")
            left.locator_params("x", integer=True)
        if trial.frames.echoes is None:
            left.plot(
                pairs[names[0]][1][frame].real, color=COLOURS[names[0]], lw=0.8, label=names[0]
            )
            found = {name: comparison.sample.decoded[name].echoes[frame] for name in names}
            if names == ["host"]:
                _loss(right, (trace - pairs["host"][1][frame]).real, left)
            else:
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


def _loss(axis: Axes, lost: FloatArray, trace: Axes) -> None:
    axis.plot(lost, color=COLOURS["core"], linewidth=0.8, label="full rate less host")
    axis.set(title="What was lost", xlabel="sample", ylabel=trace.get_ylabel())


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
    trial = comparison.sample.trial
    figure, axes = panels(1, 3 if trial.design.core else 1)
    found = {n: frame_errors(trial.pair(d)) for n, d in comparison.sample.decoded.items()}
    for name, values in found.items():
        ranked = np.sort(values[np.isfinite(values)])
        worse = np.arange(len(ranked), 0, -1) / len(ranked)
        axes[0].semilogy(ranked, worse, color=COLOURS[name], label=name)
    if trial.frames.echoes is not None:
        axes[0].axvline(SUCCESS_DB, color=COLOURS["truth"], linestyle=":")
    axes[0].set(title="Spread over frames", xlabel="error, dB", ylabel="share of frames this bad")
    axes[0].legend(fontsize="small")
    if (
        trial.design.core
        and (iterations := comparison.sample.decoded["core"].iterations) is not None
    ):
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
        medians = [np.nanmedian(frame_errors(pair)) for pair in pairs]
        axis.plot(counts, medians, "--", color=COLOURS[name], linewidth=1, label=f"{name}, median")
    axis.set(title="Error against iteration", xlabel="iterations allowed", ylabel="error, dB")
    axis.locator_params("x", integer=True)
    axis.legend(fontsize="small")
