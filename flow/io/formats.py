"""One thin reader for each kind of file. Large arrays stay on disk where the format allows."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sparserx.flow.io import sigmf_file
from sparserx.flow.io.contents import Contents, Lazy, choose_variable
from sparserx.flow.io.csv_table import read_matrix, read_table
from sparserx.flow.io.files import reading
from sparserx.flow.io.raw import read_raw
from sparserx.flow.io.recording import Recording, open_audio, open_sigmf
from sparserx.flow.io.timing import Rate
from sparserx.model.arrays import FloatArray
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError

__all__ = [
    "ARRAY_SUFFIXES",
    "is_self_describing",
    "open_recording",
    "read_array",
    "read_file",
    "read_pulse",
]

_AUDIO = (".wav", ".flac", ".aif", ".aiff", ".ogg")
_TABLES = (".csv", ".tsv", ".txt", ".lvm")
_HDF5 = (".h5", ".hdf5", ".hdf")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat", *_HDF5)


def _suffix(path: Path) -> str | None:
    return next((suffix for suffix in _READERS if path.name.lower().endswith(suffix)), None)


def is_self_describing(path: Path) -> bool:
    return _suffix(path) is not None


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is a folder" if path.is_dir() else f"{path} does not exist")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")


def read_file(path: Path, layout: Layout | None = None) -> Contents:
    """What a file holds. It is raw binary if `layout` has a `dtype`."""
    _check_file(path)
    layout, suffix = layout or Layout(), _suffix(path)
    if layout.dtype:
        return read_raw(path, layout)
    if suffix is None:
        raise InputError(
            f"{path} is not one of {', '.join(_READERS)}; for raw binary, give dtype, "
            "frame_length and header_bytes"
        )
    kind, reader = _READERS[suffix]
    with reading(path, kind):
        return reader(path, layout)


def read_array(path: Path | str, variable: str | None = None) -> FloatArray:
    """A file's array as it stands, such as a matrix, in float64 or complex128."""
    path = Path(path)
    if _suffix(path) not in _TABLES:
        return _chosen(path, read_file(path), variable)
    _check_file(path)
    with reading(path, "CSV"):
        return _chosen(path, Contents.of("data", read_matrix(path)), variable)


def _chosen(path: Path, contents: Contents, variable: str | None) -> FloatArray:
    values = np.asarray(contents[choose_variable(path, contents, variable)])
    return values.astype(np.result_type(values, np.float64))


def read_pulse(path: Path | str) -> FloatArray:
    """(samples,), from a file of one row or one column, which may have times beside it."""
    pulse = np.atleast_1d(_chosen(Path(path), read_file(Path(path)), None).squeeze())
    if pulse.ndim != 1:
        raise InputError(f"{path} has shape {pulse.shape}; a pulse is one row or one column")
    if not np.isfinite(pulse).all():
        raise InputError(f"{path} holds a NaN or infinity at sample {np.isfinite(pulse).argmin()}")
    if not pulse.any():
        raise InputError(f"the pulse in {path} is all zero")
    return pulse


def open_recording(path: Path, variable: str | None = None) -> Recording:
    """A continuous recording. Audio, SigMF and `.npy` files stay on disk; others are read whole."""
    suffix = _suffix(path) if path.is_file() else None
    if suffix in _AUDIO:
        return open_audio(path)
    if suffix in sigmf_file.SUFFIXES:
        recording = open_sigmf(path)
        recording.check_continuous()
        return recording
    contents = read_file(path)
    values = np.asarray(contents[choose_variable(path, contents, variable)])
    if values.ndim not in (1, 2):
        raise InputError(f"{path} has shape {values.shape}; a recording is (samples, channels)")
    axis = int(np.argmax(values.shape))
    values = np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)
    (samples, channels), iq = values.shape, np.iscomplexobj(values)
    rate = contents.rates[axis].hertz if axis in contents.rates else None
    return Recording(path, "array", samples, channels, iq, rate, values.__getitem__)


def _npy(path: Path, _: Layout) -> Contents:
    return Contents.of("data", np.lib.format.open_memmap(path, mode="r"))


def _npz(path: Path, _: Layout) -> Contents:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return Contents.of("", dict(archive))


def _matlab(path: Path, _: Layout) -> Contents:
    from sparserx.flow.io.hdf5 import read_matlab

    return read_matlab(path)


def _hdf5(path: Path, _: Layout) -> Contents:
    from sparserx.flow.io.hdf5 import read_hdf5

    return read_hdf5(path)


def _recorded(recording: Recording, layout: Layout) -> Contents:
    """(samples, channels), or (traces, samples) if the recorder paused between equal bursts."""
    if not recording.samples:
        raise InputError(f"{recording.path} holds no samples")
    rates = dict.fromkeys([0, 1], Rate(recording.rate, "the file")) if recording.rate else {}
    length, *others = np.diff([0, *recording.gaps, recording.samples]).tolist()
    if len(others) >= 3 and set(others) == {length} and layout.period in (None, length):
        bursts = recording.stored(slice(None)).reshape(-1, length, recording.channels)
        notes = {"segments": f"the {length} samples between gaps make a trace"}
        return Contents({"data": bursts.swapaxes(1, 2).reshape(-1, length)}, 1, rates, notes)
    recording.check_continuous()
    mono = recording.channels == 1

    def read(index: tuple[Any, ...]) -> FloatArray:
        values = recording.stored(index[0])
        return values[:, 0] if mono else values[(slice(None), *index[1:])]

    shape = (recording.samples,) if mono else (recording.samples, recording.channels)
    dtype = recording.stored(slice(0, 1)).dtype
    notes = {"length": recording.repair} if recording.repair else {}
    return Contents({"data": Lazy(shape, dtype, read)}, 0, rates, notes)


_READERS: dict[str, tuple[str, Callable[[Path, Layout], Contents]]] = {
    ".npy": ("a NumPy array", _npy),
    ".npz": ("a NumPy archive", _npz),
    ".mat": ("a MATLAB file", _matlab),
    **dict.fromkeys(_HDF5, ("HDF5", _hdf5)),
    **dict.fromkeys(_TABLES, ("CSV", read_table)),
    **dict.fromkeys(_AUDIO, ("audio", lambda path, layout: _recorded(open_audio(path), layout))),
    **dict.fromkeys(
        sigmf_file.SUFFIXES, ("SigMF", lambda path, layout: _recorded(open_sigmf(path), layout))
    ),
}
