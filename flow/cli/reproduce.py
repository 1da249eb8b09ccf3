"""`sparserx reproduce`."""

from enum import StrEnum
from typing import Annotated

import typer

from sparserx.flow.cli.options import AsJson, OutputFolder
from sparserx.flow.cli.output import progress_bars, show
from sparserx.model.errors import InputError

__all__ = ["reproduce"]


class Paper(StrEnum):
    LS_MBD = "ls-mbd"
    UBSSANN = "ubssann"


def reproduce(
    paper: Annotated[Paper, typer.Argument(help="Which paper.")],
    output: OutputFolder,
    quick: Annotated[bool, typer.Option("--quick", help="A smaller run, of minutes.")] = False,
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1, help="For ls-mbd: epochs for each filter. The paper's 1,000 take a day."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For all random data.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Repeat a paper's experiments, beside our own methods."""
    from sparserx.flow.io.files import check_output

    if epochs is not None and paper != Paper.LS_MBD:
        raise InputError(f"--epochs is for ls-mbd; leave it out for {paper}")
    check_output(output / "results.json")
    with progress_bars() as progress:
        if paper == Paper.LS_MBD:
            from sparserx.flow.reproduce import ls_mbd

            result = ls_mbd.run(output, quick=quick, epochs=epochs, seed=seed, progress=progress)
        else:
            from sparserx.flow.reproduce import ubssann

            result = ubssann.run(output, quick=quick, seed=seed, progress=progress)
        result.save(output)
    show(result.summary(), as_json)
