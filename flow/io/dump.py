"""Dumps of an output stream: raw little-endian `tdata`, or text with one beat a line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparserx.flow.io.files import chunk_slices, naming
from sparserx.flow.io.words import saturation_flags
from sparserx.model.arrays import IntArray
from sparserx.model.errors import InputError
from sparserx.model.link.wire import Bytes, StreamFormat
from sparserx.model.status import Status

__all__ = ["Dump", "open_dump"]

_TEXT = {".hex", ".txt", ".csv", ".log", ".mem"}
_SIGNALS = ["tdata", "tlast", "tuser", "tvalid", "tready"]
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Dump:
    path: Path
    wire: StreamFormat
    beats: Bytes
    """(beats, bytes)."""
    edges: range | IntArray
    """Frame `n` is `beats[edges[n] : edges[n + 1]]`."""
    status: IntArray | None
    """Each frame's, where the dump has `tlast`."""
    notes: list[str]
    """What was left out, and why."""

    @property
    def frames(self) -> int:
        """Of all channels together."""
        return (len(self.edges) - 1) * self.wire.channels

    def chunks(self) -> Iterator[tuple[IntArray, IntArray]]:
        """(frames, words, parts) words and each frame's `Status`. Channels take turns."""
        wire, edges = self.wire, self.edges
        size = wire.beats * wire.data_bytes
        for rows in chunk_slices(len(edges) - 1, size, _CHUNK_BYTES, source=self.beats):
            beats = self.beats[edges[rows.start] : edges[rows.stop]]
            with naming(self.path):
                frames = wire.unpack_frames(beats, rows.start)
            words = frames.swapaxes(1, 2).reshape(-1, wire.beats, wire.parts)
            if self.status is None:
                yield words, saturation_flags(words, wire.bits)
            else:
                yield words, self.status[rows].repeat(wire.channels)


def open_dump(
    path: Path, *, words: int, word_bits: int, parts: int, channels: int = 1, indexed: bool = False
) -> Dump:
    """The whole frames of a dump, each of `words` beats, or if `indexed`, that many positions.

    For example, `open_dump(Path("ila.csv"), words=14, word_bits=16, parts=1).chunks()`.
    """
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    if channels < 1:
        raise InputError(f"there must be at least one channel, not {channels}")
    wire = StreamFormat(
        beats=words, bits=word_bits, parts=parts, channels=channels, indexed=indexed
    )
    size, lasts, users = wire.beat_bytes, None, None
    if path.suffix.lower() in _TEXT:
        octets, lasts, users = _read_text(path, size)
    else:
        octets = np.memmap(path, np.uint8, "r") if path.stat().st_size else np.zeros(0, np.uint8)
    beats = octets[: len(octets) // size * size].reshape(-1, size)
    if lasts is not None and users is not None and not indexed:
        beats, flags, notes = _framed(path, beats, lasts, users, words)
        return Dump(path, wire, beats, wire.frame_edges(beats), flags, notes)
    with naming(path):
        edges = wire.frame_edges(beats)
    if not edges[-1]:
        raise InputError(f"{path} holds no whole frame of {words} beats of {size} bytes")
    notes = []
    if (spare := len(octets) - edges[-1] * size) and indexed:
        notes.append(f"the dump is cut short: its last {spare} bytes were left out")
    elif spare:
        notes.append(
            f"the last {spare} bytes are less than a frame of {words * size}, and were left out: "
            "the dump is cut short, or is not from this design and number of channels"
        )
    status = users[np.subtract(edges[1:], 1)] if indexed and users is not None else None
    return Dump(path, wire, beats, edges, status, notes)


def _read_text(path: Path, beat: int) -> tuple[Bytes, IntArray | None, IntArray]:
    """Bytes, `tlast` and `tuser`. A heading may name the columns, as a logic analyser's does."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").lower()
    base = 10 if re.search(r"(?m)(^|[\s,;])-\d", text) else 16
    columns = {name: i for i, name in enumerate(_SIGNALS[:3])}
    octets, marks = bytearray(), []
    for number, line in enumerate(text.splitlines(), start=1):
        cells = [cell.strip(' "') for cell in re.split(r"[,;\t]", line.strip())]
        cells = cells if len(cells) > 1 else line.split()
        if not any(cells) or cells[0].startswith(("#", "//", "radix")):
            continue
        if "tdata" in line:
            columns = {name: i for name in _SIGNALS for i, cell in enumerate(cells) if name in cell}
            continue
        try:
            beat_of = {name: int(cells[i], base) for name, i in columns.items() if i < len(cells)}
            if beat_of.get("tvalid", 1) and beat_of.get("tready", 1):
                octets += beat_of["tdata"].to_bytes(beat, "little", signed=beat_of["tdata"] < 0)
                marks.append((beat_of.get("tlast", -1), beat_of.get("tuser", 0)))
        except (ValueError, KeyError, OverflowError):
            raise InputError(
                f'line {number} of {path} is "{line[:40]}", not a {beat}-byte tdata in hex with '
                "an optional tlast and tuser; check the design and the number of channels"
            ) from None
    lasts, users = np.array(marks, np.int64).reshape(-1, 2).T
    return np.frombuffer(octets, np.uint8), lasts if (lasts >= 0).any() else None, users


def _framed(
    path: Path, beats: Bytes, lasts: IntArray, users: IntArray, words: int
) -> tuple[Bytes, IntArray, list[str]]:
    """Keep the frames that `tlast` ends at the right length, and flag each that follows a loss."""
    ends = np.flatnonzero(lasts > 0) + 1
    lengths = np.diff(ends, prepend=0)
    whole = lengths == words
    if not whole.any():
        found = (
            f"frames of {np.bincount(lengths).argmax()} beats" if len(ends) else "no frame's end"
        )
        raise InputError(f"tlast in {path} marks {found}, but this design sends {words} a frame")
    notes = []
    if not whole.all():
        first = whole.argmin()
        notes.append(
            f"{(~whole).sum()} frames without {words} beats were left out; the first is frame "
            f"{first}, with {lengths[first]}"
        )
    if ends[-1] < len(beats):
        notes.append(f"the dump is cut short: its last {len(beats) - ends[-1]} beats were left out")
    status = users[ends - 1] | np.append(False, ~whole[:-1]) * int(Status.DROPPED)
    return beats[: ends[-1]][whole.repeat(lengths)], status[whole], notes
