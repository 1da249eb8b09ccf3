"""Reads the byte stream of a `coded` design, and finds its way again after damage.

A code has no checksum, but only one ending is right for it, which damaged bytes miss about nine
times in ten. So damage shows within a frame or two, and a run of good codes shows a frame's start.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sparserx.flow.io.dump import Radix, read_beats, refuse_packets
from sparserx.model.arrays import BoolArray, IntArray
from sparserx.model.design import Codec
from sparserx.model.errors import InputError
from sparserx.model.link.wire import Bytes
from sparserx.model.status import Status

if TYPE_CHECKING:
    from sparserx.model.link.coder import Read

_CHUNK_VALUES = 1 << 18
_DOUBTED = 3
"""Without `tlast`, this many frames before a damaged one may be wrong too."""
_RUN = 8
"""This many good codes in a row are no accident."""
_SEARCH_STEP, _SEARCH_WORDS = 256, 1 << 27
"""The starts that are tried at a time, and the words that a fruitless search may decode."""
_LOOKAHEAD = 2
"""Bytes past a code's end that decide nothing if it is whole, and may fail it if it is cut."""


def open_code_stream(
    path: Path,
    codec: Codec,
    *,
    channels: int = 1,
    radix: Radix | None = None,
    signal: str | None = None,
    beat_bytes: int | None = None,
) -> "CodeStream":
    """A raw or text dump of the byte stream. The channels' codes simply follow each other.

    `beat_bytes` is what a raw dump takes for each byte, which is then the lowest of them.
    """
    beats = read_beats(path, beat_bytes or 1, radix=radix, signal=signal)
    refuse_packets(path, beats)
    ends = None if beats.last is None or not beats.last.any() else np.flatnonzero(beats.last) + 1
    return CodeStream(path, codec, np.ascontiguousarray(beats.data[:, 0]), ends)


@dataclass
class CodeStream:
    """A damaged frame keeps its row, as zeros, and is flagged as lost."""

    path: Path
    codec: Codec
    octets: Bytes
    """(bytes,)."""
    ends: IntArray | None = None
    """One past each byte that has `tlast`, if the dump shows it."""
    notes: list[str] = field(default_factory=list)

    @property
    def frames(self) -> int:
        """An estimate, since only reading the codes tells their lengths."""
        return round(8 * len(self.octets) / max(self.codec.mean_bits, 8))

    def chunks(self) -> Iterator[tuple[IntArray, IntArray]]:
        """(frames, outputs, parts) rows and each frame's `Status`."""
        size = max(_CHUNK_VALUES // self.codec.words, 8 * _DOUBTED)
        at, good, after_loss, losses = 0, 0, 0, list[int]()
        while at < len(self.octets):
            read = self._read(at, size - 1)
            whole = read.whole & self._marked(read.ends)
            count = size - _DOUBTED if whole.all() else int(whole.argmin())
            start, status = int(read.ends[count - 1]) if count else at, read.status
            status[0] |= after_loss
            good, at, after_loss = good + count, start, 0
            if not whole[count] and start < len(self.octets):
                at = self._next_start(start)
                if self._is_cut(read.ends[count], at):
                    left = len(self.octets) - start
                    self.notes.append(f"the dump is cut short: its last {left} bytes were left out")
                else:
                    losses.append(start)
                    if self.ends is None:
                        status[max(count - _DOUBTED, 0) : count] |= Status.BAD_LENGTH
                        after_loss = Status.BAD_LENGTH | Status.DROPPED
                    elif read.whole[count] and at > read.ends[count]:  # A `tlast` was lost.
                        after_loss = Status.DROPPED
                    read.rows[count], status[count], count = 0, Status.LOST, count + 1
            if count:
                yield read.rows[:count], status[:count]
        if good <= len(losses) or (losses and good <= _DOUBTED and self.ends is None):
            raise InputError(
                f"{self.path} holds no codes of this design: it is empty, damaged throughout, or "
                "from another design"
            )
        if losses:
            self.notes.append(
                f"the dump is damaged in {len(losses)} places, the first near byte {losses[0]}; "
                "each has one row that is flagged as lost, but may have held more frames"
            )

    def _read(self, starts: IntArray | int, following: int = 0) -> "Read":
        """A frame at each start, and some that follow the last."""
        from sparserx.model.link.coder import read_frames  # It loads numba.

        return read_frames(self.codec, self.octets, np.append(starts, np.full(following, -1)))

    def _marked(self, ends: IntArray) -> BoolArray | bool:
        if self.ends is None:
            return True
        return self.ends.take(np.searchsorted(self.ends, ends), mode="clip") == ends

    def _is_cut(self, end: int, next_start: int) -> bool:
        """Whether a code failed only because the dump stops."""
        size = len(self.octets)
        if self.ends is not None:
            return bool(next_start == size > self.ends[-1])
        return bool(next_start == size < end + _LOOKAHEAD)

    def _next_start(self, damaged: int) -> int:
        """Where a frame starts after this damaged one. If none is found, the dump's end."""
        size = len(self.octets)
        if self.ends is not None:
            later = self.ends[np.searchsorted(self.ends, damaged, "right") :]
            return int(later[0]) if len(later) else size
        last = min(damaged + _SEARCH_WORDS // self.codec.words, size)
        for first in range(damaged + 1, last, _SEARCH_STEP):
            starts = np.arange(first, min(first + _SEARCH_STEP, last))
            for start in starts[self._read(starts).whole].tolist():
                run = self._read(start, _RUN - 1)
                if run.whole.all() or size in run.ends[run.whole][1:]:
                    return start
        return size
