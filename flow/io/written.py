"""What the commands have written into a build's folder, so that a user's edits are recognised."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sparserx.flow.io.files import check_output, replacing, write_text
from sparserx.model.errors import InputError

__all__ = ["Written", "text_checksum"]

_RECORD = ".written.json"


def text_checksum(text: str) -> str:
    return hashlib.sha256(text.encode().replace(b"\r", b"")).hexdigest()


def _checksum(path: Path) -> str:
    """Carriage returns are left out, as version control may add them."""
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block.replace(b"\r", b""))
    return total.hexdigest()


class Written:
    """A checksum of each file, as it was written. They are kept in `folder/.written.json`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path.resolve(), self._folder.resolve())).as_posix()

    def _checksums(self) -> dict[str, str]:
        try:
            return dict(json.loads((self._folder / _RECORD).read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}

    def checksum(self, path: Path) -> str | None:
        """Of the file as it was written, if there is a record of it."""
        return self._checksums().get(self._name(path))

    def edited(self, path: Path) -> bool:
        """Whether a file that is on record has changed since."""
        return path.is_file() and self.checksum(path) not in (None, _checksum(path))

    def check(self, path: Path, *inputs: Path) -> None:
        """Like `check_output`, and also refuse a file that has been edited."""
        check_output(path, *inputs)
        if self.edited(path):
            raise InputError(
                f"{path} has changed since this command wrote it, and any edits would be lost; "
                "move or delete it, and run this again"
            )

    def note(self, checksums: Mapping[Path, str]) -> None:
        """Record these files, and forget those that have gone."""
        every = self._checksums() | {self._name(path): value for path, value in checksums.items()}
        kept = {name: every[name] for name in sorted(every) if (self._folder / name).exists()}
        write_text(self._folder / _RECORD, json.dumps(kept, indent=2) + "\n")

    @contextmanager
    def replacing(self, path: Path, *inputs: Path) -> Iterator[Path]:
        """Like `replacing`, for a file that is checked first and recorded afterwards."""
        self.check(path, *inputs)
        with replacing(path) as scratch:
            yield scratch
        self.note({path: _checksum(path)})

    def write_text(self, path: Path, text: str) -> None:
        with self.replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="\n")
