"""The core alone, after place and route. It takes about 25 minutes of processor time."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sparserx
from benchmarks.core import decode
from benchmarks.kept import kept
from benchmarks.page import CACHE, publish, table
from benchmarks.routing import EXAMPLES, checked, routed, tools
from sparserx.model.scores import Score

SEPARATION = EXAMPLES / "separation.toml"
FRAMES = 2000


def gaussian_design():
    """For a 32 x 128 Gaussian matrix and 5 signed Gaussian non-zeros."""
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "matrix.npy"), np.random.default_rng(2021).standard_normal((32, 128)))
        spec = Path(folder, "gaussian.toml")
        spec.write_text('[matrix]\npath = "matrix.npy"\n[signal]\nechoes = 5\n', encoding="utf-8")
        return sparserx.design(spec)


CORES = {
    "`sharp`": (lambda: sparserx.design("sharp"), 28, "ecp5-25k-6", -50),
    "32 x 128": (gaussian_design, 61, "ecp5-45k-6", -40),
    "3 x 5": (lambda: sparserx.design(SEPARATION), 55, "ecp5-85k-6", None),
}


@kept
def measure(name):
    make, multipliers, target, target_db = CORES[name]
    design = make()
    folder = CACHE / f"core-{design.name}"
    export = sparserx.verilog(design, folder, block="core", multipliers=multipliers)
    played = checked(folder, FRAMES)
    result, area = routed(folder, target, 120)
    _, truth, found, _ = decode(design, FRAMES)
    mhz, cycles = result.fmax_mhz, played.cycles_per_frame_mean
    reached = target_db and f"{Score.of(truth, found, target_db).share:.2%} at {target_db} dB"
    speed = {
        "Core": name,
        "Frames": reached or "",
        "Cycles a frame": f"{cycles:.1f}",
        "Frames a second": f"{1e6 * mhz / cycles:,.0f}",
        "Mean, us": f"{cycles / mhz:.3g}",
        "Latency, us": f"{played.latency_cycles / mhz:.3g}",
        "Slowest stretch, us": f"{played.cycles_per_frame_max / mhz:.3g}",
        "Worst case, us": f"{export.worst_case_cycles / mhz:,.4g}",
    }
    return result, {"Core": name} | area, speed


def main():
    results, areas, speeds = zip(*map(measure, CORES), strict=True)
    publish(
        "core_routed",
        f"""
## The core after routing

`python -m benchmarks.core_routed`, with {tools(*results)}.
Default designs. The clock is the median of three seeds. Cycles are counted under Verilator on
{FRAMES:,} unseen frames, back to back, with no mismatch. Latency is the mean for a lone frame. The
worst case is the sustained bound for frames that take every iteration with no zeros to skip;
`core.iterations` lowers it.

The 32 x 128 matrix is Gaussian, with 5 non-zeros. Li, Chow, Peng and Jiang's OMP hardware (IEEE
TVLSI, 2021) is reported at 13.2 us for that size, on another FPGA. The 3 x 5 mixture is
`examples/separation.toml`.

{table(list(areas))}

{table(list(speeds))}
""",
    )


if __name__ == "__main__":
    main()
