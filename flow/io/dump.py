"""Dumps of an output stream: raw little-endian `tdata`, or text with one beat a line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sparserx.flow.io.formats import release
from sparserx.model.arrays import IntArray
from sparserx.model.design.arithmetic import limits
from sparserx.model.errors import InputError
from sparserx.model.status import Status

__all__ = ["Dump", "open_dump"]

_TEXT = {".hex", ".txt", ".csv", ".log", ".mem"}
_SIGNALS = ["tdata", "tlast", "tuser", "tvalid", "tready"]
_CHUNK_BYTES = 1 << 20
_INDEX_BYTES = 2


@dataclass(frozen=True)
class Dump:
    path: Path
    octets: NDArray[np.uint8]
    """(whole frames, words, channels, parts, bytes)."""
    word_bits: int
    status: IntArray | None = None
    """Each frame's, where the dump has `tlast`."""
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""

    @property
    def frames(self) -> int:
        """Of all channels together."""
        return len(self.octets) * self.octets.shape[2]

    def chunks(self) -> Iterator[tuple[IntArray, IntArray]]:
        """(frames, words, parts) words and each frame's `Status`. Channels take turns."""
        step, channels = max(_CHUNK_BYTES // self.octets[0].size, 1), self.octets.shape[2]
        for start in range(0, len(self.octets), step):
            words = self._signed(self.octets[start : start + step], start).swapaxes(1, 2)
            words = words.reshape(-1, *words.shape[2:])
            release(self.octets)
            if self.status is None:
                at_limit = np.isin(words, limits(self.word_bits)).any(axis=(1, 2))
                yield words, np.where(at_limit, int(Status.SATURATED), 0)
            else:
                yield words, self.status[start : start + step].repeat(channels)

    def _signed(self, octets: NDArray[np.uint8], start: int) -> IntArray:
        """Above a word lie copies of its sign, or zeros where the logger masked them."""
        bits, size = self.word_bits, octets.shape[-1]
        raw = octets @ (256 ** np.arange(size))
        above, negative = raw >> bits, raw >> (bits - 1) & 1
        wrong = (above != 0) & (above != negative * ((1 << 8 * size - bits) - 1))
        if wrong.any():
            frame, word, *_ = place = tuple(np.argwhere(wrong)[0])
            raise InputError(
                f"word {word} of frame {start + frame} in {self.path} is {raw[place]:#x}, which is "
                f"no {bits}-bit word; the dump is not little-endian, or not from this design"
            )
        return (raw & (1 << bits) - 1) - (negative << bits)


def open_dump(
    path: Path, *, words: int, word_bits: int, parts: int, channels: int = 1, indexed: bool = False
) -> Dump:
    """The whole frames of a dump, each of `words` beats, or if `indexed`, that many positions."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    if channels < 1:
        raise InputError(f"there must be at least one channel, not {channels}")
    shape = words, channels, parts, -(-word_bits // 8)
    beat = int(np.prod(shape[1:]))
    status, notes, lasts, users = None, list[str](), None, None
    if path.suffix.lower() in _TEXT:
        octets, lasts, users = _read_text(path, beat + indexed * _INDEX_BYTES)
    else:
        octets = np.memmap(path, np.uint8, "r") if path.stat().st_size else np.zeros(0, np.uint8)
    if indexed:
        octets, status, notes = _with_zeros(path, octets, users, words, beat)
    elif lasts is not None and users is not None:
        octets, status, notes = _framed(path, octets.reshape(-1, beat), lasts, users, words)
    frames, spare = divmod(octets.size, words * beat)
    if not frames:
        raise InputError(f"{path} holds no whole frame of {words} beats of {beat} bytes")
    if spare:
        notes.append(
            f"the last {spare} bytes are less than a frame of {words * beat}, and were left out: "
            "the dump is cut short, or is not from this design and number of channels"
        )
    whole = octets.reshape(-1)[: octets.size - spare].reshape(frames, *shape)
    return Dump(path, whole, word_bits, status, notes)


def _read_text(path: Path, beat: int) -> tuple[NDArray[np.uint8], IntArray | None, IntArray]:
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


def _with_zeros(
    path: Path, octets: NDArray[np.uint8], users: IntArray | None, words: int, size: int
) -> tuple[NDArray[np.uint8], IntArray | None, list[str]]:
    """Every position's `size` bytes, from sparse output, whose last position ends each frame."""
    width = size + _INDEX_BYTES
    beats = octets[: len(octets) - len(octets) % width].reshape(-1, width)
    index = beats[:, size:] @ (256 ** np.arange(_INDEX_BYTES))
    ends = index == words - 1
    wrong = (index >= words) | (np.diff(index, prepend=-1) <= 0) & ~np.roll(ends, 1)
    if wrong.any():
        raise InputError(
            f"beat {wrong.argmax()} in {path} has position {index[wrong.argmax()]}, but positions "
            f"rise to {words - 1} in each frame; the dump has lost a frame's end, or is not sparse "
            "output from this design"
        )
    frame = np.cumsum(ends) - ends
    whole = frame < ends.sum()
    dense = np.zeros((ends.sum(), words, size), np.uint8)
    dense[frame[whole], index[whole]] = beats[whole, :size]
    spare = len(octets) - whole.sum() * width
    notes = [f"the dump is cut short: its last {spare} bytes were left out"] if spare else []
    return dense, None if users is None else users[ends], notes


def _framed(
    path: Path, beats: NDArray[np.uint8], lasts: IntArray, users: IntArray, words: int
) -> tuple[NDArray[np.uint8], IntArray, list[str]]:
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
