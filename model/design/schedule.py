"""The SL0 schedule in floating point: a few scalars for each iteration.

With `e` the residual brought back to the positions, one step does

    s      = u + memory + rate * e
    memory = decay * memory + carry * e
    sigma  = max(width * level, floor)
    u      = s * gain(|s| / sigma)

`level` is the mean of `|e|` one step earlier, so that hardware makes one pass over the positions.
On an echo, `memory` is momentum. Elsewhere it adds up a residual that will not go away, until a
missed echo crosses the threshold.
"""

from typing import Any, Literal

from pydantic import Field

from sparserx.model.design.base import Floats, Record
from sparserx.model.errors import InputError

MAX_STEPS = 128
MAX_TIMES = 64
MAX_PATIENCE = 7
MAX_ITERATIONS = 4096
ECHO_RATIO = 2**0.5
"""A position counts as an echo, in the stopping rule, from this many sigmas."""
_SOFT_UNTIL = 5.0


def gain(ratio: Any, bell: Any, depth: Any, soft: Any, top: Any) -> Any:
    """SL0's gain at `ratio = |s| / sigma`, where `bell = exp(-ratio**2 / 2)`, before clipping.

    It takes NumPy arrays and tensors alike.
    """
    return top - depth * bell - soft * (1 / ratio - 1 / _SOFT_UNTIL).clip(min=0)


class Step(Record):
    rate: float = 1
    decay: float = 0
    carry: float = 0
    width: float = Field(default=1, gt=0)
    floor: float = Field(gt=0)
    """In units of the echoes' root mean square amplitude."""
    depth: float = 0
    soft: float = 0
    top: float = 1
    from_peak: bool = False
    """Take `level` from the first step's largest `|s|`, as textbook SL0 does."""
    patience: int = Field(default=0, ge=0, le=MAX_PATIENCE)
    """A frame stops once this many iterations in a row have converged. At 0 it goes on.

    Close echoes swing slowly about their amplitudes, and stand still at each turn.
    """
    times: int = Field(default=1, ge=1, le=MAX_TIMES)
    """Iterations in a row that take this step."""


class Tolerance(Record):
    """A value is within it when it is within either part."""

    absolute: float = Field(default=0, ge=0)
    """In units of the echoes' root mean square amplitude."""
    relative: float = Field(default=0, ge=0)
    """As a share of the first step's largest `|s|`."""


class Corrections(Record):
    """Learned changes to the tables of a small problem, which then has only the `G` form."""

    back: Floats
    """(positions, outputs), added to `Q'`."""
    model: Floats
    """(positions, positions), added to `G`."""
    weights: Floats
    """(positions,), added to the logarithms of the output weights."""


class Band(Record):
    """The two filters of a banded core. It fits echoes to the waveform that the words stand for."""

    first: int = Field(ge=0)
    length: int = Field(ge=1)
    """The stretch of the pulse that the model keeps."""
    back: Floats
    """The learned filter from the residual to the positions, centred on that stretch."""


class GiveUp(Record):
    """A frame that is far from sparse leaves early, flagged.

    It is one whose mean `|e|`, after this many steps, is beyond the residual's tolerance and also
    beyond `relative`, as a share of the first step's largest `|s|`.
    """

    after: int = Field(ge=1, lt=MAX_STEPS)
    relative: float = Field(gt=0)


class Program(Record):
    """The order of steps, and the part of the stopping rule that needs no quantising."""

    steps: Any
    positive: bool
    """Whether `s` is clipped at zero."""
    most_echoes: int = Field(ge=1)
    """A frame with more has not converged, however small its residual."""
    most_nonzeros: int | None = Field(default=None, ge=1, json_schema_extra={"format": 2})
    """A step keeps only its first this many, which bounds the work of the next pass.

    A step that had more has not converged. The positions that it dropped stay in the residual.
    """

    @property
    def iterations(self) -> int:
        """The most that a frame gets."""
        return sum(step.times for step in self.steps)

    def iterations_in(self, steps: int) -> int:
        """How many iterations this many steps take."""
        return sum(step.times for step in self.steps[:steps])

    def order(self, iterations: int | None = None) -> list[int]:
        """The step that each iteration takes, for all iterations or only the first ones."""
        return [n for n, step in enumerate(self.steps) for _ in range(step.times)][:iterations]


class Schedule(Program):
    """A frame has converged when it has few echoes and is within both tolerances."""

    steps: tuple[Step, ...] = Field(min_length=1, max_length=MAX_STEPS, repr=False)
    textbook: bool = False
    """Project exactly, with columns as they are, and let the gain go below zero."""
    ridge: float = Field(ge=0)
    """The weight of the noise in whitening, for echoes of unit root mean square amplitude."""
    corrections: Corrections | None = None
    circulant: Literal[True] | None = Field(default=None, json_schema_extra={"format": 2})
    """Whiten every output alike, so that the tables of a Toeplitz problem are Toeplitz too."""
    band: Band | None = Field(default=None, json_schema_extra={"format": 2})
    residual: Tolerance = Tolerance()
    """For the mean of `|e|`."""
    movement: Tolerance | None = None
    """For the sum of the changes in `u`. Close echoes still move when the residual is small."""
    give_up: GiveUp | None = Field(default=None, json_schema_extra={"format": 2})

    def require_band(self) -> Band:
        if self.band is None:
            raise InputError("the design is damaged, as its banded core has no core.schedule.band")
        return self.band
