"""Fills a page's template. Text is escaped and pictures are inlined, so it needs no other file."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparserx import __version__
from sparserx.flow.io.files import write_text
from sparserx.flow.plain import columns, label, readable

__all__ = ["COLOURS", "panels", "write_page"]

COLOURS = {"truth": "#52606d", "core": "#d55e00", "float": "#0072b2", "host": "#009e73"}
"""They stay distinct under the common kinds of colour blindness."""


def panels(down: int, across: int) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, and its axes in reading order."""
    figure = Figure(figsize=(11, 3.1 * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False).flat)
    for axis in axes:
        axis.grid(alpha=0.25)
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _inline(figure: Figure) -> str:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"


def write_page(path: Path, template: str, **fields: Any) -> None:
    pages = Environment(
        loader=PackageLoader("sparserx.flow.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"columns": columns, "inline": _inline, "label": label, "readable": readable}
    write_text(path, pages.get_template(template).render(version=__version__, **fields))
