"""The devices and boards that synthesis knows."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import TypeVar

from sparserx.model.errors import InputError


@dataclass(frozen=True)
class Family:
    name: str
    synthesis: str
    """The Yosys command."""
    cells: dict[str, str]
    """What nextpnr calls each of `luts`, `flip_flops`, `dsps` and `brams`."""
    constraints: str = ""
    """The kind of constraint file, which is also nextpnr's option for it."""
    unplaced_pins: str = ""
    """nextpnr's option that lets it choose pins."""
    pack: tuple[str, str, str] = ("", "", "")
    """nextpnr's option that writes the layout, and the program and the suffix of a bitstream."""
    default_mhz: float = 100
    placer: tuple[str, ...] = ()
    preparation: tuple[str, ...] = ()
    """Yosys commands that come before `synthesis`."""


_ECP5 = Family(
    "ecp5",
    "synth_ecp5",
    {"luts": "TRELLIS_COMB", "flip_flops": "TRELLIS_FF", "dsps": "MULT18X18D", "brams": "DP16KD"},
    "lpf",
    "--lpf-allow-unconstrained",
    ("--textcfg", "ecppack", "bit"),
    # The default placer leaves registers far from their multipliers, and costs 10 to 20%.
    placer=("--placer", "static"),
    # Each multiplier has its own copy of a shared operand, and Yosys would merge the copies.
    preparation=("proc", "setattr -set keep 1 a:preserve %ci1:+[Q] t:$dff %i"),
)
_ICE40 = Family(
    "ice40",
    "synth_ice40 -dsp",
    {"luts": "ICESTORM_LC", "dsps": "ICESTORM_DSP", "brams": "ICESTORM_RAM"},
    "pcf",
    "--pcf-allow-unconstrained",
    ("--asc", "icepack", "bin"),
    default_mhz=24,
)
_XILINX = Family("xilinx", "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf", {})


@dataclass(frozen=True)
class Target:
    family: Family
    device: tuple[str, ...] = ()
    """nextpnr's options. Without them, the target is synthesised but not placed."""
    capacity: dict[str, int] = field(default_factory=dict)
    """What the data sheet allows, where nextpnr offers more."""


@dataclass(frozen=True)
class Board:
    """Its pins are in `constraints/`, in a file of its name."""

    target: str
    clock_mhz: float
    lit: int
    """The level that lights an LED."""


_ECP5_12 = {"luts": 12_144, "flip_flops": 12_144, "brams": 32}
"""It is the same die as the 25, all of which nextpnr would use."""

TARGETS = {
    **{
        f"ecp5-{size}k-{grade}": Target(
            _ECP5,
            (f"--{size}k", "--speed", str(grade), "--package", "CABGA381"),
            _ECP5_12 if size == 12 else {},
        )
        for size in (12, 25, 45, 85)
        for grade in (6, 7, 8)
    },
    "ice40-up5k": Target(_ICE40, ("--up5k", "--package", "sg48")),
    "xilinx-7": Target(_XILINX),
}

BOARDS = {
    "ulx3s": Board("ecp5-85k-6", clock_mhz=25, lit=1),
    "icebreaker": Board("ice40-up5k", clock_mhz=12, lit=0),
}

T = TypeVar("T")


def choose(kind: str, name: str, choices: dict[str, T]) -> T:
    if name not in choices:
        nearest = get_close_matches(name, choices, 1, cutoff=0)[0]
        listed = ", ".join(choices)
        raise InputError(f"there is no {kind} {name!r}; did you mean {nearest}? All: {listed}")
    return choices[name]
