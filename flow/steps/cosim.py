"""Checks an exported folder's Verilog, as it is on disk, against the bit-true model."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import numpy as np

from sparserx.flow.export.folder import Build, Manifest
from sparserx.flow.frames import model_frames, unseen_frames
from sparserx.flow.synth.netlist import netlist_sources
from sparserx.model import link
from sparserx.model.arrays import IntArray
from sparserx.model.design import Design
from sparserx.model.design.arithmetic import overflows
from sparserx.model.errors import InputError
from sparserx.model.progress import Progress, silent
from sparserx.sim.packets import as_packets
from sparserx.sim.runner import compile_bench, play
from sparserx.sim.scenes import Beats, Scene, differences
from sparserx.sim.script import Script
from sparserx.sim.toolchain import Simulator, find_tool

__all__ = ["CosimResult", "cosim"]

MAX_BEATS = 50_000_000
"""The most words that one run plays or records."""
_DEFAULT_FRAMES = 2000
_DEFAULT_CLOCKS = {"verilator": 2_000_000, "icarus": 10_000}
"""A few seconds' worth."""
_HARD_SHARE = 8
"""Hard frames may take this many times as long, by a bound that is far above their usual cost."""


@dataclass(frozen=True)
class CosimResult:
    passed: bool
    frames: int
    """Typical frames, played back to back."""
    hard_frames: int
    """Further frames: extreme words, stalls, bad lengths, resets and reloading."""
    mismatches: int
    """Frames of either kind with a wrong word or flag, or that are missing or extra."""
    cycles_per_frame_mean: float | None
    cycles_per_frame_max: int | None
    """At its slowest on the typical frames. The build's `worst_case_cycles` bounds it.

    For a core it is the pace at which the input took frames, over as many as the core holds.
    There is none with packets or a second clock, whose timing would be measured instead.
    """
    latency_cycles: float | None
    """The mean, from a lone frame's first input to its last output."""
    simulator: str
    source: str
    """Where the typical frames came from."""
    waves: Path | None
    failure: str | None = field(repr=False)


def _typical(
    build: Build, design: Design, count: int, codes: IntArray | None
) -> tuple[IntArray, str]:
    """(frames, beats, parts) words for the build's input, and where they came from."""
    if codes is None:
        try:
            frames = unseen_frames(design, count)
        except InputError:
            # The capture has gone, and its model is the next best source.
            frames = model_frames(design, count)
        codes, source = frames.codes, frames.source
    else:
        codes, source = np.asarray(codes), "the frames given"
        shape = design.signal.samples, design.signal.parts
        codes = codes[..., np.newaxis] if codes.ndim == 2 else codes
        if codes.dtype.kind != "i" or codes.shape[1:] != shape:
            raise InputError(
                f"the frames must be integers of shape (frames, {shape[0]}, {shape[1]})"
            )
        if overflows(codes := codes.astype(np.int64), design.adc.bits).any():
            raise InputError(f"the frames must hold signed codes of {design.adc.bits} bits")
    return link.send(design, codes).values if build.manifest.block == "core" else codes, source


def _frame_count(build: Build, frames: int | None, codes: IntArray | None, clocks: int) -> int:
    manifest = build.manifest
    if frames is None and codes is not None:
        frames = -(-len(codes) // manifest.input.channels)
    if frames is None:
        frames = int(np.clip(clocks / manifest.typical_cycles, 4, _DEFAULT_FRAMES))
    if frames < 1 or (codes is not None and not len(codes)):
        raise InputError("zero frames would prove nothing; ask for at least one")
    beats = max(manifest.input.beats, manifest.output.beats) * manifest.input.channels
    if frames * beats > MAX_BEATS:
        raise InputError(f"one run takes at most {MAX_BEATS // beats:,} of these frames")
    return frames


def _scenes(
    build: Build, script: Script, typical: IntArray, count: int, load: Design | None, clocks: int
) -> list[Scene]:
    """Typical frames back to back, then one at a time, and then the hard scenes."""
    frames = script.in_channels(typical, count)
    scenes = [
        script.scene("typical frames", frames),
        script.scene("lone frames", frames[: 1 + count // 16], window=1),
        *script.protocol(typical, clocks),
    ]
    if load or build.manifest.options.reloadable:
        other, register_map = load or build.design, build.reloadable_map()
        build.plan.regions(other)  # Refuses a design that does not fit, before its model runs.
        after = Script(build.plan, other, script.typical_cycles)
        typical, _ = _typical(build, other, 8 * script.input.channels, None)
        frames = script.in_channels(typical, 6)
        scenes += [
            script.reload(after, register_map, frames),
            after.scene("reset after reloading", frames, reset_after=script.input.beats),
            after.scene("after reloading", frames),
            after.hard_scene("hard frames after reloading", typical, clocks),
        ]
    return scenes


def _macros(manifest: Manifest) -> dict[str, object]:
    """What the bench must know of the build's ports."""
    widths, names = manifest.widths, {port.name for port in manifest.ports}
    macros = {
        "DUT": manifest.name,
        "IN_BITS": widths.in_data,
        "IN_USER": max(widths.in_user, 1),
        "OUT_BITS": widths.out_data,
        "OUT_USER": widths.out_user,
        "INPUT_FLAGS": "s_axis_tuser" in names,
        "TRIGGER": "trigger" in names,
        "TIMESTAMP": "timestamp" in names,
        "OUTPUT_CLOCK": "m_clk" in names,
        "PACKETS": manifest.options.sends_packets,
        "ADDRESS_BITS": manifest.register_map and manifest.register_map.address_bits,
    }
    return {name: value for name, value in macros.items() if value}


def _failure(build: Build, faults: list[str], broken: list[str]) -> str | None:
    reasons = [f"{len(faults)} frames differ from the model: {faults[0]}"] if faults else []
    reasons += broken
    if build.altered:
        name = f"{build.manifest.name}.v"
        reasons.append(
            f"{name} has been altered since it was made; move it, and run `sparserx verilog` again"
        )
    return "; ".join(reasons) or None


def _intervals(beats: Beats, lasts: int, lone: bool = False) -> IntArray:
    """Clocks between the ends of frames. The bench starts a lone frame 2 clocks after an end."""
    ends = beats.clocks[lasts - 1 :: lasts]
    return np.diff(ends, prepend=-1) - 1 if lone else np.diff(ends)


def _slowest_pace(build: Build, beats: Beats, intervals: IntArray) -> int | None:
    """A core's frames leave in bunches, so a gap between two says nothing about its rate."""
    options = build.manifest.options
    if options.link or options.output_clock_mhz:
        return None
    slots = max(block.slots for block in build.plan.blocks)
    if not slots:
        return int(intervals.max()) if len(intervals) else None
    # The first frames find the slots empty, and a triggered build is never sent enough.
    starts = np.array(beats.starts[slots:])
    if len(starts) <= slots or options.trigger:
        return None
    return int(np.ceil((starts[slots:] - starts[:-slots]).max() / slots))


def cosim(
    folder: Path | str,
    *,
    frames: int | None = None,
    codes: IntArray | None = None,
    simulator: Simulator | None = None,
    waves: bool = False,
    load: Design | None = None,
    netlist: str | None = None,
    progress: Progress = silent,
) -> CosimResult:
    """Compare every word and flag of typical and hard frames. A difference is the `failure`.

    For example, `cosim("rtl", frames=100).passed`.

    Args:
        frames: how many typical frames. By default, what a few seconds allow, up to 2,000.
        codes: (frames, samples, parts) ADC codes to use as the typical frames. By default they
            are simulated, or a capture's held-out traces.
        simulator: by default Verilator, or Icarus for a netlist.
        waves: write `folder/waves.vcd`.
        load: another design to load into a reloadable build, and check as well.
        netlist: a synthesis target, whose netlist is simulated in place of the Verilog.
    """
    simulator = simulator or ("icarus" if netlist else "verilator")
    if simulator not in get_args(Simulator):
        raise InputError(f"there is no simulator {simulator!r}; use verilator or icarus")
    build = Build.open(folder)
    manifest = build.manifest
    clocks = _DEFAULT_CLOCKS["icarus" if waves else simulator]
    count = _frame_count(build, frames, codes, clocks)
    typical, source = _typical(build, build.design, max(count, 12) * manifest.input.channels, codes)
    script = Script(build.plan, build.design, manifest.typical_cycles)
    scenes = _scenes(build, script, typical, count, load, _HARD_SHARE * clocks)

    tool = find_tool(simulator, progress)
    sources = [build.verilog] if netlist is None else netlist_sources(build, netlist, progress)
    widths = manifest.widths
    command = compile_bench(tool, sources, _macros(manifest), waves=waves, progress=progress)
    dump = build.folder / "waves.vcd" if waves else None
    inputs = [*build.files, *(load.files if load else ())]
    with build.written.replacing(dump, *inputs) if dump else nullcontext() as scratch:
        sent, broken = play(tool, command, scenes, widths, script.timeout, scratch, progress)

    pairs = list(as_packets(scenes, sent) if script.packing else zip(scenes, sent, strict=True))
    faults = [fault for pair in pairs for fault in differences(*pair, widths.out_data)]
    sent = [beats for _, beats in pairs]
    failure = _failure(build, faults, broken)
    cycles = _intervals(sent[0], script.lasts)
    latencies = _intervals(sent[1], script.lasts, lone=True)
    return CosimResult(
        passed=failure is None,
        frames=count,
        hard_frames=sum(len(beats.clocks) for beats in sent[2:]) // script.lasts,
        mismatches=len(faults),
        cycles_per_frame_mean=float(cycles.mean()) if len(cycles) else None,
        cycles_per_frame_max=_slowest_pace(build, sent[0], cycles),
        latency_cycles=float(latencies.mean()) if len(latencies) else None,
        simulator=f"{tool.name} {tool.version}",
        source=source,
        waves=dump,
        failure=failure,
    )
