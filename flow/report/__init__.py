"""Self-contained HTML pages."""

from pathlib import Path
from typing import Any

from sparserx.flow.compare import Comparison
from sparserx.flow.plain import plain
from sparserx.flow.report import plots
from sparserx.flow.report.page import write_page
from sparserx.flow.summary import summarise
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE

__all__ = ["report"]


def report(
    comparison: Comparison,
    path: Path | str,
    *,
    export: Any = None,
    cosim: Any = None,
    synth: Any = None,
) -> None:
    """Write a design's report, with the results of `verilog`, `cosim` and `synth` if given."""
    design = comparison.trial.design
    write_page(
        Path(path),
        "report.html",
        design=plain(summarise(design)),
        comparison=plain(comparison),
        export=plain(export),
        cosim=plain(cosim),
        synth=plain(synth),
        success_db=SUCCESS_DB,
        success_share=SUCCESS_SHARE,
        signal_plot=plots.signal(design),
        echo_plot=plots.echoes(comparison),
        error_plot=plots.errors(comparison),
    )
