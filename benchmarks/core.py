"""The bit-true core's accuracy, iterations and flags. It takes about three minutes."""

from benchmarks.blind import TEST_SEED, blind_design
from benchmarks.page import publish, table
from benchmarks.peers import Whitened
from sparserx.flow.frames import unseen_frames
from sparserx.model import link
from sparserx.model.arrays import join_parts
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


def decode(design, frames):
    """Words, the true echoes and the core's, aligned, and the core's result."""
    unseen = unseen_frames(design, frames, TEST_SEED)
    words, status = link.send(design, unseen.codes)
    result = run_core(design.core, words, status)
    return words, *aligned(unseen.echoes, join_parts(result.words) * design.core.scale), result


def row(name, design):
    _, truth, found, result = decode(design, FRAMES)
    score, bad, flagged = (
        Score.of(truth, found),
        error_db(truth, found, 1) > -30,
        result.status != 0,
    )
    return {
        "Design": name,
        "Frames at -50 dB": f"{score.share:.2%}",
        "Pooled dB": f"{score.pooled_db:.1f}",
        "Pooled dB, unflagged": f"{error_db(truth[~flagged], found[~flagged]):.1f}",
        "Mean iterations": f"{result.iterations.mean():.1f}",
        "Most allowed": design.core.iterations,
        "Flagged, of those worse than -30 dB": f"{flagged[bad].sum()} of {bad.sum()}",
        "Flagged, of the others": f"{flagged[~bad].mean():.2%}",
    }


def radar_errors():
    """The core's pooled error, and that of weighted least squares on the true positions."""
    design = blind_design("radar")
    words, truth, found, _ = decode(design, 2000)
    best = Whitened(design.problem).least_squares(join_parts(words), truth)
    return error_db(truth, found), error_db(*aligned(truth, best))


def main():
    rows = [row(name, blind_design(*spec)) for name, spec in DESIGNS.items()]
    core, best = radar_errors()
    publish(
        "core",
        f"""
## The bit-true core

`python -m benchmarks.core`. Default designs with the pulse learned blindly, at 47 outputs unless
stated, on {FRAMES:,} unseen frames. Targets: 99.5% of frames at -50 dB; for `sharp`, a pooled
-70 dB in at most 12 iterations; flags on 99% of the frames worse than -30 dB, and on under 1% of
the others. One missed frame is enough to raise the pooled error to about -40 dB.

{table(rows)}

On 2,000 `radar` frames the core's pooled error is {core:.1f} dB, and that of least squares on the
true positions is {best:.1f} dB. The target is within 2 dB.
""",
    )


if __name__ == "__main__":
    main()
