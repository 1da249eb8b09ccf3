"""The paper's claims and figures, from what was measured for each pulse."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparserx.flow.reproduce.ls_mbd.results import OURS, Outcome
from sparserx.flow.reproduce.ls_mbd.study import WARM_START, Study
from sparserx.flow.reproduce.results import Claim, Row, claim_rows, curves, panels, select
from sparserx.model.lsmbd.pulse import pulse_error
from sparserx.model.scores import SUCCESS_DB

_SPECTRUM_POINTS = 512
_SMALLEST_ERROR = 1e-8
_PULSE_FOUND = 1e-3
_THEORY_OUTPUTS = 72
"""Twice the square of the echoes, which theory asks of a structured filter."""
_COMPARABLE_DB = 3

Errors = dict[str, dict[int, float]]
"""By method, and then by outputs."""


def claims(tables: dict[str, list[Row]], pulse: str) -> list[Row]:
    """A row for each claim, judged from the tables' rows for this pulse."""
    own = {name: select(rows, pulse=pulse) for name, rows in tables.items()}
    errors: Errors = {}
    for row in own["results"]:
        errors.setdefault(row["method"], {})[row["outputs"]] = row["error_db"]
    found = [*_stage_one(own["stage_one"]), *_recovery(errors), *_costs(own)]
    return claim_rows(found, pulse=pulse)


def _stage_one(rows: list[Row]) -> Iterator[Claim]:
    for recipe in ("as printed", "with warm-up"):
        claim = f"Stage one finds the pulse ({recipe})"
        if found := select(rows, recipe=recipe):
            error, epochs = found[0]["pulse_error"], found[0]["epochs"]
            yield claim, f"{error:.1e} after {epochs} epochs", error < _PULSE_FOUND
        else:
            yield claim, "not run", None


def _lead(errors: Errors, better: str, worse: str) -> Claim:
    leads = [errors[worse][size] - error for size, error in errors[better].items()]
    span = " to ".join(dict.fromkeys(f"{lead:+.1f}" for lead in (min(leads), max(leads))))
    return f"{better} beats {worse}", f"leads by {span} dB", min(leads) > 0


def _recovery(errors: Errors) -> list[Claim]:
    at = {method: by_size[WARM_START] for method, by_size in errors.items()}
    fourier = errors["FS-MBD"]
    enough = [error for size, error in fourier.items() if size >= _THEORY_OUTPUTS]
    gap = max(abs(error - errors["FS-MBD, true pulse"][size]) for size, error in fourier.items())
    worst = max(at, key=at.__getitem__)
    return [
        ("LS-MBD reaches -50 dB at 47 outputs", f"{at['LS-MBD']} dB", at["LS-MBD"] <= SUCCESS_DB),
        ("GS-MBD does not", f"{at['GS-MBD']} dB", at["GS-MBD"] > SUCCESS_DB),
        *(_lead(errors, "LS-MBD", worse) for worse in ("GS-MBD", "FS-MBD", "LS-MBD-L")),
        _lead(errors, "G-MBD", "LS-MBD"),
        (
            "FS-MBD fails even with 72 outputs or more",
            f"{min(enough)} dB at best" if enough else "not run",
            min(enough) > SUCCESS_DB if enough else None,
        ),
        ("FS-MBD is no better with the true pulse", f"within {gap:.1f} dB", gap <= _COMPARABLE_DB),
        ("LS-MBD-L recovers worst", f"worst is {worst}, {at[worst]} dB", worst == "LS-MBD-L"),
    ]


def _costs(tables: dict[str, list[Row]]) -> list[Claim]:
    times = {row["method"]: row["microseconds_per_frame"] for row in tables["run_time"]}
    shallow = times["LS-MBD-L"]
    deep = min(time for method, time in times.items() if method not in (OURS, "LS-MBD-L"))
    (dense,), (learned,) = (select(tables["costs"], method=m) for m in ("G-MBD", "LS-MBD"))
    (gaps,) = tables["generalisation"]
    return [
        (
            "LS-MBD generalises better than LS-MBD-L",
            f"test {gaps['ls_mbd_db']} against {gaps['ls_mbd_l_db']} dB above training",
            gaps["ls_mbd_db"] < gaps["ls_mbd_l_db"],
        ),
        ("LS-MBD-L decodes fastest", f"{deep / shallow:.0f} times the next", shallow < deep),
        (
            "A filter stores and computes less than a dense matrix",
            f"{learned['stored']} against {dense['stored']} numbers, "
            f"{learned['compress_by_fft']} against {dense['compress_direct']} products",
            learned["stored"] < dense["stored"]
            and learned["compress_by_fft"] < dense["compress_direct"],
        ),
    ]


def figures(studies: list[Study], outcomes: list[Outcome]) -> dict[str, Figure]:
    """By name, each with a row of panels for each pulse."""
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
