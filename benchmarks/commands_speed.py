"""How long each command and its Python call take, on small and large inputs."""

import os
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sparserx
from benchmarks.page import publish, table
from benchmarks.timing import time_command
from sparserx.flow.frames import unseen_frames
from sparserx.flow.io.files import array_writer

LARGE = ["simulate.positions=1000", "signal.echoes=20", "compression.outputs=200"]
FRAMES = {"few": 100, "tenth": 100_000, "many": 1_000_000}


def prepare() -> sparserx.Design:
    small = sparserx.design("sharp", ["seed=7"])
    small.save("small.json")
    # The schedule changes none of the sizes, and this one needs no training.
    sparserx.design("sharp", [*LARGE, "core.schedule=textbook"]).save("large.json")
    codes = unseen_frames(small, 20_000, seed=7).codes[..., 0]
    for name, frames in FRAMES.items():
        with array_writer(Path(f"{name}.npy"), codes.shape[1:], np.int16) as append:
            for first in range(0, frames, len(codes)):
                append(codes[: frames - first])
    return small


def jobs(small: sparserx.Design) -> list[tuple[str, str, object]]:
    """What each works on, its command line, and the same job from Python."""

    def load(name: str) -> sparserx.Design:
        return sparserx.Design.load(f"{name}.json")

    def compress(name: str) -> tuple[str, str, object]:
        line = f"compress small.json {name}.npy -o z-{name}.npy"
        return (
            f"{FRAMES[name]:,} frames",
            line,
            lambda: sparserx.compress_file(small, f"{name}.npy", "z.npy"),
        )

    def recover(name: str, decoder: str, output: str = "x.npy") -> tuple[str, str, object]:
        return (
            f"{FRAMES[name]:,} frames, {decoder}, to `{Path(output).suffix}`",
            f"recover small.json z-{name}.npy -o {output} --decoder {decoder}",
            lambda: sparserx.recover_file(small, f"z-{name}.npy", output, decoder=decoder),
        )

    return [
        ("", "--help", None),
        (
            "100 frames",
            "inspect few.npy --time-axis 1",
            lambda: sparserx.inspect("few.npy", time_axis=1),
        ),
        (
            "100,000 frames",
            "inspect tenth.npy --time-axis 1",
            lambda: sparserx.inspect("tenth.npy", time_axis=1),
        ),
        ("`sharp`", "verilog small.json -o rtl", lambda: sparserx.verilog(load("small"), "rtl")),
        (
            "1,000 positions",
            "verilog large.json -o big",
            lambda: sparserx.verilog(load("large"), "big"),
        ),
        (
            "100 frames, built before",
            "cosim rtl --frames 100",
            lambda: sparserx.cosim("rtl", frames=100),
        ),
        (
            "2,000 frames, built before",
            "cosim rtl --frames 2000",
            lambda: sparserx.cosim("rtl", frames=2000),
        ),
        ("2,000 frames", "compare small.json", lambda: sparserx.compare(small)),
        (
            "200 frames of 1,000 positions",
            "compare large.json --frames 200",
            lambda: sparserx.compare(load("large"), frames=200),
        ),
        *map(compress, FRAMES),
        recover("few", "host"),
        recover("many", "host"),
        recover("tenth", "host", "echoes.csv"),
        recover("few", "core"),
        recover("tenth", "core"),
        recover("tenth", "float"),
    ]


def measure(subject: str, line: str, call) -> dict[str, object]:
    # The call goes first, which also fills the caches of compiled code.
    began = time.perf_counter()
    if call:
        call()
    seconds = time.perf_counter() - began
    usage = time_command(*line.split(), folder=".")
    return {
        "Command": f"`{line.split()[0]}`",
        "Input": subject,
        "Seconds": f"{usage.seconds:.2f}",
        "Processor seconds": f"{usage.processor_seconds:.2f}",
        "Peak MB": usage.peak_mb,
        "From Python, seconds": f"{seconds:.3f}" if call else "",
    }


def main() -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        small = prepare()
        sparserx.verilog(small, "rtl")
        sparserx.cosim("rtl", frames=1)
        sparserx.inspect("few.npy", time_axis=1)
        sparserx.recover_file(
            small, sparserx.compress_file(small, "few.npy", "z.npy").output, "x.csv"
        )
        rows = [measure(*job) for job in jobs(small)]
    publish(
        "commands_speed",
        f"""
## Speed of the commands

`python -m benchmarks.commands_speed`, on {os.cpu_count()} cores. A command's time includes Python's
start and its files; the call from Python has its modules loaded already. Compiled code is cached,
as after a first use. Frames are those of `sharp`; the design of 1,000 positions has 200 outputs.

{table(rows)}
""",
    )


if __name__ == "__main__":
    main()
