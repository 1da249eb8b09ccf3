"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

__all__ = [
    "AsJson",
    "BuildFolder",
    "DesignFile",
    "Output",
    "OutputFolder",
    "Overrides",
    "SpecName",
    "SynthTarget",
]

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
BuildFolder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A folder that `sparserx verilog` wrote.")
]
DesignFile = Annotated[Path, typer.Argument(metavar="DESIGN", help="A design.json file.")]
Output = Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write.")]
OutputFolder = Annotated[
    Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write into.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Override a key of the spec."),
]
SpecName = Annotated[
    str,
    typer.Argument(metavar="SPEC", help="A TOML file, or sharp, smooth, ultrasound or radar."),
]
SynthTarget = Annotated[
    str | None,
    typer.Option("--synth", metavar="TARGET", help="Also place and route, such as ecp5-25k-6."),
]
