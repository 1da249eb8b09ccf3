"""The commands that process signals: compressing, recovering, separating and the papers."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option, echo

import sparserx
from sparserx.flow.cli.options import AsJson, DesignFile, Output, OutputFolder, other_options
from sparserx.flow.cli.output import show, with_progress

__all__ = ["compress", "recover", "reproduce", "separate"]


def compress(
    context: Context,
    design: DesignFile,
    capture: Annotated[
        Path, Argument(metavar="CAPTURE", help="Full-rate traces, or measurement vectors.")
    ],
    output: Output,
    variable: Annotated[
        str | None, Option(help="The array to read, if not the one the design came from.")
    ] = None,
    time_axis: Annotated[
        int | None, Option(help="The array's axis of samples, where its shape cannot tell.")
    ] = None,
    link: Annotated[
        bool, Option("--link", help="Write packets, as a build with --link sends.")
    ] = False,
    channels: Annotated[
        int, Option(min=1, max=256, help="With --link: this many traces in a row are one pulse.")
    ] = 1,
    packet_bytes: Annotated[
        int, Option(min=1, max=2048, help="With --link: the longest packet of several pulses.")
    ] = 1024,
    as_json: AsJson = False,
) -> None:
    """Compute what the front end sends for a capture: its bytes (.bin) or its words (.npy)."""
    keys = other_options(context, "design")
    show(with_progress(sparserx.compress_file, sparserx.Design.load(design), **keys), as_json)


def recover(
    context: Context,
    design: DesignFile,
    words: Annotated[
        Path, Argument(metavar="WORDS", help="An array of words, or a dump of the stream.")
    ],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Echoes: a .npy array or a .csv list."),
    ] = None,
    steps: Annotated[
        Path | None, Option(metavar="FILE", help="Write each coded frame's step as a .npy file.")
    ] = None,
    decoder: Annotated[
        str,
        Option(
            metavar="<host|core|float|fista>",
            help="host is the most accurate, and core is bit-true.",
        ),
    ] = "host",
    waveform: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rebuilt traces as .npy.")
    ] = None,
    flags: Annotated[
        Path | None, Option(metavar="FILE", help="Write each frame's status bits as .npy.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw B-scans and echoes as PNG, SVG or PDF.")
    ] = None,
    threshold: Annotated[
        float, Option(metavar="K", help="List echoes this many times above the local noise.")
    ] = 5.0,
    velocity: Annotated[
        float | None, Option(metavar="V", help="The wave's speed, to list each echo's range.")
    ] = None,
    capture: Annotated[
        Path | None,
        Option(metavar="FILE", help="The words' full-rate traces, to draw and take axes from."),
    ] = None,
    link: Annotated[bool, Option("--link", help="The dump holds packets.")] = False,
    times: Annotated[
        Path | None, Option(metavar="FILE", help="Write each frame's time stamp as .npy.")
    ] = None,
    stream: Annotated[
        Literal["front-end", "core", "sparse-core"],
        Option(help="The block whose output a dump holds."),
    ] = "front-end",
    channels: Annotated[int, Option(min=1, max=256, help="Channels in the stream.")] = 1,
    radix: Annotated[
        Literal["hex", "decimal", "binary", "octal"] | None,
        Option(help="Of a text dump's digits, where the file does not show it."),
    ] = None,
    signal: Annotated[
        str | None, Option(metavar="NAME", help="The stream to read, if a table holds several.")
    ] = None,
    beat_bytes: Annotated[
        int | None, Option(min=1, max=65536, help="Bytes a beat in a raw dump that is padded.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn output words into echoes or rebuilt traces."""
    keys = other_options(context, "design")
    show(with_progress(sparserx.recover_file, sparserx.Design.load(design), **keys), as_json)


def separate(
    context: Context,
    mixture: Annotated[
        Path, Argument(metavar="MIX", help="A multichannel WAV, SigMF or array file.")
    ],
    folder: OutputFolder,
    sources: Annotated[int | None, Option(metavar="N", help="How many sources there are.")] = None,
    mixing: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The matrix: a row for each channel, a column for each source. "
            "Estimated if left out.",
        ),
    ] = None,
    method: Annotated[
        str, Option(metavar="M", help="auto, mmse, wiener, sl0, csann, rasr or ubssann.")
    ] = "auto",
    domain: Annotated[
        str, Option(metavar="D", help="Where the sources are sparse: auto, time or stft.")
    ] = "auto",
    window: Annotated[
        int | None,
        Option(
            metavar="SAMPLES", help="The STFT's length: by default 64 ms of audio, or the sparsest."
        ),
    ] = None,
    variable: Annotated[
        str | None, Option(metavar="NAME", help="The array to read, if MIX holds several.")
    ] = None,
    assume_instantaneous: Annotated[
        bool, Option("--assume-instantaneous", help="Go on despite delay or reverberation.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Separate a multichannel recording into one file for each source."""
    keys = other_options(context) | {"method": method.lower(), "domain": domain.lower()}
    result = with_progress(sparserx.separate, **keys)
    fields = vars(result) if as_json else vars(result) | {"mixing": None, "warnings": None}
    show(fields, as_json)
    for warning in result.warnings:
        echo(f"Warning: {warning}", err=True)


def reproduce(
    paper: Annotated[Literal["ls-mbd", "ubssann"], Argument(help="Which paper.")],
    output: OutputFolder,
    quick: Annotated[bool, Option("--quick", help="A smaller run, of minutes.")] = False,
    epochs: Annotated[
        int | None,
        Option(min=1, help="For ls-mbd: epochs for each filter. The paper's 1,000 take a day."),
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="For all random data.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Repeat a paper's experiments, beside our own methods."""
    from sparserx.flow.reproduce import reproduce

    result = with_progress(reproduce, paper, output, quick=quick, epochs=epochs, seed=seed)
    show(result.summary(), as_json)
