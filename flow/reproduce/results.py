"""What an experiment hands back, how it is saved, and what both papers' reports need."""

import csv
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparserx.flow.io.files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Row = dict[str, Any]
"""One line of a table: plain strings, numbers and booleans under snake_case names."""
Claim = tuple[str, str, bool | None]
"""A paper's claim, what was measured, and whether it held; None where the run did not test it."""


@dataclass(frozen=True)
class Reproduction:
    """A paper's experiments, repeated. Each table is a list of rows: `tables["claims"][0]`."""

    budget: str
    """A few sentences on the trials, training and hardware behind the figures."""
    tables: dict[str, list[Row]]
    """Always holds `results`, and `claims` with each of the paper's claims beside ours."""
    figures: dict[str, "Figure"] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        """The contents of `results.json`."""
        return {"budget": self.budget, **self.tables, "figures": [f"{n}.png" for n in self.figures]}

    def save(self, folder: Path) -> None:
        """Write `results.json`, a CSV file for each table and a PNG file for each figure."""
        for name, figure in self.figures.items():
            with replacing(folder / f"{name}.png") as path:
                figure.savefig(path, dpi=110)
        for name, rows in self.tables.items():
            with (
                replacing(folder / f"{name}.csv") as path,
                path.open("w", newline="", encoding="utf-8") as file,
            ):
                writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
                writer.writeheader()
                writer.writerows(rows)
        with replacing(folder / "results.json") as path:
            path.write_text(json.dumps(self.summary(), indent=1), encoding="utf-8")


def select(rows: list[Row], **wanted: object) -> list[Row]:
    """The rows that hold all the wanted values."""
    return [row for row in rows if all(row.get(name) == value for name, value in wanted.items())]


def claim_rows(claims: Iterable[Claim], **label: object) -> list[Row]:
    """The `claims` table, with the `label` leading each row."""
    return [
        label | {"claim": claim, "measured": measured, "held": None if held is None else bool(held)}
        for claim, measured, held in claims
    ]


def panels(down: int, across: int, *, height: float = 3.2) -> tuple["Figure", list["Axes"]]:
    """A figure and its axes in reading order. `height` is a panel's, in inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.8 * across, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False).flat)
    for axis in axes:
        axis.grid(alpha=0.3)
    return figure, axes


def curves(axis: "Axes", rows: list[Row], x: str, y: str, *, by: str = "method") -> None:
    """Plot column `y` against column `x`, with one labelled line for each value of `by`."""
    for label in dict.fromkeys(row[by] for row in rows):
        points = sorted((row[x], row[y]) for row in select(rows, **{by: label}))
        axis.plot(*zip(*points, strict=True), marker="o", markersize=4, label=str(label))
    axis.set(xlabel=x.replace("_db", ", dB"), ylabel=y.replace("_db", ", dB"))
