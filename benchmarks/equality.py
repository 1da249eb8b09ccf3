"""Whole receivers against the model at three multiplier counts. It takes about five minutes."""

from tempfile import TemporaryDirectory

import sparserx
from benchmarks.kept import kept
from benchmarks.page import publish, table

CASES = "sharp", "smooth", "ultrasound"
MULTIPLIERS = 12, 28, 71
FRAMES = 2000


def row(design, multipliers):
    with TemporaryDirectory() as folder:
        export = sparserx.verilog(design, folder, multipliers=multipliers)
        result = sparserx.cosim(folder, frames=FRAMES)
    assert result.passed, result.failure
    return {
        "Case": f"`{design.name}`",
        "Multipliers": export.multipliers,
        "Frames": f"{result.frames:,} + {result.hard_frames}",
        "Mismatches": result.mismatches,
        "Mean cycles a frame": f"{result.cycles_per_frame_mean:,.0f}",
    }


@kept
def measure(case):
    design = sparserx.design(case)
    return [row(design, multipliers) for multipliers in MULTIPLIERS]


def main():
    rows = [line for case in CASES for line in measure(case)]
    publish(
        "equality",
        f"""
## Verilog against the model

`python -m benchmarks.equality`. Whole receivers under Verilator, on unseen frames plus hard ones
(extreme words, stalls, bad lengths and resets). Every word and flag is compared with one model that
knows nothing of multipliers, so the three builds of a case give the same bits.

{table(rows)}
""",
    )


if __name__ == "__main__":
    main()
