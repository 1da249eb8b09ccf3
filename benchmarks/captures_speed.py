"""How design time and memory grow with a capture, and how fast measured frames decode."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.instruments import echo_train, tone_burst
from benchmarks.kept import kept
from benchmarks.page import publish, table
from benchmarks.timing import time_command

SIZES = [(2000, 600), (20_000, 600), (500, 2048)]


def capture(traces, samples, rng):
    """Eight-bit traces with an echo every 60 samples or so, between grid points."""
    blocks = []
    for _ in range(traces // 500):
        shape = 500, samples // 60
        echoes = rng.uniform(0, samples, shape), rng.laplace(0, 12, shape)
        frames = echo_train(tone_burst(2.6, 4.7), *echoes, samples)
        blocks.append(np.rint(frames + rng.normal(0, 0.6, frames.shape)).clip(-128, 127))
    return np.concatenate(blocks).astype(np.int8)


def _row(folder, traces, samples):
    codes = capture(traces, samples, np.random.default_rng(traces))
    np.save(folder / "capture.npy", codes)
    np.save(folder / "later.npy", later := codes[: 600 if samples < 1000 else 40])
    spec = '[capture]\npath = "capture.npy"\n[compression]\noutput_bits = 8\n'
    (folder / "spec.toml").write_text(spec)
    wall, processor, memory = time_command(
        "design", "spec.toml", "-o", "design.json", folder=folder
    )
    time_command("compress", "design.json", "later.npy", "-o", "z.npy", folder=folder)
    decoding, _, _ = time_command("recover", "design.json", "z.npy", "-o", "x.npy", folder=folder)
    return {
        "Capture": f"{traces:,} x {samples:,}",
        "`design`, s": f"{wall:.0f}",
        "Processor, s": f"{processor:.0f}",
        "Peak memory, GB": f"{memory / 1024:.2f}",
        "`recover`, frames a second": f"{len(later) / decoding:.0f}",
    }


@kept
def measure(size):
    with TemporaryDirectory() as folder:
        return _row(Path(folder), *size)


def main():
    rows = [measure(size) for size in SIZES]
    publish(
        "captures_speed",
        f"""## Design time for fixed words on captures

`python -m benchmarks.captures_speed`, on {os.cpu_count()} cores. Simulated eight-bit captures with
echoes between grid points go through the command line, keeping a quarter of the samples. `design`
includes the pulse, the core's training and the verdict. `recover` uses the host decoder, and its
rate includes start-up.

{table(rows)}""",
    )


if __name__ == "__main__":
    main()
