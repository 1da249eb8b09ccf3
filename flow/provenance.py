"""Where a design came from: enough to score it again from its file alone."""

from hashlib import sha256
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, ValidationError

from sparserx.model.arrays import IntArray
from sparserx.model.design import Design, Signal
from sparserx.model.design.base import Record
from sparserx.model.errors import InputError

__all__ = ["Provenance", "fingerprint"]


def fingerprint(codes: IntArray) -> str:
    return sha256(np.ascontiguousarray(codes, "<i8").data).hexdigest()


class Provenance(Record):
    """The contents of `Design.provenance`. It holds no samples of a capture."""

    model_config = ConfigDict(extra="ignore")

    version: str | None = None
    """The release that made the design."""
    spec: dict[str, Any] = Field(default_factory=dict)
    """The keys that the user set."""
    estimates: dict[str, str] = Field(default_factory=dict)
    """Everything that was inferred from the data."""
    truth: Signal | None = None
    """For simulated frames, the signal that they were drawn from."""
    held_out_sha256: str | None = None
    """For a capture, a fingerprint of the codes that training did not see."""
    verdict: dict[str, Any] | None = None
    """For a capture, whether it is sparse, and how other methods fare at equal bits."""

    @classmethod
    def of(cls, design: Design) -> Self:
        try:
            return cls.model_validate(design.provenance)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(
                f"the design is damaged at provenance.{where}; make it again with `sparserx design`"
            ) from None
