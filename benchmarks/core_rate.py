"""`sharp` sized for a pulse rate, counted and routed. It takes about four minutes."""

import numpy as np

import sparserx
from benchmarks.blind import TEST_SEED
from benchmarks.page import CACHE, publish, table
from benchmarks.routing import tools
from sparserx.flow.frames import unseen_frames
from sparserx.flow.steps.pulse_rate import rate_scores
from sparserx.hdl.plan import Plan
from sparserx.model.design.arithmetic import limits
from sparserx.model.goal import Trial

HARDWARE = {"block": "core", "multipliers": 28, "clock_mhz": 115, "pulse_rate": 50_000}
TARGET = "ecp5-25k-6"
FRAMES, PLAYED = 20_000, 500


def inputs(design):
    """Codes of each kind of frame. Those in heavy noise neither converge nor are given up."""
    rng, codes = np.random.default_rng(TEST_SEED), unseen_frames(design, PLAYED, TEST_SEED).codes
    low, high = limits(design.adc.bits)
    return {
        "Typical": codes,
        "Noise": rng.integers(low // 8, high // 8, codes.shape),
        "Echoes in heavy noise": (codes + rng.integers(-50, 51, codes.shape)).clip(low, high),
    }


def counted(folder, name, codes):
    played = sparserx.cosim(folder, codes=codes)
    assert played.passed, played.failure
    return {
        "Frames": name,
        "Mean clocks": f"{played.cycles_per_frame_mean:,.0f}",
        "Slowest pace, clocks": f"{played.cycles_per_frame_max:,}",
    }


def trade(design, options):
    trial = Trial(design, unseen_frames(design, FRAMES, TEST_SEED))
    return [
        {
            "Iterations": score.iterations,
            "Worst case, clocks": f"{score.worst_case_cycles:,}",
            "Frames a second": f"{score.pulses_a_second:,}",
            "Frames at -50 dB": f"{score.success_share:.2%}",
        }
        for score in rate_scores(trial, Plan(design, options))
    ]


def main():
    spec = sparserx.load_spec("sharp", {f"hardware.{k}": value for k, value in HARDWARE.items()})
    design, folder = sparserx.design(spec), CACHE / "core-rate"
    export = sparserx.verilog(design, folder, spec.hardware)
    rows = trade(design, spec.hardware)
    print(table(rows), flush=True)
    clocks = [counted(folder, name, codes) for name, codes in inputs(design).items()]
    print(table(clocks), flush=True)
    routed = sparserx.synth(folder, target=TARGET)
    assert routed.fmax_mhz, routed.failure
    publish(
        "core_rate",
        f"""
## A guaranteed pulse rate

`python -m benchmarks.core_rate`. The core of `sharp` at 47 outputs, designed for 50,000 pulses a
second with {HARDWARE["multipliers"]} multipliers at {HARDWARE["clock_mhz"]} MHz.

The design keeps {design.core.most_nonzeros} non-zeros and has {design.core.iterations} iterations.
Its stated worst case is {export.worst_case_cycles:,} clocks a frame. Routed once on {TARGET}, it
takes {routed.luts:,} LUTs, {routed.dsps} multipliers and {routed.brams} block RAMs, and reaches
{routed.fmax_mhz:.1f} MHz, which is {routed.max_pulse_rate_hz:,.0f} frames a second for any input.
The tools are {tools(routed)}.

Clocks are counted under Verilator on {PLAYED} frames of each kind, back to back, with no mismatch.

{table(clocks)}

The same hardware with shorter schedules, at {HARDWARE["clock_mhz"]} MHz, on {FRAMES:,} unseen
frames. The last row is the design.

{table(rows)}
""",
    )


if __name__ == "__main__":
    main()
