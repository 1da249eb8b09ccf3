"""Reads a spec's TOML and `--set` text into plain tables, with messages that name the cause."""

import re
import tomllib
from pathlib import Path
from typing import Any

from sparserx.model.errors import InputError

__all__ = ["Tables", "assign", "parse_setting", "parse_value", "read_toml"]

Tables = dict[str, Any]

_LARGEST_SPEC = 1 << 20
_HINTS = [
    ("[\u201c\u201d\u2018\u2019]", "replace the curly quotes with straight ones"),
    ("[\u2212\u2013]", "write a minus sign as a plain hyphen"),
    ("[\u00a0\u200b]", "replace the invisible non-breaking space with a plain one"),
    (r'"[^"]*\\', "write a Windows path in single quotes, or with forward slashes"),
    (r"=\s*-?\d+,\d", "write decimals with a point, and lists in square brackets"),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true and false in lower case"),
    (r"=\s*\d+\s*:\s*\d", "write a range as [first, last]"),
    (r"^\s*(;|//)", "start comments with #"),
    (r"^\s*\w+\s*:", "write `key = value`"),
    (r"=\s*[^\s\"'\[\d+-]", "put text in quotes"),
]


def read_toml(path: Path) -> Tables:
    if path.stat().st_size > _LARGEST_SPEC:
        raise InputError(f"{path} is not a spec; for a capture, `sparserx inspect` writes one")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text; save the spec as UTF-8, "
            "or if this is a capture, let `sparserx inspect` write a spec for it"
        ) from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().split("\n")[-1]
        hint = next((f"; {hint}" for pattern, hint in _HINTS if re.search(pattern, line)), "")
        raise InputError(
            f"{path} is not valid TOML: {error}: {line.strip()[:80]!r}{hint}"
        ) from None


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself, since shells take the quotes off strings."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise InputError(f"cannot read {setting!r}; write it as section.key=value")
    return key.strip(), parse_value(text)


def assign(tables: Tables, key: str, value: Any) -> Tables:
    """A copy with one dotted key set."""
    section, dot, rest = key.partition(".")
    if not dot:
        return tables | {key: value}
    inner = tables.get(section) or {}
    if not isinstance(inner, dict):
        raise InputError(f"cannot set {key}, because {section} is not a section")
    return tables | {section: inner | {rest: value}}
