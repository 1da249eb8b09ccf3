"""Results as plain data for JSON, and as short text for people."""

import dataclasses
import math
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

_WORD_START = r"(?<![^\s('\"=])"
_CAPITALS = {"adc": "ADC", "db": "dB", "hz": "Hz", "mhz": "MHz"} | {
    f"{unit}s": f"{unit.upper()}s" for unit in ["lut", "dsp", "bram"]
}


def plain(value: Any) -> Any:
    """Records, arrays and paths as dicts, lists and strings. NaN and infinity become None.

    A dataclass field with `repr=False`, such as a bulky array, is left out.
    """
    if dataclasses.is_dataclass(value):
        shown = (field.name for field in dataclasses.fields(value) if field.repr)
        return {name: plain(getattr(value, name)) for name in shown}
    if hasattr(value, "model_dump"):
        return plain(value.model_dump())
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, PathLike | complex):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def readable(value: Any) -> str:
    """A plain value as a table's cell."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float) and abs(value) >= 9999.5:
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list):
        return ", ".join(map(readable, value))
    return "" if value is None else str(value)


def label(key: str) -> str:
    """A field's name as a heading. A spec's key stays as it is typed."""
    if "." in key:
        return key
    return " ".join(_CAPITALS.get(word, word) for word in key.split("_"))


def columns(rows: list[dict[str, Any]]) -> list[str]:
    """The names that have a value in some row, in the rows' own order."""
    names = dict.fromkeys(name for row in rows for name in row)
    return [name for name in names if any(row.get(name) is not None for row in rows)]


def from_folder(value: Any, folder: Path) -> Any:
    """A plain value for a file in `folder`: each absolute path in its text starts from there.

    >>> from_folder(["see /a/b/rtl/x.log", "/a/scan.npy is 1/2"], Path("/a/b"))
    ['see rtl/x.log', '../scan.npy is 1/2']
    """
    if isinstance(value, dict):
        return {key: from_folder(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [from_folder(item, folder) for item in value]
    if not isinstance(value, str) or "/" not in value:
        return value
    for start in folder.absolute(), folder.resolve():
        for up, place in enumerate([start, *start.parents][:-1]):
            value = re.sub(_WORD_START + re.escape(f"{place}/"), "../" * up, value)
    # What is left shares only the root. Other text may start with a slash too, as in HDF5.
    root = "../" * len(folder.resolve().parents)
    return re.sub(
        _WORD_START + r"/(\w+)(?=/)", lambda m: root + m[1] if Path(m[0]).is_dir() else m[0], value
    )
