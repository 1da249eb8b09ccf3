"""The arrays that a file holds, whatever its format, and the choice of one among them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparserx.flow.io.timing import Rate
from sparserx.model.errors import InputError

__all__ = ["IQ_NAMES", "LARGEST", "Contents", "Lazy", "choose_variable", "listing", "shape_text"]

LARGEST = 1e30
"""No sample is as large. Scopes write 9.9e37 where they have none."""
IQ_NAMES = [("r", "i"), ("re", "im"), ("real", "imag"), ("real", "imaginary"), ("i", "q")]
"""What fields and columns call the two parts of a complex sample."""


@dataclass(frozen=True)
class Lazy:
    """An array that stays in its file, and is read a slice at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Any], NDArray[Any]]
    base: Any = None
    """The memory map behind it, if there is one."""
    whole: bool = False
    """Whether its complex values are stored as pairs of integers."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        return self.read(index if isinstance(index, tuple) else (index,))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self[(slice(None),) * self.ndim], dtype)


@dataclass(frozen=True)
class Contents:
    variables: dict[str, Any]
    """Numeric arrays, in memory, mapped or `Lazy`. A file with one array calls it "data"."""
    time_axis: int | None = None
    """Where the format or the file says so."""
    rates: dict[int, Rate] = field(default_factory=dict)
    """The sample rate that the file gives, should this axis be time."""
    notes: dict[str, str] = field(default_factory=dict)
    unsure: bool = False
    """Whether the file only hints at the axis, so that the samples must not say otherwise."""
    cells: dict[str, Any] = field(default_factory=dict)
    """The members of cell arrays that were joined into one variable. They can still be named."""
    attributes: dict[str, str] = field(default_factory=dict)
    """HDF5's, each under the path of its object."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why each of these cannot be read. One of them might be the data."""

    @classmethod
    def of(cls, name: str, value: Any) -> "Contents":
        """The numeric arrays in an array, or in nested dictionaries and lists."""
        cells: dict[str, Any] = {}
        return cls(dict(_numeric(name, value, cells)), cells=cells)

    def __getitem__(self, name: str) -> Any:
        return self.variables[name] if name in self.variables else self.cells[name]


def shape_text(array: Any) -> str:
    """Such as "40 x 96"."""
    return " x ".join(map(str, array.shape)) or "1"


def listing(variables: dict[str, Any]) -> str:
    """Names and shapes, largest first, for a message."""
    names = sorted(variables, key=lambda name: -variables[name].size)
    shown = [f"{n} ({shape_text(variables[n])})" for n in names[:12]]
    return ", ".join(shown + ["..."] * (len(names) > 12))


def choose_variable(path: Path, contents: Contents, name: str | None) -> str:
    """The named variable, or the only one large enough to be the data."""
    variables = contents.variables
    if name is not None:
        for spelling in (name, name.strip("/"), name.replace(".", "/"), name.replace("/", ".")):
            if spelling in variables or spelling in contents.cells:
                return spelling
    for broken, reason in contents.unreadable.items():
        if name is None or name.strip("/").startswith(broken):
            rest = f", or set variable to one of {listing(variables)}" if variables else ""
            raise InputError(f"{broken} in {path} {reason}; repair that{rest}")
    if not variables:
        raise InputError(f"{path} holds no array of numbers")
    if name is not None:
        raise InputError(f'{path} has no variable "{name}"; it has {listing(variables)}')
    largest = max(variables.values(), key=lambda values: values.size)
    rivals = {name: values for name, values in variables.items() if _rivals(values, largest)}
    if len(rivals) > 1:
        raise InputError(f"{path} holds several arrays; set variable to one of {listing(rivals)}")
    return next(iter(rivals))


def _rivals(values: Any, largest: Any) -> bool:
    """Times, element numbers and settings lie beside the data. They are rows, or very small."""
    if values.size > largest.size / 2:
        return True
    if sum(size >= 16 for size in values.shape) < 2 or values.size < largest.size / 200:
        return False
    # A saved workspace still holds the last matrix that was put into the cell array.
    return not (values.shape == largest.shape[1:] and np.array_equal(values, largest[-1]))


def _numeric(name: str, value: Any, cells: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The numeric arrays within nested structs and cells. Cells of like traces make one array."""
    dtype = getattr(value, "dtype", None)
    if isinstance(value, dict):
        for key, member in value.items():
            if not key.startswith("__"):
                yield from _numeric(f"{name}.{key}" if name else key, member, cells)
    elif isinstance(value, list | tuple) or dtype == np.dtype(object):
        members = list(value if isinstance(value, list | tuple) else np.ravel(value))
        names = [f"{name}[{i}]" for i in range(len(members))]
        found = {
            key: array
            for cell, member in zip(names, members, strict=True)
            for key, array in _numeric(cell, member, cells)
        }
        joined = _join([np.asarray(a) for a in found.values()]) if list(found) == names else None
        if joined is None:
            yield from found.items()
        else:
            cells |= found
            yield name, joined
    elif dtype is not None and dtype.names:
        yield from _fields(name, value, cells)
    elif hasattr(value, "toarray"):
        yield name, value.toarray()
    else:
        array = value if isinstance(value, Lazy) else np.asanyarray(value)
        if array.dtype.kind in "iufc" and array.size:
            yield name, array


def _join(arrays: list[NDArray[Any]]) -> NDArray[Any] | None:
    """Equal cells in a stack, or side by side if they hold different numbers of equal traces."""
    if len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    if not arrays or {array.ndim for array in arrays} - {1, 2}:
        return None
    samples = max(arrays[0].shape)
    if any(max(array.shape) != samples for array in arrays):
        return None
    for axis in 0, 1:
        if all(array.shape[axis] == samples for array in arrays if array.ndim == 2):
            shape = (-1, samples) if axis else (samples, -1)
            return np.concatenate([array.reshape(shape) for array in arrays], axis=1 - axis)
    return None


def _fields(name: str, records: Any, cells: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """An array of records: complex if two fields are I and Q, and one array for each other."""
    fields = {key.lower(): key for key in records.dtype.names}
    for pair in IQ_NAMES:
        keys = [fields.get(part, "") for part in pair]
        if all(keys) and all(records.dtype[key].base.kind in "iuf" for key in keys):
            fields = {low: key for low, key in fields.items() if key not in keys}
            yield from _numeric(name, _field(records, *keys), cells)
    for key in fields.values():
        yield from _numeric(f"{name}.{key}", _field(records, key), cells)


def _field(records: Any, key: str, imaginary: str | None = None) -> Lazy:
    stored, rank = records.dtype[key], len(records.shape)

    def read(index: tuple[Any, ...]) -> NDArray[Any]:
        chosen = np.asarray(records[index[:rank]])
        values = chosen[key] + np.complex64(1j) * chosen[imaginary] if imaginary else chosen[key]
        inner = (*index[rank:], *[slice(None)] * len(stored.shape))[: len(stored.shape)]
        return values[(..., *inner)]

    dtype = np.result_type(stored.base, np.complex64) if imaginary else stored.base
    base = records.base if isinstance(records, Lazy) else records
    return Lazy(records.shape + stored.shape, dtype, read, base, stored.base.kind in "iu")
