"""Packets: pulses with their design's identity, their number, their flags and a CRC.

docs/link.md defines the format. A pulse is a frame from each channel.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from hashlib import sha256
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from sparserx.model.design import Design
from sparserx.model.link.wire import StreamFormat
from sparserx.model.status import TUSER_BITS

SYNC = b"\xb5\x9d"
PREFIX_BYTES, HEADER_BYTES, TIME_BYTES, ENTRY_BYTES, CRC_BYTES = 6, 12, 4, 2, 4
"""The prefix is the part of the header that every packet of a stream shares."""
IDENTITY_BITS, PULSE_BITS, LENGTH_BITS, FRAME_BITS = 24, 24, 20, 11
DEFAULT_BYTES, MOST_BYTES = 1024, 1 << FRAME_BITS
"""Of a packet of several pulses. A frame takes at least a byte, so its number always fits."""
CRC_RESIDUE = 0x2144DF1C
"""The CRC-32 of any bytes that end in their own."""
_STAMPED, _FLAGGED = 1 << LENGTH_BITS + 2, 1 << LENGTH_BITS + 3
_MORE = 1 << FRAME_BITS + TUSER_BITS


class Content(IntEnum):
    """What a packet's frames are."""

    WORDS = 0
    CODES = 1
    ECHOES = 2
    SPARSE_ECHOES = 3

    @classmethod
    def sent_by(cls, design: Design) -> "Content":
        """What the design's front end sends, or for a matrix, what its core takes."""
        return cls.CODES if design.codec else cls.WORDS


def identity(design: Design, content: Content) -> int:
    """24 bits that name the integers which give this content its meaning.

    The host's decoder is left out, and for words the core too, so either can be trained again
    for a front end that is in the field. Hardware holds this number, so it must never change.
    """
    fields: list[Any] = [design.signal.samples, design.outputs, design.output_bits, design.offset]
    if front_end := design.front_end:
        fields += [front_end.taps, front_end.filter.stride, front_end.shift]
    if design.codec:
        bank, coder = design.codec.bank, design.codec.coder
        fields += [bank.taps, bank.shift, bank.gains, coder.means, coder.scales, coder.frequencies]
    if design.core and (content >= Content.ECHOES or design.kind == "matrix"):
        fields += [design.core.word_bits, *(table.values for table in design.core.tables)]
    integers = b"".join(np.asarray(field, "<i8").tobytes() for field in fields)
    return int.from_bytes(sha256(integers).digest()[: IDENTITY_BITS // 8], "little")


class Source(NamedTuple):
    """What all the packets of one stream have in common."""

    identity: int
    channels: int
    content: Content

    @classmethod
    def of(cls, design: Design, channels: int, content: Content) -> "Source":
        return cls(identity(design, content), channels, content)

    @property
    def prefix(self) -> bytes:
        return SYNC + self.identity.to_bytes(3, "little") + bytes([self.channels - 1])

    def wire(self, design: Design) -> StreamFormat:
        """The layout of a pulse, unless it is made of codes."""
        beats, bits = design.outputs, design.output_bits
        if self.content >= Content.ECHOES:
            beats, bits = design.require_core().positions, design.require_core().word_bits
        indexed = self.content == Content.SPARSE_ECHOES
        parts = design.signal.parts
        return StreamFormat(
            beats=beats, bits=bits, parts=parts, channels=self.channels, indexed=indexed
        )


class Pulse(NamedTuple):
    number: int
    payload: bytes
    """What the build would send for it without packets."""
    flags: Sequence[int]
    """Each channel's."""
    time: int | None = None

    @property
    def size(self) -> int:
        """What it adds to a packet."""
        return len(self.payload) + ENTRY_BYTES * sum(map(bool, self.flags))


class Packet(NamedTuple):
    """One or more pulses in a row.

    >>> packet = Packet(Source(0x123456, 1, Content.WORDS), 7, {0: 1}, b"ab")
    >>> packet.encode().hex(" ")
    'b5 9d 56 34 12 00 07 00 00 14 00 80 00 08 61 62 41 4f 24 24'
    >>> Packet.decode(packet.encode()) == packet
    True
    """

    source: Source
    pulse: int
    """The number of the first."""
    flags: dict[int, int]
    """Those that are not 0, by the frame's place in the packet. Channels take turns."""
    payload: bytes
    time: int | None = None

    @classmethod
    def of(cls, source: Source, pulses: Sequence[Pulse]) -> "Packet":
        every = (flags for pulse in pulses for flags in pulse.flags)
        flagged = {frame: flags for frame, flags in enumerate(every) if flags}
        payload = b"".join(pulse.payload for pulse in pulses)
        return cls(source, pulses[0].number % 2**PULSE_BITS, flagged, payload, pulses[0].time)

    def encode(self) -> bytes:
        entries = [_MORE | flags << FRAME_BITS | frame for frame, flags in self.flags.items()]
        if entries:
            entries[-1] ^= _MORE
        stamp = b"" if self.time is None else self.time.to_bytes(TIME_BYTES, "little")
        body = stamp + struct.pack(f"<{len(entries)}H", *entries) + self.payload
        shape = (HEADER_BYTES + len(body) + CRC_BYTES) | self.source.content << LENGTH_BITS
        shape |= _STAMPED * bool(stamp) | _FLAGGED * bool(entries)
        checked = self.source.prefix + (self.pulse | shape << 24).to_bytes(6, "little") + body
        return checked + crc32(checked).to_bytes(CRC_BYTES, "little")

    @classmethod
    def decode(cls, octets: bytes) -> "Packet":
        """From a packet's bytes, of which there are at least a header's. Nothing is checked."""
        fields = (int.from_bytes(octets[n : n + 3], "little") for n in (2, 6, 9))
        name, pulse, shape = fields
        at, time, flags = HEADER_BYTES, None, {}
        if shape & _STAMPED:
            at, time = at + TIME_BYTES, int.from_bytes(octets[at : at + TIME_BYTES], "little")
        more = shape & _FLAGGED
        while more:
            entry = int.from_bytes(octets[at : at + ENTRY_BYTES], "little")
            flags[entry % 2**FRAME_BITS] = (entry >> FRAME_BITS) % 2**TUSER_BITS
            at, more = at + ENTRY_BYTES, entry & _MORE
        source = Source(name, octets[5] + 1, Content((shape >> LENGTH_BITS) % 4))
        return cls(source, pulse, flags, octets[at:-CRC_BYTES], time)


def stated_length(header: bytes) -> int:
    """The bytes of the whole packet, according to its header."""
    return int.from_bytes(header[9:HEADER_BYTES], "little") % 2**LENGTH_BITS


def overhead(stamped: bool) -> int:
    """The bytes that a packet takes beyond its pulses' `size`."""
    return HEADER_BYTES + TIME_BYTES * stamped + CRC_BYTES


def gather(source: Source, pulses: Iterable[Pulse], limit: int = DEFAULT_BYTES) -> Iterator[Packet]:
    """Packets of as many pulses as fit in `limit` bytes, and at least one, as the sender makes.

    A pulse with a time stamp goes alone, and one after a gap in the numbers starts a packet.
    """
    group, length = list[Pulse](), 0
    for pulse in pulses:
        size = pulse.size
        if group and (
            length + size > limit or pulse.time is not None or pulse.number != group[-1].number + 1
        ):
            yield Packet.of(source, group)
            group = []
        length = (length if group else overhead(False)) + size
        group.append(pulse)
    if group:
        yield Packet.of(source, group)


class Found(NamedTuple):
    packet: Packet
    start: int
    end: int


def find_packets(stream: Any, prefix: bytes = SYNC) -> Iterator[Found]:
    """Every intact packet that starts with `prefix`, in `bytes` or an `mmap`, whatever is between.

    A false start costs a CRC over the length that it states, so a long prefix is quicker in noise.
    """
    at = stream.find(prefix, 0)
    while at >= 0:
        end = at + stated_length(stream[at : at + HEADER_BYTES])
        if at + overhead(False) < end <= len(stream) and crc32(stream[at:end]) == CRC_RESIDUE:
            yield Found(Packet.decode(stream[at:end]), at, end)
            at = stream.find(prefix, end)
        else:
            at = stream.find(prefix, at + 1)
