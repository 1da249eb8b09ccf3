"""Turns validation errors into one message that names the key and the fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sparserx.model.errors import InputError


@contextmanager
def explained(valid: Iterable[str]) -> Iterator[None]:
    """Turn a failed validation into an `InputError`. `valid` are the keys to suggest."""
    try:
        yield
    except ValidationError as error:
        raise InputError(explain(error, list(valid))) from None


def unknown_key(key: str, valid: Iterable[str]) -> str:
    """Name the nearest valid key. One that is spelt right but misplaced comes first."""
    keys = list(valid)
    section, _, name = key.lower().rpartition(".")
    siblings = {k.rpartition(".")[2]: k for k in keys if k.rpartition(".")[0] == section}
    nearest = (
        [siblings[k] for k in siblings if k == name]
        or [k for k in keys if k.rpartition(".")[2] == name]
        or [siblings[k] for k in get_close_matches(name, siblings, 1, cutoff=0.5)]
        or get_close_matches(key.lower(), keys, 1, cutoff=0)
    )
    return f"unknown key {key!r}; did you mean {' or '.join(nearest)}?"


def _faults(error: ValidationError) -> Iterator[ErrorDetails]:
    """A section that explains its own faults is looked into, so that keys get their full names."""
    for fault in error.errors():
        inner = getattr(fault.get("ctx", {}).get("error"), "__context__", None)
        if isinstance(inner, ValidationError):
            yield from (each | {"loc": fault["loc"] + each["loc"]} for each in _faults(inner))
        else:
            yield fault


def explain(error: ValidationError, valid: list[str]) -> str:
    """The first fault. An unknown key goes first, since it often explains a missing one."""
    faults = sorted(_faults(error), key=lambda fault: fault["type"] != "extra_forbidden")
    first = faults[0]
    where = first["loc"][:2]
    key = ".".join(map(str, where))
    if first["type"] == "extra_forbidden":
        return unknown_key(key, valid)
    if first["type"] == "missing" and len(first["loc"]) <= 2:
        return f"{key} is missing"
    if first["type"] == "model_type":
        return f"{key} is a section; write [{key}] on a line of its own, with its keys below"
    if first["type"] == "value_error":
        return f"{key and key + ': '}{first['msg'].removeprefix('Value error, ')}"
    # A key that takes a number or a word has one fault for each.
    wants = (fault["msg"] for fault in faults if fault["loc"][:2] == where)
    choices = dict.fromkeys(
        want.removeprefix("Input should be ").split(", unable")[0] for want in wants
    )
    if first["msg"].startswith("Input should be "):
        return f"{key} is {first['input']!r}, but should be {', or '.join(choices)}"
    return f"{key} is {first['input']!r}: {first['msg'].lower()}"
