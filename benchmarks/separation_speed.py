"""Time and memory of `sparserx separate`, and the speed of each solver."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from benchmarks.page import publish, table
from benchmarks.separation import RATE, speech
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.solvers import PAPER_METHODS, make_solver

# The kernel's own figure for a child counts the memory of the parent that started it.
CHILD = """
import re, sys
from sparserx.flow.cli import main
status = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def write_audio(path, seconds):
    """Repeat the clips, each time at other delays."""
    matrix, sources = speech()
    rng = np.random.default_rng(0)
    with soundfile.SoundFile(path, "w", RATE, 2) as file:
        while (left := seconds * RATE - file.frames) > 0:
            rolled = [np.roll(source, rng.integers(len(source))) for source in sources.T]
            file.write((matrix @ rolled).T[:left])


def command_row(folder, seconds):
    write_audio(folder / "mix.wav", seconds)
    command = [sys.executable, "-c", CHILD, "separate", "mix.wav", "--sources", "3", "-o", "out"]
    before = os.times()
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    after = os.times()
    return {
        "Audio, s": seconds,
        "Wall time, s": f"{after.elapsed - before.elapsed:.1f}",
        "Processor time, s": f"{sum(after[2:4]) - sum(before[2:4]):.1f}",
        "Peak memory, MB": int(output.split()[-1]) // 1024,
    }


def solver_row(size):
    scene = Scene.random(size, 0.8, 20, samples=50_000, seed=7000)
    row = {"Size": f"{size[0]} x {size[1]}"}
    for method in "mmse", *PAPER_METHODS:
        began = time.perf_counter()
        make_solver(method, scene.matrix, scene.mixtures)(scene.mixtures)
        row[f"`{method}`"] = f"{len(scene.mixtures) / (time.perf_counter() - began):,.0f}"
    return row


def main():
    with TemporaryDirectory() as folder:
        commands = [command_row(Path(folder), seconds) for seconds in (3, 60, 600)]
    publish(
        "separation_speed",
        f"""## Speed of separation

`python -m benchmarks.separation_speed`. Three voices in 16 kHz stereo, separated blindly through
the command line.

{table(commands)}

Vectors a second, on 50,000 at p = 0.8 and 20 dB. `mmse` includes estimating its statistics.

{table([solver_row(size) for size in [(3, 5), (6, 10)]])}
""",
    )


if __name__ == "__main__":
    main()
