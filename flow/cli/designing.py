"""The commands that make and score a design."""

from pathlib import Path
from textwrap import wrap
from typing import Annotated, Any

from typer import Argument, Context, Option

import sparserx
from sparserx.flow.cli.options import (
    AsJson,
    DesignFile,
    Output,
    OutputFolder,
    Overrides,
    SpecName,
    SynthTarget,
    other_options,
)
from sparserx.flow.cli.output import as_text, show, with_progress
from sparserx.flow.plain import plain
from sparserx.model.errors import InputError

_TEXT_WIDTH = 92
_PRINTED = {
    *("point", "bits_per_frame", "core_db", "float_db", "host_db", "core_success", "stored_bits"),
    *("multipliers", "luts", "frames_per_second", "front", "failure", "kind", "longest_bits"),
}
"""With the swept keys, the columns that fit a terminal."""


def run(
    spec: SpecName = "sharp",
    output: OutputFolder = Path("out"),
    overrides: Overrides = None,
    frames: Annotated[
        int | None, Option(min=1, help="Frames to co-simulate; by default up to 2,000.")
    ] = None,
    synth: SynthTarget = None,
    as_json: AsJson = False,
) -> None:
    """Do the whole job: design, Verilog, co-simulation and report."""
    from sparserx.flow.summary import summarise

    result = with_progress(
        sparserx.run, spec, output, overrides or (), frames=frames, synth_target=synth
    )
    summary = summarise(result.comparison.design)
    fields = {
        "design": summary if as_json else _for_reading(summary),
        "compare": result.comparison,
        "verilog": result.export,
        "cosim": result.cosim,
        "synth": result.synth,
        "files": {
            "design": result.design,
            "verilog": result.export.verilog,
            "report": result.report,
        },
    }
    show(fields, as_json, failure=result.failure)


def inspect(
    context: Context,
    capture: Annotated[Path, Argument(help="A file of full-rate traces.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the proposed spec here.")
    ] = None,
    plot: Annotated[Path | None, Option(help="Draw the traces in this PNG file.")] = None,
    variable: Annotated[str | None, Option(help="The array that holds the traces.")] = None,
    time_axis: Annotated[int | None, Option(help="The axis along a trace.")] = None,
    gate: Annotated[
        tuple[int, int] | None, Option(help="The first sample, and one past the last.")
    ] = None,
    adc_bits: Annotated[int | None, Option(help="The converter's word length.")] = None,
    sample_rate: Annotated[float | None, Option(help="In hertz.")] = None,
    period: Annotated[
        float | None, Option(help="Samples between a continuous recording's pulses.")
    ] = None,
    start: Annotated[int | None, Option(help="The sample of its first pulse.")] = None,
    channel: Annotated[int | None, Option(help="The one of its channels to use.")] = None,
    iq: Annotated[bool, Option("--iq", help="Real values are pairs of I and Q.")] = False,
    dtype: Annotated[str | None, Option(help="Raw binary: a type such as int16.")] = None,
    frame_length: Annotated[int | None, Option(help="Raw binary: samples a trace.")] = None,
    header_bytes: Annotated[int | None, Option(help="Raw binary: bytes to skip.")] = None,
    columns: Annotated[
        tuple[int, int] | None,
        Option(help="A table: its first column of samples, and one past the last."),
    ] = None,
    encoding: Annotated[str | None, Option(help="A table: its encoding, if not UTF-8.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what is in a capture, and propose a spec for it."""
    keys = other_options(context, "capture", "output", "plot")
    found = sparserx.inspect(capture, spec=output, plot=plot, **keys)
    ending = f"Wrote the spec to {output}." if output else f"# A spec to start from\n{found.spec}"
    show(found, as_json, text=f"{as_text(found.summary())}\n\n{ending.rstrip()}")


def design(
    spec: SpecName,
    output: Output = Path("design.json"),
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Choose the kind of design, train it, and give the verdict on it."""
    from sparserx.flow.io.files import check_output
    from sparserx.flow.spec import spec_files
    from sparserx.flow.summary import summarise

    checked = sparserx.load_spec(spec, overrides or ())
    check_output(output, *spec_files(spec, checked))
    made = with_progress(sparserx.design, checked)
    made.save(output)
    summary = summarise(made) | {"design": output}
    show(summary, as_json, text=as_text(_for_reading(summary)))


def _for_reading(summary: dict[str, Any]) -> dict[str, Any]:
    """A summary whose verdict is one table and wrapped sentences."""
    if not (verdict := summary.get("verdict")):
        return summary
    table, text = verdict["table"] or verdict["rows"], wrap(verdict["summary"], _TEXT_WIDTH)
    return summary | {"verdict": {"on_held_out_traces": table, "summary": text}}


def compare(
    context: Context,
    design: DesignFile,
    frames: Annotated[int, Option(min=1, help="The most frames to score.")] = 2000,
    seed: Annotated[int, Option(min=0, help="Draw other simulated frames.")] = 0,
    capture: Annotated[
        Path | None, Option(metavar="FILE", help="Score this capture's traces instead.")
    ] = None,
    threshold: Annotated[
        float, Option(metavar="K", help="Score echoes this many times above the local noise.")
    ] = 5.0,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write an HTML report.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare fixed point with floating point, stage by stage."""
    from sparserx.flow.io.files import check_output

    loaded = sparserx.Design.load(design)
    if report is not None:
        check_output(report, *loaded.files, capture or design)
    keys = other_options(context, "design", "report")
    comparison = with_progress(sparserx.compare, loaded, **keys)
    if report is not None:
        sparserx.report(comparison, report)
    show(comparison, as_json)


def sweep(
    spec: SpecName,
    output: OutputFolder = Path("sweep"),
    vary: Annotated[
        list[str] | None,
        Option(metavar="SECTION.KEY=A,B,...", help="Try each of these values of a key."),
    ] = None,
    overrides: Overrides = None,
    error_db: Annotated[
        float | None, Option(help="Instead, find the shortest words that reach this error.")
    ] = None,
    loss_db: Annotated[
        float | None, Option(help="Or the shortest that lose only this against float.")
    ] = None,
    frames: Annotated[int, Option(min=1, help="Unseen frames for each point.")] = 2000,
    synth: SynthTarget = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Local processes; by default, one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the points on this Dask cluster.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw trade-off curves, or find the shortest words."""
    from sparserx.flow.io.files import check_output
    from sparserx.flow.spec import spec_files
    from sparserx.flow.sweep.points import parse_axis

    if error_db is not None or loss_db is not None:
        if vary or scheduler or synth:
            raise InputError("the search for short words takes no --vary, --scheduler or --synth")
        inputs = spec_files(spec, sparserx.load_spec(spec, overrides or ()))
        check_output(path := output / "design.json", *inputs)
        found = with_progress(
            sparserx.shorten_words, spec, overrides or (), error_db=error_db, loss_db=loss_db
        )
        found.design.save(path)
        show(plain(found) | {"design": path}, as_json)
        return
    axes = dict(map(parse_axis, vary or []))
    keys = {"overrides": overrides or (), "frames": frames, "jobs": jobs, "scheduler": scheduler}
    result = with_progress(sparserx.sweep, spec, output, axes, synth_target=synth, **keys)
    rows = [
        {k: v for k, v in row.items() if k in _PRINTED or "." in k or k == "seed"}
        for row in result.points
    ]
    failure = f"{result.failed} of {len(rows)} points failed; the table gives each cause"
    text = as_text(vars(result) | {"points": rows})
    show(result, as_json, text=text, failure=failure if result.failed else None)
