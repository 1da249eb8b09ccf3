"""Takes an exported folder through place and route, and says if it fits and how fast it is."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from sparserx.flow.export.documents import render
from sparserx.flow.export.folder import Build
from sparserx.flow.synth.netlist import cells_of, synthesise
from sparserx.flow.synth.targets import BOARDS, TARGETS, Target, choose
from sparserx.flow.synth.tools import (
    critical_path,
    first_error,
    route,
    tool_versions,
    trusted_clock,
)
from sparserx.flow.synth.watch import PLACER_STOPPED, Watch
from sparserx.model.errors import InputError
from sparserx.model.progress import Progress, silent

__all__ = ["SynthResult", "synth"]

DEFAULT_TARGET = "ecp5-25k-6"

_RESOURCES = {
    "luts": "LUTs",
    "flip_flops": "flip-flops",
    "dsps": "multipliers",
    "brams": "block RAMs",
}
_COUNTED = {
    "luts": {
        r"LUT\d|INV|SRL.*|RAM64X1S": 1,
        r"RAM(32|64)X1D|RAM128X1S": 2,
        r"RAM\d+M|RAM128X1D|RAM256X1S": 4,
    },
    "flip_flops": {r"FD[RSCP]E.*|SB_DFF.*": 1},
    "dsps": {r"DSP48E1": 1},
    "brams": {r"RAMB18E1": 1, r"RAMB36E1": 2},
}
"""What each of Yosys's cells is worth, where nextpnr does not count them."""


@dataclass(frozen=True)
class SynthResult:
    """The area and clock that `synth` found. `failure` is `None` if the design passes."""

    target: str
    luts: int
    """On an iCE40, logic cells, each of which is a LUT and a flip-flop."""
    flip_flops: int
    dsps: int
    brams: int
    tools: dict[str, str]
    available: dict[str, int] = field(default_factory=dict)
    fmax_mhz: float | None = None
    """The median over the seeds. There is none without place and route."""
    fmax_by_seed: list[float] = field(default_factory=list)
    frames_per_second: float | None = None
    """On typical frames, in each channel."""
    max_pulse_rate_hz: float | None = None
    """Safe for the slowest frames."""
    critical_path: str | None = None
    note: str | None = None
    log: Path | None = None
    bitstream: Path | None = None
    failure: str | None = field(default=None, repr=False)


def _count(cells: list[dict[str, Any]]) -> dict[str, int]:
    kinds = Counter(cell["type"] for cell in cells)
    return {
        name: sum(
            worth * count
            for pattern, worth in patterns.items()
            for kind, count in kinds.items()
            if re.fullmatch(pattern, kind)
        )
        for name, patterns in _COUNTED.items()
    }


def _keep(build: Build, source: Path, path: Path) -> Path:
    with build.written.replacing(path, *build.files) as scratch:
        shutil.copyfile(source, scratch)
    return path


def _with_area(result: SynthResult, target: Target, routed: Path) -> SynthResult:
    """Add nextpnr's counts, and a failure if it gave up."""
    log = (routed / "nextpnr.log").read_text(encoding="utf-8", errors="replace")
    usage = {
        cell: (int(n), int(of)) for cell, n, of in re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", log)
    }
    usage = {name: usage[cell] for name, cell in target.family.cells.items() if cell in usage}
    usage = {name: (n, target.capacity.get(name, of)) for name, (n, of) in usage.items()}
    used: dict[str, Any] = {name: count for name, (count, _) in usage.items()}
    result = replace(result, **used, available={name: of for name, (_, of) in usage.items()})
    over = [f"{n:,} {_RESOURCES[name]} of {of:,}" for name, (n, of) in usage.items() if n > of]
    if (routed / "report.json").exists() and not over:
        return result
    reason = f"it needs {' and '.join(over)}" if over else first_error(log)
    fix = "use a larger part, fewer multipliers, a larger fold, shorter words or the Q form"
    return replace(result, failure=f"the design does not fit {result.target}: {reason}; {fix}")


def _with_clock(
    result: SynthResult, build: Build, runs: list[Path], cells: list[dict[str, Any]]
) -> tuple[SynthResult, Path]:
    """Add the timing of the median run, and name that run."""
    reports = [json.loads((run / "report.json").read_bytes()) for run in runs]
    clocks, notes = zip(*(trusted_clock(report, cells) for report in reports), strict=True)
    if None in clocks:
        return replace(result, failure=notes[0]), runs[0]
    middle = sorted(range(len(runs)), key=clocks.__getitem__)[(len(runs) - 1) // 2]
    fmax = clocks[middle]
    return replace(
        result,
        fmax_mhz=round(fmax, 2),
        fmax_by_seed=[round(clock, 2) for clock in clocks],
        frames_per_second=fmax * 1e6 / build.manifest.typical_cycles,
        max_pulse_rate_hz=fmax * 1e6 / build.manifest.shortest_interval,
        critical_path=critical_path(reports[middle]),
        note=notes[middle] or None,
    ), runs[middle]


def synth(
    folder: Path | str,
    *,
    target: str | None = None,
    clock_mhz: float | None = None,
    seeds: Sequence[int] = (1,),
    board: str | None = None,
    progress: Progress = silent,
) -> SynthResult:
    """Area and clock of an exported folder. Not fitting, or missing the clock, is the `failure`.

    For example, `synth("rtl", target="ecp5-45k-6", seeds=[1, 2, 3]).fmax_mhz`.

    Args:
        target: one of `TARGETS`; by default the board's, or else an ECP5-25 of grade 6.
        clock_mhz: the clock to meet; by default the board's, or any that the export was given.
        seeds: one place and route for each.
        board: one of `BOARDS`, for which a bitstream of the self-test is written.
        progress: is called from a thread for each seed.
    """
    pins = choose("board", board, BOARDS) if board else None
    name = target or (pins.target if pins else DEFAULT_TARGET)
    device = choose("target", name, TARGETS)
    family = device.family
    if pins and (family != TARGETS[pins.target].family or clock_mhz):
        raise InputError(f"{board} has its own clock, and a part such as {pins.target}")
    if not seeds or not (clock_mhz is None or 0.001 <= clock_mhz <= 10_000):
        raise InputError("give at least one seed, and a clock from 0.001 to 10,000 MHz")
    build = Build.open(folder)
    clock_mhz = pins.clock_mhz if pins else clock_mhz or build.manifest.options.clock_mhz
    results = build.folder / "synth" / (board or name)

    netlist = synthesise(build, device, pins, progress)
    cells = cells_of(netlist, build.manifest.name)
    log = _keep(build, netlist / "yosys.log", results / "yosys.log")
    counts: dict[str, Any] = _count(cells)
    result = SynthResult(name, tools=tool_versions(device), log=log, **counts)
    if not device.device:
        return replace(result, note="Yosys's counts, with no place and route and so no clock")

    kind, aim = family.constraints, clock_mhz or family.default_mhz
    constraints = render(f"clock.{kind}", build=build.manifest, clock_mhz=aim, whole=False)
    if pins:
        constraints += (files("sparserx.constraints") / f"{board}.{kind}").read_text("utf-8")

    def place_and_route(seed: int) -> Path:
        # The better placer can fail to spread many RAMs, and nextpnr's own then takes over.
        for placer in family.placer, ():
            watch = Watch(progress, f", seed {seed}" if len(seeds) > 1 else "")
            run = route(netlist, device, constraints, seed, placer, pack=bool(pins), watch=watch)
            if PLACER_STOPPED.encode() not in (run / "nextpnr.log").read_bytes():
                break
        watch.finish()
        return run

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        runs = list(pool.map(place_and_route, seeds))
    run = next((run for run in runs if not (run / "report.json").exists()), runs[0])
    result = _with_area(result, device, run)
    if result.failure is None:
        result, run = _with_clock(result, build, runs, cells)
    result = replace(result, log=_keep(build, run / "nextpnr.log", results / "nextpnr.log"))
    if clock_mhz and result.fmax_mhz and result.fmax_mhz < clock_mhz:
        miss = f"it reaches {result.fmax_mhz:.1f} MHz on {name}, not {clock_mhz:g} MHz"
        return replace(result, failure=f"the design misses its clock: {miss}; see {result.log}")
    if pins and result.failure is None:
        path = results / f"{build.manifest.name}.{family.pack[2]}"
        return replace(result, bitstream=_keep(build, run / "bitstream", path))
    return result
