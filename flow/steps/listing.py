"""What `recover` writes for people: the list of echoes, and a picture of the traces."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np

from sparserx.flow.io import CodeReader
from sparserx.flow.io.echo_table import EchoWriter
from sparserx.flow.io.files import replacing
from sparserx.flow.steps.compress import open_capture
from sparserx.model.arrays import FloatArray
from sparserx.model.decoders import Decoded
from sparserx.model.design import Design
from sparserx.model.echoes.finder import THRESHOLD, Echoes, EchoFinder
from sparserx.model.errors import InputError

_PICTURE_FRAMES = 1000


@dataclass(frozen=True)
class Listing:
    """The options of `recover_file` that shape the list and the picture."""

    design: Design
    channels: int = 1
    threshold: float = THRESHOLD
    velocity: float | None = None
    capture: Path | str | None = None

    @cached_property
    def finder(self) -> EchoFinder:
        design = self.design
        return EchoFinder(
            design.signal, self.threshold, design.rails, banded=design.kind == "coded"
        )

    def echoes(self, decoded: Decoded) -> Echoes:
        """In ADC codes, or for a `[matrix]` design in the user's units."""
        found = self.finder.in_decoded(decoded)
        return found.scaled(self.design.adc.step) if self.design.kind == "matrix" else found

    @contextmanager
    def table(self, path: Path, frames: int) -> Iterator[Callable[[Decoded], None]]:
        """Gives a function that adds decoded frames to a CSV list. `frames` will come in all."""
        design, (time_zero, shape) = self.design, self._origin(frames)
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = EchoWriter(
                file,
                design.signal,
                design.adc,
                self.channels,
                time_zero=time_zero if design.adc.sample_rate else None,
                velocity=self.velocity,
                shape=shape or (),
            )
            yield lambda decoded: writer.write(self.echoes(decoded), decoded.status)

    @contextmanager
    def picture(self, path: Path) -> Iterator[Callable[[Decoded], None]]:
        """Gives a function that takes decoded frames. The first thousand are drawn at the end."""
        from sparserx.flow.pictures import scans

        design, kept = self.design, list[FloatArray]()
        design.signal.require_pulse()

        def keep(decoded: Decoded) -> None:
            if sum(map(len, kept)) < _PICTURE_FRAMES:
                kept.append(decoded.waveforms(design.signal))

        yield keep
        rebuilt, traces = np.concatenate(kept)[:_PICTURE_FRAMES], None
        if self._reader:
            traces = design.offset_free(self._reader.first(len(rebuilt)))
            if len(traces) < len(rebuilt):
                raise InputError(f"{self.capture} has fewer traces than there are frames")
        with replacing(path) as scratch:
            scans(design, self.threshold, rebuilt, traces).savefig(scratch, dpi=150)

    @cached_property
    def _reader(self) -> CodeReader | None:
        return None if self.capture is None else open_capture(self.design, self.capture)

    def _origin(self, frames: int) -> tuple[float | None, tuple[int, ...] | None]:
        """The time zero and the scan's shape: the capture's, or those of the design's own."""
        if self._reader:
            return self._reader.stated.time_zero, self._reader.stated.shape
        source = self.design.adc.source
        if source is None:
            return None, None
        # Other words than those of whole scans may come from anywhere in one.
        whole = source.shape and frames % prod(source.shape) == 0
        return source.time_zero, source.shape if whole else None
