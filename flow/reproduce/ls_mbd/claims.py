"""The paper's claims, each judged from the measured tables of one pulse."""

from sparserx.flow.reproduce.ls_mbd.results import OURS
from sparserx.flow.reproduce.ls_mbd.study import WARM_START
from sparserx.flow.reproduce.results import Row, select
from sparserx.model.scores import SUCCESS_DB

__all__ = ["claims", "fewest_outputs"]

_PULSE_FOUND = 1e-3
_THEORY_OUTPUTS = 72
"""Twice the square of the echoes, which theory asks of a structured filter."""
_COMPARABLE_DB = 3

Errors = dict[str, dict[int, float]]
"""By method, and then by outputs."""
Finding = tuple[str, str, bool | None]
"""The claim, what was measured, and whether it held; None where the run did not test it."""


def fewest_outputs(results: list[Row], method: str) -> int | None:
    """The fewest of the sizes tried at which a method meets the paper's -50 dB."""
    rows = select(results, method=method)
    return min((row["outputs"] for row in rows if row["error_db"] <= SUCCESS_DB), default=None)


def claims(tables: dict[str, list[Row]], pulse: str) -> list[Row]:
    own = {name: select(rows, pulse=pulse) for name, rows in tables.items()}
    errors: Errors = {}
    for row in own["results"]:
        errors.setdefault(row["method"], {})[row["outputs"]] = row["error_db"]
    findings = [*_stage_one(own["stage_one"]), *_recovery(errors), *_costs(own)]
    return [
        {"pulse": pulse, "claim": claim, "measured": measured, "held": held}
        for claim, measured, held in findings
    ]


def _stage_one(rows: list[Row]) -> list[Finding]:
    findings: list[Finding] = []
    for recipe in ("as printed", "with warm-up"):
        claim = f"Stage one finds the pulse ({recipe})"
        if found := select(rows, recipe=recipe):
            error, epochs = found[0]["pulse_error"], found[0]["epochs"]
            findings.append((claim, f"{error:.1e} after {epochs} epochs", error < _PULSE_FOUND))
        else:
            findings.append((claim, "not run", None))
    return findings


def _lead(errors: Errors, better: str, worse: str) -> Finding:
    leads = [errors[worse][size] - error for size, error in errors[better].items()]
    span = " to ".join(dict.fromkeys(f"{lead:+.1f}" for lead in (min(leads), max(leads))))
    return f"{better} beats {worse}", f"leads by {span} dB", min(leads) > 0


def _recovery(errors: Errors) -> list[Finding]:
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


def _costs(tables: dict[str, list[Row]]) -> list[Finding]:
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
