"""One thin reader for each kind of file. Large arrays stay on disk where the format allows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparserx.flow.io.csv_table import read_table
from sparserx.flow.io.files import reading
from sparserx.flow.io.recording import Recording, open_audio, open_sigmf
from sparserx.model.arrays import FloatArray
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError

__all__ = [
    "Contents",
    "choose_variable",
    "is_self_describing",
    "listing",
    "open_recording",
    "read_array",
    "read_file",
    "read_pulse",
    "shape_text",
]

_AUDIO = (".wav", ".flac", ".aif", ".aiff", ".ogg")
_SIGMF = (".sigmf-meta", ".sigmf-data", ".sigmf")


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


def read_array(path: Path | str, variable: str | None = None) -> FloatArray:
    """A file's array, such as a matrix, as float64 or complex128."""
    contents = read_file(Path(path))
    values = np.asarray(contents.variables[choose_variable(Path(path), contents, variable)])
    return values.astype(np.result_type(values, np.float64))


def read_pulse(path: Path | str) -> FloatArray:
    """(samples,), from a file of one row or one column."""
    pulse = np.atleast_1d(read_array(path).squeeze())
    if pulse.ndim != 1:
        raise InputError(f"{path} has shape {pulse.shape}; a pulse is one row or one column")
    if not np.isfinite(pulse).all():
        raise InputError(f"{path} holds a NaN or infinity at sample {np.isfinite(pulse).argmin()}")
    if not pulse.any():
        raise InputError(f"the pulse in {path} is all zero")
    return pulse


def open_recording(path: Path, variable: str | None = None) -> Recording:
    """A continuous recording. Audio, SigMF and `.npy` files stay on disk; others are read whole."""
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix in _AUDIO:
        return open_audio(path)
    if suffix.startswith(".sigmf"):
        return open_sigmf(path)
    contents = read_file(path)
    values = np.asarray(contents.variables[choose_variable(path, contents, variable)])
    if values.ndim not in (1, 2):
        raise InputError(f"{path} has shape {values.shape}; a recording is (samples, channels)")
    axis = int(np.argmax(values.shape)) if contents.time_axis is None else contents.time_axis
    values = np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)
    (samples, channels), iq = values.shape, np.iscomplexobj(values)
    return Recording(path, "array", samples, channels, iq, contents.sample_rate, values.__getitem__)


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
    if not variables:
        raise InputError(f"{path} holds no array of numbers")
    if name is not None:
        for spelling in (name, name.strip("/"), name.replace(".", "/"), name.replace("/", ".")):
            if spelling in variables:
                return spelling
        raise InputError(f'{path} has no variable "{name}"; it has {listing(variables)}')
    largest = max(variables.values(), key=lambda values: values.size)
    # Times, element numbers and settings lie beside the data. They are rows, or very small.
    rivals = {
        name: values
        for name, values in variables.items()
        if values.size > largest.size / 2 or sum(size >= 16 for size in values.shape) > 1
    }
    if len(rivals) > 1:
        raise InputError(f"{path} holds several arrays; set variable to one of {listing(rivals)}")
    return next(iter(rivals))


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


def _whole(recording: Recording) -> Contents:
    return Contents({"data": recording.stored(slice(0, recording.samples))}, 0, recording.rate)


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
    ".wav": ("WAV", lambda path: _whole(open_audio(path))),
    **dict.fromkeys(_SIGMF, ("SigMF", lambda path: _whole(open_sigmf(path)))),
}
