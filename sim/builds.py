"""Compiles the bench around a build's Verilog, once for each content and tool version."""

import shutil
from collections.abc import Mapping
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from cocotb_tools import config

from sparserx.model.errors import InputError
from sparserx.model.progress import Progress, silent
from sparserx.sim.cache import cache_root, cached, digest
from sparserx.sim.toolchain import Tool

__all__ = ["TOP", "compile_bench"]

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
        digest(tool.version, str(shutil.which("verilator", path=tool.search_path)), str(waves)),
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

    recipe = [tool.name, tool.version, version("cocotb"), str(config.libs_dir), str(waves)]
    recipe += [*_VERILATE, *_MAKE, *arguments]
    bench = cached("benches", digest(*recipe, _resource("verilator.mk"), *texts.values()), make)
    if tool.name == "verilator":
        return [str(bench / "bench"), *["--trace"] * waves]
    return ["vvp", "-m", config.lib_entry("vpi", "icarus"), str(bench / "bench")]
