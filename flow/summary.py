"""A design's main figures, as the command line and the report give them."""

from typing import Any

from sparserx.model.dataset import Provenance
from sparserx.model.design import Codec, Design
from sparserx.model.verdict import Verdict


def summarise(design: Design) -> dict[str, Any]:
    signal, front_end, core, codec = design.signal, design.front_end, design.core, design.codec
    provenance = Provenance.of(design)
    summary: dict[str, Any] = {
        "name": design.name,
        "kind": design.kind,
        "samples": signal.samples,
        "adc_bits": design.adc.bits,
        "positions": signal.positions,
        "outputs": None if codec else design.outputs,
        "output_bits": None if codec else design.output_bits,
        "bits_per_frame": design.bits_per_frame,
        "stored_bits": design.stored_bits,
    }
    ratio = signal.samples * signal.parts * design.adc.bits / design.bits_per_frame
    if front_end is not None:
        summary["front_end"] = {
            "method": design.kind,
            "compression_in_samples": signal.samples / design.outputs,
            "compression_in_bits": ratio,
            "taps": len(front_end.taps),
            "tap_bits": front_end.tap_bits,
            "stride": front_end.filter.stride,
        }
    if codec is not None:
        summary["front_end"] = {"method": "coded", "compression_in_bits": ratio} | _bank(codec)
    if core is not None:
        summary["core"] = {
            "form": core.form,
            "word_bits": core.word_bits,
            "table_bits": core.model.bits,
            "transform_bits": core.transform.bits,
            "most_iterations": core.iterations,
            "most_nonzeros": core.most_nonzeros,
        }
    summary["estimates"] = provenance.estimates
    if (verdict := provenance.verdict) is not None:
        summary["verdict"] = verdict.model_dump(exclude={"curves"}) | {"table": _table(verdict)}
    return summary


def _bank(codec: Codec) -> dict[str, Any]:
    bank, budget = codec.bank, codec.coder.most_bytes
    return {
        "filters": bank.bands,
        "taps": bank.taps.shape[1],
        "tap_bits": bank.tap_bits,
        "stride": bank.stride,
        "budget_bits": budget and 8 * budget,
        "own_baseline": bank.baseline is not None,
    }


def _table(verdict: Verdict) -> list[dict[str, Any]]:
    """Each method at the design's error and at its bits. A blank lies outside what was scored."""
    if (own := verdict.design) is None:
        return []

    def row(
        method: str, bits: float | None, error_db: float | None, words: str | None
    ) -> dict[str, Any]:
        return {
            "method": method,
            "bits_for_this_error": bits and round(bits),
            "times_as_many": bits and round(bits / own.bits, 2),
            "error_db_at_these_bits": error_db and round(error_db, 1),
            "split": words if error_db else None,
        }

    return [
        row(f"this design ({verdict.chosen})", own.bits, own.waveform_db, own.words),
        *(
            row(
                c.method,
                c.bits_for(own.waveform_db),
                c.error_at(own.bits),
                c.nearest(own.bits).words,
            )
            for c in verdict.curves
            if c.method != "coded" or verdict.chosen != "coded"
        ),
    ]
