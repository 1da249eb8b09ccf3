"""Stage two's examples, the paper's error measure, and its search over lambda and c."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from typing import Self

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.lsmbd.fista import fista
from sparserx.model.lsmbd.settings import Unfolding
from sparserx.model.scores import error_db

__all__ = ["SET", "Examples", "Receiver", "set_errors_db", "tune"]

SET = 100
"""Frames in one of the paper's test sets."""
_PENALTIES = (0.1, 0.5)
_DECAYS = (0.9984, 0.9988, 0.999, 0.9992, 0.99937, 0.9996)
"""The useful part of the paper's range of 0.98 to 1: outside it every method is far worse."""


@dataclass(frozen=True)
class Examples:
    """Full-rate frames, and the echoes that the encoder finds in them: no truth is used."""

    dictionary: FloatArray
    """(samples, positions), from the learned pulse."""
    frames: FloatArray
    """(frames, samples)."""
    echoes: FloatArray
    """(frames, positions)."""
    unfolding: Unfolding

    @classmethod
    def encode(cls, dictionary: FloatArray, frames: FloatArray, unfolding: Unfolding) -> Self:
        """Find the echoes in the frames."""
        return cls(dictionary, frames, fista(dictionary, frames, unfolding), unfolding)


@dataclass(frozen=True)
class Receiver:
    """Compression and FISTA. Where there are several trials, the sets of frames take turns."""

    compressions: Sequence[FloatArray]
    """Each (outputs, samples)."""
    dictionary: FloatArray
    unfolding: Unfolding

    def recover(self, frames: FloatArray) -> FloatArray:
        """(frames, positions) echoes. In single precision, close ones would stall on rounding."""
        sets = np.split(frames, range(SET, len(frames), SET))
        return np.concatenate(
            [
                fista(phi @ self.dictionary, part @ phi.T, self.unfolding)
                for part, phi in zip(sets, cycle(self.compressions))
            ]
        )

    def error_db(self, examples: Examples) -> float:
        return float(set_errors_db(examples.echoes, self.recover(examples.frames)).mean())


def set_errors_db(truth: FloatArray, estimate: FloatArray) -> FloatArray:
    """The paper's figure for each set of 100 frames: the error pooled over the set."""
    sets = max(len(truth) // SET, 1)
    return error_db(truth.reshape(sets, -1), estimate.reshape(sets, -1), axis=1)


def tune(receiver: Receiver, validation: Examples) -> Receiver:
    """The receiver with the lambda and c that do best on the validation frames.

    For example, `tune(Receiver([matrix], dictionary, Unfolding()), validation).recover(frames)`.
    """
    grid = [
        replace(receiver, unfolding=replace(receiver.unfolding, penalty=penalty, decay=decay))
        for penalty, decay in product(_PENALTIES, _DECAYS)
    ]
    return min(grid, key=lambda each: each.error_db(validation))
