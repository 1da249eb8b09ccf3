"""The sizes and the timing of the packet blocks, and the CRC that both ends compute."""

from dataclasses import dataclass
from typing import Self

from amaranth.hdl import Cat, Value
from amaranth.lib import data

from sparserx.hdl.options import HardwareOptions
from sparserx.model.errors import InputError
from sparserx.model.link.packets import (
    ENTRY_BYTES,
    FRAME_BITS,
    LENGTH_BITS,
    PULSE_BITS,
    TIME_BYTES,
    Content,
    overhead,
)
from sparserx.model.link.wire import StreamFormat
from sparserx.model.status import TUSER_BITS

ENTRY = data.StructLayout({"frame": FRAME_BITS, "flags": TUSER_BITS})
"""A flagged frame."""
COUNTS = data.StructLayout(
    {"pulse": PULSE_BITS, "length": LENGTH_BITS, "content": 2, "stamped": 1, "flagged": 1}
)
"""The header after its prefix."""
CRC_START = 0xFFFFFFFF
_POLYNOMIAL = 0xEDB88320
_TURN_CLOCKS = 4
"""Between two packets, or two very short pulses."""


def crc_step(crc: Value, byte: Value) -> Value:
    """The CRC-32 register after one more byte. Each bit is a single XOR of the inputs."""
    terms = [1 << bit for bit in range(32)]
    for _ in range(8):
        terms = [t ^ terms[0] * (_POLYNOMIAL >> n & 1) for n, t in enumerate([*terms[1:], 0])]
    mixed = Cat(crc[:8] ^ byte, crc[8:])
    return Cat(Cat(mixed[n] for n in range(32) if term >> n & 1).xor() for term in terms)


def tag_layout(stamped: bool) -> data.StructLayout:
    """What a pulse is known by. It passes beside the blocks, which never see it."""
    return data.StructLayout({"pulse": PULSE_BITS, "time": 8 * TIME_BYTES * stamped})


@dataclass(frozen=True)
class PacketShape:
    content: Content
    channels: int
    least: int
    most: int
    """Bytes of payload in a pulse."""
    limit: int
    """Bytes in a packet of several pulses."""
    wait: int = 0
    """Clocks for which a packet that has room waits for another pulse."""
    stamped: bool = False

    @classmethod
    def of(cls, content: Content, wire: StreamFormat, options: HardwareOptions, wait: int) -> Self:
        """For pulses laid out as `wire`, which for codes describes one channel's longest."""
        codes = options.channels if content == Content.CODES else 1
        most = codes * wire.beats * wire.beat_bytes
        least = codes * wire.beat_bytes if content == Content.CODES or wire.indexed else most
        limit, stamped = options.packet_bytes, options.timestamp
        shape = cls(content, options.channels, least, most, limit, wait, stamped)
        if shape.longest >> LENGTH_BITS:
            raise InputError(
                f"a pulse may take {most:,} bytes, and a packet holds less than "
                f"{2**LENGTH_BITS:,}; use fewer --channels in each build"
            )
        return shape

    @property
    def room(self) -> int:
        """For the flags and the payload of several pulses. One with a time stamp goes alone."""
        return 0 if self.stamped else max(self.limit - overhead(False), 0)

    @property
    def largest_pulse(self) -> int:
        return self.most + ENTRY_BYTES * self.channels

    @property
    def largest_body(self) -> int:
        return max(self.room, self.largest_pulse)

    @property
    def longest(self) -> int:
        """Bytes in any packet."""
        return max(self.limit, self.largest_pulse + overhead(True))

    @property
    def most_entries(self) -> int:
        """Flagged frames in a packet."""
        return max(self.channels, self.limit // (self.least // self.channels + ENTRY_BYTES))

    @property
    def cycles(self) -> int:
        """Clocks from pulse to pulse, if each is as long as can be and goes alone."""
        return self.largest_pulse + overhead(self.stamped) + _TURN_CLOCKS

    @property
    def delay(self) -> int:
        """The most clocks from a lone pulse's last beat until its packet has left."""
        return self.most + self.wait + self.cycles + 2 * _TURN_CLOCKS

    def link_bytes(self, payload: float) -> float:
        """On the link for each unflagged pulse of this size, when the packets are full."""
        return payload + overhead(self.stamped) / max(self.room // payload, 1)
