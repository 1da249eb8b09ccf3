"""Dumps of an output stream: its beats, and the frames of fixed length that they make.

A dump is raw little-endian `tdata`, or text with one beat a line, as a logic analyser saves it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sparserx.flow.io.analyser import Beats, Radix, read_listing
from sparserx.flow.io.files import chunk_slices, naming
from sparserx.flow.io.padding import Padding, find_padding
from sparserx.flow.io.raw import float_type
from sparserx.flow.io.words import saturation_flags
from sparserx.model.arrays import BoolArray, IntArray
from sparserx.model.errors import InputError
from sparserx.model.link.packets import LENGTH_BITS, find_packets
from sparserx.model.link.wire import Bytes, StreamFormat
from sparserx.model.status import TUSER_BITS, Status

__all__ = ["Beats", "Dump", "Radix", "open_dump", "read_beats", "refuse_packets"]

_TEXT = {".hex", ".txt", ".csv", ".tsv", ".log", ".mem"}
_OTHER_FILES = {
    b"\x93NUMPY": "a NumPy array; end its name in .npy",
    b"MATLAB ": "a MATLAB file; end its name in .mat",
    b"\x89HDF\r\n": "an HDF5 file; end its name in .h5",
    b"PK\x03\x04": "a zip archive; unpack it, or export the waveform as CSV",
    b"\x1f\x8b\x08": "compressed with gzip; unpack it",
}
_CHUNK_BYTES = 1 << 20
_LOST = -1
"""In place of a frame's `tuser`."""


def read_beats(
    path: Path, beat_bytes: int, *, radix: Radix | None = None, signal: str | None = None
) -> Beats:
    """Any dump as its beats, whatever frames they make. A raw one stays on disk.

    Args:
        beat_bytes: the width of `tdata`.
        radix: of a text dump's digits, where the file does not show it.
        signal: part of the name of the stream to read, where a table holds several.

    For example, `read_beats(Path("ila.csv"), 1).data.tobytes()`.
    """
    if not path.is_file():
        raise InputError(f"{path} is a folder" if path.is_dir() else f"{path} does not exist")
    octets = np.memmap(path, np.uint8, "r") if path.stat().st_size else np.zeros(0, np.uint8)
    opening = octets[:4096].tobytes()
    for mark, kind in _OTHER_FILES.items():
        if opening.startswith(mark):
            raise InputError(f"{path} is not a dump of the stream, but {kind}")
    is_text = len(opening) >= 32 and re.fullmatch(rb"(?:[\t -~]*[\r\n])+[\t -~]*", opening)
    if path.suffix.lower() in _TEXT or is_text:
        return read_listing(path, beat_bytes, radix, signal)
    whole = len(octets) // beat_bytes * beat_bytes
    return Beats(octets[:whole].reshape(-1, beat_bytes), spare=len(octets) - whole, raw=True)


def refuse_packets(path: Path, beats: Beats) -> None:
    """Read as plain frames, a packet's header would shift every word, and might not be noticed."""
    start = beats.data[: (1 << LENGTH_BITS) // beats.data.shape[1]]
    # A dump may give each byte of a packet a wider beat.
    for octets in start, start[:, 0]:
        if next(find_packets(octets.tobytes()), None):
            raise InputError(f"{path} holds packets; add --link")


@dataclass(frozen=True)
class Dump:
    path: Path
    wire: StreamFormat
    beats: Bytes
    """(beats, bytes), with any padding."""
    edges: range | IntArray
    """Frame `n` is `beats[edges[n] : edges[n + 1]]`."""
    users: IntArray
    """Each frame's `tuser`, or `_LOST`. Empty if the dump shows neither."""
    flagged: bool
    """Whether the dump has `tuser`. If not, saturation is judged from the words."""
    notes: list[str]
    """What was left out, and why."""
    padding: Padding | None = None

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
                beats = self.padding.remove(beats) if self.padding else beats
                frames = wire.unpack_frames(beats, rows.start)
            words = frames.swapaxes(1, 2).reshape(-1, wire.beats, wire.parts)
            status = _status(self.users[rows], wire.channels) if len(self.users) else 0
            unflagged = np.zeros(len(words), np.int64)
            yield (
                words,
                status | (unflagged if self.flagged else saturation_flags(words, wire.bits)),
            )


def _status(users: IntArray, channels: int) -> IntArray:
    """Each channel's flags: its own where `tuser` holds them, and otherwise their OR."""
    shifts = TUSER_BITS * np.arange(channels + 1)
    nibbles = (users[:, np.newaxis] >> shifts.clip(max=63)) % 2**TUSER_BITS
    shared, own = nibbles[:, :1], nibbles[:, 1:]
    has_own = (np.bitwise_or.reduce(own, axis=1, keepdims=True) == shared) & (shifts[-1] < 60)
    status = np.where(has_own, own, shared)
    return np.where(users[:, np.newaxis] == _LOST, int(Status.LOST), status).ravel()


def open_dump(
    path: Path,
    *,
    words: int,
    word_bits: int,
    parts: int,
    channels: int = 1,
    indexed: bool = False,
    radix: Radix | None = None,
    signal: str | None = None,
    beat_bytes: int | None = None,
) -> Dump:
    """The whole frames of a dump, each of `words` beats, or if `indexed`, that many positions.

    `beat_bytes` is what a raw dump takes for a beat, padding included. For example,
    `open_dump(Path("ila.csv"), words=14, word_bits=16, parts=1).chunks()`.
    """
    if channels < 1:
        raise InputError(f"there must be at least one channel, not {channels}")
    wire = StreamFormat(
        beats=words, bits=word_bits, parts=parts, channels=channels, indexed=indexed
    )
    beats, padding, notes = read_beats(path, wire.beat_bytes, radix=radix, signal=signal), None, []
    refuse_packets(path, beats)
    if beats.raw:
        if beat_bytes is None and (floats := float_type(beats.data.reshape(-1))):
            raise InputError(
                f"{path} seems to hold {floats} values, and a dump holds whole words; save them as "
                f"integers or as a .npy array, or insist with --beat-bytes {wire.beat_bytes}"
            )
        with naming(path):
            padding = find_padding(beats.data, wire, beat_bytes)
    if padding:
        beats = read_beats(path, padding.stored)
        notes += [f"each beat is padded to {padding.stored} bytes"] * (beat_bytes is None)
        if indexed:  # Frames are found from the positions, before any chunk is read.
            with naming(path):
                beats, padding = replace(beats, data=padding.remove(beats.data)), None
    beats, lost = _mended(beats, wire) if indexed else (beats, np.zeros(0, bool))
    data, flagged = beats.data, beats.user is not None
    if beats.last is not None and not indexed:
        users = np.zeros(len(data), np.int64) if beats.user is None else beats.user
        data, status, notes = _framed(path, data, beats.last, users, words)
        return Dump(path, wire, data, wire.frame_edges(data), status, flagged, notes)
    with naming(path):
        edges = wire.frame_edges(data)
    size = data.shape[1]
    if not edges[-1]:
        raise InputError(f"{path} holds no whole frame of {words} beats of {size} bytes")
    if (spare := (len(data) - edges[-1]) * size + beats.spare) and indexed:
        notes.append(f"the dump is cut short: its last {spare} bytes were left out")
    elif spare:
        notes.append(
            f"the last {spare} bytes are less than a frame of {words * size}, and were left out: "
            "the dump is cut short, or is not from this design and number of channels"
        )
    status = np.zeros(0, np.int64) if beats.user is None else beats.user[np.subtract(edges[1:], 1)]
    if lost.any():
        notes.append(f"{lost.sum()} frames have no last beat, and are flagged as lost")
        status = np.where(lost, _LOST, status if flagged else 0)
    return Dump(path, wire, data, edges, status, flagged, notes, padding)


def _framed(
    path: Path, beats: Bytes, lasts: BoolArray, users: IntArray, words: int
) -> tuple[Bytes, IntArray, list[str]]:
    """Keep the frames that `tlast` ends at the right length, and a lost row for each other."""
    ends = np.flatnonzero(lasts) + 1
    lengths = np.diff(ends, prepend=0)
    whole = lengths == words
    if not whole.any():
        found = (
            f"frames of {np.bincount(lengths).argmax()} beats" if len(ends) else "no frame's end"
        )
        raise InputError(f"tlast in {path} marks {found}, but this design sends {words} a frame")
    # A lost `tlast` joins two frames.
    rows = np.maximum(np.rint(lengths / words), 1).astype(np.int64)
    notes = []
    if not whole.all():
        first = whole.argmin()
        notes.append(
            f"{(~whole).sum()} frames do not have {words} beats, and are flagged as lost; the "
            f"first is frame {first}, with {lengths[first]}"
        )
    if ends[-1] < len(beats):
        notes.append(f"the dump is cut short: its last {len(beats) - ends[-1]} beats were left out")
    kept = np.zeros((rows.sum() * words, beats.shape[1]), np.uint8)
    kept[whole.repeat(rows * words)] = beats[: ends[-1]][whole.repeat(lengths)]
    return kept, np.where(whole, users[ends - 1], _LOST).repeat(rows), notes


def _mended(beats: Beats, wire: StreamFormat) -> tuple[Beats, BoolArray]:
    """Sparse output in which each frame that lost its last beat is empty, and which those are."""
    position = wire.positions(beats.data)
    last = position == wire.beats - 1
    broken = np.append(np.diff(position) <= 0, False) & ~last
    if not broken.any() or (position >= wire.beats).any() or broken.sum() > last.sum():
        return beats, np.zeros(0, bool)  # Sound, or else no sparse output, which is refused.
    ends = last | broken
    lost = broken[ends]
    kept = ends | ~np.append(lost, False)[np.cumsum(ends) - ends]
    data = np.array(beats.data)
    data[broken] = wire.pack_frame(np.zeros((wire.beats, wire.channels, wire.parts), np.int64))
    user = None if beats.user is None else beats.user[kept]
    return replace(beats, data=data[kept], user=user), lost
