"""What commands print: progress on stderr, and results on stdout as text or JSON."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TypeVar

import typer

from sparserx.flow.plain import columns, label, plain, readable
from sparserx.model.progress import Progress

Result = TypeVar("Result")

_QUIET_SECONDS = 30


def with_progress(function: Callable[..., Result], /, *arguments: Any, **keys: Any) -> Result:
    """Call a step, with a bar for each task, or with lines where stderr is no terminal.

    Anything that a library prints meanwhile goes to stderr, so stdout holds only the result.
    """
    with redirect_stdout(sys.stderr), _bars() if sys.stderr.isatty() else _lines() as progress:
        return function(*arguments, **keys, progress=progress)


@contextmanager
def _lines() -> Iterator[Progress]:
    """Each task's name, and now and then how far a long one has got."""
    printed: dict[str, float] = {}

    def report(task: str, done: int, total: int) -> None:
        now = time.monotonic()
        if task not in printed:
            typer.echo(f"{task}...", err=True)
        elif done < total and now > printed[task] + _QUIET_SECONDS:
            typer.echo(f"{task}: {done:,} of {total:,}", err=True)
        else:
            return
        printed[task] = now

    yield report


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import console, progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
    )
    tasks: dict[str, progress.TaskID] = {}

    def report(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(task, total=None)
        bars.update(tasks[task], completed=done, total=total or None)

    with bars:
        yield report


def show(
    result: Any, as_json: bool, *, text: str | None = None, failure: str | None = None
) -> None:
    """Print a record or dict as JSON, or else as `text`, which defaults to its fields.

    With a `failure`, the result is still printed, and then the command exits with 1.
    """
    fields = plain(result)
    if as_json:
        typer.echo(json.dumps(fields if failure is None else fields | {"error": failure}))
    else:
        typer.echo(as_text(fields) if text is None else text)
    if failure is not None:
        typer.echo(f"Error: {failure}", err=True)
        raise typer.Exit(1)


def as_text(result: Any) -> str:
    """A line for each field, with nested records indented and lists of them as tables."""
    return "\n".join(_field_lines(plain(result)))


def _field_lines(fields: dict[str, Any]) -> Iterator[str]:
    width = max(map(len, fields), default=0)
    for key, value in fields.items():
        if value is None or value in ([], {}):
            continue
        if isinstance(value, dict):
            lines = _field_lines(value)
        elif isinstance(value, list) and isinstance(value[0], dict):
            lines = _table_lines(value)
        elif isinstance(value, list) and isinstance(value[0], str):
            lines = iter(value)
        else:
            yield f"{label(key):{width}}  {readable(value)}"
            continue
        yield label(key)
        yield from (f"  {line}" for line in lines)


def _table_lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    keys = columns(rows)
    cells = [[label(key) for key in keys]]
    cells += [[readable(row.get(key)) for key in keys] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()
