"""What the search for short words saves, in bits and after routing."""

from tempfile import TemporaryDirectory

import sparserx
from benchmarks.page import publish, table

ERROR_DB, TARGET, TEST_SEED = -50, "ecp5-85k-6", 4100


def measure(name: str, design: sparserx.Design) -> dict[str, object]:
    score = sparserx.compare(design, seed=TEST_SEED)["core"]
    front_end, core = design.front_end, design.core
    lengths = front_end.tap_bits, design.output_bits, core.transform.bits, core.model.bits
    with TemporaryDirectory() as folder:
        sparserx.verilog(design, folder, fold=1)
        routed = sparserx.synth(folder, target=TARGET)
    if routed.failure:
        raise sparserx.CheckError(routed.failure)
    return {
        "Design": name,
        "Bits of taps, outputs, transform, table, words": ", ".join(
            map(str, [*lengths, core.word_bits])
        ),
        "Stored bits": f"{design.stored_bits:,}",
        "Pooled dB": f"{score.pooled_db:.1f}",
        f"Frames at {ERROR_DB} dB": f"{score.success_share:.2%}",
        "LUTs": f"{routed.luts:,}",
        "Flip-flops": f"{routed.flip_flops:,}",
        "Multipliers": routed.dsps,
        "Block RAMs": routed.brams,
        "MHz": f"{routed.fmax_mhz:.0f}",
        "Frames a second": f"{routed.frames_per_second:,.0f}",
    }


def main() -> None:
    found = sparserx.shorten_words("sharp", error_db=ERROR_DB)
    rows = [measure("Uniform", found.start), measure("Searched", found.design)]
    publish(
        "words",
        f"""
## The shortest words

`python -m benchmarks.words`. `sparserx sweep sharp --error-db {ERROR_DB}` beside the uniform 18-bit
design that it starts from, with the same stopping target. The bit-true core is scored on 2,000
frames of seed {TEST_SEED}, which the search did not use. Each whole receiver is routed once on
`{TARGET}` with the default options. Of the uniform design's table and tap bits,
the searched design has {found.stored_bits / found.start_stored_bits:.0%}.

{table(rows)}
""",
    )


if __name__ == "__main__":
    main()
