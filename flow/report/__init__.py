"""Self-contained HTML pages."""

from pathlib import Path
from typing import TYPE_CHECKING

from sparserx.flow.plain import plain
from sparserx.flow.report import plots
from sparserx.flow.report.page import write_page
from sparserx.flow.steps.compare import Comparison
from sparserx.flow.summary import summarise
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE

if TYPE_CHECKING:
    from sparserx.flow.export import Export
    from sparserx.flow.steps.cosim import CosimResult
    from sparserx.flow.synth import SynthResult

__all__ = ["report"]


def report(
    comparison: Comparison,
    path: Path | str,
    *,
    export: "Export | None" = None,
    cosim: "CosimResult | None" = None,
    synth: "SynthResult | None" = None,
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
        cosim_failure=cosim and cosim.failure,
        synth_failure=synth and synth.failure,
        success_db=SUCCESS_DB,
        success_share=SUCCESS_SHARE,
        signal_plot=plots.signal(design),
        echo_plot=plots.echoes(comparison),
        error_plot=plots.errors(comparison),
    )
