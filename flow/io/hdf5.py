"""HDF5 files, and MATLAB's, which have been HDF5 since v7.3."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparserx.flow.io.contents import Contents, Lazy
from sparserx.flow.io.files import reading

__all__ = ["read_hdf5", "read_matlab"]

_NUMERIC_CLASSES = ("double", "single", "int", "uint")


def read_hdf5(path: Path) -> Contents:
    """Every data set, also through links to other files. They stay on disk."""
    file = h5py.File(path, "r")
    sets, attributes, unreadable = {}, dict(_attributes("", file)), {}
    for name, member in _members(file, "", {file.id}):
        if isinstance(member, str):
            unreadable[name] = member
            continue
        attributes |= _attributes(name, member)
        if isinstance(member, h5py.Dataset) and member.size:
            ragged = isinstance(h5py.check_vlen_dtype(member.dtype), np.dtype)
            if ragged or member.dtype.kind != "O":
                sets[name] = member[()] if ragged else _lazy(path, member)
    return replace(Contents.of("", sets), attributes=attributes, unreadable=unreadable)


def _members(group: Any, prefix: str, seen: set[Any]) -> Iterator[tuple[str, Any]]:
    """Each object once, or for a link that leads nowhere, a message."""
    links = {key: group.get(key, getlink=True) for key in group}
    for key in sorted(links, key=lambda key: not isinstance(links[key], h5py.HardLink)):
        member = group.get(key)
        if member is None and isinstance(links[key], h5py.ExternalLink):
            yield prefix + key, f"is a link into {links[key].filename}, which cannot be opened"
        elif member is not None and member.id not in seen:
            seen.add(member.id)
            yield prefix + key, member
            if isinstance(member, h5py.Group):
                yield from _members(member, f"{prefix}{key}/", seen)


def _attributes(name: str, member: Any) -> Iterator[tuple[str, str]]:
    for key in member.attrs:
        stored = member.attrs.get_id(key)
        if stored.shape in ((), (1,), (1, 1)) and stored.get_type().get_class() != h5py.h5t.OPAQUE:
            value = np.ravel(member.attrs[key])[0]
            text = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
            yield f"{name}/{key}", text


def _lazy(path: Path, stored: Any) -> Lazy:
    def read(index: tuple[Any, ...]) -> Any:
        # A damaged chunk, or a compression that h5py lacks, shows only now.
        with reading(path, "HDF5"):
            return np.asarray(stored[index[: stored.ndim]])[(..., *index[stored.ndim :])]

    return Lazy(stored.shape + stored.dtype.shape, stored.dtype.base, read)


def read_matlab(path: Path) -> Contents:
    """Arrays in MATLAB's own order of axes, without those of length 1."""
    if not h5py.is_hdf5(path):
        from pymatreader import read_mat

        return Contents.of("", read_mat(path))
    # pymatreader takes the parts of every complex v7.3 array for floats.
    with h5py.File(path, "r") as file:
        return Contents.of("", _matlab_value(file))


def _matlab_value(member: Any) -> Any:
    if "MATLAB_sparse" in member.attrs:
        from scipy.sparse import csc_array

        data, rows, starts = (np.asarray(member.get(key, [])) for key in ("data", "ir", "jc"))
        shape = int(member.attrs["MATLAB_sparse"]), len(starts) - 1
        return csc_array((data, rows, starts), shape)
    if isinstance(member, h5py.Group):
        return {key: _matlab_value(member[key]) for key in member if not key.startswith("#")}
    if "MATLAB_empty" in member.attrs:
        return None
    if h5py.check_ref_dtype(member.dtype):
        return [_matlab_value(member.file[reference]) for reference in np.ravel(member)]
    kind = np.bytes_(member.attrs.get("MATLAB_class", b"double")).decode()
    return np.asarray(member).T.squeeze() if kind.startswith(_NUMERIC_CLASSES) else None
