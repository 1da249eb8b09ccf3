"""`sparserx inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sparserx.flow.cli.options import AsJson
from sparserx.flow.cli.output import as_text, show

if TYPE_CHECKING:
    from sparserx.flow.steps.inspect import Inspection

_LISTED = 8


def inspect(
    capture: Annotated[Path, typer.Argument(help="A file of full-rate traces.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the proposed spec here.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the traces in this PNG file.")] = None,
    variable: Annotated[str | None, typer.Option(help="The array that holds the traces.")] = None,
    time_axis: Annotated[int | None, typer.Option(help="The axis along a trace.")] = None,
    gate: Annotated[
        tuple[int, int] | None, typer.Option(help="The first sample, and one past the last.")
    ] = None,
    adc_bits: Annotated[int | None, typer.Option(help="The converter's word length.")] = None,
    sample_rate: Annotated[float | None, typer.Option(help="In hertz.")] = None,
    period: Annotated[
        float | None, typer.Option(help="Samples between a continuous recording's pulses.")
    ] = None,
    start: Annotated[int | None, typer.Option(help="The sample of its first pulse.")] = None,
    channel: Annotated[int | None, typer.Option(help="The one of its channels to use.")] = None,
    iq: Annotated[bool, typer.Option("--iq", help="Real values are pairs of I and Q.")] = False,
    dtype: Annotated[str | None, typer.Option(help="Raw binary: a type such as int16.")] = None,
    frame_length: Annotated[int | None, typer.Option(help="Raw binary: samples a trace.")] = None,
    header_bytes: Annotated[int | None, typer.Option(help="Raw binary: bytes to skip.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what is in a capture, and propose a spec for it."""
    from sparserx.flow.steps import inspect as inspection

    found = inspection.inspect(
        capture,
        spec=output,
        plot=plot,
        variable=variable,
        time_axis=time_axis,
        gate=gate,
        adc_bits=adc_bits,
        sample_rate=sample_rate,
        period=period,
        start=start,
        channel=channel,
        iq=iq,
        dtype=dtype,
        frame_length=frame_length,
        header_bytes=header_bytes,
    )
    ending = f"Wrote the spec to {output}." if output else f"# A spec to start from\n{found.spec}"
    show(found, as_json, text=f"{_summary(found)}\n\n{ending.rstrip()}")


def _summary(found: "Inspection") -> str:
    from sparserx.flow.io.plot import sketch_capture

    low, high = found.band
    band = f"{low:.3g} to {high:.3g} cycles a sample"
    if rate := found.sample_rate:
        band += f" ({low * rate / 1e6:.3g} to {high * rate / 1e6:.3g} MHz)"
    more = len(found.variables) - _LISTED
    fields = {
        "variables": found.variables[:_LISTED] + [{"name": f"and {more} smaller"}] * (more > 0),
        "traces": f"{found.traces} of {found.samples} {'I/Q' if found.iq else 'real'} samples",
        "clipping": f"{100 * found.clipped_share:.2g}% of the gated samples",
        "noise": f"{found.noise_rms:.3g} ADC steps rms",
        "occupied band": band,
    }
    return as_text(fields | sketch_capture(found) | {"inferred": found.inferred})
