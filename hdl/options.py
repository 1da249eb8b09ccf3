"""The choices that shape the hardware. None of them changes an output bit."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from sparserx.model.design import Design
from sparserx.model.design.base import Record
from sparserx.model.design.faults import explained
from sparserx.model.errors import InputError
from sparserx.model.link.packets import DEFAULT_BYTES, MOST_BYTES

__all__ = ["Block", "HardwareOptions", "block_of", "module_name"]

Block = Literal["receiver", "front-end", "core"]
DEFAULT_CLOCK_MHZ = 100.0
PART_MULTIPLIERS = 28, 72, 156
"""Of each size of ECP5. The first is the default part."""

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_OUR_NAMES = re.compile(
    r"""sparserx_(bench|harness|board)|(m_)?clk|rst|trigger|timestamp|[sm]_axil?s?_\w+
    |(frame|drop|saturation)_count""",
    re.VERBOSE,
)
_KEYWORDS = re.compile(
    r"""accept_on|alias|always(_comb|_ff|_latch)?|and|assert|assign|assume|automatic|before|begin
    |bind|bins|binsof|bit|break|buf(if[01])?|byte|case[xz]?|cell|chandle|const|constraint|context
    |(end)?(checker|class|clocking|config|function|generate|interface|module|package|primitive)
    |(end)?(program|property|sequence|specify|table|task)|end|endcase|endgroup|continue
    |cover(group|point)?|cross|deassign|default|defparam|design|disable|dist|do|edge|else|enum|event
    |(s_)?(eventually|nexttime|until|until_with)|s_always|expect|export|extends|extern|final
    |first_match|for|force|foreach|forever|fork|forkjoin|genvar|global|(highz|pull|supply)[01]
    |(strong|weak)[01]?|iff?|ifnone|(ignore|illegal)_bins|implements|implies|import|incdir|include
    |initial|inout|input|inside|instance|(long|short)?int|integer|interconnect|intersect
    |join(_any|_none)?|large|let|liblist|library|local|localparam|logic|macromodule|mailbox|matches
    |medium|modport|nand|(neg|pos)edge|nettype|new|r?[cnp]mos|x?n?or|(no)?showcancelled
    |not(if[01])?|null|output|packed|parameter|priority|process|protected|pull(down|up)
    |pulsestyle_on(detect|event)|pure|rand(c|case|sequence)?|(short)?real|realtime|ref|reg
    |reject_on|release|repeat|restrict|return|r?tran(if[01])?|scalared|semaphore|(un)?signed|small
    |soft|solve|specparam|static|std|string|struct|super|sync_(accept|reject)_on|tagged|this
    |throughout|time(precision|unit)?|tri([01]|and|or|reg)?|type|typedef|union|unique0?|untyped|use
    |u?wire|var|vectored|virtual|void|wait(_order)?|wand|while|wildcard|with|within|wor""",
    re.VERBOSE,
)
"""The keywords of Verilog and SystemVerilog."""


def is_keyword(name: str) -> bool:
    return bool(_KEYWORDS.fullmatch(name))


def _is_reserved(name: str) -> bool:
    return is_keyword(name) or bool(_OUR_NAMES.fullmatch(name))


def module_name(text: str) -> str:
    """The legal module name that is nearest to a design's name: `5 MHz` gives `rx_5_MHz`."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")[:60]
    return name if _IDENTIFIER.fullmatch(name) and not _is_reserved(name) else f"rx_{name}"


class HardwareOptions(Record):
    """The spec's `[hardware]` section, and the options of `sparserx verilog`.

    >>> HardwareOptions(clock_mhz=100, sample_rate=25e6).clocks_per_sample()
    4
    """

    block: Block | None = None
    """By default, everything that the design has, but for a coded design its front end."""
    name: str | None = None
    """The top module. By default, the design's name."""
    multipliers: int | None = Field(default=None, ge=0, le=100_000)
    """The most 18 x 18 multipliers that the whole build may use."""
    channels: int = Field(default=1, ge=1, le=256)
    fold: int | None = Field(default=None, ge=1)
    """The most clocks that the front end may spend on a sample."""
    clock_mhz: float | None = Field(default=None, ge=0.001, le=10_000)
    """The clock in the constraints. With a sample rate, it also sets the fold."""
    sample_rate: float | None = Field(default=None, ge=1)
    """In hertz. By default, the capture's."""
    pulse_rate: float | None = Field(default=None, gt=0)
    """Pulses a second that the build must take, whatever they hold."""
    sparse_output: bool = False
    """The core sends only its non-zeros, each with its position."""
    reloadable: bool = False
    """Add an AXI4-Lite port that loads another design of the same shape."""
    trigger: bool = False
    """Add an input that opens the range gate on a free-running stream."""
    async_trigger: bool = False
    """The trigger comes from another clock, or from a pin."""
    link: bool = False
    """Send packets. A core alone also takes them."""
    link_side: Literal["input", "output"] | None = None
    """For a core alone: have packets on this side only."""
    packet_bytes: int = Field(default=DEFAULT_BYTES, ge=1, le=MOST_BYTES)
    """The longest packet of several pulses."""
    packet_wait: int | None = Field(default=None, ge=0, lt=2**30)
    """Clocks for which a packet with room waits for another pulse. By default, two frames'."""
    timestamp: bool = False
    """Give each pulse a packet of its own, with the value of an input port when it came."""
    output_clock_mhz: float | None = Field(default=None, ge=0.001, le=10_000)
    """Put the output on a clock of its own, `m_clk`."""
    input_flags: bool = False
    """Add `s_axis_tuser`, whose flags pass through to the output."""
    channel_flags: bool = False
    """Put each channel's flags in `tuser`, above their OR."""
    counters: bool = False
    """Add outputs that count frames, drops and saturations."""

    def __init__(self, /, **keys: Any) -> None:
        with explained(type(self).model_fields):
            super().__init__(**keys)

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str | None) -> str | None:
        if name is not None and not _IDENTIFIER.fullmatch(name):
            raise ValueError("must be a letter, then at most 63 letters, digits or underscores")
        if name is not None and _is_reserved(name):
            raise ValueError(f"{name} is a reserved word; choose another")
        return name

    @property
    def takes_packets(self) -> bool:
        return self.link and self.block == "core" and self.link_side != "output"

    @property
    def sends_packets(self) -> bool:
        return self.link and self.link_side != "input"

    @property
    def own_flags(self) -> bool:
        """Whether the streams inside carry each channel's flags."""
        return self.channels > 1 and (self.link or self.channel_flags)

    @property
    def synchronises_trigger(self) -> bool:
        return self.trigger and bool(self.async_trigger or self.output_clock_mhz)

    def check_together(self) -> None:
        """Refuse options that make no sense with the others, once the block is known."""
        core = self.block == "core"
        sized = self.packet_bytes != DEFAULT_BYTES or self.packet_wait is not None
        if core and (self.trigger or self.fold or self.sample_rate):
            raise InputError("--trigger, --fold and --sample-rate need a front end; leave them out")
        if self.sparse_output and self.block == "front-end":
            raise InputError("--sparse-output needs a core; leave it out")
        if self.sample_rate and not self.clock_mhz:
            raise InputError("--sample-rate sets the fold from the clock; add --clock-mhz")
        if self.async_trigger and not self.trigger:
            raise InputError("--async-trigger needs a trigger; add --trigger")
        if (self.timestamp or self.link_side or sized) and not self.link:
            raise InputError("--timestamp, --link-side and --packet-* need packets; add --link")
        if self.link_side and not core:
            raise InputError("only a core alone takes packets; leave out --link-side")
        if self.input_flags and (self.trigger or self.takes_packets):
            raise InputError("--input-flags needs frames that end with tlast; leave it out")

    def clocks_per_pulse(self) -> float | None:
        """The most that the pulse rate allows, if there is one."""
        return self.pulse_rate and (self.clock_mhz or DEFAULT_CLOCK_MHZ) * 1e6 / self.pulse_rate

    def clocks_per_sample(self, default_rate: float | None = None) -> int | None:
        """The fold that was asked for, or else the one that the clock and the sample rate allow."""
        clock, rate = self.clock_mhz, self.sample_rate or default_rate
        if self.fold or not (clock and rate):
            return self.fold
        if (clocks := int(round(clock * 1e6 / rate, 6))) < 1:
            raise InputError(
                f"a clock of {clock:g} MHz cannot take {rate / 1e6:g} million samples a second; "
                "raise --clock-mhz"
            )
        return clocks


def block_of(design: Design, options: HardwareOptions) -> Block:
    """The one that was asked for, or the default. Sparse output asks for a core."""
    if design.kind == "matrix":
        return options.block or "core"
    lists = design.core and (design.kind != "coded" or options.sparse_output)
    return options.block or ("receiver" if lists else "front-end")
