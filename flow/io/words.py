"""Checks a design's output words, and reads them from an array file a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparserx.flow.io.contents import choose_variable, listing
from sparserx.flow.io.files import chunk_slices
from sparserx.flow.io.formats import ARRAY_SUFFIXES, read_file
from sparserx.model.arrays import IntArray, split_parts
from sparserx.model.design import Design
from sparserx.model.design.arithmetic import limits
from sparserx.model.errors import InputError
from sparserx.model.status import Status

__all__ = ["WordArray", "holds_words", "saturation_flags"]

_CHUNK_VALUES = 1 << 21


def holds_words(path: Path) -> bool:
    """Whether a file is an array of words, and not a dump of the stream."""
    return path.suffix.lower() in ARRAY_SUFFIXES


@dataclass
class WordArray:
    """What `compress` gives, in memory or in its file."""

    design: Design
    source: Path | NDArray[Any]
    notes: list[str] = field(default_factory=list)

    @property
    def frames(self) -> int:
        return len(self._values)

    def chunks(self) -> Iterator[tuple[IntArray, IntArray]]:
        """(frames, outputs, parts) words, and each frame's `Status` as far as the words show it."""
        values, signal = self._values, self.design.signal
        # A chunk is sized for what it is decoded into.
        size = max(signal.samples, signal.positions)
        for rows in chunk_slices(len(values), size, _CHUNK_VALUES, least=256, source=values):
            words = self._checked(values[rows], rows.start)
            flags = saturation_flags(words, self.design.output_bits)
            # A coded design's words are long enough for any frame, so they never saturate.
            yield words, 0 * flags if self.design.codec else flags

    @property
    def _name(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "the array"

    @cached_property
    def _values(self) -> NDArray[Any]:
        """(frames, outputs), or (frames, outputs, parts)."""
        outputs, parts = self.design.outputs, self.design.signal.parts
        shapes = [(outputs,), (outputs, parts)]
        source = self.source
        values = np.atleast_2d(_read(source, shapes) if isinstance(source, Path) else source)
        if values.dtype.kind not in "iufc" or values.shape[1:] not in shapes:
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

    def _checked(self, chunk: NDArray[Any], first: int) -> IntArray:
        values = np.asarray(split_parts(chunk) if chunk.ndim == 2 else chunk)
        bits = self.design.output_bits
        low, high = limits(bits)
        whole = values.dtype.kind != "f" or np.array_equal(values, np.rint(values))
        if not (whole and low <= float(values.min()) and float(values.max()) <= high):
            exact = values.astype(float)
            place = tuple(np.argwhere(exact != np.rint(exact).clip(low, high))[0])
            raise InputError(
                f"frame {first + place[0]}, word {place[1]} of {self._name} is {values[place]}, "
                f"which is not a signed {bits}-bit word; make the words with `sparserx compress`"
            )
        return values.astype(np.int64)


def _read(path: Path, shapes: list[tuple[int, ...]]) -> NDArray[Any]:
    """A file's one array, or of several, the one whose rows have one of these shapes."""
    if path.suffix.lower() == ".npy":
        try:
            return np.lib.format.open_memmap(path, "r")
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is damaged or cut short ({error})") from None
    contents = read_file(path)
    fitting = {name: v for name, v in contents.variables.items() if v.shape[1:] in shapes}
    if len(fitting) > 1:
        raise InputError(
            f"{path} holds several arrays of words, {listing(fitting)}; save one alone"
        )
    return np.asarray(contents[next(iter(fitting), None) or choose_variable(path, contents, None)])


def saturation_flags(words: IntArray, bits: int) -> IntArray:
    """Each frame's `Status`, from (frames, outputs, parts) words that may be at their limits."""
    low, high = limits(bits)
    if low < words.min() and words.max() < high:  # The usual case, and quicker to test.
        return np.zeros(len(words), np.int64)
    return ((words == low) | (words == high)).any(axis=(1, 2)) * int(Status.SATURATED)
