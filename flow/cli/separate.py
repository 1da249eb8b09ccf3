"""`sparserx separate`."""

from pathlib import Path
from typing import Annotated

import typer

from sparserx.flow.cli.options import AsJson, OutputFolder
from sparserx.flow.cli.output import progress_bars, show

__all__ = ["separate"]


def separate(
    mixture: Annotated[
        Path, typer.Argument(metavar="MIX", help="A multichannel WAV, SigMF or array file.")
    ],
    folder: OutputFolder,
    sources: Annotated[
        int | None, typer.Option(metavar="N", help="How many sources there are.")
    ] = None,
    mixing: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The matrix: a row for each channel, a column for each source. "
            "Estimated if left out.",
        ),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="M", help="auto, mmse, wiener, sl0, csann, rasr or ubssann.")
    ] = "auto",
    domain: Annotated[
        str, typer.Option(metavar="D", help="Where the sources are sparse: auto, time or stft.")
    ] = "auto",
    window: Annotated[
        int | None,
        typer.Option(
            metavar="SAMPLES", help="The STFT's length: by default 64 ms of audio, or the sparsest."
        ),
    ] = None,
    variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The array to read, if MIX holds several.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Separate a multichannel recording into one file for each source."""
    from sparserx.flow import separate as step

    with progress_bars() as progress:
        result = step.separate(
            mixture,
            folder,
            sources=sources,
            mixing=mixing,
            method=method.lower(),
            domain=domain.lower(),
            window=window,
            variable=variable,
            progress=progress,
        )
    fields = vars(result) | {"mixing": result.mixing if as_json else None}
    show(fields if as_json else fields | {"warnings": None}, as_json)
    for warning in result.warnings:
        typer.echo(f"Warning: {warning}", err=True)
