"""The one hand-off between learning and everything after it."""

from functools import cached_property
from typing import Any

from pydantic import Field

from sparserx.model.design.adc import Adc
from sparserx.model.design.base import Record
from sparserx.model.design.core import Core
from sparserx.model.design.front_end import FrontEnd
from sparserx.model.design.problem import Problem
from sparserx.model.design.signal import Signal

__all__ = ["Design"]


class Design(Record):
    """Every integer that the hardware needs, their float originals, and where they came from."""

    name: str
    adc: Adc
    signal: Signal
    front_end: FrontEnd | None
    """Absent from a `[matrix]` design."""
    core: Core | None
    """Absent where the design is decimation, which a core would not help."""
    provenance: dict[str, Any] = Field(default_factory=dict)

    @cached_property
    def problem(self) -> Problem:
        """From echoes, in ADC codes, to the words that a decoder receives."""
        return Problem.of(self.signal, self.front_end.matrix if self.front_end else None)
