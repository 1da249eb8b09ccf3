"""One thin reader for each kind of file. Large arrays stay on disk where the format allows."""

import mmap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparserx.flow.io.csv_table import read_table
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError

__all__ = ["Contents", "is_self_describing", "naming", "read_file", "reading", "release"]


@dataclass(frozen=True)
class Contents:
    variables: dict[str, Any]
    """Numeric arrays, memory maps or HDF5 data sets. A file with one array calls it "data"."""
    time_axis: int | None = None
    """Where the format or the file says so."""
    sample_rate: float | None = None
    notes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, value: Any) -> "Contents":
        """The numeric arrays in an array, or in nested dictionaries and lists."""
        return cls(dict(_numeric(name, value)))

    def named(self, names: set[str], size: int) -> dict[str, Any]:
        """Flat copies of the variables of this size whose own name, in lower case, is listed."""
        return {
            name: np.ravel(values)
            for name, values in self.variables.items()
            if values.size == size and name.replace("/", ".").split(".")[-1].lower() in names
        }


def is_self_describing(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def read_file(path: Path, layout: Layout | None = None) -> Contents:
    """What a file holds. It is raw binary if `layout` has a `dtype`."""
    if not path.is_file():
        raise InputError(f"{path} is a folder" if path.is_dir() else f"{path} does not exist")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")
    if layout and layout.dtype:
        return _raw(path, layout)
    if not is_self_describing(path):
        raise InputError(
            f"{path} is not one of {', '.join(_READERS)}; for raw binary, give dtype, "
            "frame_length and header_bytes"
        )
    kind, reader = _READERS[path.suffix.lower()]
    with reading(path, kind):
        return reader(path)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's failure on a file into one message."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # Each library has its own ways of failing on a damaged file.
        reason = str(error).split(". ")[0].splitlines()[:1] or [type(error).__name__]
        raise InputError(f"{path} cannot be read as {kind}: {reason[0]}") from None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put a file's name before the message of a check that knows only its values."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def release(array: Any) -> None:
    """Let go of the pages that have been read, if an array maps a file, so memory stays flat."""
    # A caller's own writable map may hold changes that are not in its file.
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)


def _npy(path: Path) -> Contents:
    return Contents.of("data", np.lib.format.open_memmap(path, mode="r"))


def _npz(path: Path) -> Contents:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return Contents.of("", dict(archive))


def _matlab(path: Path) -> Contents:
    from pymatreader import read_mat

    return Contents.of("", read_mat(path))


def _hdf5(path: Path) -> Contents:
    import h5py

    file, names = h5py.File(path, "r"), list[str]()
    file.visit(names.append)
    sets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
    return Contents({n: s for n, s in sets.items() if s.dtype.kind in "iufc" and s.size})


def _csv(path: Path) -> Contents:
    table = read_table(path)
    return Contents({"data": table.values}, table.time_axis, table.sample_rate, table.notes)


def _wav(path: Path) -> Contents:
    import soundfile

    subtype = soundfile.info(path).subtype
    bits = int(subtype[4:].lstrip("US")) if subtype.startswith("PCM_") else None
    values, rate = soundfile.read(path, dtype="int32" if bits else "float64")
    # The library puts every word length at the top of an int32.
    return Contents({"data": values >> (32 - bits) if bits else values}, 0, rate)


def _sigmf(path: Path) -> Contents:
    import sigmf

    recording = sigmf.fromfile(str(path), autoscale=False)
    rate = recording.get_global_field("core:sample_rate")
    return Contents({"data": recording.read_samples()}, 0, rate)


def _raw(path: Path, layout: Layout) -> Contents:
    dtype, parts = np.dtype(layout.dtype), 2 if layout.iq else 1
    if not (layout.frame_length or layout.period):
        raise InputError(f"{path} is read as raw binary, so give frame_length (or period) too")
    row = (layout.frame_length or 1) * parts
    rows, spare = divmod(path.stat().st_size - layout.header_bytes, row * dtype.itemsize)
    if rows < 1 or spare:
        raise InputError(
            f"after {layout.header_bytes} header bytes, {path} holds {max(rows, 0)} rows of {row} "
            f"{layout.dtype} values and {spare} bytes more; check dtype, frame_length and "
            "header_bytes"
        )
    values = np.memmap(path, dtype, "r", layout.header_bytes, (rows, row))
    if layout.frame_length:
        return Contents({"data": values}, time_axis=1)
    return Contents({"data": values.reshape(-1)}, time_axis=0)


def _numeric(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The numeric arrays within nested structs and cells. Cells of equal traces make one array."""
    if isinstance(value, dict):
        for key, member in value.items():
            if not key.startswith("__"):
                yield from _numeric(f"{name}.{key}" if name else key, member)
    elif isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        cells = [pair for i, cell in enumerate(value) for pair in _numeric(f"{name}[{i}]", cell)]
        whole = [key for key, _ in cells] == [f"{name}[{i}]" for i in range(len(value))]
        if whole and len({cell.shape for _, cell in cells}) == 1 and cells[0][1].ndim <= 1:
            yield name, np.stack([cell for _, cell in cells])
        else:
            yield from cells
    elif (array := np.asanyarray(value)).dtype.kind in "iufc" and array.size:
        yield name, array


_READERS: dict[str, tuple[str, Callable[[Path], Contents]]] = {
    ".npy": ("a NumPy array", _npy),
    ".npz": ("a NumPy archive", _npz),
    ".mat": ("a MATLAB file", _matlab),
    **dict.fromkeys([".h5", ".hdf5"], ("HDF5", _hdf5)),
    **dict.fromkeys([".csv", ".tsv", ".txt"], ("CSV", _csv)),
    ".wav": ("WAV", _wav),
    **dict.fromkeys([".sigmf-meta", ".sigmf-data", ".sigmf"], ("SigMF", _sigmf)),
}
