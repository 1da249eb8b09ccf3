"""The UBSSANN paper's claims and figures, from what was measured.

A claim about UBSSANN holds if it holds under any reading of its update.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from sparserx.flow.reproduce.results import Claim, Row, claim_rows, curves, panels, select
from sparserx.flow.reproduce.ubssann.experiments import estimates
from sparserx.model.separation.scenes import RADAR_RATE, Scene

_RIVALS = ("rasr", "sl0", "csann")
_SETTLED = 0.01
"""A run has converged once its correlation stays this close to its last."""


def judge(tables: dict[str, list[Row]]) -> list[Row]:
    """A row for each claim, judged from the tables that `measure` gives."""
    claims = [
        *_penalties(tables["penalties"]),
        *_parameters(tables["parameters"]),
        *_accuracy(tables["results"]),
        *_convergence(tables["convergence"]),
        *_cost(tables["cost"]),
        *_radar(tables["radar"]),
    ]
    return claim_rows(claims)


def _means(
    rows: list[Row], column: str = "correlation", *, lowest: bool = False
) -> dict[str, float]:
    """Each method's mean, with the best of UBSSANN's readings under its name."""
    names = dict.fromkeys(row["method"] for row in rows)
    means = {n: float(np.mean([row[column] for row in select(rows, method=n)])) for n in names}
    readings = [mean for name, mean in means.items() if name.startswith("ubssann")]
    return means | {"ubssann": (min if lowest else max)(readings)}


def _leads(means: dict[str, float], claimed: tuple[int, ...], sign: int = 1) -> tuple[str, bool]:
    """UBSSANN's change from each rival. "About" a percentage is read as at least half of it."""
    changes = [100 * (means["ubssann"] / means[rival] - 1) for rival in _RIVALS]
    held = all(sign * seen >= due / 2 for seen, due in zip(changes, claimed, strict=True))
    return ", ".join(f"{change:+.0f}%" for change in changes), held


def _wins(rows: list[Row], column: str = "correlation") -> tuple[str, bool]:
    """At how many points UBSSANN is ahead of each rival."""
    points = dict.fromkeys((row["size"], row.get("sparsity"), row["snr_db"]) for row in rows)
    means = [_means(select(rows, size=s, sparsity=p, snr_db=snr), column) for s, p, snr in points]
    wins = {rival: sum(each["ubssann"] > each[rival] for each in means) for rival in _RIVALS}
    counts = ", ".join(f"{rival.upper()} at {count}" for rival, count in wins.items())
    return f"ahead of {counts} of {len(points)} points", min(wins.values()) == len(points)


def _penalties(rows: list[Row]) -> Iterator[Claim]:
    gaussian, exponential = (row["mean_error"] for row in rows)
    yield (
        "The Gaussian penalty counts active sources better than CSANN's (errors 0.05 and 1.81)",
        f"errors {gaussian:.2f} and {exponential:.2f}",
        gaussian < exponential / 2,
    )


def _parameters(rows: list[Row]) -> Iterator[Claim]:
    rows = select(rows, sparsity=0.8, snr_db=20, sigma_min=1e-3)
    low, middle, high = (select(rows, factor=f)[0]["iterations"] for f in (0.3, 0.6, 0.9))
    yield (
        "Iterations rise quickly once sigma's factor passes 0.6",
        f"{low:.0f}, {middle:.0f} and {high:.0f} iterations at 0.3, 0.6 and 0.9",
        high - middle > 2 * (middle - low),
    )


def _accuracy(rows: list[Row]) -> Iterator[Claim]:
    usual = select(rows, sparsity=0.8)
    yield "UBSSANN has the best correlation at every SNR (p = 0.8)", *_wins(usual)
    yield (
        "At 3 x 5 and 20 dB it is 6%, 10% and 15% above RASR, SL0 and CSANN",
        *_leads(_means(select(usual, size="3x5", snr_db=20)), (6, 10, 15)),
    )
    noisy = [row for row in select(usual, size="3x5") if row["snr_db"] <= 20]
    means, pooled = _means(noisy), _means(noisy, "pooled_correlation")
    yield (
        "Its mean correlation from 10 to 20 dB is 0.9034",
        f"{means['ubssann']:.3f} at 3 x 5, where no estimate can beat the MMSE's "
        f"{means['mmse']:.3f} (pooled over sources: {pooled['ubssann']:.3f}, {pooled['mmse']:.3f})",
        max(means["ubssann"], pooled["ubssann"]) >= 0.89,
    )
    for snr_db in 10, 30:
        sweep = select(rows, snr_db=snr_db)
        yield (
            f"It has the best correlation for p above 0.6 (at {snr_db} dB)",
            *_wins([row for row in sweep if row["sparsity"] > 0.6]),
        )
        yield (
            f"At 6 x 10, p = 0.8, it is 4%, 10% and 22% above RASR, SL0 and CSANN (at {snr_db} dB)",
            *_leads(_means(select(sweep, size="6x10", sparsity=0.8)), (4, 10, 22)),
        )
        dense = _means(select(sweep, sparsity=0.5))
        yield (
            f"At p = 0.5 it is above SL0 and CSANN (at {snr_db} dB)",
            f"{dense['ubssann']:.3f}, against {dense['sl0']:.3f} and {dense['csann']:.3f}",
            dense["ubssann"] > max(dense["sl0"], dense["csann"]),
        )


def _convergence(rows: list[Row]) -> Iterator[Claim]:
    def settles(method: str) -> int:
        curve = np.array([row["correlation"] for row in select(rows, method=method)])
        return int(np.flatnonzero(abs(curve - curve[-1]) > _SETTLED).max(initial=-1)) + 1

    readings = {row["method"] for row in rows} - {"rasr"}
    ours, rival = min(map(settles, readings)), settles("rasr")
    yield "It converges in 5 iterations", f"within {_SETTLED} after {ours}", ours <= 5
    yield "RASR needs about 20 iterations", f"within {_SETTLED} after {rival}", rival >= 10


def _cost(rows: list[Row]) -> Iterator[Claim]:
    yield (
        "It takes 29%, 40% and 60% less time than RASR, SL0 and CSANN",
        *_leads(_means(rows, "microseconds", lowest=True), (29, 40, 60), sign=-1),
    )
    counts = _means(select(rows, size="6x10"), "multiplications", lowest=True)
    yield (
        "It needs the fewest multiplications",
        f"{counts['ubssann']:,.0f} a sample at 6 x 10; "
        + ", ".join(f"{rival.upper()} {counts[rival]:,.0f}" for rival in _RIVALS),
        all(counts["ubssann"] < counts[rival] for rival in _RIVALS),
    )


def _radar(rows: list[Row]) -> Iterator[Claim]:
    clear = _means(select(rows, snr_db=30))
    yield (
        "Radar at 30 dB: correlation 0.99, against 0.87, 0.89 and 0.76 for RASR, SL0 and CSANN",
        f"{clear['ubssann']:.3f}, against {', '.join(f'{clear[r]:.3f}' for r in _RIVALS)}; "
        f"the host decoder has {clear['host']:.3f}",
        clear["ubssann"] >= 0.985,
    )
    yield "Radar: it has the best SIR at every SNR", *_wins(rows, "sir_db")
    first, last = (_means(select(rows, snr_db=snr_db), "sir_db") for snr_db in (10, 30))
    yield (
        "Radar: its SIR rises in step with the SNR",
        f"{first['ubssann']:.1f} dB at 10 dB, and {last['ubssann']:.1f} dB at 30 dB",
        last["ubssann"] - first["ubssann"] >= 10,
    )
    yield (
        "Radar: the SIR of RASR, SL0 and CSANN stays under 10 dB",
        f"{', '.join(f'{last[rival]:.1f}' for rival in _RIVALS)} dB at 30 dB",
        all(last[rival] < 10 for rival in _RIVALS),
    )


def draw(tables: dict[str, list[Row]], seed: int) -> dict[str, Figure]:
    """The figures by name. `seed` picks the radar scene that is shown."""
    main = {
        name: [row for row in rows if not row.get("method", "").startswith("ubssann-")]
        for name, rows in tables.items()
    }
    readings = [row for row in tables["results"] if row["method"].startswith(("ubssann", "sl0"))]
    return {
        "parameters": _parameters_figure(tables["parameters"]),
        "snr": _by_size(main["results"], "snr_db", [("correlation", {"sparsity": 0.8})]),
        "core": _by_size(main["core"], "snr_db", [("correlation", {"sparsity": 0.8})]),
        "readings": _by_size(readings, "snr_db", [("correlation", {"sparsity": 0.8})]),
        "sparsity": _by_size(
            main["results"], "sparsity", [("correlation", {"snr_db": snr}) for snr in (10, 30)]
        ),
        "convergence": _row_of(tables["convergence"], "iterations", ["correlation"]),
        "cost": _by_size(main["cost"], "sparsity", [("microseconds", {}), ("multiplications", {})]),
        "radar": _row_of(main["radar"], "snr_db", ["correlation", "sir_db"]),
        "radar-signals": _radar_signals(seed),
    }


def _by_size(rows: list[Row], x: str, plots: list[tuple[str, Row]]) -> Figure:
    """A row of panels for each column to plot, with what it holds fixed."""
    sizes = dict.fromkeys(row["size"] for row in rows)
    figure, axes = panels(len(plots), len(sizes))
    for axis, ((y, fixed), size) in zip(axes, product(plots, sizes), strict=True):
        curves(axis, select(rows, size=size, **fixed), x, y)
        axis.set_title(", ".join([size, *(f"{name} = {value}" for name, value in fixed.items())]))
        axis.set_yscale("linear" if y == "correlation" else "log")
    return _one_legend(figure)


def _row_of(rows: list[Row], x: str, columns: list[str]) -> Figure:
    figure, axes = panels(1, len(columns))
    for axis, y in zip(axes, columns, strict=True):
        curves(axis, rows, x, y)
    return _one_legend(figure)


def _parameters_figure(rows: list[Row]) -> Figure:
    rows = [row | {"scene": f"p = {row['sparsity']}, {row['snr_db']} dB"} for row in rows]
    figure, axes = panels(2, 2)
    for pair, y in (axes[:2], "correlation"), (axes[2:], "iterations"):
        curves(pair[0], select(rows, sigma_min=1e-3), "factor", y, by="scene")
        curves(pair[1], select(rows, factor=0.6), "sigma_min", y, by="scene")
        pair[1].set_xscale("log")
    figure.suptitle("UBSSANN at 8x15")
    return _one_legend(figure)


def _one_legend(figure: Figure) -> Figure:
    """Beside the panels, since inside them it would hide curves."""
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def _radar_signals(seed: int) -> Figure:
    scene = Scene.radar(30, seed=seed)
    found = estimates(scene)
    shown = {"sent": scene.sources, "ubssann": found["ubssann"], "host": found["host"]}
    microseconds = 1e6 * np.arange(len(scene.sources)) / RADAR_RATE
    figure, axes = panels(1, len(shown), height=4.5)
    for axis, (name, sources) in zip(axes, shown.items(), strict=True):
        numbers = 1 + np.arange(sources.shape[1])
        axis.plot(microseconds, numbers + sources / 3, linewidth=0.4)
        axis.set(title=name, xlabel="time, us", ylabel="source", yticks=numbers, ylim=(0.2, 5.8))
    figure.suptitle("The radar scene at 30 dB")
    return figure
