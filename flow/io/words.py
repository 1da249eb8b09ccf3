"""Checks a design's output words, and reads them from a `.npy` file a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparserx.model.arrays import IntArray, split_parts
from sparserx.model.design import Design
from sparserx.model.design.arithmetic import limits
from sparserx.model.errors import InputError
from sparserx.model.status import Status

__all__ = ["WordArray"]

_CHUNK_VALUES = 1 << 21
_LEAST_CHUNK = 256


@dataclass
class WordArray:
    """What `compress` gives, in memory or in its file."""

    design: Design
    source: Path | NDArray[Any]
    notes: list[str] = field(default_factory=list)

    @property
    def frames(self) -> int:
        return len(self._open())

    def chunks(self) -> Iterator[tuple[IntArray, IntArray]]:
        """(frames, outputs, parts) words, and each frame's `Status` as far as the words show it."""
        signal = self.design.signal
        size = max(_CHUNK_VALUES // max(signal.samples, signal.positions), _LEAST_CHUNK)
        for first in range(0, self.frames, size):
            # Pages of a mapped file stay in memory while it is open, so each chunk maps it anew.
            yield self._checked(self._open()[first : first + size], first)

    @property
    def _name(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "the array"

    def _open(self) -> NDArray[Any]:
        """(frames, outputs), or (frames, outputs, parts)."""
        values = self.source
        if isinstance(values, Path):
            try:
                values = np.lib.format.open_memmap(values, "r")
            except (ValueError, EOFError) as error:
                raise InputError(f"{self._name} is damaged or cut short ({error})") from None
        outputs, parts = self.design.outputs, self.design.signal.parts
        values = np.atleast_2d(values)
        if values.dtype.kind not in "iufc" or values.shape[1:] not in [
            (outputs,),
            (outputs, parts),
        ]:
            raise InputError(
                f"{self._name} holds {values.dtype} of shape {values.shape}, but the design's "
                f"words are (frames, {outputs}); make them with `sparserx compress`"
            )
        if (1 + np.iscomplexobj(values)) * np.prod(values.shape[2:]) != parts:
            found, wanted = ("real", "I/Q") if parts == 2 else ("complex", "real")
            raise InputError(f"{self._name} holds {found} words, but the design's are {wanted}")
        if not len(values):
            raise InputError(f"{self._name} holds no frames")
        return values

    def _checked(self, chunk: NDArray[Any], first: int) -> tuple[IntArray, IntArray]:
        values = np.asarray(split_parts(chunk) if chunk.ndim == 2 else chunk)
        bits = self.design.output_bits
        low, high = limits(bits)
        least, most = float(values.min()), float(values.max())
        whole = values.dtype.kind != "f" or np.array_equal(values, np.rint(values))
        if not (whole and low <= least and most <= high):
            exact = values.astype(float)
            place = tuple(np.argwhere(exact != np.rint(exact).clip(low, high))[0])
            raise InputError(
                f"frame {first + place[0]}, word {place[1]} of {self._name} is {values[place]}, "
                f"which is not a signed {bits}-bit word; make the words with `sparserx compress`"
            )
        words, status = values.astype(np.int64), np.zeros(len(values), np.int64)
        if least == low or most == high:
            status[((words == low) | (words == high)).any(axis=(1, 2))] = Status.SATURATED
        return words, status
