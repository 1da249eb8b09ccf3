"""Matrices, pulses and recordings, from any kind of file that a capture can be."""

from pathlib import Path

import numpy as np

from sparserx.flow.io.formats import read_file
from sparserx.flow.io.traces import choose_variable
from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError

__all__ = ["read_array", "read_pulse", "read_recording"]


def read_array(path: Path | str, variable: str | None = None) -> FloatArray:
    """A file's array, as float64 or complex128."""
    contents = read_file(Path(path))
    values = np.asarray(contents.variables[choose_variable(Path(path), contents, variable)])
    return values.astype(np.result_type(values, np.float64))


def read_pulse(path: Path | str) -> FloatArray:
    """One row or column of samples."""
    pulse = np.atleast_1d(read_array(path).squeeze())
    if pulse.ndim != 1:
        raise InputError(f"{path} has shape {pulse.shape}; a pulse is one row or one column")
    if not np.isfinite(pulse).all():
        raise InputError(f"{path} holds a NaN or infinity at sample {np.isfinite(pulse).argmin()}")
    if not pulse.any():
        raise InputError(f"the pulse in {path} is all zero")
    return pulse


def read_recording(
    path: Path | str, variable: str | None = None
) -> tuple[FloatArray, float | None]:
    """(samples, channels) values in the file's own type, and their rate if the file gives it."""
    contents = read_file(Path(path))
    values = np.asarray(contents.variables[choose_variable(Path(path), contents, variable)])
    if values.ndim not in (1, 2):
        raise InputError(f"{path} has shape {values.shape}; a recording is (samples, channels)")
    axis = int(np.argmax(values.shape)) if contents.time_axis is None else contents.time_axis
    return np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1), contents.sample_rate
