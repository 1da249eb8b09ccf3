"""Names the package's own code, for results that are kept from one run to the next."""

from functools import cache
from pathlib import Path

from sparserx import __version__, flow, hdl, model
from sparserx.sim.cache import digest

__all__ = ["code_digest"]


@cache
def code_digest() -> str:
    """It changes with any edit, which the version number does not."""
    folders = [Path(package.__path__[0]) for package in (model, hdl, flow)]
    files = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return digest(__version__, *map(Path.read_bytes, files))
