"""The error measure, and what counts as success."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparserx.model.arrays import FloatArray

__all__ = ["SUCCESS_DB", "SUCCESS_SHARE", "Score", "error_db"]

SUCCESS_DB = -50.0
SUCCESS_SHARE = 0.995
_FLOOR = 1e-30


def error_db(truth: FloatArray, estimate: FloatArray, axis: int | None = None) -> FloatArray:
    """`20 log10(|truth - estimate| / |truth|)`: pooled, or for each frame with `axis=1`."""
    error = (abs(truth - estimate) ** 2).sum(axis=axis)
    power = (abs(truth) ** 2).sum(axis=axis)
    return 10 * np.log10(np.maximum(error / np.maximum(power, _FLOOR), _FLOOR))


@dataclass(frozen=True)
class Score:
    pooled_db: float
    share: float
    """The share of frames that each reach the target."""

    @classmethod
    def of(cls, truth: FloatArray, estimate: FloatArray, target_db: float = SUCCESS_DB) -> Self:
        reached = error_db(truth, estimate, axis=1) <= target_db
        return cls(float(error_db(truth, estimate)), float(reached.mean()))

    @property
    def succeeds(self) -> bool:
        return self.share >= SUCCESS_SHARE
