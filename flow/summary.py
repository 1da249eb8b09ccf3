"""A design's main figures, as the command line and the report give them."""

from typing import Any

from sparserx.model.dataset import Provenance
from sparserx.model.design import Design


def summarise(design: Design) -> dict[str, Any]:
    signal, front_end, core = design.signal, design.front_end, design.core
    provenance = Provenance.of(design)
    summary: dict[str, Any] = {
        "name": design.name,
        "samples": signal.samples,
        "adc_bits": design.adc.bits,
        "positions": signal.positions,
        "outputs": design.outputs,
        "output_bits": design.output_bits,
        "bits_per_frame": design.bits_per_frame,
        "stored_bits": design.stored_bits,
    }
    if front_end is not None:
        summary["front_end"] = {
            "method": design.kind,
            "compression_in_samples": signal.samples / design.outputs,
            "compression_in_bits": (
                signal.samples * design.adc.bits / (design.outputs * design.output_bits)
            ),
            "taps": len(front_end.taps),
            "tap_bits": front_end.tap_bits,
            "stride": front_end.filter.stride,
        }
    if core is not None:
        summary["core"] = {
            "form": core.form,
            "word_bits": core.word_bits,
            "table_bits": core.model.bits,
            "transform_bits": core.transform.bits,
            "most_iterations": core.iterations,
        }
    summary["estimates"] = provenance.estimates
    if provenance.verdict is not None:
        summary["verdict"] = provenance.verdict.model_dump()
    return summary
