"""Numba's cache heals. It misses changes in other files, so compiled code calls only its own."""

import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
from numba.extending import is_jitted

import sparserx.model

ROOT = Path(sparserx.model.__file__).parent
COMPILED = [
    ".".join(["sparserx.model", *path.relative_to(ROOT).with_suffix("").parts])
    for path in sorted(ROOT.rglob("*.py"))
    if "compiled import njit" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", COMPILED)
def test_compiled_functions_call_only_their_own_file(name):
    names = vars(import_module(name))
    functions = [each.py_func for each in names.values() if is_jitted(each)]
    assert functions
    for function in functions:
        if function.__module__ == name:
            called = [names[n] for n in function.__code__.co_names if is_jitted(names.get(n))]
            assert {each.py_func.__module__ for each in called} <= {name}, function.__name__


def test_no_file_takes_numbas_own_decorator():
    texts = {path.name: path.read_text(encoding="utf-8") for path in ROOT.rglob("*.py")}
    pattern = r"from numba import .*\b(n?jit|vectorize|guvectorize)|numba\.n?jit"
    assert [name for name, text in texts.items() if re.search(pattern, text)] == ["compiled.py"]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Gives a cached function as a new process would see it, with this imported constant."""
    source = "from sparserx.model.compiled import njit\nfrom constant import STEP\n"
    source += "@njit(cache=True)\ndef add(x):\n    return x + STEP\n"
    (tmp_path / "adding.py").write_text(source)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def fresh(step=1):
        monkeypatch.setitem(sys.modules, "constant", SimpleNamespace(STEP=step))
        module = ModuleType("adding")
        monkeypatch.setitem(sys.modules, "adding", module)
        exec(compile(source, tmp_path / "adding.py", "exec"), vars(module))
        return module.add

    return fresh


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_an_empty_or_cut_file_is_made_again(load, tmp_path, ending, kept):
    assert load()(1) == 2
    (path,) = tmp_path.rglob(f"*.{ending}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert load()(1) == 2
    healed = load()
    assert (healed(1), sum(healed.stats.cache_hits.values())) == (2, 1)


def test_a_change_to_an_imported_constant_is_noticed(load):
    assert [load(step)(1) for step in (1, 5)] == [2, 6]
