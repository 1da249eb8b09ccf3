"""The SL0 core's options, and every integer that it holds."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sparserx.model.design.arithmetic import LOG_BITS, overflows
from sparserx.model.design.base import Integers, Record
from sparserx.model.design.schedule import (
    MAX_ITERATIONS,
    MAX_PATIENCE,
    MAX_STEPS,
    MAX_TIMES,
    Program,
    Schedule,
)
from sparserx.model.design.tables import Repeat, Table
from sparserx.model.errors import InputError

COEFFICIENT_BITS, COEFFICIENT_SHIFT = 9, 6
"""The format of `rate`, `decay` and `carry`."""
GAIN_BITS, GAIN_SHIFT = 8, 6
WEIGHT_SHIFT = 8
CURVE_ENTRIES, CURVE_CENTRE, ECHO_ENTRY = 32, 12, 16
"""A gain curve has eight entries an octave, and `|s| = sigma` falls on its centre."""
MAX_CURVES = 64
LARGEST_G = 2**15
"""Words. Past this, `G` would take most of a small FPGA's memory."""

Form = Literal["G", "Q", "toeplitz", "banded"]

Coefficient = Annotated[
    int, Field(ge=-(2 ** (COEFFICIENT_BITS - 1)), lt=2 ** (COEFFICIENT_BITS - 1))
]
Logarithm = Annotated[int, Field(ge=0, lt=2**LOG_BITS)]
LogRatio = Annotated[int, Field(ge=-(2**LOG_BITS), lt=2**LOG_BITS)]


class CoreOptions(Record):
    """The spec's `[core]` section."""

    schedule: Literal["learned", "textbook"] = "learned"
    iterations: Literal["auto"] | Annotated[int, Field(ge=2, le=MAX_ITERATIONS)] = "auto"
    """The most that a frame gets."""
    error_db: float = Field(default=-70, lt=0)
    """A frame stops early once its error is about this small."""
    form: Literal["auto", Form] = "auto"
    """`G` is faster and `Q` takes less memory. The other two store one period of each table."""
    word_bits: int = Field(default=18, ge=8, le=24)
    """Echoes and residuals."""
    table_bits: Literal["auto"] | Annotated[int, Field(ge=4, le=24)] = "auto"
    """`G` or `Q`, which sets the accuracy."""
    transform_bits: Literal["auto"] | Annotated[int, Field(ge=3, le=24)] = "auto"
    """The other tables. Their rounding adds no bias, but too few bits stop frames converging."""
    shared_table: bool = False
    """In the `Q` form, `Q'` has the very words of `Q`, so a core of one lane stores them once."""

    def wants_toeplitz(self, positions: int, parts: int) -> bool:
        """Whether that form is taken, if the problem allows it."""
        large = positions**2 * parts > LARGEST_G
        return self.form == "toeplitz" or (self.form == "auto" and large and not self.shared_table)


class TransformTooShort(InputError):
    """`core.transform_bits` cannot hold a table's largest entry, which takes `needed` bits."""

    def __init__(self, bits: int, needed: int) -> None:
        super().__init__(bits, needed)
        self.bits, self.needed = bits, needed

    def __str__(self) -> str:
        return (
            f"core.transform_bits is {self.bits}, but this design's tables take {self.needed} or "
            'more; raise it, or use "auto"'
        )


class FixedStep(Record):
    """A `Step` in integers. `width` and `floor` are logarithms, as `log_scale` gives them."""

    rate: Coefficient
    decay: Coefficient
    carry: Coefficient
    width: LogRatio
    floor: Logarithm
    curve: int = Field(ge=0, lt=MAX_CURVES)
    from_peak: bool
    patience: int = Field(ge=0, le=MAX_PATIENCE)
    times: int = Field(ge=1, le=MAX_TIMES)


class FixedTolerance(Record):
    """A `Tolerance` for a sum, in logarithms."""

    absolute: Logarithm
    relative: LogRatio


class FixedGiveUp(Record):
    """A `GiveUp` for a sum, in logarithms."""

    after: int = Field(ge=1, lt=MAX_STEPS)
    relative: LogRatio


class Core(Program):
    """`e = transform @ z - model @ u` in the `G` form, and `back @` that in the `Q` form.

    The `toeplitz` form is the first, and the `banded` form the second, with tables that repeat.
    """

    schedule: Schedule
    """The float original."""
    input_bits: int = Field(ge=2, le=32)
    word_bits: int = Field(ge=8, le=24)
    scale: float = Field(gt=0)
    """The amplitude, in ADC codes, of one step of an output word."""
    transform: Table
    model: Table
    back: Table | None
    weights: Integers | None
    """(positions,): they scale the outputs, where the tables' columns were made equally strong."""
    steps: tuple[FixedStep, ...] = Field(min_length=1, max_length=MAX_STEPS, repr=False)
    curves: Integers
    """(curves, entries) gains."""
    residual: FixedTolerance
    movement: FixedTolerance
    give_up: FixedGiveUp | None = Field(default=None, json_schema_extra={"format": 2})

    @model_validator(mode="after")
    def _check(self) -> Self:
        rows = {"Q": self.inputs, "banded": self.model.shape[0]}.get(self.form, self.positions)
        shapes = [(rows, self.inputs), (rows, self.positions), (self.positions, rows)]
        for table, shape in zip(self.tables, shapes, strict=False):
            parts = [self.parts, self.parts**2] if self.form == "banded" else [self.parts]
            if table.shape != shape or table.values.shape[2] not in parts:
                raise ValueError("the tables' shapes do not agree")
        if not self._repeats_as_its_form():
            raise ValueError(f"the tables do not repeat as those of the {self.form} form do")
        weights = self.weights
        if weights is not None and (
            weights.shape != (self.positions,)
            or ((weights < 1) | (weights > 2**WEIGHT_SHIFT)).any()
        ):
            raise ValueError(f"each position has a weight from 1 to {2**WEIGHT_SHIFT}")
        curves = 1 + max(step.curve for step in self.steps)
        if self.curves.shape != (curves, CURVE_ENTRIES) or overflows(self.curves, GAIN_BITS).any():
            raise ValueError(f"the steps need {curves} curves of {CURVE_ENTRIES} gains")
        if self.most_echoes > self.positions:
            raise ValueError("most_echoes exceeds the positions")
        if (self.most_nonzeros or 0) > self.positions:
            raise ValueError("most_nonzeros exceeds the positions")
        if self.give_up and self.give_up.after >= len(self.steps):
            raise ValueError("give_up.after must leave a step to skip")
        return self

    def _repeats_as_its_form(self) -> bool:
        repeats = [table.repeat for table in self.tables if table.repeat]
        if self.form in ("G", "Q") or len(repeats) < len(self.tables):
            return not repeats
        transform, model, *others = repeats
        if self.form == "toeplitz":
            usual = Repeat.toeplitz(self.inputs, self.positions, model.period)
            return model.width >= self.positions and (transform, model) == usual
        (back,) = others
        # A pass makes each row of the residual on its way, and no list is there to be capped.
        sweeps = back.first <= 0 and back.rows + back.first + back.width > model.rows
        overlaps = back.first + back.width > 1 - model.first - model.width
        return (
            sweeps
            and overlaps
            and self.most_nonzeros is None
            and transform.ring is not None
            and sum(transform.ring) == transform.columns
            and transform.slope == 1
            and all((one.period, one.slope, one.ring) == (1, 1, None) for one in (model, back))
        )

    def capped(self, most_nonzeros: int) -> Self:
        """The same core, with steps that keep at most this many non-zeros."""
        most = most_nonzeros if most_nonzeros < self.positions else None
        return self.replace(most_nonzeros=most, schedule=self.schedule.replace(most_nonzeros=most))

    def shortened(self, iterations: int) -> Self:
        """The same core, which ends every frame after at most this many iterations."""
        return self.with_times(np.bincount(self.order(iterations)).tolist())

    def with_times(self, times: list[int]) -> Self:
        """The same core, taking each step this often. Steps beyond the list are left out."""

        def retimed(steps: tuple[Any, ...]) -> list[Any]:
            pairs = zip(steps, times, strict=False)
            return [step if step.times == n else step.replace(times=n) for step, n in pairs if n]

        steps = retimed(self.steps)
        used = sorted({step.curve for step in steps})
        ends_sooner = self.give_up is not None and self.give_up.after >= len(steps)
        rule = {"give_up": None} if ends_sooner else {}
        return self.replace(
            steps=[step.replace(curve=used.index(step.curve)) for step in steps],
            curves=self.curves[used],
            schedule=self.schedule.replace(steps=retimed(self.schedule.steps), **rule),
            **rule,
        )

    @cached_property
    def back_is_model(self) -> bool:
        """Whether `back` holds the words of `model`, transposed and conjugated."""
        if self.back is None or self.form != "Q":
            return False
        adjoint = self.model.values.swapaxes(0, 1) * [1, -1][: self.parts]
        return np.array_equal(self.back.values, adjoint)

    @property
    def is_bounded(self) -> bool:
        """Whether it has the limits on work that a pulse rate brings."""
        return self.most_nonzeros is not None or self.give_up is not None

    @property
    def form(self) -> Form:
        if self.model.repeat:
            return "banded" if self.back else "toeplitz"
        return "Q" if self.back else "G"

    @property
    def tables(self) -> list[Table]:
        return [self.transform, self.model, *([self.back] if self.back else [])]

    @property
    def table_bits(self) -> int:
        """The storage that the tables take."""
        return sum(table.values.size * table.bits for table in self.tables)

    @property
    def inputs(self) -> int:
        return self.transform.shape[1]

    @property
    def positions(self) -> int:
        return self.model.shape[1]

    @property
    def parts(self) -> int:
        return self.model.parts

    @property
    def input_shift(self) -> int:
        """Input words are rounded to the core's own length, if they are longer."""
        return max(self.input_bits - self.word_bits, 0)
