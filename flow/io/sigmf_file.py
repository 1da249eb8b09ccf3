"""SigMF recordings: a pair of files, or an archive of them.

The `sigmf` package skips only the first capture's header, and joins one recording's metadata to
another's samples where an archive holds two, so the samples are found here.
"""

import hashlib
import json
import re
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.errors import InputError
from sparserx.model.link.wire import Bytes

__all__ = ["SUFFIXES", "SigmfFile", "read_sigmf"]

_META, _DATA = ".sigmf-meta", ".sigmf-data"
SUFFIXES = (_META, _DATA, ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


@dataclass(frozen=True)
class SigmfFile:
    fields: dict[str, Any]
    """The global ones."""
    captures: list[dict[str, Any]]
    octets: Bytes
    word: np.dtype[Any]
    iq: bool
    channels: int
    edges: IntArray
    """Capture `n` is samples `edges[n]` to `edges[n + 1]`."""
    skipped: IntArray
    """The bytes of headers before each capture's samples."""
    gaps: list[int]
    """The samples before which the recorder lost some, or paused."""

    def read(self, part: slice) -> FloatArray:
        """(samples, channels), as stored."""
        start, stop, _ = part.indices(int(self.edges[-1]))
        size = self.word.itemsize * (1 + self.iq) * self.channels
        first, last = np.searchsorted(self.edges[1:-1], [start, stop], "right")
        pieces = []
        for n in range(first, last + 1):
            low, high = np.clip([start, stop], self.edges[n], self.edges[n + 1]) * size
            pieces.append(self.octets[self.skipped[n] + low : self.skipped[n] + high])
        values = np.concatenate(pieces).view(self.word)
        if self.iq:
            values = values[0::2] + np.complex64(1j) * values[1::2]
        return values.reshape(-1, self.channels)


def read_sigmf(path: Path) -> SigmfFile:
    """From its metadata, its data or its archive."""
    meta, octets = _pair(path) if path.suffix.lower() in (_META, _DATA) else _archive(path)
    fields, captures = meta["global"], meta.get("captures") or [{}]
    expected = fields.get("core:sha512")
    if expected and hashlib.sha512(octets.data).hexdigest() != expected.lower():
        raise InputError(f"the samples of {path} do not match its core:sha512; copy it again")
    datatype = re.fullmatch(r"([rc])([fiu])(8|16|32|64)(_[lb]e)?", fields["core:datatype"])
    if not datatype:
        raise InputError(f'{path} has the unknown core:datatype "{fields["core:datatype"]}"')
    word = np.dtype(f"{'>' if datatype[4] == '_be' else '<'}{datatype[2]}{int(datatype[3]) // 8}")
    iq, channels = datatype[1] == "c", int(fields.get("core:num_channels", 1))
    skipped = np.cumsum([int(capture.get("core:header_bytes", 0)) for capture in captures])
    length = len(octets) - int(skipped[-1]) - int(fields.get("core:trailing_bytes", 0))
    # Some writers count `sample_start` from the start of the file, and not from `core:offset`.
    starts = np.array([int(capture.get("core:sample_start", 0)) for capture in captures])
    starts -= min(int(fields.get("core:offset", 0)), starts[0])
    edges = np.array([0, *starts[1:], length // (word.itemsize * (1 + iq) * channels)])
    if channels < 1 or (np.diff(edges) < 0).any() or (np.diff(skipped, prepend=0) < 0).any():
        raise InputError(f"the captures in {path} do not fit its samples; it may be cut short")
    lost, gaps = None, list[int]()
    for start, capture in zip(starts, captures, strict=True):
        before, lost = lost, capture.get("core:global_index", start + (lost or 0)) - start
        if before is not None and lost != before:
            gaps.append(int(start))
    return SigmfFile(fields, captures, octets, word, iq, channels, edges, skipped, gaps)


def _mapped(path: Path) -> Bytes:
    return np.memmap(path, np.uint8, "r") if path.stat().st_size else np.zeros(0, np.uint8)


def _pair(path: Path) -> tuple[Any, Bytes]:
    described = path if path.suffix.lower() == _META else path.with_suffix(_META)
    meta = json.loads(described.read_bytes())
    name = meta["global"].get("core:dataset")
    data = path.with_name(name) if name else path.with_suffix(_DATA)
    if not data.is_file():
        raise InputError(f"{path} describes {data.name}, which is not beside it")
    return meta, _mapped(data)


def _archive(path: Path) -> tuple[Any, Bytes]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            meta, data = _recording(path, zipped.namelist(), zipped.read)
            return meta, np.frombuffer(zipped.read(data), np.uint8)
    with tarfile.open(path) as tar:

        def read(name: str) -> bytes:
            member = tar.extractfile(name)
            return member.read() if member else b""

        meta, data = _recording(path, tar.getnames(), read)
        if path.suffix.lower() != ".sigmf":
            return meta, np.frombuffer(read(data), np.uint8)
        stored = tar.getmember(data)
        return meta, _mapped(path)[stored.offset_data :][: stored.size]


def _recording(path: Path, names: list[str], read: Any) -> tuple[Any, str]:
    """The metadata of an archive's one recording, and the name of its samples."""
    # macOS adds a hidden twin of each file.
    found = [n for n in names if n.endswith(_META) and not PurePosixPath(n).name.startswith("._")]
    if len(found) != 1:
        raise InputError(
            f"{path} holds {len(found)} recordings ({', '.join(found[:4])}); unpack it, and give "
            f"the {_META} file of one"
        )
    meta, place = json.loads(read(found[0])), found[0].removesuffix(PurePosixPath(found[0]).name)
    name = meta["global"].get("core:dataset")
    return meta, place + name if name else found[0].removesuffix(_META) + _DATA
