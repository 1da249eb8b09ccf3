"""Whole receivers after routing, and the boards' bitstreams. It takes half an hour of CPU."""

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


def row(name, design, target, frames, options):
    with TemporaryDirectory() as folder:
        export = verilog(design, folder, options)
        cycles = checked(folder, frames).cycles_per_frame_mean
        result, columns = routed(folder, target, options.clock_mhz)
    speed = {
        "Clocks a frame": f"{cycles:,.0f}",
        "Frames/s": f"{result.fmax_mhz * 1e6 / cycles:,.0f}",
    }
    return {"Receiver": name, "Fold": export.fold} | columns | speed, result


def main():
    small, probe = (load_spec(EXAMPLES / f"{name}.toml") for name in ["up5k", "ultrasound"])
    design = sparserx.design(small)
    score = Score.of(*decode(design, FRAMES)[1:3])
    rows, results = zip(
        row("`examples/up5k.toml`", design, "ice40-up5k", 200, small.hardware),
        row("`examples/ultrasound.toml`", sparserx.design(probe), "ecp5-85k-6", 50, probe.hardware),
        strict=True,
    )
    publish(
        "receivers",
        f"""
## Whole receivers after routing

`python -m benchmarks.receivers`. The median of three seeds, with {tools(*results)}. Each is
co-simulated first, which counts the clocks. Both front ends are folded, and store a frame at a
sample a clock. The iCE40's LUTs are logic cells, of 5,280, and its clock is the lower bound that
[allows for its multipliers](synthesis.md#the-clock).

{table(list(rows))}

The first target is a `sharp` receiver with one-bit taps that fits a UP5K and succeeds. This one
keeps {design.outputs} outputs, as the tables for 47 need more RAM than the part has.
Of {FRAMES:,} unseen frames, {score.share:.2%} reach -50 dB, where success is 99.5%, and the pooled
error is {score.pooled_db:.1f} dB. The second target is 100 MHz on an ECP5-85.
""",
    )


if __name__ == "__main__":
    main()
