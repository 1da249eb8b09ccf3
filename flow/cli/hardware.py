"""The commands that write, check and route the Verilog."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

import sparserx
from sparserx.flow.cli.options import (
    AsJson,
    BuildFolder,
    DesignFile,
    Output,
    OutputFolder,
    other_options,
)
from sparserx.flow.cli.output import show, with_progress


def verilog(
    context: Context,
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
    pulse_rate: Annotated[
        float | None, Option(metavar="HZ", help="Pulses a second to take, whatever they hold.")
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
    async_trigger: Annotated[
        bool, Option("--async-trigger", help="Synchronise a trigger that is not on clk.")
    ] = False,
    link: Annotated[
        bool, Option("--link", help="Send packets with a CRC. A core alone also takes them.")
    ] = False,
    link_side: Annotated[
        str | None, Option(metavar="input|output", help="For a core: packets on this side only.")
    ] = None,
    packet_bytes: Annotated[
        int, Option(metavar="N", help="The longest packet of several pulses.")
    ] = 1024,
    packet_wait: Annotated[
        int | None, Option(metavar="CLOCKS", help="How long a packet waits for another pulse.")
    ] = None,
    timestamp: Annotated[
        bool, Option("--timestamp", help="Stamp each pulse's packet from an input port.")
    ] = False,
    output_clock_mhz: Annotated[
        float | None, Option(metavar="MHZ", help="Put the output on a clock of its own, m_clk.")
    ] = None,
    input_flags: Annotated[
        bool, Option("--input-flags", help="Add s_axis_tuser, whose flags pass through.")
    ] = False,
    channel_flags: Annotated[
        bool, Option("--channel-flags", help="Put each channel's flags in tuser too.")
    ] = False,
    counters: Annotated[
        bool, Option("--counters", help="Count frames, drops and saturations.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a design's Verilog, datasheet, constraints and bench."""
    keys = other_options(context, "design", "folder")
    show(sparserx.verilog(sparserx.Design.load(design), folder, **keys), as_json)


def cosim(
    context: Context,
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
    keys = other_options(context) | {"load": sparserx.Design.load(load) if load else None}
    result = with_progress(sparserx.cosim, **keys)
    show(result, as_json, failure=result.failure)


def tables(
    design: DesignFile, folder: BuildFolder, header: Output, as_json: AsJson = False
) -> None:
    """Write a C header that loads a new design into a reloadable build."""
    show(sparserx.tables(sparserx.Design.load(design), folder, header), as_json)


def synth(
    context: Context,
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
    result = with_progress(
        sparserx.synth, **other_options(context) | {"seeds": range(1, seeds + 1)}
    )
    show(result, as_json, failure=result.failure)
