"""The user's cache of tools and builds. An entry appears whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

__all__ = ["cache_root", "cached", "digest"]


def cache_root() -> Path:
    """`SPARSERX_CACHE`, or the platform's usual folder."""
    return Path(os.environ.get("SPARSERX_CACHE") or user_cache_path("sparserx")).absolute()


def digest(*contents: str | bytes) -> str:
    """A short name for everything that a build depends on."""
    parts = (part.encode() if isinstance(part, str) else part for part in contents)
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:24]


def cached(kind: str, key: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled for this key, now or in an earlier run."""
    folder = cache_root() / kind / key
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Tools record their own paths, so an entry is built in place and marked when it is whole.
    whole = folder / ".whole"
    with FileLock(folder.with_name(f"{key}.lock")):
        if not whole.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            whole.touch()
    return folder
