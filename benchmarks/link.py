"""What packets cost, how long `verilog` takes on large builds, and what Verilator's lint waives."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sparserx
from benchmarks import public
from benchmarks.coded import designed
from benchmarks.kept import kept
from benchmarks.page import publish, table
from benchmarks.timing import time_command
from sparserx.sim.toolchain import find_tool
from tests.coded import random_coded
from tests.untrained import random_design

CODED = {"stride": 4, "span": 5, "baseline": (512, -3, 6), "most_bytes": 75, "levels": 32}
SHARP = {"samples": 198, "outputs": 47, "form": "Q"}
LARGE_BUILDS = [
    (SHARP, "--channels 64"),
    (SHARP, "--channels 64 --block front-end --fold 1"),
    (CODED | {"samples": 600}, "--channels 64 --pulse-rate 2000 --link"),
    ({"samples": 4096, "outputs": 256}, ""),
    ({"samples": 4096, "outputs": 256, "form": "Q"}, ""),
    (CODED | {"samples": 4096, "most_bytes": 512}, ""),
    (SHARP, "--channels 256 --link"),
    (CODED | {"samples": 600}, "--channels 256 --pulse-rate 2000 --link"),
    ({"samples": 4096, "outputs": 1024}, "--channels 16 --fold 1"),
    ({"samples": 4096, "outputs": 64}, "--channels 256 --fold 1"),
    ({"samples": 4096, "outputs": 1024, "form": "Q"}, ""),
]
"""The sizes of an untrained design, and the options of `verilog`."""


def packet_cost(channels):
    train, test = public.load("aluminium")
    design, _ = designed("aluminium", train, test, "compression.bits=600")
    pulses = len(test) // channels
    with TemporaryDirectory() as name:
        capture, plain, packets = (Path(name, file) for file in ["x.npy", "z.bin", "link.bin"])
        np.save(capture, test[: pulses * channels])
        sparserx.compress_file(design, capture, plain, time_axis=1)
        sparserx.compress_file(design, capture, packets, time_axis=1, link=True, channels=channels)
        codes, sent = plain.stat().st_size, packets.stat().st_size
    return {
        "Channels": channels,
        "Bytes a pulse": f"{codes / pulses:,.1f}",
        "In packets": f"{sent / pulses:,.1f}",
        "Added": f"{sent / codes - 1:.2%}",
    }


@kept
def export_cost(sizes, options):
    design = (random_coded if "levels" in sizes else random_design)(**sizes)
    with TemporaryDirectory() as folder:
        design.save(Path(folder, "design.json"))
        usage = time_command("verilog", "design.json", "-o", "rtl", *options.split(), folder=folder)
        size = Path(folder, "rtl/probe.v").stat().st_size
    words = f"{design.outputs:,} outputs" + ", with a core" * bool(design.core)
    return {
        "Design": f"{sizes['samples']:,} samples, {'coded' if design.codec else words}",
        "Options": options and f"`{options}`",
        "CPU seconds": f"{usage.processor_seconds:.1f}",
        "Peak MB": usage.peak_mb,
        "Verilog, MB": f"{size / 1e6:.1f}",
    }


def waived(name, design, **options):
    """The warnings that a build gives without its waivers."""
    with TemporaryDirectory() as folder:
        path = sparserx.verilog(design, folder, **options).verilog
        command = ["verilator", "--lint-only", "-Wall", "-Wno-fatal", path.name]
        settings = {"cwd": folder, "env": find_tool("verilator").environment, "check": True}
        log = subprocess.run(command, capture_output=True, text=True, **settings).stderr
    return {"Build": name, **Counter(re.findall(r"%Warning-(\w+)", log))}


def main():
    sharp = sparserx.design("sharp")
    coded, _ = designed("aluminium", *public.load("aluminium"), "compression.bits=600")
    warnings = [
        waived("`sharp`", sharp),
        waived("`sharp`, `--link --reloadable`", sharp, link=True, reloadable=True),
        waived("aluminium, `bits=600`", coded),
    ]
    publish(
        "link",
        f"""
## Packets and Verilog

`python -m benchmarks.link`. The cost of packets is the growth of the file that `compress` writes
for the aluminium test traces at `bits = 600`. None of those frames is flagged.

{table([packet_cost(channels) for channels in (1, 64)])}

`sparserx verilog` is timed from the command line, start-up included, on designs of random taps and
tables. The last five rows reach a [limit](limits.md): 256 channels, 16,384 lanes or 1,024 outputs.

{table([export_cost(*build) for build in LARGE_BUILDS])}

`verilator --lint-only -Wall` gives these warnings without the shipped waivers, and none with them.

{table(warnings)}
""",
    )


if __name__ == "__main__":
    main()
