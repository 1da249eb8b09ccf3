"""The UBSSANN paper's figures, drawn from our measurements."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure

from sparserx.flow.reproduce.results import Row, curves, panels, select
from sparserx.flow.reproduce.ubssann.experiments import estimates
from sparserx.model.separation.scenes import RADAR_RATE, Scene

__all__ = ["draw"]


def draw(tables: dict[str, list[Row]], seed: int) -> dict[str, Figure]:
    main = {
        name: [row for row in rows if not row.get("method", "").startswith("ubssann-")]
        for name, rows in tables.items()
    }
    readings = [row for row in tables["results"] if row["method"].startswith(("ubssann", "sl0"))]
    return {
        "parameters": _parameters(tables["parameters"]),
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


def _parameters(rows: list[Row]) -> Figure:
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
    for axis in figure.axes:
        axis.legend().remove()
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
