"""What a sweep keeps in its folder, so that the same call resumes it."""

import json
import os
from importlib.metadata import version
from pathlib import Path

from sparserx.flow.io.files import write_text
from sparserx.flow.spec import Spec
from sparserx.flow.sweep.points import Point
from sparserx.flow.sweep.table import Row
from sparserx.flow.synth.targets import TARGETS
from sparserx.flow.synth.tools import tool_versions
from sparserx.model.design import Design
from sparserx.model.progress import Progress
from sparserx.sim.cache import digest

_LIBRARIES = "numpy", "scipy", "numba", "torch", "amaranth"


class Store:
    """Each file is named by all that it depends on. A damaged one is as good as missing."""

    def __init__(self, folder: Path, frames: int, target: str | None, progress: Progress) -> None:
        self._folder, self._progress = folder, progress
        self._libraries = list(map(version, _LIBRARIES))
        self._scoring = frames, target, target and tool_versions(TARGETS[target])

    def _file(self, kind: str, point: Point, spec: Spec, *more: object) -> Path:
        # A design names its sources from its own folder, so the project may move as a whole.
        sources = [os.path.relpath(path, self._folder.resolve()) for path in spec.files]
        return self._folder / kind / f"{point.key(spec, sources, self._libraries, *more)}.json"

    def training_file(self, point: Point) -> Path:
        """Points that share their training share this."""
        return self._file("trained", point, point.training)

    def _row_file(self, point: Point) -> Path:
        return self._file("points", point, point.spec, self._scoring)

    def _checksum(self, row: Row) -> str:
        return digest(json.dumps(row), (self._folder / row["design"]).read_bytes())

    def row(self, point: Point) -> Row | None:
        """A finished point's, if it and its design are as they were saved."""
        if not (path := self._row_file(point)).exists():
            return None
        try:
            row = dict(json.loads(path.read_bytes()))
            if row.pop("checksum") == self._checksum(row):
                return row
        except (OSError, KeyError, TypeError, ValueError, RecursionError):
            pass
        self._progress(f"Running a point again, as {path.name} or its design is damaged", 1, 1)
        return None

    def keep(self, point: Point, design: Design, row: Row) -> Row:
        """Save a finished point, and give its row with the design's file added."""
        design.save(path := self._file("designs", point, point.spec))
        row = row | {"design": path.relative_to(self._folder).as_posix()}
        write_text(self._row_file(point), json.dumps(row | {"checksum": self._checksum(row)}))
        return row
