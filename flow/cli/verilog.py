"""`sparserx verilog`."""

from typing import Annotated

from typer import Option

from sparserx.flow.cli.options import AsJson, DesignFile, OutputFolder
from sparserx.flow.cli.output import show


def verilog(
    design: DesignFile,
    folder: OutputFolder,
    block: Annotated[
        str | None,
        Option(metavar="receiver|front-end|core", help="By default, all that the design has."),
    ] = None,
    name: Annotated[
        str | None, Option(metavar="N", help="The top module. By default, the design's name.")
    ] = None,
    multipliers: Annotated[
        int | None, Option(metavar="K", help="The most 18 x 18 multipliers to use in all.")
    ] = None,
    channels: Annotated[int, Option(metavar="C", help="Channels, side by side in tdata.")] = 1,
    fold: Annotated[
        int | None, Option(metavar="F", help="The most clocks the front end may spend on a sample.")
    ] = None,
    clock_mhz: Annotated[
        float | None, Option(metavar="MHZ", help="The clock. With a sample rate, it sets the fold.")
    ] = None,
    sample_rate: Annotated[
        float | None, Option(metavar="HZ", help="The ADC's rate. By default, the capture's.")
    ] = None,
    sparse_output: Annotated[
        bool, Option("--sparse-output", help="Send only non-zero echoes, with their positions.")
    ] = False,
    reloadable: Annotated[
        bool, Option("--reloadable", help="Add an AXI4-Lite port that loads other designs.")
    ] = False,
    trigger: Annotated[
        bool, Option("--trigger", help="Open the range gate on a free-running ADC stream.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a design's Verilog, datasheet, constraints and bench."""
    from sparserx.flow import export
    from sparserx.model.design import Design

    result = export.verilog(
        Design.load(design),
        folder,
        block=block,
        name=name,
        multipliers=multipliers,
        channels=channels,
        fold=fold,
        clock_mhz=clock_mhz,
        sample_rate=sample_rate,
        sparse_output=sparse_output,
        reloadable=reloadable,
        trigger=trigger,
    )
    show(result, as_json)
