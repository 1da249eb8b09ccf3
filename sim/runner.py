"""Compiles the bench around a build's Verilog, plays scenes on it, and reads what was sent."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from cocotb_tools import config
from find_libpython import find_libpython

from sparserx.hdl.ports import Widths
from sparserx.model.atomic import check_space, scratch_folder
from sparserx.model.errors import CheckError, InputError
from sparserx.model.progress import Progress, silent
from sparserx.sim.cache import cache_root, cached, digest
from sparserx.sim.scenes import Beats, Scene, hex_lines
from sparserx.sim.toolchain import Tool

__all__ = ["TOP", "cocotb_environment", "compile_bench", "play"]

TOP = "sparserx_bench"

_VERILATE = [
    *("verilator", "--cc", "--vpi", "--prefix", "Vtop", "-Mdir", ".", "--top-module", TOP),
    *("--timescale", "1ns/1ps", "--default-language", "1364-2005", "--no-timing"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--output-split-cfuncs", "1000"),
]
_MAKE = ["make", "-j2", "-f", "verilator.mk", "OPT_FAST=-O1", "OPT_GLOBAL=-O1"]


def _resource(name: str) -> bytes:
    return files(__package__).joinpath(name).read_bytes()


def _verilate(tool: Tool, folder: Path, arguments: list[str], waves: bool) -> None:
    if any(character.isspace() for character in str(folder)):
        raise InputError(
            f"Verilator cannot build under {cache_root()}, whose path has a space; "
            "set SPARSERX_CACHE to another folder"
        )
    # make cannot name a path with a space either, so cocotb's files are brought here.
    (folder / "cocotb").symlink_to(config.libs_dir)
    shutil.copy(config.share_dir / "lib" / "verilator" / "verilator.cpp", folder / "main.cpp")
    (folder / "verilator.mk").write_bytes(_resource("verilator.mk"))
    tool.run(folder, *_VERILATE, *["--trace"] * waves, *arguments)
    runtime = cached(
        "verilator-runtime",
        digest(tool.identity, *_VERILATE, *_MAKE, _resource("verilator.mk"), str(waves)),
        lambda runtime: tool.run(folder, *_MAKE, f"RUNTIME={runtime}", "runtime"),
    )
    tool.run(folder, *_MAKE, f"RUNTIME={runtime}", "bench")
    for scratch in [*folder.glob("*.o"), *folder.glob("Vtop*")]:
        scratch.unlink()


def compile_bench(
    tool: Tool,
    sources: list[bytes],
    macros: Mapping[str, object],
    *,
    waves: bool = False,
    progress: Progress = silent,
) -> list[str]:
    """The command that runs the bench around these Verilog texts."""
    if waves:
        # The top module comes first. All the inner signals would take hundreds of megabytes.
        top_only = sources[-1].replace(b"endmodule", b"endmodule /*verilator tracing_off*/", 1)
        sources = [*sources[:-1], top_only]
    texts = {"bench.v": _resource("bench.v")}
    texts |= {f"source_{number}.v": text for number, text in enumerate(sources)}
    arguments = [*(f"-D{name}={value}" for name, value in macros.items()), *texts]

    def make(folder: Path) -> None:
        task = f"Compiling for {tool.name}"
        progress(task, 0, 1)
        for name, text in texts.items():
            (folder / name).write_bytes(text)
        if tool.name == "verilator":
            _verilate(tool, folder, arguments, waves)
        else:
            dumps = ["-DWAVES"] * waves
            tool.run(folder, "iverilog", "-g2005", "-s", TOP, "-o", "bench", *dumps, *arguments)
        for name in texts:
            (folder / name).unlink()
        progress(task, 1, 1)

    recipe = [tool.identity, version("cocotb"), str(config.libs_dir), str(waves)]
    recipe += [*_VERILATE, *_MAKE, *arguments]
    bench = cached("benches", digest(*recipe, _resource("verilator.mk"), *texts.values()), make)
    if tool.name == "verilator":
        return [str(bench / "bench"), *["--trace"] * waves]
    return ["vvp", "-m", config.lib_entry("vpi", "icarus"), str(bench / "bench")]


_RULES = {
    "unstable": "the output changed while it was stalled",
    "unknown": "an output was X or Z after reset",
    "refused": "a triggered input was not ready",
    "eager": "an input was ready during reset",
}


def cocotb_environment(tool: Tool, top: str, module: str) -> dict[str, str]:
    """What a simulator needs in order to run the cocotb tests of a module."""
    python = os.environ.get("LIBPYTHON_LOC") or find_libpython()
    if python is None:
        raise CheckError("cocotb needs Python's shared library; install libpython for this Python")
    return tool.environment | {
        "GPI_USERS": f"{python};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path),
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": module,
        "COCOTB_LOG_LEVEL": "WARNING",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "COCOTB_TRUST_INERTIAL_WRITES": str(int(tool.name == "verilator")),
    }


def _simulate(tool: Tool, command: list[str], folder: Path, size: int, progress: Progress) -> None:
    """Run to the end, with progress judged by how near the records are to `size` bytes."""
    environment = cocotb_environment(tool, TOP, "sparserx.sim.bench")
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as process,
    ):
        try:
            while process.poll() is None:
                recorded = sum(path.stat().st_size for path in folder.glob("*.out"))
                progress("Simulating", min(recorded, size - 1), size)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
        finally:
            process.kill()
    progress("Simulating", size, size)


def play(
    tool: Tool,
    command: list[str],
    scenes: list[Scene],
    widths: Widths,
    timeout: int,
    waves: Path | None = None,
    progress: Progress = silent,
) -> tuple[list[Beats], list[str]]:
    """What each scene sent, and the stream rules that were broken."""
    width = widths.out_data
    with scratch_folder() as folder:
        script = [scene.script(timeout) for scene in scenes]
        (folder / "script.json").write_text(json.dumps(script), encoding="utf-8")
        for number, scene in enumerate(scenes):
            (folder / f"scene-{number}.in").write_text(hex_lines(scene.stimulus), encoding="ascii")
        beats = sum(len(data) for scene in scenes for data, _ in scene.expected) // (width // 8)
        _simulate(tool, command, folder, beats * (19 + width // 4) + 1, progress)
        check_space(folder)  # Records that were cut short would look like wrong words.

        if waves is not None and (folder / "dump.vcd").exists():
            shutil.move(folder / "dump.vcd", waves)
        # The bench writes this last, so a test that failed or never ran cannot pass.
        if not (folder / "faults.json").exists():
            log = (folder / "log").read_text(encoding="utf-8", errors="replace")
            said = re.findall(r"\w+Error: (.*)", log) or log.splitlines()[-8:]
            raise CheckError(f"the simulation did not finish: {' '.join(said)}")
        faults = json.loads((folder / "faults.json").read_text(encoding="utf-8"))
        records = [(folder / f"scene-{n}.out").read_text("ascii") for n in range(len(scenes))]
        starts = [(folder / f"scene-{n}.starts").read_text("ascii") for n in range(len(scenes))]
    known = str.maketrans("xXzZ", "0000")
    pairs = zip(records, starts, strict=True)
    return (
        [
            Beats.read(record.translate(known), width, clocks, widths.out_user)
            for record, clocks in pairs
        ],
        [f"{_RULES[rule]}, in {clocks} clocks" for rule, clocks in faults.items() if clocks],
    )
