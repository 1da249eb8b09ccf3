"""Frames to test a saved design on, none of which its training saw."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from sparserx.model import plate
from sparserx.model.arrays import IntArray
from sparserx.model.dataset import Frames, Provenance, fingerprint
from sparserx.model.design import Design, Signal
from sparserx.model.errors import InputError
from sparserx.model.levels import spread_out

__all__ = ["chunk_sizes", "model_frames", "unseen_chunks", "unseen_frames"]


def unseen_frames(design: Design, count: int, seed: int = 0) -> Frames:
    """Fresh simulated frames, or at most `count` of a capture's held-out traces."""
    _, chunks = unseen_chunks(design, count, max(count, 1), seed)
    return next(chunks())


def unseen_chunks(
    design: Design, count: int, size: int, seed: int = 0
) -> tuple[int, Callable[[], Iterator[Frames]]]:
    """How many unseen frames there are, and a function that gives them `size` at a time."""
    provenance, signal = Provenance.of(design), design.signal
    if (truth := provenance.truth) is not None:
        if (truth.samples, truth.parts) != (signal.samples, signal.parts):
            raise InputError("the design is damaged: provenance.truth does not fit its signal")
    elif provenance.held_out_sha256 is not None:
        codes = spread_out(_held_out(design, provenance), count)
        parts = np.split(codes, np.cumsum(chunk_sizes(len(codes), size))[:-1])
        return len(codes), partial(iter, [Frames(part, None, "held-out traces") for part in parts])
    return count, partial(_simulated, design, truth, chunk_sizes(count, size), seed)


def chunk_sizes(count: int, most: int) -> list[int]:
    """The fewest chunks of at most this size, as equal as they can be.

    >>> chunk_sizes(11, 5)
    [4, 4, 3]
    """
    chunks = max(-(-count // most), 1)
    return [count // chunks + (number < count % chunks) for number in range(chunks)]


def model_frames(design: Design, count: int, seed: int = 0) -> Frames:
    """Frames drawn from the design's own pulse and prior, which needs no other file."""
    return next(_simulated(design, None, [count], seed))


def _simulated(
    design: Design, truth: Signal | None, sizes: list[int], seed: int
) -> Iterator[Frames]:
    signal = truth or design.signal.before_rounding()
    for number, size in enumerate(sizes):
        frames = Frames.simulate(signal, design.adc, design.offset, size, seed, chunk=number)
        yield frames if truth else replace(frames, source="frames drawn from the design's model")


def _held_out(design: Design, provenance: Provenance) -> IntArray:
    from sparserx.flow.io import CaptureOptions, read_capture

    if "simulate" in provenance.spec:
        return plate.held_out_scan(provenance.spec.get("seed", 0), design.adc.bits)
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
