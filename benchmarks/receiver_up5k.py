"""A whole receiver on an iCE40 UP5K. It takes about three minutes."""

import sparserx
from benchmarks.core import decode
from benchmarks.page import publish
from benchmarks.routing import EXAMPLES, receiver
from sparserx.flow.spec import load_spec
from sparserx.model.scores import Score

FRAMES = 10_000


def main():
    spec = load_spec(EXAMPLES / "up5k.toml")
    design = sparserx.design(spec)
    score = Score.of(*decode(design, FRAMES)[1:3])
    publish(
        "receiver_up5k",
        f"""
## A receiver on an iCE40 UP5K

`python -m benchmarks.receiver_up5k`, on `examples/up5k.toml`. This is a `sharp` receiver with
one-bit taps. It keeps {design.outputs} outputs, and its one lane reads `Q`
and `Q'` from the same RAM.
{receiver(design, "ice40-up5k", 100, spec.hardware, seeds=[1])}

The part has 5,280 logic cells, which the LUT column counts, and 30 block RAMs. The clock is the
lower bound that [allows for the multipliers](synthesis.md#the-clock).
Of {FRAMES:,} unseen frames, {score.share:.2%} reach -50 dB, where success is 99.5%, and the pooled
error is {score.pooled_db:.1f} dB.
""",
    )


if __name__ == "__main__":
    main()
