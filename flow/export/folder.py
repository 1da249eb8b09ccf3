"""An exported folder: its manifest, and how it is written and opened again."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self
from zipfile import ZIP_DEFLATED, ZipFile

from sparserx.flow.io.files import check_output, replacing
from sparserx.flow.io.written import Written, text_checksum
from sparserx.hdl.options import Block, HardwareOptions
from sparserx.hdl.ports import Port, RegisterMap, Widths, top_ports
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
    "FolderUpdate",
    "Manifest",
    "design_digest",
    "design_text",
    "logic_digest",
]

DESIGN, MANIFEST = "design.json", "build.json"
_EXPORT_SECONDS = 0.5
"""An export writes all its files within this time."""
_PATH = re.compile(rb'"(path|held_out_path|pulse)":"(?:[^"\\]|\\.)*"')


def design_digest(text: bytes) -> str:
    """Names a design file, whatever its indentation, its line ends and where its sources lie."""
    return digest(_PATH.sub(b"", b"".join(text.split())))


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

    def names_design(self, text: bytes) -> bool:
        """Whether the Verilog was made from this design file."""
        # Release 0.1.0 took the paths in too.
        return self.design_digest in (design_digest(text), digest(b"".join(text.split())))

    @property
    def name(self) -> str:
        return self.options.name or ""

    @property
    def block(self) -> Block:
        return self.options.block or "receiver"

    @property
    def widths(self) -> Widths:
        return Widths.of(self.input, self.output, self.options)

    @property
    def ports(self) -> list[Port]:
        others = top_ports(self.widths, self.options, self.register_map)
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
        if not manifest.names_design((folder / DESIGN).read_bytes()):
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
    def files(self) -> list[Path]:
        """The export's own, and those that its design was made from."""
        names = MANIFEST, *self.manifest.files
        return [*(self.folder / name for name in names), *self.design.files]

    @property
    def written(self) -> Written:
        return Written(self.folder)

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


def design_text(design: Design, folder: Path) -> str:
    """The folder's design file. One that the design was loaded from is an input, and stays."""
    path = folder / DESIGN
    if design.file == path.resolve() and path.is_file() and Design.load(path) == design:
        return _text(path)
    return design.text(path)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _edited(folder: Path, name: str, earlier: Manifest) -> bool:
    """Whether the user has changed a file of the earlier export."""
    path, written = folder / name, Written(folder)
    if written.checksum(path):
        return written.edited(path)
    # Release 0.1.0 kept no checksums, so this goes by what it did keep. Constraints are there to
    # be edited, and are taken to have been.
    return (
        name.startswith("constraints/")
        or (name == DESIGN and not earlier.names_design(path.read_bytes()))
        or (name == f"{earlier.name}.v" and logic_digest(path.read_bytes()) != earlier.logic_digest)
        or path.stat().st_mtime > (folder / MANIFEST).stat().st_mtime + _EXPORT_SECONDS
    )


class FolderUpdate:
    """What a new export changes in a folder. Making one writes nothing, and refuses any loss.

    A file that the user has edited stays as it is, if the export has no news for it.
    """

    def __init__(
        self, folder: Path, manifest: Manifest, texts: Mapping[str, str], inputs: Sequence[Path]
    ) -> None:
        self._folder, self._written = folder, Written(folder)
        earlier = _read_manifest(folder) if (folder / MANIFEST).exists() else None
        listed = {name for name in (earlier.files if earlier else ()) if (folder / name).is_file()}
        edited = {name for name in listed if earlier and _edited(folder, name, earlier)}
        present = {name for name in texts if (folder / name).is_file()}
        same = {name for name in present if _text(folder / name) == texts[name]}
        # The manifest vouches for these two, so they must be the export's own.
        kept = {
            name
            for name in (edited & present) - {DESIGN, f"{manifest.name}.v"}
            if self._written.checksum(folder / name) == text_checksum(texts[name])
            or texts[name] in _text(folder / name)
        }
        self._changed = {name: text for name, text in texts.items() if name not in same | kept}
        if lost := sorted((present - same - kept) - (listed - edited)):
            why = "has been edited" if lost[0] in edited else "is not from an earlier export"
            more = f" (as would {', '.join(lost[1:])})" if lost[1:] else ""
            raise InputError(
                f"{folder / lost[0]} {why}, and would be lost{more}; "
                "move it, or name another folder"
            )
        inside = {n for n in listed if (folder / n).resolve().is_relative_to(folder.resolve())}
        self._removed = sorted(inside - edited - texts.keys())
        going = listed & {*self._changed, *self._removed}
        self._unsure = sorted(name for name in going if not self._written.checksum(folder / name))
        for name in MANIFEST, *self._changed, *self._removed:
            check_output(folder / name, *inputs)
        users = (present - listed) | (edited & {DESIGN})
        self._ours = {name: text for name, text in texts.items() if name not in users}
        self._manifest = manifest.replace(files=tuple(self._ours))

    def apply(self) -> None:
        folder = self._folder
        if self._unsure:
            # Nothing proves that these hold no edits.
            backups = (folder / f"replaced-{number}.zip" for number in count(1))
            backup = next(path for path in backups if not path.exists())
            with replacing(backup) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
                for name in self._unsure:
                    archive.writestr(name, (folder / name).read_bytes())
        # The stack replaces the files only once all are written, and the manifest last.
        with ExitStack() as stack:
            for name, text in {MANIFEST: record_text(self._manifest), **self._changed}.items():
                scratch = stack.enter_context(replacing(folder / name))
                scratch.write_text(text, encoding="utf-8", newline="\n")
        for name in self._removed:
            (folder / name).unlink()
        self._written.note({folder / n: text_checksum(text) for n, text in self._ours.items()})
