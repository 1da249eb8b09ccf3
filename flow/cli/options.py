"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]
BuildFolder = Annotated[
    Path, Argument(metavar="DIR", help="A folder that `sparserx verilog` wrote.")
]
DesignFile = Annotated[Path, Argument(metavar="DESIGN", help="A design.json file.")]
Output = Annotated[Path, Option("-o", "--output", metavar="FILE", help="The file to write.")]
OutputFolder = Annotated[
    Path, Option("-o", "--output", metavar="DIR", help="The folder to write into.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="SECTION.KEY=VALUE", help="Override a key of the spec."),
]
SpecName = Annotated[
    str,
    Argument(metavar="SPEC", help="A TOML file, or sharp, smooth, ultrasound or radar."),
]
SynthTarget = Annotated[
    str | None,
    Option("--synth", metavar="TARGET", help="Also place and route, such as ecp5-25k-6."),
]


def other_options(context: Context, *used: str) -> dict[str, Any]:
    """A command's other options, for a function that takes them under the same names."""
    return {name: value for name, value in context.params.items() if name not in (*used, "as_json")}
