"""What the benchmarks that place and route share."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.page import table
from sparserx.flow.export import verilog
from sparserx.flow.steps.cosim import cosim
from sparserx.flow.synth import synth

EXAMPLES = Path(__file__).parent.parent / "examples"
SEEDS = (1, 2, 3)


def checked(folder, frames):
    """The co-simulation of a folder, which must pass."""
    result = cosim(folder, frames=frames)
    assert result.passed, result.failure
    return result


def routed(folder, target, clock_mhz, seeds=SEEDS):
    """The median of the seeds, and its columns in a table."""
    result = synth(folder, target=target, clock_mhz=clock_mhz, seeds=seeds)
    assert result.fmax_mhz, result.failure
    each = ", ".join(f"{clock:.0f}" for clock in result.fmax_by_seed)
    return result, {
        "Part": target,
        "LUTs": f"{result.luts:,}",
        "Flip-flops": f"{result.flip_flops:,}",
        "Multipliers": result.dsps,
        "Block RAMs": result.brams,
        "MHz (each seed)": f"{result.fmax_mhz:.1f} ({each})",
    }


def tools(*results):
    versions = {name: version for result in results for name, version in result.tools.items()}
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def receiver(design, target, frames, options, seeds=SEEDS):
    """The method, and a table of one row."""
    with TemporaryDirectory() as folder:
        export = verilog(design, folder, options)
        cycles = checked(folder, frames).cycles_per_frame_mean
        result, columns = routed(folder, target, options.clock_mhz, seeds)
    rate = result.fmax_mhz * 1e6 / cycles
    speed = {"Fold": export.fold, "Clocks a frame": f"{cycles:,.0f}", "Frames/s": f"{rate:,.0f}"}
    times = "once" if len(seeds) == 1 else f"with {len(seeds)} seeds"
    return f"""It is co-simulated on {frames} frames, which counts the clocks, and routed
{times}, with {tools(result)}.

{table([columns | speed])}"""
