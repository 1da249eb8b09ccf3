"""Keeps each finished measurement, so that a benchmark that was interrupted resumes."""

from functools import cache
from pathlib import Path

from joblib import Memory

from benchmarks.page import CACHE
from sparserx.flow.code_digest import code_digest
from sparserx.sim.cache import digest

_ROOT = Path(__file__).parent.parent
_BESIDE_THE_PACKAGE = (
    *("benchmarks/*.py", "examples/*.*", "requirements.txt"),
    *("constraints/*.*", "flow/export/templates/*", "sim/*.*"),
)


@cache
def results_folder() -> Path:
    """The folder for this code's results. Any edit gives a new one; delete it to measure again."""
    files = [path for pattern in _BESIDE_THE_PACKAGE for path in sorted(_ROOT.glob(pattern))]
    return CACHE / "results" / digest(code_digest(), *map(Path.read_bytes, files))


def kept(measure):
    """Decorates a function, which then runs once for each set of arguments.

    The arguments and the result must pickle. Pass names, numbers and arrays, since a path does not
    stand for its file's contents. `synth` needs none of this: it keeps its own runs.
    """
    return Memory(results_folder(), verbose=0).cache(measure)
