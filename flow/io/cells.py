"""How numbers are spelt in the cells of a table."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError

__all__ = ["DECIMAL", "Row", "looks_numeric", "number", "read_numbers", "spoilt"]

Row = tuple[int, list[str]]
"""A line's number, from 1, and its cells."""

DECIMAL = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
"""A pattern for a number with either decimal mark."""
_DRESSED = re.compile(
    r"[-+(]?\d+([.,'\s]\d{3})*([.,]\d*)?([eE][-+]?\d+)?[-)]?\s?([pnuµμmk]?[sVA]|%)?"
)
_MISSING = re.compile(
    r"(?i)|n/?a|nan|-?inf(inity)?|null|none|nil|missing|err(or)?|over\w*|[-?*.]+|[-+]?∞|#.*"
)
_QUALIFIED = re.compile(r"(?i)(?<![\w.])\d+[.,]\d+(?![\w.])|^(about|approx|ca\b|[~≈<>])")
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_NOT_GROUPED = re.compile(rf"(?m)^(?!{_GROUPED}).*[.,]")
_SMALL_WHOLE = re.compile(r"(?m)^[-+]?\d{1,3}$")
_BLOCK_CELLS = 1 << 16


def number(cell: str) -> complex | None:
    """A cell's value, with either decimal mark.

    >>> number("-1,5"), number("3-1i"), number("n/a")
    (-1.5, (3-1j), None)
    """
    cell = cell.replace(",", ".")
    # Only a complex number may have brackets: round a real one, they may mean a minus sign.
    imaginary = re.search(r"\d[ij]\)?$", cell)
    try:
        if imaginary:
            return complex(cell.replace("i", "j").replace(" ", "").replace("+-", "-"))
        return None if "_" in cell else float(cell)
    except ValueError:
        return None


def looks_numeric(cell: str) -> bool:
    """Also true of "(4.5)", "1 234" or "3 mV", whose columns must not be left out as text."""
    return number(cell) is not None or bool(_DRESSED.fullmatch(cell))


def spoilt(cell: str) -> bool:
    """Whether text stands where a number should, as "n/a" or "about 0.5" do, and is no name."""
    return bool(_MISSING.fullmatch(cell) or _QUALIFIED.search(cell))


def read_numbers(path: Path, rows: Iterable[Row], columns: list[int], delimiter: str) -> FloatArray:
    """(rows, columns) numbers. A cell that is none, or could be read in two ways, is refused."""
    blocks: list[FloatArray] = []
    marks: dict[str, tuple[int, str]] = {}
    decimals, small = False, 0
    for lines, cells in _blocks(rows, columns):
        text = "\n".join(cells)
        for mark in ".,":
            if mark in text and mark not in marks:
                at = next(i for i, cell in enumerate(cells) if mark in cell)
                marks[mark] = lines[at // len(columns)], cells[at]
        if len(marks) == 2:
            (line, cell), (_, other) = marks["."], marks[","]
            raise InputError(
                f'line {line} of {path} has "{cell[:40]}", but there are numbers such as '
                f'"{other[:40]}" too; use one decimal mark and no thousands separators'
            )
        decimals = decimals or bool(_NOT_GROUPED.search(text))
        small += 0 if decimals else len(_SMALL_WHOLE.findall(text))
        blocks.append(_converted(path, lines, text, columns))
    # A small matrix that was typed by hand may well hold 1.414 among whole numbers.
    if marks and not decimals and small > (100 if "." in marks and delimiter != ";" else 0):
        ((line, cell),) = marks.values()
        raise InputError(
            f'on line {line} of {path}, "{cell}" could hold a decimal mark or a thousands '
            "separator; save the numbers without thousands separators"
        )
    if not blocks:
        raise InputError(f"{path} holds no row of numbers")
    return np.concatenate(blocks).reshape(-1, len(columns))


def _blocks(rows: Iterable[Row], columns: list[int]) -> Iterator[tuple[list[int], list[str]]]:
    """Line numbers and their chosen cells, so many at a time that NumPy converts them quickly."""
    lines, chosen = list[int](), list[str]()
    for line, cells in rows:
        lines.append(line)
        chosen += [cells[i] for i in columns]
        if len(chosen) >= _BLOCK_CELLS:
            yield lines, chosen
            lines, chosen = [], []
    if lines:
        yield lines, chosen


def _converted(path: Path, lines: list[int], text: str, columns: list[int]) -> FloatArray:
    try:
        # Python would read 1_0 as 10.
        return np.array(text.replace(",", ".").replace("_", "?").split("\n"), float)
    except ValueError:
        cells = text.split("\n")
    values = [number(cell) for cell in cells]
    if None in values:
        at = values.index(None)
        what = f'"{cells[at][:40]}", not a plain number' if cells[at] else "empty"
        row, column = divmod(at, len(columns))
        raise InputError(
            f"line {lines[row]} of {path}: column {columns[column] + 1} is {what}; "
            "correct or remove it"
        )
    return np.array(values)
