"""Frames to test a saved design on, none of which its training saw."""

from dataclasses import replace

from sparserx.model.arrays import IntArray
from sparserx.model.dataset import Frames, Provenance, fingerprint
from sparserx.model.design import Design
from sparserx.model.errors import InputError
from sparserx.model.levels import spread_out

__all__ = ["model_frames", "unseen_frames"]


def unseen_frames(design: Design, count: int, seed: int = 0) -> Frames:
    """Fresh simulated frames, or at most `count` of a capture's held-out traces."""
    provenance = Provenance.of(design)
    if provenance.truth is not None:
        truth, signal = provenance.truth, design.signal
        if (truth.samples, truth.parts) != (signal.samples, signal.parts):
            raise InputError("the design is damaged: provenance.truth does not fit its signal")
        return Frames.simulate(provenance.truth, design.adc, design.offset, count, seed)
    if provenance.held_out_sha256 is None:
        return model_frames(design, count, seed)
    return Frames(spread_out(_held_out(design, provenance), count), None, "held-out traces")


def model_frames(design: Design, count: int, seed: int = 0) -> Frames:
    """Frames drawn from the design's own pulse and prior, which needs no other file."""
    frames = Frames.simulate(
        design.signal.before_rounding(), design.adc, design.offset, count, seed
    )
    return replace(frames, source="frames drawn from the design's model")


def _held_out(design: Design, provenance: Provenance) -> IntArray:
    from sparserx.flow.io import CaptureOptions, read_capture

    fix = "restore it, or name traces to score with `compare --capture`"
    try:
        options = CaptureOptions.model_validate(provenance.spec.get("capture"))
        if not options.path.exists():
            # The fingerprint below tells whether a file of this name is the same capture.
            options = options.replace(path=options.path.name)
        # The design's own ADC, whatever would be inferred now.
        options = options.replace(adc_bits=design.adc.bits, zero=design.adc.zero)
        codes = read_capture(options).held_out
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the design's capture ({error}); {fix}") from None
    if fingerprint(codes) != provenance.held_out_sha256:
        raise InputError(f"{options.path} has changed since the design was made; {fix}")
    return codes
