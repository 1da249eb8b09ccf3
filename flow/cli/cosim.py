"""`sparserx cosim`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from sparserx.flow.cli.options import AsJson, BuildFolder
from sparserx.flow.cli.output import progress_bars, show


def cosim(
    folder: BuildFolder,
    frames: Annotated[
        int | None, Option(metavar="N", help="Typical frames. By default, a few seconds' worth.")
    ] = None,
    simulator: Annotated[
        Literal["verilator", "icarus"] | None,
        Option(help="By default Verilator, or Icarus for a netlist."),
    ] = None,
    waves: Annotated[bool, Option("--waves", help="Write DIR/waves.vcd.")] = False,
    load: Annotated[
        Path | None, Option(metavar="DESIGN", help="Also load and check this design.")
    ] = None,
    netlist: Annotated[
        str | None, Option(metavar="TARGET", help="Simulate the netlist for this target.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the Verilog against the bit-true model, word for word."""
    from sparserx.flow import cosim as step
    from sparserx.model.design import Design

    with progress_bars() as progress:
        result = step.cosim(
            folder,
            frames=frames,
            simulator=simulator,
            waves=waves,
            load=Design.load(load) if load else None,
            netlist=netlist,
            progress=progress,
        )
    show(result, as_json, failure=result.failure)
