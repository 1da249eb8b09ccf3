"""Finds a simulator, and fetches conda-forge's where the machine has none new enough."""

import asyncio
import os
import platform
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sparserx.model.atomic import scratch_folder
from sparserx.model.errors import CheckError
from sparserx.model.progress import Progress, silent
from sparserx.sim.cache import cache_root, cached

__all__ = ["Simulator", "Tool", "find_tool"]

Simulator = Literal["verilator", "icarus"]

_PROGRAMS = {"verilator": ("verilator", "5.036"), "icarus": ("iverilog", "11.0")}
"""Each simulator's program, which is also its conda package, and the oldest that cocotb takes."""
_BUILD_VARIABLES = "VERILATOR_ROOT", "CXX", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "LDLIBS"


@dataclass(frozen=True)
class Tool:
    name: Simulator
    version: str
    search_path: str
    """A PATH that has the simulator, and its compiler and make."""

    @property
    def environment(self) -> dict[str, str]:
        # A calling make's flags, or another Verilator's root, would derail the build.
        foreign: tuple[str, ...] = ("MAKE", "MFLAGS", "COCOTB_")
        if self.search_path != os.environ.get("PATH", ""):
            foreign += ("VERILATOR_ROOT",)
        kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        return kept | {"PATH": self.search_path}

    @property
    def identity(self) -> str:
        """What its builds depend on: the programs that make them, and the flags they inherit."""
        compiler = os.environ.get("CXX", "g++")
        names = [_PROGRAMS[self.name][0], compiler]
        paths = [Path(p) for name in names if (p := shutil.which(name, path=self.search_path))]
        programs = [(str(path.resolve()), path.stat().st_size) for path in paths]
        flags = [self.environment.get(name) for name in _BUILD_VARIABLES]
        return repr((self.name, self.version, platform.machine(), programs, flags))

    def run(self, folder: Path, *command: str) -> None:
        """Run one of the tool's programs. Its failure is a `CheckError` with its first errors."""
        try:
            done = subprocess.run(
                command, cwd=folder, env=self.environment, capture_output=True, text=True
            )
        except OSError as error:
            raise CheckError(f"{self.name} needs {command[0]}: {error.strerror}") from None
        if done.returncode:
            said = "\n".join((done.stderr or done.stdout).splitlines()[:12])
            raise CheckError(f"{self.name} could not compile the Verilog:\n{said}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]


def _on_path(name: Simulator, search_path: str) -> Tool | None:
    program, oldest = _PROGRAMS[name]
    if (found := shutil.which(program, path=search_path)) is None:
        return None
    environment = Tool(name, "", search_path).environment
    try:
        banner = subprocess.run([found, "-V"], env=environment, capture_output=True, text=True)
    except OSError:
        return None
    version = re.search(r"\d+\.\d+", banner.stdout)
    if version is None or _numbers(version[0]) < _numbers(oldest):
        return None
    return Tool(name, version[0], search_path)


async def _install(package: str, folder: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    # Files linked from a shared cache of packages would bring any damage back with them.
    with scratch_folder(beside=folder) as packages:
        await install(records, folder, cache_dir=packages, show_progress=False)


def find_tool(name: Simulator, progress: Progress = silent) -> Tool:
    """The simulator on PATH if it is new enough, or else the one in the cache.

    With SPARSERX_OFFLINE set, a missing one is not downloaded.
    """
    search_path = os.environ.get("PATH", "")
    if tool := _on_path(name, search_path):
        return tool
    program, oldest = _PROGRAMS[name]
    missing = f"there is no simulator: {program} {oldest} or newer is not on PATH"

    def download(folder: Path) -> None:
        if os.environ.get("SPARSERX_OFFLINE"):
            raise CheckError(f"{missing}; install it, or unset SPARSERX_OFFLINE to download it")
        task = f"Downloading {program} and what it needs from conda-forge into {folder}"
        progress(task, 0, 1)
        try:
            asyncio.run(_install(f"{program}>={oldest}", folder))
        except Exception as error:  # rattler's errors share no other base
            raise CheckError(f"{missing}, and its download failed ({error}); install it") from None
        progress(task, 1, 1)

    def in_cache(folder: Path) -> Tool | None:
        return _on_path(name, os.pathsep.join([str(folder / "bin"), search_path]))

    if tool := in_cache(cached("tools", name, download, works=in_cache)):
        return tool
    raise CheckError(f"{missing}, and the copy in {cache_root()} does not run here; install it")
