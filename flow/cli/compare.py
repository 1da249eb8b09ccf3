"""`sparserx compare`."""

from pathlib import Path
from typing import Annotated

import typer

from sparserx.flow.cli.options import AsJson, DesignFile
from sparserx.flow.cli.output import progress_bars, show

__all__ = ["compare"]


def compare(
    design: DesignFile,
    frames: Annotated[int, typer.Option(min=1, help="The most frames to score.")] = 2000,
    seed: Annotated[int, typer.Option(min=0, help="Draw other simulated frames.")] = 0,
    capture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score this capture's traces instead.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare fixed point with floating point, stage by stage."""
    from sparserx.flow import compare as step
    from sparserx.flow.io.files import check_output
    from sparserx.model.design import Design

    if report is not None:
        check_output(report, design, capture or design)
    with progress_bars() as progress:
        comparison = step.compare(
            Design.load(design), frames=frames, seed=seed, capture=capture, progress=progress
        )
    if report is not None:
        from sparserx.flow.report import report as write_report

        write_report(comparison, report)
    show(comparison, as_json)
