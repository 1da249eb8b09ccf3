"""The verdict in plain sentences."""

import math
from collections.abc import Iterator

from sparserx.model.conventional import CONTEXT, STOCK
from sparserx.model.design import Design
from sparserx.model.learning.designer import Request
from sparserx.model.verdict import Curve, Point, Verdict

_NAMES = {"sparse": "sparse recovery", "decimation": "decimation", CONTEXT: "the context coder"}
_OUTCOMES = {
    "sparse": "uses sparse recovery",
    "decimation": "is band-pass decimation, which the host rebuilds linearly with no core",
    "coded": "is a short filter bank with an entropy coder, which the host decodes",
}
_WORTH_SAYING_DB = 0.5


def explain(verdict: Verdict, design: Design, request: Request, evidence: str) -> Iterator[str]:
    """`evidence` says why the capture is sparse, or is not."""
    if own := verdict.design:
        curves = {curve.method: curve for curve in verdict.curves}
        yield from _size(verdict, own, design)
        yield from _request(verdict, own, design, request)
        yield from _conventional(own, curves)
        yield from _fixed_kinds(own, curves, design)
        if design.kind != "coded":
            yield from _coded_kind(own, curves)
    yield f"The capture is {'sparse' if verdict.sparse else 'not sparse'}: {evidence}."
    forced = "" if request.compression.method == "auto" else ", as the spec asks"
    yield f"The design {_OUTCOMES[verdict.chosen]}{forced}."


def _size(verdict: Verdict, own: Point, design: Design) -> Iterator[str]:
    full = design.signal.samples * design.signal.parts * design.adc.bits
    length = f"{own.bits:,.0f} bits"
    if design.kind == "coded":
        length += f" on average and {verdict.longest_bits:,} at most"
    yield (
        f"On {verdict.traces:,} held-out traces the error is {own.waveform_db:.1f} dB, and a frame "
        f"takes {length}, {own.bits / full:.1%} of the {design.adc.bits}-bit ADC's {full:,}."
    )
    if own.output_bits and own.output_bits % 8:
        yield f"That counts each {own.output_bits}-bit word as the whole bytes that the wire sends."


def _request(verdict: Verdict, own: Point, design: Design, request: Request) -> Iterator[str]:
    options = request.compression
    if verdict.asked_db is not None:
        goal = f"the {verdict.asked_db:g} dB that the spec asks for"
        if options.error_db is None:
            goal = f"the goal of {verdict.asked_db:.1f} dB, which is set by the capture's own noise"
        miss_db = own.waveform_db - verdict.asked_db
        if miss_db <= 0:
            yield f"The error meets {goal}."
        elif isinstance(options.outputs, int):
            yield f"The error misses {goal}, since compression.outputs sets the size."
        else:
            yield f"The error misses {goal}, by {miss_db:.2f} dB."
            yield "The design was sized on the training traces; a lower error_db leaves a margin."
    for_host = not options.favours_core(design.outputs, design.signal.prior.echoes)
    if request.is_open and design.core and for_host and not design.signal.measured:
        yield (
            "So few words suit the host decoder, and the core will flag many frames; set "
            'compression.decoder = "core" and an error_db to size them for the core.'
        )


def _conventional(own: Point, curves: dict[str, Curve]) -> Iterator[str]:
    found = {n: curves[n].bits_for(own.waveform_db) for n in (*STOCK, CONTEXT) if n in curves}
    needed = {name: bits for name, bits in found.items() if bits is not None}
    if stock := [name for name in needed if name in STOCK]:
        best = min(stock, key=needed.__getitem__)
        if needed[best] < own.bits:
            yield f"A conventional codec wins: {best} has that error in {needed[best]:,.0f} bits."
        else:
            yield f"For that error the best stock codec, {best}, needs {_times(needed[best], own)}."
    if CONTEXT in needed:
        coder = "The context coder, which is what an expert would build,"
        if needed[CONTEXT] < own.bits:
            yield f"{coder} beats this design with {needed[CONTEXT]:,.0f} bits."
        else:
            yield f"{coder} needs {_times(needed[CONTEXT], own)}."


def _times(bits: float, own: Point) -> str:
    return f"{bits:,.0f} bits, {bits / own.bits:.2f} times as many"


def _fixed_kinds(own: Point, curves: dict[str, Curve], design: Design) -> Iterator[str]:
    """They are compared by bits alone, so the design's own word length has no say."""
    fixed = [curves[kind] for kind in ("sparse", "decimation") if kind in curves]
    least_db, best = math.inf, ""
    for bits in sorted({own.bits, design.bits_per_frame if own.outputs else own.bits}):
        scored = [(db, curve) for curve in fixed if (db := curve.error_at(bits)) is not None]
        scores = [
            f"{_NAMES[curve.method]} gives {error_db:.1f} dB ({curve.nearest(bits).words})"
            for error_db, curve in scored
        ]
        if scores:
            yield f"In {bits:,.0f} bits, at the best split into words, {' and '.join(scores)}."
        least_db, best = min([(least_db, best), *((db, curve.method) for db, curve in scored)])
    if least_db == math.inf:
        for curve in fixed:
            near = curve.nearest(own.bits)
            yield (
                f"The nearest size scored for {_NAMES[curve.method]} is {near.bits:,.0f} bits, "
                f"with {near.waveform_db:.1f} dB."
            )
    elif least_db < own.waveform_db - _WORTH_SAYING_DB:
        yield (
            f"At that split {_NAMES[best]} beats this design; for it, set only "
            f'bits = {own.bits:.0f} and method = "{best}" in [compression].'
        )


def _coded_kind(own: Point, curves: dict[str, Curve]) -> Iterator[str]:
    """Advice for a fixed-word design. Without a coded curve, the context coder stands in."""
    curve = curves.get("coded") or curves.get(CONTEXT)
    bits = curve and curve.bits_for(own.waveform_db)
    if not bits or bits >= own.bits:
        return
    if "coded" in curves:
        yield f"A briefly trained coded design reaches this design's error in {bits:,.0f} bits."
    else:
        yield "No coded design was trained, but one usually beats the context coder."
    yield (
        f"If you need neither a core nor a fixed word rate, try compression.error_db = "
        f"{own.waveform_db:.1f} with no other key in [compression]."
    )
