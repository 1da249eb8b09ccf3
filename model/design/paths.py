"""The files that a design was made from.

In memory their paths are absolute. In a design file they start from that file's folder, so that a
project can be moved or shared.
"""

import os
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path, PureWindowsPath
from typing import Any

__all__ = ["PATH_KEYS", "absolute", "named_files", "relative"]

PATH_KEYS = "capture.path", "capture.held_out_path", "simulate.pulse", "matrix.path", "signal.pulse"
"""The keys of a spec that name a file."""

Fields = dict[str, Any]


def _places(provenance: Fields) -> list[tuple[Fields, str]]:
    """Each section of the recorded spec that holds a path, and the path's key in it."""
    spec = provenance.get("spec")
    sections = spec if isinstance(spec, dict) else {}
    return [
        (section, key)
        for name, key in (dotted.split(".") for dotted in PATH_KEYS)
        if isinstance(section := sections.get(name), dict)
        and isinstance(section.get(key), str)
        and section[key].isprintable()
    ]


def _changed(provenance: Fields, change: Callable[[str], str]) -> Fields:
    if _places(provenance):
        provenance = provenance | {"spec": deepcopy(provenance["spec"])}
    for section, key in _places(provenance):
        section[key] = change(section[key])
    return provenance


def named_files(provenance: Fields) -> list[Path]:
    return [Path(section[key]) for section, key in _places(provenance)]


def relative(provenance: Fields, file: Path) -> Fields:
    """A provenance as it is written into `file`."""
    folder = file.resolve().parent

    def change(path: str) -> str:
        if Path(path).is_absolute():
            # A link within the project is the nearer way, and a link to the project is not.
            ways = (os.path.relpath(way, folder) for way in [path, os.path.realpath(path)])
            return min(map(Path, ways), key=lambda way: way.parts.count("..")).as_posix()
        return PureWindowsPath(path).name if PureWindowsPath(path).is_absolute() else path

    return _changed(provenance, change)


def absolute(provenance: Fields, file: Path) -> Fields:
    """A provenance that was read from `file`. A path that leads nowhere stays as it is."""

    def change(path: str) -> str:
        whole = os.path.normpath(file.resolve().parent / path)
        return whole if os.access(whole, os.F_OK) else path

    return _changed(provenance, change)
