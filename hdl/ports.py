"""What a build looks like from outside: its ports and its register map."""

from typing import NamedTuple

from sparserx.model.design.base import Record
from sparserx.model.link.wire import StreamFormat
from sparserx.model.status import TUSER_BITS

__all__ = [
    "CONTROL",
    "HELD",
    "HOLD",
    "SHAPE",
    "STATUS",
    "Port",
    "RegisterMap",
    "bus_ports",
    "top_ports",
]

SHAPE, CONTROL, STATUS = 0x0, 0x4, 0x8
"""Byte addresses."""
HOLD = HELD = 1
"""The one bit of `CONTROL`, and of `STATUS`."""


class RegisterMap(Record):
    """The AXI4-Lite address space: three registers, then a window for each region of words."""

    shape_id: int
    """What `SHAPE` reads. Builds that take the same words have the same number."""
    regions: dict[str, int]
    """Each one's length in 32-bit words."""

    @property
    def window_bits(self) -> int:
        """Address bits that count words within a window."""
        return max(2, (max(self.regions.values()) - 1).bit_length())

    @property
    def address_bits(self) -> int:
        return 2 + self.window_bits + len(self.regions).bit_length()

    def address(self, region: str) -> int:
        """The byte address of a region's first word."""
        return (1 + list(self.regions).index(region)) << (2 + self.window_bits)


class Port(NamedTuple):
    name: str
    width: int
    output: bool

    @property
    def range(self) -> str:
        """As Verilog declares it."""
        return f"[{self.width - 1}:0]" if self.width > 1 else ""


def _channel(prefix: str, fields: dict[str, int], output: bool) -> list[Port]:
    """One direction of AXI: its fields and its handshake."""
    forward = [Port(prefix + name, width, output) for name, width in fields.items()]
    return [*forward, Port(f"{prefix}valid", 1, output), Port(f"{prefix}ready", 1, not output)]


def bus_ports(register_map: RegisterMap) -> list[Port]:
    """Those of an AXI4-Lite subordinate."""
    address = {"addr": register_map.address_bits}
    return [
        *_channel("s_axil_aw", address, False),
        *_channel("s_axil_w", {"data": 32, "strb": 4}, False),
        *_channel("s_axil_b", {"resp": 2}, True),
        *_channel("s_axil_ar", address, False),
        *_channel("s_axil_r", {"data": 32, "resp": 2}, True),
    ]


def top_ports(
    source: StreamFormat, sink: StreamFormat, trigger: bool, register_map: RegisterMap | None
) -> list[Port]:
    """All of a build's ports but the clock and the reset."""
    return [
        *_channel("s_axis_t", {"data": source.width, "last": 1}, False),
        *([Port("trigger", 1, False)] if trigger else []),
        *_channel("m_axis_t", {"data": sink.width, "last": 1, "user": TUSER_BITS}, True),
        *(bus_ports(register_map) if register_map else []),
    ]
