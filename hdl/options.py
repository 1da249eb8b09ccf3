"""The choices that shape the hardware. None of them changes an output bit."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from sparserx.model.design.base import Record
from sparserx.model.design.faults import explained
from sparserx.model.errors import InputError

__all__ = ["Block", "HardwareOptions", "module_name"]

Block = Literal["receiver", "front-end", "core"]
DEFAULT_CLOCK_MHZ = 100.0

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_RESERVED = re.compile(
    r"""sparserx_(bench|harness|board)|clk|rst|trigger|[sm]_axil?s?_\w+
    |accept_on|alias|always(_comb|_ff|_latch)?|and|assert|assign|assume|automatic|before|begin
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
"""The keywords of Verilog and SystemVerilog, and the names that our own files use."""


def module_name(text: str) -> str:
    """The legal module name that is nearest to a design's name: `5 MHz` gives `rx_5_MHz`."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")[:60]
    return name if _IDENTIFIER.fullmatch(name) and not _RESERVED.fullmatch(name) else f"rx_{name}"


class HardwareOptions(Record):
    """The spec's `[hardware]` section, and the options of `sparserx verilog`.

    >>> HardwareOptions(clock_mhz=100, sample_rate=25e6).clocks_per_sample()
    4
    """

    block: Block | None = None
    """By default, everything that the design has."""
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

    def __init__(self, /, **keys: Any) -> None:
        with explained(type(self).model_fields):
            super().__init__(**keys)

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str | None) -> str | None:
        if name is not None and not _IDENTIFIER.fullmatch(name):
            raise ValueError("must be a letter, then at most 63 letters, digits or underscores")
        if name is not None and _RESERVED.fullmatch(name):
            raise ValueError(f"{name} is a reserved word; choose another")
        return name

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
