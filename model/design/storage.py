"""The design file: versioned JSON that holds data only."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import from_json, to_json

from sparserx.model.design.base import Record
from sparserx.model.errors import InputError

__all__ = ["FORMAT", "read_record", "record_text"]

FORMAT = 2
"""The newest. Every older one still opens, and a design is saved in the oldest that holds it."""

_TABLE_AXES = 3
_SMALLEST, _LARGEST = 1e-100, 1e15
"""No count, and nothing that is measured in ADC codes, comes near these."""
_WIDER = dict.fromkeys(["matrix", "rms", "scale", "ridge"], 1e36)
"""These follow the units of a user's matrix."""
_ANY_SIZE = {"step", "zero", "sample_rate"}
"""Fields in the capture's own units."""

R = TypeVar("R", bound=Record)


def _lines(value: Any, indent: str = "") -> str:
    """JSON with a line for each field, and each array on one line."""
    if not isinstance(value, dict) or not value:
        return to_json(value, inf_nan_mode="null").decode()
    inner = indent + "  "
    fields = (f"{inner}{_lines(str(key))}: {_lines(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(fields) + f"\n{indent}}}"


def _added_in(field: FieldInfo) -> int:
    """A field that a later format added says so, and is left out while it is empty."""
    extra = field.json_schema_extra
    return cast(int, extra["format"]) if isinstance(extra, dict) else 1


def _oldest_format(record: Record) -> int:
    """That holds the record and the records in it."""
    version = 1
    for name, field in type(record).model_fields.items():
        if (value := getattr(record, name)) is not None:
            inner = _oldest_format(value) if isinstance(value, Record) else 1
            version = max(version, _added_in(field), inner)
    return version


def _fields(record: Record) -> dict[str, Any]:
    """Tables are written flat: a list for every word would make a large one ten times as slow."""
    fields: dict[str, Any] = {}
    for name, field in type(record).model_fields.items():
        value = getattr(record, name)
        if value is None and _added_in(field) > 1:
            continue
        if isinstance(value, Record):
            fields[name] = _fields(value)
        elif isinstance(value, np.ndarray) and value.ndim == _TABLE_AXES:
            fields[name] = {"shape": value.shape, "flat": value.ravel().tolist()}
        else:
            fields |= record.model_dump(include={name})
    return fields


def _with_tables(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value.keys() == {"shape", "flat"}:
        return np.reshape(value["flat"], value["shape"])
    return {key: _with_tables(item) for key, item in value.items()}


def _absurd(value: Any, largest: float = _LARGEST, where: str = "") -> Iterator[str]:
    """The fields with a number so large or small that arithmetic on it would overflow."""
    if isinstance(value, dict):
        # The rest of a provenance is only ever shown.
        for key in value.keys() & {"truth"} if where == ".provenance" else value.keys() - _ANY_SIZE:
            yield from _absurd(value[key], _WIDER.get(key, largest), f"{where}.{key}")
    elif isinstance(value, list):
        try:
            if max(map(abs, value), default=0) > largest:
                yield where[1:]
        except TypeError:  # Its items are not all numbers.
            for item in value:
                yield from _absurd(item, largest, where)
    elif isinstance(value, int | float) and value and not _SMALLEST <= abs(value) <= largest:
        yield where[1:]


def record_text(record: Record) -> str:
    """A design file's text. Floats are written exactly, so it reads back as the same record."""
    return _lines({"format": _oldest_format(record)} | _fields(record)) + "\n"


def read_record(path: Path, kind: type[R]) -> R:
    """Read a design file, or raise an `InputError` that names the file and the fault."""
    fix = "make it again with `sparserx design`"
    try:
        fields = from_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the design {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged, or is not a design file ({error}); {fix}") from None
    version = fields.pop("format", None) if isinstance(fields, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is not a design file, as it has no format number; {fix}")
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this release reads up to format {FORMAT}; "
            "upgrade sparserx"
        )
    if where := min(_absurd(fields), default=None):
        raise InputError(f"{path} is damaged ({where}: a number is far out of range); {fix}")
    try:
        return kind.model_validate(_with_tables(fields))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        fault = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path} is damaged ({where and where + ': '}{fault}); {fix}") from None
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged (an array is malformed: {error}); {fix}") from None
