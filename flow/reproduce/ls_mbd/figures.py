"""The paper's figures, with a row of panels for each pulse."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparserx.flow.reproduce.ls_mbd.results import Outcome
from sparserx.flow.reproduce.ls_mbd.study import WARM_START, Study
from sparserx.flow.reproduce.results import curves, panels
from sparserx.model.lsmbd.pulse import pulse_error
from sparserx.model.scores import SUCCESS_DB

__all__ = ["figures"]

_SPECTRUM_POINTS = 512
_SMALLEST_ERROR = 1e-8


def figures(studies: list[Study], outcomes: list[Outcome]) -> dict[str, Figure]:
    drawings = {
        "error": [_errors],
        "training": [_pulse_errors, _pulse_losses, _filter_errors],
        "pulse": [_pulses],
        "echoes": [_echoes],
        "filters": [_filters],
        "spectra": [_spectra],
    }
    drawn = {}
    for name, row in drawings.items():
        drawn[name], axes = panels(len(studies), len(row), height=3.6)
        drawn[name].set_figwidth(max(drawn[name].get_figwidth(), 8))
        cells = [(draw, *pair) for pair in zip(studies, outcomes, strict=True) for draw in row]
        for axis, (draw, study, outcome) in zip(axes, cells, strict=True):
            draw(axis, study, outcome)
            axis.set_title(f"{axis.get_title()}, {study.name} pulse")
            axis.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return drawn


def _errors(axis: Axes, study: Study, outcome: Outcome) -> None:
    curves(axis, outcome.results, "outputs", "error_db")
    axis.axhline(SUCCESS_DB, color="black", linestyle=":", label="success")
    axis.set_title("Echo error")


def _pulse_errors(axis: Axes, study: Study, outcome: Outcome) -> None:
    for recipe, (_, history) in study.pulses.items():
        errors = [pulse_error(study.case.pulse, taps[0].numpy()) for taps in history.taps]
        axis.semilogy(np.maximum(errors, _SMALLEST_ERROR), label=recipe)
    axis.set(title="Stage one's pulse error", xlabel="epoch")


def _pulse_losses(axis: Axes, study: Study, outcome: Outcome) -> None:
    for recipe, (_, history) in study.pulses.items():
        axis.semilogy(history.losses, label=recipe)
    axis.set(title="Stage one's loss", xlabel="epoch")


def _filter_errors(axis: Axes, study: Study, outcome: Outcome) -> None:
    for outputs, trained in study.filters.items():
        errors = trained.validation_db
        axis.plot(np.arange(len(errors)) + 1, errors, marker=".", markersize=3, label=str(outputs))
    axis.set(title="Stage two's validation error", xlabel="epoch", ylabel="dB")


def _pulses(axis: Axes, study: Study, outcome: Outcome) -> None:
    axis.plot(study.pulse[1].taps[0][0], color="lightgrey", label="after one epoch")
    axis.plot(study.case.pulse, color="black", linewidth=3, label="true")
    for recipe, (pulse, _) in study.pulses.items():
        axis.plot(pulse, linewidth=1, label=f"learned {recipe}")
    axis.set(title="Stage one", xlabel="sample")


def _echoes(axis: Axes, study: Study, outcome: Outcome) -> None:
    truth = study.test[1][0]
    present = np.flatnonzero(truth)
    axis.stem(present, truth[present], linefmt="k-", markerfmt="ko", basefmt=" ", label="true")
    axis.plot(outcome.echoes[0], "x", color="tab:red", markersize=5, label="LS-MBD")
    axis.set(title="First test frame at 47 outputs", xlabel="position", ylabel="amplitude")


def _filters(axis: Axes, study: Study, outcome: Outcome) -> None:
    for place, (outputs, trained) in enumerate(study.filters.items()):
        axis.plot(trained.filter.taps - place / 2, linewidth=0.8, label=f"{outputs} outputs")
    axis.set(title="Learned filters", xlabel="tap", ylabel="offset in steps of 0.5")


def _spectra(axis: Axes, study: Study, outcome: Outcome) -> None:
    learned = study.filters[WARM_START].filter
    signals = [
        ("pulse", "black", study.pulse[0][np.newaxis]),
        ("filter", "tab:blue", learned.taps[np.newaxis]),
        ("outputs, rms", "tab:red", study.test[0] @ learned.matrix.T),
    ]
    for label, colour, rows in signals:
        size = np.linalg.norm(np.fft.rfft(rows, _SPECTRUM_POINTS), axis=0)
        axis.plot(np.fft.rfftfreq(_SPECTRUM_POINTS), size / size.max(), color=colour, label=label)
    axis.set(title="Spectra at 47 outputs", xlabel="cycles per sample", ylabel="over the peak")
