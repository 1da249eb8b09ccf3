"""The front end after routing, beside a transposed FIR. It takes about ten minutes of CPU."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.blind import TEST_SEED, blind_design
from benchmarks.page import publish, table
from benchmarks.routing import checked, routed, tools
from benchmarks.transposed_fir import TransposedFir
from sparserx.flow.export import verilog
from sparserx.flow.export.folder import Build
from sparserx.flow.frames import unseen_frames
from sparserx.model import link

ONE_BIT = "simulate.adc_bits=12", "compression.tap_bits=1", "compression.stride=1"


def row(name, folder, target, clock_mhz, cycles):
    result, columns = routed(folder, target, clock_mhz)
    rate = result.fmax_mhz * 1e6 / cycles
    speed = {"Clocks a frame": f"{cycles:.0f}", "Frames/s per LUT": f"{rate / result.luts:.0f}"}
    return {"Design": name} | columns | speed, rate / result.luts, result


def ours(name, design, folder, target, clock_mhz):
    verilog(design, folder, block="front-end", fold=1)
    return row(name, folder, target, clock_mhz, checked(folder, 2000).cycles_per_frame_max)


def baseline(design, folder):
    """It takes our Verilog's place in an exported folder, so both go through the same flow."""
    export = verilog(design, folder, block="front-end", fold=1)
    ports = Build.open(folder).manifest.ports[2:]
    fir, codes = TransposedFir(design.front_end, ports), unseen_frames(design, 20, TEST_SEED).codes
    assert np.array_equal(fir.simulate(codes), link.send(design, codes)[0])
    export.verilog.write_text(TransposedFir(design.front_end, ports).verilog(export.name))
    return row("Transposed FIR, the same taps", folder, "ecp5-25k-6", 250, fir.cycles)


def main():
    signs, long = blind_design("sharp", *ONE_BIT, core=False), blind_design("sharp", core=False)
    with TemporaryDirectory() as scratch:
        rows, worth, results = zip(
            ours("12-bit ADC, 1-bit taps", signs, Path(scratch, "signs"), "ecp5-25k-6", 250),
            baseline(signs, Path(scratch, "fir")),
            ours("16-bit ADC, 16-bit taps", long, Path(scratch, "long"), "ecp5-45k-6", 125),
            strict=True,
        )
    publish(
        "front_end",
        f"""
## The front end after routing

`python -m benchmarks.front_end`. `sharp` at 47 outputs, taking a sample every clock; the median of
three seeds, with {tools(*results)}.
The one-bit taps have stride 1, and the others the default design's, {long.front_end.filter.stride}.
Ours are co-simulated on 2,000 frames, which also counts the clocks. The FIR's words equal the
model's on 20 frames. It has trimmed adders and a register tree for its input, and unlike ours it
takes no stalls and checks no lengths.

{table(list(rows))}

With one-bit taps, the ratio of our frames a second per LUT to the FIR's is
{worth[0] / worth[1]:.2f}.
""",
    )


if __name__ == "__main__":
    main()
