"""The bit-true core's accuracy, iterations and flags. It takes about six minutes."""

from itertools import product

import numpy as np

import sparserx
from benchmarks.blind import TEST_SEED, blind_design
from benchmarks.kept import kept
from benchmarks.page import CACHE, publish, table
from benchmarks.peers import Whitened
from sparserx.flow.frames import unseen_frames
from sparserx.hdl.options import HardwareOptions
from sparserx.model import link
from sparserx.model.arrays import join_parts
from sparserx.model.dataset import Frames, Provenance
from sparserx.model.decoders.core import run_core
from sparserx.model.scores import Score, aligned, error_db

FRAMES = 10_000
DESIGNS = {
    "`sharp`": ["sharp"],
    "`sharp`, textbook schedule": ["sharp", 'core.schedule="textbook"'],
    "`sharp`, 12-bit ADC, 1-bit taps": ["sharp", "simulate.adc_bits=12", "compression.tap_bits=1"],
    "`sharp`, 26 outputs": ["sharp", "compression.outputs=26"],
    "`smooth`": ["smooth"],
    "`ultrasound`": ["ultrasound"],
}
NOISE_CASES, NOISE_FRAMES, PLAYED = ["sharp", "smooth", "ultrasound", "radar"], 2000, 200
_WORK = 300_000
"""Iterations to spend on frames that mostly fail, each of which takes the whole search."""
_SMALL = "simulate.positions=24", "signal.echoes=2"
AUTO = [("sharp", "host"), ("smooth", "host"), ("ultrasound", "host"), ("sharp", "core")]
"""Cases, and the decoder for which their outputs are chosen."""
_AUTO_KEYS = 'compression.outputs="auto"', 'hardware.block="receiver"'
designed = kept(blind_design)


def decode(design, unseen):
    """Words, the true echoes and the core's, aligned, and the core's result."""
    words, status = link.send(design, unseen.codes)
    result = run_core(design.core, words, status)
    return words, *aligned(unseen.echoes, result.echoes, result.converged), result


def affordable(design, frames):
    """The first of these frames that `_WORK` allows."""
    usual = run_core(design.core, link.send(design, frames.codes[:15]).values).iterations
    return frames.take(slice(int(_WORK / np.median(usual))))


def flags(truth, found, result):
    bad, flagged = error_db(truth, found, 1) > -30, result.status != 0
    return {
        "Flagged, of those worse than -30 dB": f"{flagged[bad].sum()} of {bad.sum()}",
        "Flagged, of the others": f"{flagged[~bad].mean():.2%}",
    }


def row(name, design):
    _, truth, found, result = decode(design, unseen_frames(design, FRAMES, TEST_SEED))
    score, clear = Score.of(truth, found), result.status == 0
    return {
        "Design": name,
        "Frames at -50 dB": f"{score.share:.2%}",
        "Pooled dB": f"{score.pooled_db:.1f}",
        "Pooled dB, unflagged": f"{error_db(truth[clear], found[clear]):.1f}",
        "Mean iterations": f"{result.iterations.mean():.1f}",
        "Most allowed": design.core.iterations,
    } | flags(truth, found, result)


def radar_errors(design):
    """The core's pooled error, and that of weighted least squares on the true positions."""
    words, truth, found, _ = decode(design, unseen_frames(design, 2000, TEST_SEED))
    best = Whitened(design.problem).least_squares(join_parts(words), truth)
    return error_db(truth, found), error_db(*aligned(truth, best))


def noisy_frames(design, count, times, *, empty=False, seed=TEST_SEED):
    """Frames whose noise, with the ADC's rounding, is this many times the design's."""
    truth = Provenance.of(design).truth
    if times != 1:
        truth = truth.replace(noise_rms=times * design.signal.noise_rms).before_rounding()
    if empty:
        truth = truth.replace(prior=truth.prior.replace(rms=1e-9))
    return Frames.simulate(truth, design.adc, design.offset, count, seed)


def noise_rows(case, design):
    usual = None
    for empty, times in product([False, True], [1, 2, 4]):
        frames = affordable(design, noisy_frames(design, NOISE_FRAMES, times, empty=empty))
        result = run_core(design.core, *link.send(design, frames.codes))
        iterations = result.iterations.mean()
        usual = usual or iterations
        yield {
            "Design": f"`{case}`",
            "Frames": f"{len(frames.codes):,} {'empty' if empty else 'with echoes'}",
            "Noise": f"{times}x",
            "Flagged": f"{np.mean(result.status != 0):.2%}",
            "Mean iterations": f"{iterations:,.1f}",
            "Against the usual": f"{iterations / usual:.2f}x",
        }


def clocks(design):
    """The mean clocks of usual frames, of those with four times the noise, and of empty ones."""
    build = sparserx.verilog(design, folder := CACHE / "core", HardwareOptions(block="core"))
    for times, empty in (1, False), (4, False), (4, True):
        played = sparserx.cosim(
            folder, codes=noisy_frames(design, PLAYED, times, empty=empty).codes
        )
        assert played.passed, played.failure
        assert played.cycles_per_frame_max <= build.worst_case_cycles
        yield played.cycles_per_frame_mean


def auto_row(case, decoder):
    design = designed(case, *_SMALL, *_AUTO_KEYS, f'compression.decoder="{decoder}"')
    frames = affordable(design, unseen_frames(design, FRAMES, TEST_SEED))
    _, truth, found, result = decode(design, frames)
    return {
        "Pulse": f"`{case}`",
        "Outputs": f"{design.outputs}, for the {decoder}",
        "Frames at -50 dB": f"{Score.of(truth, found).share:.2%} of {len(truth):,}",
    } | flags(truth, found, result)


def main():
    rows = [row(name, designed(*spec)) for name, spec in DESIGNS.items()]
    core, best = radar_errors(designed("radar"))
    noise = [row for case in NOISE_CASES for row in noise_rows(case, designed(case))]
    usual, noisier, empty = clocks(designed("sharp"))
    publish(
        "core",
        f"""
## The bit-true core

`python -m benchmarks.core`. Default designs with the pulse learned blindly, at 47 outputs unless
stated, on {FRAMES:,} unseen frames. A design succeeds when 99.5% of frames reach -50 dB. One missed
frame is enough to raise the pooled error to about -40 dB.

{table(rows)}

On 2,000 `radar` frames the core's pooled error is {core:.1f} dB, and that of least squares on the
true positions is {best:.1f} dB.

### More noise than training saw, and empty frames

The noise is a multiple of the design's, rounding included.
[The core](core.md#convergence-and-flags) says why some designs allow for no more than their own.

{table(noise)}

Under Verilator, on {PLAYED} frames back to back, the default core of `sharp` takes {usual:,.0f}
clocks a frame, {noisier:,.0f} with four times the noise, and {empty:,.0f} with that noise alone.

### Wrong frames where the outputs are chosen

`outputs = "auto"` with a receiver, for 2 echoes in 24 positions. A core that fails at the
host's outputs is built only if you ask for it, with `compression.decoder = "host"`.

{table([auto_row(*case) for case in AUTO])}
""",
    )


if __name__ == "__main__":
    main()
