"""The words that make a reloadable build run another design."""

from dataclasses import dataclass
from pathlib import Path

from sparserx.flow.export.documents import render
from sparserx.flow.export.folder import DESIGN, MANIFEST, Build
from sparserx.flow.io.files import check_output, write_text
from sparserx.hdl.options import module_name
from sparserx.model.design import Design
from sparserx.model.errors import InputError

__all__ = ["Tables", "regions_for", "tables"]


@dataclass(frozen=True)
class Tables:
    header: Path
    name: str
    """The C constant to pass to `<build>_load`."""
    words: int


def regions_for(build: Build, design: Design) -> dict[str, list[int]]:
    """Each region's 32-bit words. A design that does not fit is refused by name."""
    from sparserx.hdl.plan import Plan

    if build.manifest.register_map is None:
        raise InputError(f"{build.folder} is not reloadable; export it with --reloadable")
    plan = Plan(build.design, build.manifest.options)
    if plan.register_map != build.manifest.register_map:
        raise InputError(
            f"{build.folder} is from a release that lays its tables out differently; "
            "use that release, or build it anew"
        )
    return plan.regions(design)


def tables(design: Design, folder: Path | str, header: Path | str) -> Tables:
    """Write a C header of the words that make the build in `folder` run `design`."""
    build, header = Build.open(folder), Path(header)
    check_output(
        header, *(build.folder / name for name in [MANIFEST, DESIGN, *build.manifest.files])
    )
    regions, name = regions_for(build, design), module_name(header.stem.removesuffix("_tables"))
    write_text(header, render("tables.h", build=build.manifest, name=name, regions=regions))
    return Tables(header, f"{name}_tables", sum(map(len, regions.values())))
