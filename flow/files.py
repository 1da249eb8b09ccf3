"""Atomic output: a failure or Ctrl-C leaves earlier results whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

__all__ = ["replacing"]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch file of the same name, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".sparserx-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)
