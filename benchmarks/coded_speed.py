"""How fast coded frames are compressed and recovered, from the command line and from Python."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import sparserx
from benchmarks import public
from benchmarks.coded import designed
from benchmarks.page import publish, table
from benchmarks.timing import time_command

REPEATS = 200


def _rate(call, frames):
    call()
    start = time.process_time()
    call()
    return f"{frames / (time.process_time() - start):,.0f}"


def measure(folder, *settings):
    train, test = public.load("aluminium")
    design = designed("aluminium", train, test, *settings)[0]
    design.save(path := folder / "design.json")
    traces = np.tile(test, (REPEATS, 1))
    some = traces[: len(traces) // 5]
    words = sparserx.compress(design, some)
    np.save(folder / "large.npy", traces)
    np.save(folder / "small.npy", test[:10])
    commands = {
        "compress": lambda size: ["compress", path, f"{size}.npy", "-o", f"{size}.bin"],
        "recover": lambda size: ["recover", path, f"{size}.bin", "--waveform", "waveform.npy"],
    }
    calls = {
        "compress": lambda: sparserx.compress(design, some),
        "recover": lambda: sparserx.recover(design, words).waveform,
    }
    for step, command in commands.items():
        large, small = (time_command(*command(size), folder=folder) for size in ("large", "small"))
        yield {
            "Design": f"`{settings[0]}`" if settings else "No request",
            "Step": f"`{step}`",
            "Python, frames/s": _rate(calls[step], len(some)),
            "Command, frames/s": f"{len(traces) / large.processor_seconds:,.0f}",
            "Its memory, MB": large.peak_mb,
            "10 frames, s": f"{small.processor_seconds:.1f}",
        }


if __name__ == "__main__":
    with TemporaryDirectory() as name, threadpool_limits(1):
        rows = [*measure(Path(name)), *measure(Path(name), "compression.bits=600")]
    publish(
        "coded_speed",
        f"""
## Speed of coded designs

`python -m benchmarks.coded_speed`. Processor time, so that other work on the machine does
not count, on one core, for `aluminium`'s test traces
repeated {REPEATS} times. The commands go between traces and real bytes, and their figures include
start-up. Python goes between traces and words. `recover` gives waveforms.

{table(rows)}
""",
    )
