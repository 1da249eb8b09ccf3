"""How few outputs the host decoder needs. It takes about five minutes."""

from benchmarks.blind import blind_design, score, unseen_words
from benchmarks.kept import kept
from benchmarks.page import publish, table
from sparserx.model.recovery.host import HostDecoder

FRAMES = 2000
OUTPUTS = {
    "sharp": [23, 15, 13, 12, 11, 10, 9],
    "smooth": [47, 23, 15, 13, 12, 11, 10, 9],
    "ultrasound": [23, 17, 15, 14, 13, 12],
}


@kept
def measure(case: str) -> list[dict[str, object]]:
    """Rows down to the first number of outputs that fails."""
    rows = []
    for outputs in OUTPUTS[case]:
        # Under four outputs an echo, training the core leaves the taps as they are.
        design = blind_design(case, f"compression.outputs={outputs}", core=outputs >= 24)
        z, truth = unseen_words(design, FRAMES)
        result = score(truth, HostDecoder(design.problem).decode(z))
        chosen = design.front_end.filter
        rows.append(
            {
                "Case": f"`{case}`",
                "Outputs": outputs,
                "Fewer bits": f"{chosen.samples * design.adc.bits / design.bits_per_frame:.1f}x",
                "Stride": chosen.stride,
                "Period": len(chosen.taps),
                "Pooled dB": f"{result.pooled_db:.1f}",
                "Frames at -50 dB": f"{result.share:.2%}",
                "Succeeds": "yes" if result.succeeds else "no",
            }
        )
        if not result.succeeds:
            break
    return rows


def main() -> None:
    rows = [row for case in OUTPUTS for row in measure(case)]
    publish(
        "outputs",
        f"""
## Fewest outputs with the host decoder

`python -m benchmarks.outputs`. The pulse is learned blindly from 100 frames. The ADC is the case's,
and taps and outputs have 16 bits. A design succeeds when 99.5% of {FRAMES:,} unseen frames
each reach -50 dB. One missed frame is enough to raise the pooled error to about -35 dB. A few
dozen skew the one scale that is fitted to the whole set, and then no frame reaches -50 dB.

The LS-MBD paper reports 47 outputs, in floating point. Decoding slows sharply below three outputs
an echo, to milliseconds a frame.

{table(rows)}
""",
    )


if __name__ == "__main__":
    main()
