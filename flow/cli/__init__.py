"""The `sparserx` command.

Each command is a thin call to the library. `sparserx.<name>` loads its module on first use, and a
command imports anything else itself, so that `--help` loads not even NumPy.
"""

import atexit
import gc
import json
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import TextIOWrapper
from typing import Annotated, TextIO

import typer

from sparserx import __version__
from sparserx.flow.cli import designing, hardware, signals
from sparserx.model.errors import CheckError, InputError

__all__ = ["COMMANDS", "build_app", "main"]

_FUNCTIONS: list[Callable[..., None]] = [
    *(designing.run, designing.inspect, designing.design),
    *(hardware.verilog, hardware.cosim, hardware.tables, designing.compare),
    *(signals.compress, signals.recover, hardware.synth, designing.sweep),
    *(signals.separate, signals.reproduce),
]
"""In the order in which `--help` lists them."""
COMMANDS = [function.__name__ for function in _FUNCTIONS]

_INTERRUPTED = 130
"""The status with which typer answers Ctrl-C."""


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"sparserx {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Design compressive receivers: captures in, verified Verilog out."""


def build_app() -> typer.Typer:
    # Plain help, because importing rich would double the time that --help takes.
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for function in _FUNCTIONS:
        app.command()(function)
    return app


def _run(arguments: list[str]) -> tuple[int, str | None]:
    """The exit status, and the message of an error that the command did not report itself."""
    try:
        status = build_app()(arguments or ["--help"], prog_name="sparserx", standalone_mode=False)
    except typer.TyperException as error:
        command = f"sparserx {arguments[0]}" if arguments[0] in COMMANDS else "sparserx"
        return 2, f"{error.format_message()} (see `{command} --help`)"
    except InputError as error:
        return 2, str(error)
    except CheckError as error:
        return 1, str(error)
    except OSError as error:
        return 2, f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        return 1, "out of memory; use shorter frames, fewer outputs or fewer frames"
    if status == _INTERRUPTED:
        return 1, "interrupted; earlier results are unchanged"
    return status or 0, None


def _set_up_process() -> None:
    # A polite kill then clears scratch files away, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Amaranth, numba and torch make millions of lasting objects. Searching those for cycles, over
    # and over and then on exit, would take a third of a short command's time.
    gc.set_threshold(100_000, 50, 50)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _last_words(text: str, stream: TextIO) -> None:
    """A stream that goes to a full disk is closed, or Python would fail on it again at exit."""
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        with suppress(OSError):
            stream.close()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0 for success, 1 for a failed check and 2 for bad input."""
    if arguments is None:
        arguments = sys.argv[1:]
        _set_up_process()
    status, message = _run(list(arguments))
    if message is not None:
        answer = json.dumps({"error": message}) + "\n" if "--json" in arguments else ""
        _last_words(f"Error: {message}\n", sys.stderr)
        _last_words(answer, sys.stdout)
    return status
