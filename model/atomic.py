"""Replaces a file in one step, so that a failure or Ctrl-C leaves the earlier one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sparserx.model.errors import InputError


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse, before any long work, a file that cannot be written or that is one of the inputs."""
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path} is a folder or a device; name a file to write")
        if any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is also an input; name another file to write")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"cannot write {path}, because {folder} is not a folder")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"there is no permission to write {path}; name another place")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch file of the same name, which replaces `path` if the block succeeds."""
    check_output(path)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".sparserx-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
