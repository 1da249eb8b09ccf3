"""`sparserx run`."""

from pathlib import Path
from typing import Annotated

import typer

from sparserx.flow.cli.options import AsJson, OutputFolder, Overrides, SpecName, SynthTarget
from sparserx.flow.cli.output import progress_bars, show

__all__ = ["run"]


def run(
    spec: SpecName = "sharp",
    output: OutputFolder = Path("out"),
    overrides: Overrides = None,
    frames: Annotated[
        int | None, typer.Option(min=1, help="Frames to co-simulate; by default up to 2,000.")
    ] = None,
    synth: SynthTarget = None,
    as_json: AsJson = False,
) -> None:
    """Do the whole job: design, Verilog, co-simulation and report."""
    from sparserx.flow import run as step
    from sparserx.flow.summary import summarise

    with progress_bars() as progress:
        result = step.run(
            spec, output, overrides or (), frames=frames, synth_target=synth, progress=progress
        )
    fields = {
        "design": summarise(result.comparison.trial.design),
        "compare": result.comparison,
        "verilog": result.export,
        "cosim": result.cosim,
        "synth": result.synth,
        "files": {
            "design": result.design,
            "verilog": result.export.verilog,
            "report": result.report,
        },
    }
    show(fields, as_json, failure=result.failure)
