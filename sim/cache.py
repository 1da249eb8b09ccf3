"""The user's cache of tools and builds. An entry is whole, or else it is made again."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from sparserx.model.atomic import check_space, watching_space

__all__ = ["cache_root", "cached", "digest"]

_LISTING = ".whole"


def cache_root() -> Path:
    """`SPARSERX_CACHE`, or the platform's usual folder."""
    return Path(os.environ.get("SPARSERX_CACHE") or user_cache_path("sparserx")).absolute()


def digest(*contents: str | bytes) -> str:
    """A short name for everything that a build depends on."""
    parts = (part.encode() if isinstance(part, str) else part for part in contents)
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:24]


def cached(
    kind: str,
    key: str,
    make: Callable[[Path], object],
    *,
    works: Callable[[Path], object] | None = None,
) -> Path:
    """The folder that `make` filled for this key, now or in an earlier run.

    It is made again if any of its files has changed. An entry too large to read on each use gives
    a test of whether it `works` instead, and then only the files' sizes are compared.
    """
    folder = cache_root() / kind / key
    folder.parent.mkdir(parents=True, exist_ok=True)
    describe = _size if works else _checksum
    # Tools record their own paths, so an entry is built in place and listed when it is whole.
    with watching_space(folder.parent, cache_root()), FileLock(folder.with_name(f"{key}.lock")):
        if not _whole(folder, describe) or (works and not works(folder)):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            # A tool that ran out of space may have said nothing.
            check_space(folder)
            listing = {
                path.relative_to(folder).as_posix(): describe(path)
                for path in folder.rglob("*")
                if path.is_file() and path.suffix != ".pyc"
            }
            (folder / _LISTING).write_text(json.dumps([str(folder), listing]), encoding="utf-8")
    return folder


def _size(path: Path) -> list[int]:
    return [path.stat().st_size, os.access(path, os.X_OK)]


def _checksum(path: Path) -> list[int]:
    return [*_size(path), zlib.crc32(path.read_bytes())]


def _whole(folder: Path, describe: Callable[[Path], list[int]]) -> bool:
    try:
        text = (folder / _LISTING).read_bytes()
        # Release 0.1.0 listed nothing. Its downloads are kept for as long as they work.
        if not text and describe is _size:
            return True
        place, listing = json.loads(text)
        return place == str(folder) and all(describe(folder / n) == d for n, d in listing.items())
    except (OSError, ValueError):
        return False
