"""Banded and Toeplitz cores on an ECP5-85, counted and routed. It takes about half an hour.

Needs `SPARSERX_DATA` to name a folder that holds the public captures.
"""

from tempfile import TemporaryDirectory

import numpy as np

import sparserx
from benchmarks import public
from benchmarks.blind import TEST_SEED
from benchmarks.coded import designed
from benchmarks.kept import kept
from benchmarks.page import publish, table
from benchmarks.routing import checked, routed, tools
from sparserx.flow.frames import unseen_frames
from sparserx.model.design.arithmetic import limits
from sparserx.model.goal import Trial
from sparserx.model.scores import waveform_db

TARGET, LONG, STRIDE = "ecp5-85k-6", 4096, 4
PULSE_RATE, CLOCK_MHZ, TOEPLITZ_MHZ = 83_000, 85, 105
TOEPLITZ = {
    "simulate.positions": 1024,
    "signal.echoes": 36,
    "compression.outputs": 256,
    "core.error_db": -45,
    "core.table_bits": 14,
    "core.transform_bits": 6,
}
TOEPLITZ_MULTIPLIERS, TOEPLITZ_FRAMES = 144, 5000


def joined(traces, count, rng):
    """Long frames, each of several traces end to end."""
    picks = rng.integers(len(traces), size=(count, -(-LONG // traces.shape[1])))
    return traces[picks].reshape(count, -1)[:, :LONG]


@kept
def receiver(name, train, test, settings, frames, rate, *, route):
    design, _ = designed(name, train, test, *settings)
    samples, rng = design.signal.samples, np.random.default_rng(TEST_SEED)
    found = sparserx.recover(design, sparserx.compress(design, test), decoder="core")
    low, high = limits(design.adc.bits)
    inputs = test.astype(int), rng.integers(low, high + 1, test.shape)
    options = {"sparse_output": True, "pulse_rate": rate, "clock_mhz": CLOCK_MHZ}
    with TemporaryDirectory() as folder:
        export = sparserx.verilog(design, folder, block="receiver", **options)
        runs = [sparserx.cosim(folder, codes=codes[:frames]) for codes in inputs]
        assert all(run.passed for run in runs), [run.failure for run in runs]
        routing = routed(folder, TARGET, None, seeds=[1]) if route else None
    counted = {
        "Design": name,
        "Multipliers": export.multipliers,
        "Frames": f"2 x {frames} + {runs[0].hard_frames}",
        "Core's waveform, dB": f"{waveform_db(test, found.waveform):.1f}",
        "Slowest pace: traces, noise": ", ".join(f"{r.cycles_per_frame_max:,}" for r in runs),
        "Stated, for any input": f"{export.worst_case_cycles:,}",
        "Clocks a sample": f"{export.worst_case_cycles / samples:.3f}",
    }
    return counted, routing, export.worst_case_cycles / samples


@kept
def toeplitz():
    design = sparserx.design("sharp", TOEPLITZ)
    trial = Trial(design, unseen_frames(design, TOEPLITZ_FRAMES, TEST_SEED))
    score = trial.score("core", trial.decode("core"), -40)
    options = {
        "multipliers": TOEPLITZ_MULTIPLIERS,
        "sparse_output": True,
        "clock_mhz": TOEPLITZ_MHZ,
    }
    with TemporaryDirectory() as folder:
        export = sparserx.verilog(design, folder, block="core", **options)
        cycles = checked(folder, 300).cycles_per_frame_mean
        result, columns = routed(folder, TARGET, None, seeds=[1])
    return columns | {
        "Frames at -40 dB": f"{score.success_share:.2%}",
        "Mean clocks": f"{cycles:,.0f}",
        "Mean, us": f"{cycles / result.fmax_mhz:.1f}",
        "Worst case, us": f"{export.worst_case_cycles / result.fmax_mhz:,.0f}",
    }


def receiver_cases():
    train, test = public.load("aluminium")
    rng = np.random.default_rng(TEST_SEED)
    return [
        ("aluminium", train, test, [], 500),
        (
            f"aluminium, {LONG:,} samples",
            joined(train, 200, rng),
            joined(test, 60, rng),
            [f"compression.stride={STRIDE}"],
            60,
        ),
    ]


def main():
    short, long = receiver_cases()
    short, (result, columns), clocks = receiver(*short, PULSE_RATE, route=True)
    long, _, _ = receiver(*long, CLOCK_MHZ * 1e6 / (clocks * LONG), route=False)
    safe = {"Frames/s, any input": f"{result.max_pulse_rate_hz:,.0f}"}
    keys = ", ".join(f"`{key} = {value}`" for key, value in TOEPLITZ.items())
    publish(
        "long_cores",
        f"""
## Cores for long frames after routing

`python -m benchmarks.long_cores`. Routing is with one seed, with {tools(result)}.

**Receivers with a banded core**, for default coded designs, with sparse output. The first is sized
for {PULSE_RATE:,} pulses a second at {CLOCK_MHZ} MHz, and the second for no more clocks a sample
than the first. It is given the first's stride of {STRIDE}, and its frames are aluminium traces end
to end. Under Verilator each build takes held-out traces, full-scale noise and then hard frames,
with no mismatch.

{table([short, long])}

The first after routing:

{table([columns | safe])}

The second has not been routed, as nextpnr cannot place its RAMs well; see
[Limits](limits.md#what-has-not-been-shown).

**A Toeplitz core**, alone: `sharp` with {keys}. It is scored on {TOEPLITZ_FRAMES:,} unseen frames,
and its clocks are counted under Verilator on 300, back to back, with no mismatch. The worst case
has every frame take every iteration with no zeros to skip; `hardware.pulse_rate` would bound it.
The best figure that we know of for OMP-class hardware at this size is 77 us. That is on another
FPGA and with another matrix, so it is not like for like.

{table([toeplitz()])}
""",
    )


if __name__ == "__main__":
    main()
