"""The export commands: a design's Verilog with its folder, and the words that reload it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparserx.flow.export.documents import documents, render
from sparserx.flow.export.folder import (
    DESIGN,
    Build,
    FolderUpdate,
    Manifest,
    design_digest,
    design_text,
    logic_digest,
)
from sparserx.flow.frames import model_frames
from sparserx.flow.io.files import check_output
from sparserx.hdl.options import Block, HardwareOptions, module_name
from sparserx.model import link
from sparserx.model.arrays import IntArray
from sparserx.model.design import Design

if TYPE_CHECKING:
    from sparserx.hdl.estimate import Area
    from sparserx.hdl.plan import Plan


__all__ = ["Export", "Tables", "tables", "typical_cycles", "verilog"]

_TYPICAL_FRAMES = 32
_PARTS = {
    "ecp5-25k": {"multipliers": 28, "LUTs": 24_288, "block RAMs": 56},
    "ecp5-45k": {"multipliers": 72, "LUTs": 43_848, "block RAMs": 108},
    "ecp5-85k": {"multipliers": 156, "LUTs": 83_640, "block RAMs": 208},
}


@dataclass(frozen=True)
class Export:
    """What `verilog` wrote, and how fast it is."""

    verilog: Path
    name: str
    block: Block
    channels: int
    multipliers: int
    fold: int | None
    """Clocks that the front end spends on a sample."""
    typical_cycles: float
    worst_case_cycles: int
    """From one frame to the next, with no stalls."""
    estimated_luts: int
    ram_bits: int
    note: str | None
    """Says so if the build is unlikely to fit the default part."""
    options: HardwareOptions = field(repr=False)
    shortest_interval: int = field(repr=False)
    """The clocks between pulses that are safe for any input, with any wait for a gate."""


def typical_cycles(plan: "Plan") -> float:
    """An estimate from the iterations that the model takes. `cosim` measures it."""

    def words() -> IntArray:
        return link.send(plan.design, model_frames(plan.design, _TYPICAL_FRAMES).codes).values

    cycles = max(block.typical_cycles(words) for block in plan.blocks)
    return max(cycles, plan.typical_port_cycles)


def _fit_note(plan: "Plan", area: "Area") -> str | None:
    needs = {"multipliers": plan.multipliers, "LUTs": area.luts, "block RAMs": area.block_rams}
    default, has = next(iter(_PARTS.items()))
    over = [f"{need:,} {what} of {has[what]:,}" for what, need in needs.items() if need > has[what]]
    if not over:
        return None
    fitting = (part for part, has in _PARTS.items() if all(needs[n] <= has[n] for n in needs))
    advice = f"it should fit an {part}" if (part := next(fitting, None)) else "no ECP5 will hold it"
    if "block RAMs" in "".join(over) and plan.block == "receiver":
        advice += ", and --block front-end leaves out the core's tables"
    return f"it is too large for an {default}, with about {' and '.join(over)}; {advice}"


def verilog(
    design: Design, folder: Path | str, options: HardwareOptions | None = None, **changes: Any
) -> Export:
    """Write `folder/<name>.v`, the design, a datasheet, constraints, taps and a plain bench.

    Keywords are fields of `HardwareOptions`: `verilog(design, "rtl", multipliers=28)`.
    """
    from sparserx.hdl.estimate import estimate
    from sparserx.hdl.plan import Plan
    from sparserx.hdl.top import Top
    from sparserx.hdl.verilog import Netlist, to_verilog

    options = (options or HardwareOptions()).replace(**changes)
    plan = Plan(design, options)
    path = Path(folder) / f"{plan.name}.v"
    check_output(path)

    netlist = Netlist(Top(plan), plan.name)
    logic, saved = to_verilog(netlist), design_text(design, path.parent)
    area = estimate(netlist)
    note = _fit_note(plan, area)
    manifest = Manifest(
        options=plan.options,
        input=plan.input,
        output=plan.output,
        register_map=plan.register_map,
        multipliers=plan.multipliers,
        fold=plan.blocks[0].fold,
        typical_cycles=typical_cycles(plan),
        worst_case_cycles=plan.worst_case_cycles,
        worst_case_latency=plan.latency(),
        shortest_interval=plan.shortest_interval,
        design_digest=design_digest(saved.encode()),
        logic_digest=logic_digest(logic.encode()),
    )
    texts = {path.name: render("header.v", build=manifest) + logic, DESIGN: saved}
    texts |= documents(plan, manifest, area, note)
    FolderUpdate(path.parent, manifest, texts, design.files).apply()
    cycles = manifest.typical_cycles, manifest.worst_case_cycles
    return Export(
        path,
        plan.name,
        plan.block,
        options.channels,
        plan.multipliers,
        manifest.fold,
        *cycles,
        area.luts,
        area.ram_bits,
        note,
        options,
        manifest.shortest_interval,
    )


@dataclass(frozen=True)
class Tables:
    """What `tables` wrote."""

    header: Path
    name: str
    """The C constant to pass to `<build>_load`."""
    words: int


def tables(design: Design, folder: Path | str, header: Path | str) -> Tables:
    """Write a C header of the words that make the build in `folder` run `design`.

    For example, `tables(new_design, "rtl", "probe.h")`. A design that does not fit is refused.
    """
    build, header = Build.open(folder), Path(header)
    check_output(header, *build.files, *design.files)
    build.reloadable_map()
    regions, name = build.plan.regions(design), module_name(header.stem.removesuffix("_tables"))
    text = render("tables.h", build=build.manifest, name=name, regions=regions)
    build.written.write_text(header, text)
    return Tables(header, f"{name}_tables", sum(map(len, regions.values())))
