"""`sparserx compress`."""

from pathlib import Path
from typing import Annotated

import typer

from sparserx.flow.cli.options import AsJson, DesignFile, Output
from sparserx.flow.cli.output import progress_bars, show

__all__ = ["compress"]


def compress(
    design: DesignFile,
    capture: Annotated[
        Path, typer.Argument(metavar="CAPTURE", help="Full-rate traces, or measurement vectors.")
    ],
    output: Output,
    variable: Annotated[
        str | None, typer.Option(help="The array to read, if not the one the design came from.")
    ] = None,
    time_axis: Annotated[
        int | None, typer.Option(help="The array's axis of samples, where its shape cannot tell.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compute the front end's exact output words for a capture."""
    from sparserx.flow.steps.compress import compress_file
    from sparserx.model.design import Design

    with progress_bars() as progress:
        result = compress_file(
            Design.load(design),
            capture,
            output,
            variable=variable,
            time_axis=time_axis,
            progress=progress,
        )
    show(result, as_json)
