"""Generates a design's Verilog, and writes the folder around it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from sparserx.flow.export.documents import documents, render
from sparserx.flow.export.folder import DESIGN, Manifest, design_digest, logic_digest, write_folder
from sparserx.flow.frames import model_frames, output_words
from sparserx.flow.io.files import check_output
from sparserx.flow.spec.errors import explain
from sparserx.hdl.options import Block, HardwareOptions
from sparserx.model.decoders.core import run_core
from sparserx.model.design import Design
from sparserx.model.design.storage import record_text
from sparserx.model.errors import InputError

if TYPE_CHECKING:
    from sparserx.hdl.plan import Plan

__all__ = ["Export", "typical_cycles", "verilog"]

_TYPICAL_FRAMES = 32


@dataclass(frozen=True)
class Export:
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


def typical_cycles(plan: "Plan") -> float:
    """An estimate from the iterations that the model takes. `cosim` measures it."""
    design, front_end = plan.design, plan.front_end.cycles if plan.front_end else 0
    if plan.core is None or design.core is None:
        return front_end
    words, _ = output_words(design, model_frames(design, _TYPICAL_FRAMES).codes)
    cycles = [plan.core.cycles(int(count)) for count in run_core(design.core, words).iterations]
    return max(front_end, round(plan.options.channels * float(np.mean(cycles)), 1))


def verilog(
    design: Design, folder: Path | str, options: HardwareOptions | None = None, **changes: Any
) -> Export:
    """Write `folder/<name>.v`, the design, a datasheet, constraints, taps and a plain bench.

    Keywords are fields of `HardwareOptions`: `verilog(design, "rtl", multipliers=28)`.
    """
    from sparserx.hdl.plan import Plan
    from sparserx.hdl.top import Top
    from sparserx.hdl.verilog import to_verilog

    try:
        options = (options or HardwareOptions()).replace(**changes)
    except ValidationError as error:
        raise InputError(explain(error, list(HardwareOptions.model_fields))) from None
    plan = Plan(design, options)
    path = Path(folder) / f"{plan.name}.v"
    check_output(path)

    top, design_text = Top(plan), record_text(design)
    logic = to_verilog(top, plan.name)
    manifest = Manifest(
        options=options.replace(name=plan.name, block=plan.block),
        input=plan.input,
        output=plan.output,
        register_map=plan.register_map,
        multipliers=plan.multipliers,
        fold=plan.front_end.passes if plan.front_end else None,
        typical_cycles=typical_cycles(plan),
        worst_case_cycles=plan.worst_case_cycles,
        worst_case_latency=plan.worst_case_latency,
        shortest_interval=plan.shortest_interval,
        design_digest=design_digest(design_text.encode()),
        logic_digest=logic_digest(logic.encode()),
    )
    texts = {path.name: render("header.v", build=manifest) + logic, DESIGN: design_text}
    write_folder(Path(folder), manifest, texts | documents(plan, manifest))
    return Export(
        path,
        plan.name,
        plan.block,
        options.channels,
        manifest.multipliers,
        manifest.fold,
        manifest.typical_cycles,
        manifest.worst_case_cycles,
    )
