"""A sweep's results: the trade-off front, the CSV file and the page."""

import csv
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sparserx.flow.io.files import csv_text, write_text
from sparserx.flow.plain import columns, from_folder, label
from sparserx.model.arrays import BoolArray, FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row = dict[str, Any]

_MOST_NUMBERS = 60
"""Beyond this many points, their numbers would hide them."""


def undominated(costs: FloatArray) -> BoolArray:
    """Which of (points, costs) no other point equals or beats in all and beats in one."""
    return np.array(
        [not ((costs <= one).all(1) & (costs < one).any(1)).any() for one in costs], bool
    )


def _error(row: Row) -> float:
    """That of the hardware's own decoder, if it has one."""
    return float(row["host_db" if row["block"] == "front-end" else "core_db"])


def _signs(rows: list[Row]) -> dict[str, int]:
    """The measures of cost. Each is better when lower, once multiplied by its sign."""
    area = ["luts", "brams"] if all("luts" in row for row in rows) else ["stored_bits"]
    return dict.fromkeys(["bits_per_frame", *area, "multipliers"], 1) | {"frames_per_second": -1}


def mark_front(rows: list[Row]) -> list[Row]:
    good = [row for row in rows if "failure" not in row]
    signs = _signs(good)
    costs = np.array(
        [[_error(row), *(sign * row[key] for key, sign in signs.items())] for row in good]
    )
    front = {row["point"] for row, best in zip(good, undominated(costs), strict=True) if best}
    return [row | {"front": row["point"] in front} for row in rows]


def write_tables(folder: Path, name: str, rows: list[Row]) -> tuple[Path, Path]:
    """Write `sweep.csv` and `sweep.html`."""
    from sparserx.flow.report import page_text, plots

    text, rows = StringIO(), from_folder(rows, folder)
    last = ["front", "design", "failure"]
    headings = [key for key in columns(rows) if key not in last] + last
    writer = csv.DictWriter(text, headings, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({k: csv_text(v) if isinstance(v, str) else v for k, v in row.items()})
    table, page = folder / "sweep.csv", folder / "sweep.html"
    write_text(table, text.getvalue())

    figure, good = None, [row for row in rows if "failure" not in row]
    if good:
        figure, axes = plots.panels(2, 2)
        shown = {key: sign for key, sign in _signs(good).items() if key != "brams"}
        for axis, (key, sign) in zip(axes, shown.items(), strict=True):
            _plot_front(axis, good, key, sign)
        axes[0].legend(fontsize="small")
    ordered = [{key: row.get(key) for key in headings} for row in rows]
    write_text(page, page_text("sweep.html", name=name, rows=ordered, plot=figure))
    return table, page


def _plot_front(axis: "Axes", rows: list[Row], key: str, sign: int) -> None:
    from sparserx.flow.report.plots import COLOURS

    points = np.array([[row[key], _error(row)] for row in rows])
    front = np.flatnonzero(undominated(points * [sign, 1]))
    front = front[np.argsort(points[front, 0])]
    for name, marker in [("float", "_"), ("host", "+")]:
        errors = [row.get(f"{name}_db", np.nan) for row in rows]
        axis.plot(points[:, 0], errors, marker, color=COLOURS[name], alpha=0.7, label=name)
    axis.plot(*points.T, "o", color=COLOURS["core"], fillstyle="none", ms=5, label="hardware")
    axis.plot(*points[front].T, "o-", color=COLOURS["core"], ms=5, label="front")
    for index in front[:_MOST_NUMBERS]:
        if not (points[front[front < index]] == points[index]).all(axis=1).any():
            axis.annotate(
                str(rows[index]["point"]), points[index], (4, 4), textcoords="offset points"
            )
    axis.set(xlabel=label(key), ylabel="pooled error, dB")
    axis.locator_params("x", nbins=6)
