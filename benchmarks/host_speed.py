"""The host decoder's speed beside its peers, and through the command line."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.blind import blind_design, score, unseen_words
from benchmarks.page import publish, table
from benchmarks.peers import Decode, peers
from sparserx.model.arrays import FloatArray
from sparserx.model.design import Design
from sparserx.model.recovery.host import HostDecoder
from sparserx.model.scores import Score

CASES = "sharp", "smooth", "ultrasound"
LARGE = "simulate.positions=1000", "signal.echoes=30", "compression.outputs=240"
SECONDS = 0.3
"""Each decoder gets more and more frames until it takes this long."""


def timed(decode: Decode, z: FloatArray, truth: FloatArray) -> tuple[float, Score]:
    """Frames for each second of processor time, and their score."""
    decode(z[:2])
    frames = 4
    while True:
        start = time.process_time()
        found = decode(z[:frames])
        seconds = time.process_time() - start
        if seconds > SECONDS or frames == len(z):
            return frames / seconds, score(truth[:frames], found)
        frames = min(3 * frames, len(z))


def beside_peers(case: str, design: Design) -> dict[str, object]:
    positions = design.signal.positions
    z, truth = unseen_words(design, 2_000_000 // positions)
    host = HostDecoder(design.problem, threads=1)
    host.decode(z)
    speed, result = timed(host.decode, z, truth)
    rivals = {name: timed(decode, z, truth) for name, decode in peers(design.problem).items()}
    accurate = {name: rate for name, (rate, scored) in rivals.items() if scored.succeeds}
    row = {
        "Case": f"`{case}`",
        "Positions": positions,
        "Frames/s": f"{speed:,.0f}",
        "At -50 dB": f"{result.share:.2%}",
        "Fastest accurate peer": "none",
        "Its frames/s": "",
        "Lead": "",
        "Lead over any peer": f"{speed / max(rate for rate, _ in rivals.values()):.0f}x",
    }
    if accurate:
        best = max(accurate, key=accurate.get)
        row["Fastest accurate peer"], row["Its frames/s"] = best, f"{accurate[best]:,.0f}"
        row["Lead"] = f"{speed / accurate[best]:.0f}x"
    return row


def through_command_line(case: str, design: Design, frames: int) -> dict[str, object]:
    z, _ = unseen_words(design, min(frames, 50_000))
    with TemporaryDirectory() as name:
        folder = Path(name)
        design.save(folder / "design.json")
        np.save(folder / "z.npy", np.resize(z.astype(np.int16), (frames, design.outputs)))
        command = [sys.executable, "-m", "sparserx.flow.cli", "recover", "design.json", "z.npy"]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "-o", "x.npy"], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    assert status == 0
    return {
        "Case": f"`{case}`",
        "Frames": f"{frames:,}",
        "Seconds": f"{seconds:.2f}",
        "Processor seconds": f"{usage.ru_utime + usage.ru_stime:.2f}",
    }


def main() -> None:
    small = {case: blind_design(case, core=False) for case in CASES}
    large = {case: blind_design(case, *LARGE, core=False) for case in CASES}
    with threadpool_limits(1):
        rows = [beside_peers(*item) for item in [*small.items(), *large.items()]]
    runs = [("sharp", 100), *((case, 1_000_000) for case in CASES)]
    commands = [through_command_line(case, small[case], frames) for case, frames in runs]
    publish(
        "host_speed",
        f"""
## Host decoder speed

`python -m benchmarks.host_speed`. One core, on the same matrix and frames in one run, with the
pulse learned blindly and the filter as chosen before the core's training tunes it. At 100
positions there are 6 echoes and 47 outputs; at 1,000, 30 echoes and 240 outputs. The peers are
scikit-learn's Gram OMP, scipy's `nnls` and `spgl1`, each under two kinds of whitening. A peer
counts as accurate when 99.5% of the frames that it decoded reach -50 dB. A slow peer decodes only
a few frames, which favours it.

{table(rows)}

`sparserx recover` from file to file on {os.cpu_count()} cores, start-up included:

{table(commands)}
""",
    )


if __name__ == "__main__":
    main()
