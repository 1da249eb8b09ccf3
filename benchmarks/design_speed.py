"""How long `sparserx design` takes."""

import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from benchmarks.kept import kept
from benchmarks.page import publish, table

RUNS = [
    ("sharp", 47),
    ("smooth", 47),
    ("ultrasound", 47),
    ("radar", 64),
    ("sharp", 23),
    ("smooth", 23),
]


@kept
def measure(case: str, outputs: int) -> dict[str, object]:
    command = [sys.executable, "-m", "sparserx.flow.cli", "design", case, "-o", "design.json"]
    with TemporaryDirectory() as folder:
        start, before = time.perf_counter(), os.times()
        subprocess.run(
            [*command, "--set", f"compression.outputs={outputs}"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        seconds, after = time.perf_counter() - start, os.times()
    used = sum(after[2:4]) - sum(before[2:4])
    return {
        "Case": f"`{case}`",
        "Outputs": outputs,
        "Seconds": f"{seconds:.0f}",
        "Processor seconds": f"{used:.0f}",
    }


def main() -> None:
    publish(
        "design_speed",
        f"""
## Design time

`python -m benchmarks.design_speed`. The whole of `sparserx design` on {os.cpu_count()} cores
and no GPU: start-up, blind pulse learning, the filter search, the core's training and quantisation.

{table([measure(*run) for run in RUNS])}
""",
    )


if __name__ == "__main__":
    main()
