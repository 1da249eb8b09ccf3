"""`sparserx synth`."""

from typing import Annotated

from typer import Option

from sparserx.flow.cli.options import AsJson, BuildFolder
from sparserx.flow.cli.output import progress_bars, show


def synth(
    folder: BuildFolder,
    target: Annotated[
        str | None,
        Option(
            metavar="PART",
            help="ecp5-25k-6 (the default; sizes 12k, 25k, 45k and 85k, grades 6 to 8), "
            "ice40-up5k or xilinx-7.",
        ),
    ] = None,
    clock_mhz: Annotated[
        float | None, Option(metavar="MHZ", help="Fail unless the design reaches this clock.")
    ] = None,
    seeds: Annotated[
        int, Option(metavar="N", min=1, max=100, help="Route this many times, and give the median.")
    ] = 1,
    board: Annotated[
        str | None, Option(metavar="ulx3s|icebreaker", help="Make a bitstream of the self-test.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Report area and clock after place and route."""
    from sparserx.flow import synth as step

    with progress_bars() as progress:
        result = step.synth(
            folder,
            target=target,
            clock_mhz=clock_mhz,
            seeds=range(1, seeds + 1),
            board=board,
            progress=progress,
        )
    show(result, as_json, failure=result.failure)
