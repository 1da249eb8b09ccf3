"""An exported folder: its manifest, and how it is written and opened again."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sparserx.flow.io.files import replacing
from sparserx.hdl.options import Block, HardwareOptions
from sparserx.hdl.ports import Port, RegisterMap, top_ports
from sparserx.model.design import Design
from sparserx.model.design.base import Record
from sparserx.model.design.storage import read_record, record_text
from sparserx.model.errors import CheckError, InputError
from sparserx.model.link.wire import StreamFormat
from sparserx.sim.cache import digest

if TYPE_CHECKING:
    from sparserx.hdl.plan import Plan

__all__ = [
    "DESIGN",
    "MANIFEST",
    "Build",
    "Manifest",
    "design_digest",
    "logic_digest",
    "write_folder",
]

DESIGN, MANIFEST = "design.json", "build.json"


def design_digest(text: bytes) -> str:
    """Names a design file, whatever its indentation and line ends."""
    return digest(b"".join(text.split()))


def logic_digest(verilog: bytes) -> str:
    """Names what the Verilog says, whatever its comments, indentation and line ends."""
    return digest(b" ".join(re.sub(rb"//[^\n]*|/\*(?s:.*?)\*/", b" ", verilog).split()))


class Manifest(Record):
    """What a folder's Verilog was made from, and how it looks from outside."""

    options: HardwareOptions
    """With the block and the name filled in."""
    input: StreamFormat
    output: StreamFormat
    register_map: RegisterMap | None
    multipliers: int
    fold: int | None
    """Clocks that the front end spends on a sample."""
    typical_cycles: float
    worst_case_cycles: int
    """From one frame to the next, with no stalls."""
    worst_case_latency: int
    """From a frame's last input to its last output."""
    shortest_interval: int
    """The fewest clocks between pulses that are always safe."""
    design_digest: str
    logic_digest: str
    files: tuple[str, ...] = ()
    """What the export wrote, and so may replace."""

    @property
    def name(self) -> str:
        return self.options.name or ""

    @property
    def block(self) -> Block:
        return self.options.block or "receiver"

    @property
    def ports(self) -> list[Port]:
        others = top_ports(self.input, self.output, self.options.trigger, self.register_map)
        return [Port("clk", 1, False), Port("rst", 1, False), *others]


@dataclass(frozen=True)
class Build:
    """An exported folder as it is on disk now."""

    folder: Path
    manifest: Manifest
    design: Design
    verilog: bytes

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        """Raises `CheckError` if the folder's design is not the one that made its Verilog."""
        folder = Path(folder)
        if not (folder / MANIFEST).exists() and (folder / "rtl" / MANIFEST).exists():
            folder /= "rtl"
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{folder} has no {MANIFEST}; name a folder from `sparserx verilog`")
        manifest = _read_manifest(folder)
        design = Design.load(folder / DESIGN)
        if design_digest((folder / DESIGN).read_bytes()) != manifest.design_digest:
            raise CheckError(
                f"the build is stale: {folder / DESIGN} has changed since {manifest.name}.v was "
                "made from it; run `sparserx verilog` again"
            )
        return cls(folder, manifest, design, (folder / f"{manifest.name}.v").read_bytes())

    @cached_property
    def plan(self) -> "Plan":
        from sparserx.hdl.plan import Plan

        return Plan(self.design, self.manifest.options)

    def reloadable_map(self) -> RegisterMap:
        """The register map, if this release can make the words that it takes."""
        if self.manifest.register_map is None:
            raise InputError(f"{self.folder} is not reloadable; export it with --reloadable")
        if self.plan.register_map != self.manifest.register_map:
            raise InputError(
                f"{self.folder} is from a release that lays its tables out differently; "
                "use that release, or build it anew"
            )
        return self.manifest.register_map

    @property
    def altered(self) -> bool:
        """Whether the Verilog has been edited in more than its comments."""
        return logic_digest(self.verilog) != self.manifest.logic_digest


def _read_manifest(folder: Path) -> Manifest:
    try:
        return read_record(folder / MANIFEST, Manifest)
    except InputError as error:
        fault = str(error).rpartition(";")[0] or str(error)
        raise InputError(f"{fault}; run `sparserx verilog` into an empty folder") from None


def write_folder(folder: Path, manifest: Manifest, texts: Mapping[str, str]) -> None:
    """Write the texts and the manifest in place of an earlier export, and of nothing else."""
    earlier = _read_manifest(folder).files if (folder / MANIFEST).exists() else ()
    foreign = [name for name in texts if name not in earlier and (folder / name).exists()]
    for name in foreign:
        if (folder / name).read_text(encoding="utf-8", errors="replace") != texts[name]:
            raise InputError(
                f"{folder / name} is not from an earlier export, and would be lost; "
                "move it, or name another folder"
            )
    ours = {name: text for name, text in texts.items() if name not in foreign}
    listing = record_text(manifest.replace(files=tuple(ours)))
    # The stack replaces the files only once all are written, and the manifest last.
    with ExitStack() as stack:
        for name, text in {MANIFEST: listing, **ours}.items():
            scratch = stack.enter_context(replacing(folder / name))
            scratch.write_text(text, encoding="utf-8", newline="\n")
    for path in (folder / name for name in earlier if name not in texts):
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)
