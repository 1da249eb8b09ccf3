"""Numba's cache misses changes in other files, so compiled code may call only its own file's."""

from importlib import import_module
from pathlib import Path

import pytest
from numba.extending import is_jitted

import sparserx.model

ROOT = Path(sparserx.model.__file__).parent
COMPILED = [
    ".".join(["sparserx.model", *path.relative_to(ROOT).with_suffix("").parts])
    for path in sorted(ROOT.rglob("*.py"))
    if "from numba import" in path.read_text(encoding="utf-8")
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
