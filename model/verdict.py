"""What a design remembers of how it compares with the alternatives, on held-out traces."""

import numpy as np
from pydantic import Field

from sparserx.model.design.base import Record


class Row(Record):
    """How one method scores with the design's own number and length of words."""

    method: str
    """A kind of design, or `random`, which is `sparse` with a white filter."""
    bits_per_frame: int | float
    waveform_db: float
    rotated_db: float | None
    """With each trace rotated by a random delay."""


class Point(Record):
    """One method at one size."""

    bits: float
    """The mean for a frame on the wire, where a word fills whole bytes."""
    waveform_db: float
    outputs: int | None = None
    output_bits: int | None = None
    """The number and length of words, where they are fixed."""

    @property
    def words(self) -> str | None:
        return None if self.outputs is None else f"{self.outputs} words of {self.output_bits} bits"


class Curve(Record):
    """A kind of design or a conventional codec, at several sizes."""

    method: str
    points: list[Point] = Field(min_length=1)
    """From the fewest bits up."""

    def bits_for(self, error_db: float) -> float | None:
        """The bits that reach an error, unless no point does."""
        bits, errors = self._falling()
        if error_db < errors[-1]:
            return None
        return float(np.expm1(np.interp(-error_db, -errors, np.log1p(bits))))

    def error_at(self, bits: float) -> float | None:
        """The error in dB at so many bits, if they lie within the points' range."""
        known, errors = self._falling()
        # Fixed words may leave less than a word of a budget unused.
        if not known[0] <= bits < known[-1] + 2 * (self.points[-1].output_bits or 1):
            return None
        return float(np.interp(np.log1p(bits), np.log1p(known), errors))

    def nearest(self, bits: float) -> Point:
        return min(self.points, key=lambda point: abs(point.bits - bits))

    def _falling(self) -> tuple[np.ndarray, np.ndarray]:
        """Spare bits need not be used, so the error never rises with them."""
        bits, errors = np.transpose([(point.bits, point.waveform_db) for point in self.points])
        return bits, np.minimum.accumulate(errors)


class Verdict(Record):
    """Whether a capture is sparse, and how the design fares against every alternative."""

    sparse: bool
    chosen: str
    """The kind of design."""
    summary: str
    traces: int
    """How many held-out traces the design was scored on."""
    rows: list[Row]
    design: Point | None = None
    """This and the later fields are missing from designs of release 0.1.0."""
    longest_bits: int | None = None
    """Of any of those traces."""
    asked_db: float | None = None
    """The error that was asked for, or else the capture's noise if that was the goal."""
    curves: list[Curve] = Field(default_factory=list)
