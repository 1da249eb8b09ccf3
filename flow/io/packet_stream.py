"""Reads a stream of packets into rows that stay pulses, whatever the link did to it."""

import mmap
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sparserx.flow.io.dump import Radix, read_beats
from sparserx.flow.io.files import naming
from sparserx.model.arrays import IntArray
from sparserx.model.design import Design
from sparserx.model.errors import InputError
from sparserx.model.link.packets import (
    HEADER_BYTES,
    PULSE_BITS,
    SYNC,
    Content,
    Packet,
    Source,
    find_packets,
    identity,
    stated_length,
)
from sparserx.model.status import Status

__all__ = ["PacketStream", "open_packets"]

T = TypeVar("T")
_CHUNK_VALUES = 1 << 18
_LONGEST_START, _LONGEST_GAP = 1 << 14, 1 << 20
"""The most rows that stand for lost frames before the first packet, and between two."""
_NOTES = {
    "damaged": "{:,} bytes were in no intact packet of this design",
    "lost": "{:,} pulses were lost; their rows are zeros, and flagged",
    "late": "{:,} packets came twice or out of order, and were left out",
    "restart": "the pulse counter started again or jumped {:,} times; rows go straight on there, "
    "and the next frame is flagged as following a drop",
}


def open_packets(
    path: Path,
    design: Design,
    *,
    channels: int = 1,
    radix: Radix | None = None,
    signal: str | None = None,
    beat_bytes: int | None = None,
) -> "PacketStream":
    """A raw or text dump of a build with `--link`. The packets say what they hold.

    For example, `open_packets(Path("z.bin"), design).chunks()`.
    """
    beats = read_beats(path, beat_bytes or 1, radix=radix, signal=signal)
    stream: Any
    if beats.raw and beats.data.size and beats.data.shape[1] == 1:
        with path.open("rb") as file:
            stream = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    else:
        stream = beats.data[:, 0].tobytes()
    source = _source(path, stream, design)
    if channels not in (1, source.channels):
        raise InputError(
            f"the packets in {path} hold {source.channels} channels, not {channels}; "
            "leave out --channels"
        )
    return PacketStream(path, design, source, stream)


def _source(path: Path, stream: Any, design: Design) -> Source:
    """That of the first packet which this design sent."""
    contents = [Content.sent_by(design)]
    contents += [Content.ECHOES, Content.SPARSE_ECHOES] if design.core else []
    names = [identity(design, content) for content in contents]
    for content, name in zip(contents, names, strict=True):
        for found in find_packets(stream, SYNC + name.to_bytes(3, "little")):
            if found.packet.source.content == content:
                return found.packet.source
    if other := next(find_packets(stream[: 1 << 22]), None):
        source = other.packet.source
        raise InputError(
            f"{path} is from another design: its packets have the identity {source.identity:06x}, "
            f"and {design.name!r} has {identity(design, source.content):06x}; use the design.json "
            "of the build that sent it"
        )
    raise InputError(
        f"{path} holds no intact packet; leave out --link if it was made without, or give "
        "--beat-bytes if each byte is padded"
    )


class _Read(NamedTuple):
    packet: Packet
    words: IntArray
    status: IntArray


@dataclass
class PacketStream:
    """Row `n` is channel `n % channels` of pulse `first_pulse + n // channels`."""

    path: Path
    design: Design
    source: Source
    stream: Any
    """`bytes`, or an `mmap` of the file."""
    notes: list[str] = field(default_factory=list)
    first_pulse: int = 0
    times: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The time stamp of each row of the latest chunk, or -1."""
    _counts: Counter[str] = field(default_factory=Counter)
    _end: int = 0
    """Of the latest intact packet."""

    def __post_init__(self) -> None:
        self._wire = self.source.wire(self.design)
        self._rows = max(_CHUNK_VALUES // (self._wire.beats * self._wire.parts), 1)

    @property
    def frames(self) -> int:
        """An estimate, since only reading the packets tells."""
        return round(len(self.stream) / self._frame_bytes)

    @property
    def _frame_bytes(self) -> float:
        if self.design.codec:
            return max(self.design.codec.mean_bits / 8, 1)
        wire = self._wire
        return (
            (min(wire.beats, 8) if wire.indexed else wire.beats) * wire.beat_bytes / wire.channels
        )

    def chunks(self) -> Iterator[tuple[IntArray, IntArray]]:
        """(frames, words, parts) words and each frame's `Status`."""
        self._counts, self._end, self.notes = Counter(), 0, []
        pieces = self._pieces()
        while batch := list(_until(pieces, lambda piece: len(piece[0]), self._rows)):
            words, status, self.times = map(np.concatenate, zip(*batch, strict=True))
            yield words, status
        if self.first_pulse:
            self.notes.append(f"the dump starts in mid-stream: row 0 is pulse {self.first_pulse:,}")
        self.notes += [text.format(n) for key, text in _NOTES.items() if (n := self._counts[key])]

    def _pieces(self) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
        """Words, status and times, for each packet and for the gaps between them."""
        channels, previous, due = self.source.channels, None, 0

        def rows_before(packet: Packet) -> int:
            return (packet.pulse - due) % 2**PULSE_BITS * channels

        for read, following in pairwise(chain(self._reads(), [None])):
            assert read is not None
            packet, gap = read.packet, rows_before(read.packet)
            if previous is None and gap > _LONGEST_START:
                self.first_pulse = packet.pulse
            elif gap <= _LONGEST_GAP:
                yield from self._lost(gap // channels)
            elif packet == previous or (
                packet.pulse and following and rows_before(following.packet) <= _LONGEST_GAP
            ):
                self._counts["late"] += 1
                continue
            else:
                self._counts["restart"] += 1
                read.status[:channels] |= Status.DROPPED
            time = -1 if packet.time is None else packet.time
            yield read.words, read.status, np.full(len(read.status), time)
            previous, due = packet, packet.pulse + len(read.status) // channels
        yield from self._lost(self._pulses_at_end(due))

    def _lost(self, pulses: int) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
        self._counts["lost"] += pulses
        rows = pulses * self.source.channels
        for start in range(0, rows, self._rows):
            count = min(rows - start, self._rows)
            words = np.zeros((count, self._wire.beats, self._wire.parts), np.int64)
            yield words, np.full(count, int(Status.LOST)), np.full(count, -1)

    def _pulses_at_end(self, due: int) -> int:
        """How many a damaged last packet held. No later number tells, so its length must."""
        left = len(self.stream) - self._end
        self._counts["damaged"] += left
        header = self.stream[self._end : self._end + HEADER_BYTES]
        if left < HEADER_BYTES:
            return 0
        starts = header.startswith(self.source.prefix)
        if not (starts or Packet.decode(header).pulse == due % 2**PULSE_BITS):
            return 0
        if self.source.content in (Content.CODES, Content.SPARSE_ECHOES):
            return 1
        # One lost byte must not cost a row, and a damaged length must not add any.
        body = Packet.decode(self.stream[self._end :][: stated_length(header) or left] + b"\0")
        return max(len(body.payload) // (self._wire.beats * self._wire.beat_bytes), 1)

    def _packets(self) -> Iterator[Packet]:
        for found in find_packets(self.stream, self.source.prefix):
            if found.packet.source == self.source:
                self._counts["damaged"] += found.start - self._end
                self._end = found.end
                yield found.packet

    def _reads(self) -> Iterator[_Read]:
        """Each intact packet's frames. Many are unpacked at once, which is quicker."""
        packets, channels = self._packets(), self.source.channels
        size = self._rows * self._frame_bytes
        while batch := list(_until(packets, lambda packet: len(packet.payload), size)):
            payload = np.frombuffer(b"".join(packet.payload for packet in batch), np.uint8)
            with naming(self.path):
                words, ends = self._codes(payload) if self.design.codec else self._words(payload)
            packet_ends = np.cumsum([len(packet.payload) for packet in batch])
            rows = np.searchsorted(ends, packet_ends, "right")
            whole = np.isin(packet_ends, ends) & (rows % channels == 0)
            for packet, span, sound in zip(batch, pairwise([0, *rows]), whole, strict=True):
                status = np.zeros(span[1] - span[0], np.int64)
                if not sound or max(packet.flags, default=0) >= len(status):
                    raise InputError(
                        f"the packet of pulse {packet.pulse} in {self.path} has a good CRC, but "
                        "holds no whole pulses of this design; check what sent it"
                    )
                status[list(packet.flags)] = list(packet.flags.values())
                yield _Read(packet, words[slice(*span)], status)

    def _words(self, payload: Any) -> tuple[IntArray, IntArray]:
        """Each frame's words, and the byte at which its pulse ends."""
        wire, size = self._wire, self._wire.beat_bytes
        beats = payload[: len(payload) // size * size].reshape(-1, size)
        edges = np.asarray(wire.frame_edges(beats))
        frames = wire.unpack_frames(beats[: edges[-1]]).swapaxes(1, 2)
        return frames.reshape(-1, wire.beats, wire.parts), (edges[1:] * size).repeat(wire.channels)

    def _codes(self, payload: Any) -> tuple[IntArray, IntArray]:
        """Each frame's row, and the byte at which its code ends."""
        from sparserx.model.link.coder import read_frames  # It loads numba.

        rows, ends, at = list[IntArray](), list[IntArray](), 0
        while not rows or at < len(payload):
            count = min(int((len(payload) - at) / self._frame_bytes) + 16, 2 * self._rows)
            starts = np.append(at, np.full(count, -1))
            read = read_frames(self.design.require_codec(), payload, starts)
            good = len(starts) if read.whole.all() else int(read.whole.argmin())
            rows.append(read.rows[:good])
            ends.append(read.ends[:good])
            at = int(read.ends[-1]) if good == len(starts) else len(payload)
        return np.concatenate(rows), np.concatenate(ends)


def _until(items: Iterator[T], size: Callable[[T], int], total: float) -> Iterator[T]:
    """The next items, until their sizes reach `total`."""
    for item in items:
        yield item
        if (total := total - size(item)) <= 0:
            return
