"""What a build looks like from outside: its ports and its register map."""

from typing import NamedTuple

from sparserx.hdl.options import HardwareOptions
from sparserx.model.design.base import Record
from sparserx.model.link.packets import PULSE_BITS, TIME_BYTES
from sparserx.model.link.wire import StreamFormat
from sparserx.model.status import TUSER_BITS

__all__ = [
    "CONTROL",
    "COUNTERS",
    "HELD",
    "HOLD",
    "SHAPE",
    "STATUS",
    "Port",
    "RegisterMap",
    "Widths",
    "bus_ports",
    "top_ports",
]

SHAPE, CONTROL, STATUS = 0x0, 0x4, 0x8
"""Byte addresses."""
HOLD = HELD = 1
"""The one bit of `CONTROL`, and of `STATUS`."""
COUNTERS = {"frame_count": 0xC, "drop_count": 0x10, "saturation_count": 0x14}
"""Each one's port, and its byte address."""


class RegisterMap(Record):
    """The AXI4-Lite address space: a few registers, then a window for each region of words."""

    shape_id: int
    """What `SHAPE` reads. Builds that take the same words have the same number."""
    regions: dict[str, int]
    """Each one's length in 32-bit words."""
    counters: bool = False

    @property
    def window_bits(self) -> int:
        """Address bits that count words within a window."""
        return max(2 + self.counters, (max(self.regions.values()) - 1).bit_length())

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


class Widths(NamedTuple):
    """The bits of `tdata` and `tuser` on a build's two streams."""

    in_data: int
    in_user: int
    out_data: int
    out_user: int

    @classmethod
    def of(cls, source: StreamFormat, sink: StreamFormat, options: HardwareOptions) -> "Widths":
        """`tuser` holds the OR of the flags, then each channel's, then a received pulse's tag."""
        own = TUSER_BITS * options.channels if options.own_flags else 0
        in_user = TUSER_BITS + own * (options.block == "core" and options.channel_flags)
        tag = PULSE_BITS + 8 * TIME_BYTES * options.timestamp if options.takes_packets else 0
        out_user = TUSER_BITS + own * (sink.channels > 1) + tag
        taken = (8, 0) if options.takes_packets else (source.width, in_user * options.input_flags)
        return cls(*taken, *((8, TUSER_BITS) if options.sends_packets else (sink.width, out_user)))


def top_ports(
    widths: Widths, options: HardwareOptions, register_map: RegisterMap | None
) -> list[Port]:
    """All of a build's ports but `clk` and `rst`."""
    stamps = options.timestamp and not options.takes_packets
    taken = {"data": widths.in_data, "last": 1, "user": widths.in_user}
    sent = {"data": widths.out_data, "last": 1, "user": widths.out_user}
    ports = [
        *_channel("s_axis_t", taken, False),
        Port("trigger", int(options.trigger), False),
        Port("timestamp", 8 * TIME_BYTES * stamps, False),
        Port("m_clk", int(bool(options.output_clock_mhz)), False),
        *_channel("m_axis_t", sent, True),
        *(Port(name, 32 * options.counters, True) for name in COUNTERS),
        *(bus_ports(register_map) if register_map else []),
    ]
    return [port for port in ports if port.width]
