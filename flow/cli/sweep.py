"""`sparserx sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from sparserx.flow.cli.options import AsJson, OutputFolder, Overrides, SpecName, SynthTarget
from sparserx.flow.cli.output import as_text, progress_bars, show
from sparserx.model.errors import InputError

__all__ = ["sweep"]

_PRINTED = {
    *("point", "bits_per_frame", "core_db", "float_db", "host_db", "core_success", "stored_bits"),
    *("multipliers", "luts", "frames_per_second", "front", "failure"),
}
"""With the swept keys, the columns that fit a terminal."""


def sweep(
    spec: SpecName,
    output: OutputFolder = Path("sweep"),
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="SECTION.KEY=A,B,...", help="Try each of these values of a key."),
    ] = None,
    overrides: Overrides = None,
    error_db: Annotated[
        float | None, typer.Option(help="Instead, find the shortest words that reach this error.")
    ] = None,
    loss_db: Annotated[
        float | None, typer.Option(help="Or the shortest that lose only this against float.")
    ] = None,
    frames: Annotated[int, typer.Option(min=1, help="Unseen frames for each point.")] = 2000,
    synth: SynthTarget = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Local processes; by default, one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the points on this Dask cluster.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw trade-off curves, or find the shortest words."""
    if error_db is not None or loss_db is not None:
        if vary or scheduler or synth:
            raise InputError("the search for short words takes no --vary, --scheduler or --synth")
        _search(spec, overrides or [], output / "design.json", error_db, loss_db, as_json)
        return
    from sparserx.flow.sweep import runner
    from sparserx.flow.sweep.points import parse_axis

    with progress_bars() as progress:
        result = runner.sweep(
            spec,
            output,
            dict(map(parse_axis, vary or [])),
            overrides=overrides or (),
            frames=frames,
            synth_target=synth,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    rows = [
        {k: v for k, v in row.items() if k in _PRINTED or "." in k or k == "seed"}
        for row in result.points
    ]
    failure = f"{result.failed} of {len(rows)} points failed; the table gives each cause"
    text = as_text(vars(result) | {"points": rows})
    show(result, as_json, text=text, failure=failure if result.failed else None)


def _search(
    spec: str,
    overrides: list[str],
    path: Path,
    error_db: float | None,
    loss_db: float | None,
    as_json: bool,
) -> None:
    from sparserx.flow.io.files import check_output
    from sparserx.flow.plain import plain
    from sparserx.flow.sweep.words import shorten_words

    check_output(path)
    with progress_bars() as progress:
        found = shorten_words(
            spec, overrides, error_db=error_db, loss_db=loss_db, progress=progress
        )
    found.design.save(path)
    show(plain(found) | {"design": path}, as_json)
