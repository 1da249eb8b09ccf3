"""`sparserx recover`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sparserx.flow.cli.options import AsJson, DesignFile
from sparserx.flow.cli.output import progress_bars, show

__all__ = ["recover"]


def recover(
    design: DesignFile,
    words: Annotated[
        Path,
        typer.Argument(metavar="WORDS", help="A .npy file from compress, or a dump of the stream."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Echoes: a .npy array or a .csv list."),
    ] = None,
    decoder: Annotated[
        Literal["host", "core", "float", "fista"],
        typer.Option(help="host is the most accurate, and core is bit-true."),
    ] = "host",
    waveform: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rebuilt traces as .npy.")
    ] = None,
    flags: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each frame's status bits as .npy.")
    ] = None,
    stream: Annotated[
        Literal["front-end", "core", "sparse-core"],
        typer.Option(help="The block whose output a dump holds."),
    ] = "front-end",
    channels: Annotated[int, typer.Option(min=1, max=256, help="Channels in the stream.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Turn output words into echoes or rebuilt traces."""
    from sparserx.flow.steps.recover import recover_file
    from sparserx.model.design import Design

    with progress_bars() as progress:
        result = recover_file(
            Design.load(design),
            words,
            output,
            waveform=waveform,
            flags=flags,
            decoder=decoder,
            stream=stream,
            channels=channels,
            progress=progress,
        )
    show(result, as_json)
