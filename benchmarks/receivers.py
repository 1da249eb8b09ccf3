"""Whole receivers after routing. It takes half an hour of CPU."""

from pathlib import Path
from tempfile import TemporaryDirectory

import sparserx
from benchmarks.core import decode
from benchmarks.page import publish, table
from benchmarks.routing import checked, routed, tools
from sparserx.flow.export import verilog
from sparserx.flow.spec import load_spec
from sparserx.model.scores import Score

EXAMPLES = Path(__file__).parent.parent / "examples"
FRAMES = 10_000


def measured(design, target, frames, options):
    """The method, and a table of one row."""
    with TemporaryDirectory() as folder:
        export = verilog(design, folder, options)
        cycles = checked(folder, frames).cycles_per_frame_mean
        result, columns = routed(folder, target, options.clock_mhz)
    rate = result.fmax_mhz * 1e6 / cycles
    speed = {"Fold": export.fold, "Clocks a frame": f"{cycles:,.0f}", "Frames/s": f"{rate:,.0f}"}
    return f"""It is co-simulated on {frames} frames, which counts the clocks, and routed with three
seeds, with {tools(result)}.

{table([columns | speed])}"""


def up5k():
    spec = load_spec(EXAMPLES / "up5k.toml")
    design = sparserx.design(spec)
    score = Score.of(*decode(design, FRAMES)[1:3])
    publish(
        "receiver_up5k",
        f"""
## A receiver on an iCE40 UP5K

`python -m benchmarks.receivers`, on `examples/up5k.toml`. The target is a `sharp` receiver with
one-bit taps that fits and succeeds. This one keeps {design.outputs} outputs, as the tables for 47
need more RAM than the part has.
{measured(design, "ice40-up5k", 100, spec.hardware)}

The part has 5,280 logic cells, which the LUT column counts, and 30 block RAMs. The clock is the
lower bound that [allows for the multipliers](synthesis.md#the-clock).
Of {FRAMES:,} unseen frames, {score.share:.2%} reach -50 dB, where success is 99.5%, and the pooled
error is {score.pooled_db:.1f} dB.
""",
    )


def ultrasound():
    spec = load_spec(EXAMPLES / "ultrasound.toml")
    publish(
        "receiver_ultrasound",
        f"""
## The measured ultrasound's receiver on an ECP5-85

`python -m benchmarks.receivers`, on `examples/ultrasound.toml`. The target is 100 MHz. The front
end is folded to keep just ahead of the core, and stores a frame at a sample a clock.
{measured(sparserx.design(spec), "ecp5-85k-6", 50, spec.hardware)}
""",
    )


def main():
    up5k()
    ultrasound()


if __name__ == "__main__":
    main()
