"""Tables of numbers, as instruments and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError

__all__ = ["Table", "even_step", "read_table"]

_SECONDS = {"s": 1, "sec": 1, "second": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}
_SECONDS |= {"μs": 1e-6, "ns": 1e-9, "ps": 1e-12}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|#+$)")
"""A spreadsheet's errors start with the same mark."""
_TIME = re.compile(r"\btime|^t\b|\bseconds?\b")
_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    values: FloatArray
    """Without titles, headings, or columns of labels, remarks, row numbers or times."""
    time_axis: int | None
    sample_rate: float | None
    notes: dict[str, str]


def read_table(path: Path) -> Table:
    # Numbers are ASCII, so a heading in another encoding does no harm.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (it may be UTF-16); save it as CSV UTF-8")
    lines = text.replace("\N{MINUS SIGN}", "-").splitlines()
    delimiter = _delimiter(lines)
    numbers = _Numbers(path, lines, delimiter)
    headings: list[list[str]] = []
    rows: list[FloatArray] = []
    for line, cells in _rows(lines, delimiter):
        if not rows and numbers.is_heading(cells):
            headings.append(cells)
            continue
        rows.append(numbers.row(line, cells))
        if len(rows[-1]) != len(rows[0]):
            raise InputError(
                f"line {line} of {path} has {len(rows[-1])} values, where the first row has "
                f"{len(rows[0])}; every row needs the same number"
            )
    if not rows:
        raise InputError(f"{path} holds no row of numbers")
    # A column's name and its unit may be on separate rows.
    full = [cells[numbers.columns] for cells in headings if len(cells) == numbers.width]
    names = [" ".join(column).lower() for column in zip(*full, strict=True)]
    table = _without_counters(np.array(rows), names, headed=bool(headings))
    if len(rows[0]) < numbers.width:
        table.notes["text columns"] = "left out"
    return table


def even_step(values: FloatArray) -> float | None:
    """The step of a rising, evenly spaced row of times, allowing for their rounding."""
    if values.ndim != 1 or len(values) < 4 or np.iscomplexobj(values):
        return None
    step = (float(values[-1]) - float(values[0])) / (len(values) - 1)
    return step if step > 0 and abs(np.diff(values) - step).max() < 0.3 * step else None


def _delimiter(lines: list[str]) -> str:
    """The separator of the last rows, which titles cannot mislead."""
    last = [line for line in lines[-200:] if re.search(r"\d", line) and line[0] != "#"][-20:]
    bare = [re.sub(r'"[^"]*"', "0", line).strip() for line in last]
    for mark in ";\t|,":
        if sum(mark in line for line in bare) > len(bare) / 2:
            # One column with decimal commas gives itself away: no number starts with a spare 0.
            lone = all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", line) for line in bare)
            decimal = mark == "," and lone and re.search(r"(?m)^-0,|,0\d", "\n".join(lines))
            return ";" if decimal else mark
    return " " if sum(" " in line for line in bare) > len(bare) / 2 else ";"


def _rows(lines: list[str], delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and not _COMMENT.match(cells[0]):
            yield reader.line_num, cells


class _Numbers:
    """How one file spells its numbers, judged from its last rows."""

    def __init__(self, path: Path, lines: list[str], delimiter: str) -> None:
        self.path = path
        longest = max(map(len, lines), default=1) + 1
        rows = [cells for _, cells in _rows(lines[-max(200_000 // longest, 20) :], delimiter)]
        rows = [cells for cells in rows if self._numbers(cells) > len(cells) / 2 - 0.5]
        rows = rows[len(rows) // 4 :]
        self.width = int(np.median([len(cells) for cells in rows] or [0]))
        numeric = [i for i in range(self.width) if any(self._numbers(c[i : i + 1]) for c in rows)]
        first, last = (numeric[0], numeric[-1] + 1) if numeric else (0, self.width)
        self.columns = slice(first, last if last < self.width else None)
        """Those between any labels and any remarks."""
        values = [cell.strip() for cells in rows for cell in cells[self.columns]]
        marked = [cell for cell in values if re.search(r"\d[.,]\d", cell)]
        self.commas = any("," in cell for cell in marked)
        if marked and all(map(_GROUPED.fullmatch, marked)) and (self.commas or delimiter == ";"):
            whole = [cell for cell in values if re.fullmatch(r"[-+]?\d{1,3}", cell)]
            if whole:
                raise InputError(
                    f'in {path}, "{marked[0]}" could hold a decimal mark or a thousands '
                    "separator; save the numbers without thousands separators"
                )

    def is_heading(self, cells: list[str]) -> bool:
        """A row of data with one bad cell is not a heading, and must not be dropped as one."""
        inner = cells[self.columns]
        texts = len(inner) - self._numbers(inner)
        if 2 * texts >= len(inner) + self._numbers(inner[:1]):
            return True
        counted = [cell.strip() for cell in cells[1:]]
        numbered = any(counted == [str(i + n) for i in range(len(counted))] for n in (0, 1, 2))
        if texts:
            return numbered or len(cells) != self.width
        return numbered and len(cells) > 8

    def row(self, line: int, cells: list[str]) -> FloatArray:
        cells = cells[self.columns]
        if self.commas:
            if mixed := next((cell for cell in cells if "." in cell), None):
                raise InputError(
                    f'line {line} of {self.path} has "{mixed}" among numbers with commas; use one '
                    "decimal mark and no thousands separators"
                )
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            return np.array(cells, float)
        except ValueError:
            values = [_number(cell) for cell in cells]
        if None in values:
            column = values.index(None)
            what = f'"{cells[column][:40]}", not a number' if cells[column].strip() else "empty"
            raise InputError(
                f"line {line} of {self.path}: column {column + self.columns.start + 1} is {what}; "
                "correct or remove it"
            )
        return np.array(values)

    @staticmethod
    def _numbers(cells: list[str]) -> int:
        return sum(_number(cell.replace(",", ".")) is not None for cell in cells)


def _number(cell: str) -> complex | None:
    # Only a complex number may have brackets: round a real one, they may mean a minus sign.
    imaginary = re.search(r"\d[ij]\)?\s*$", cell)
    try:
        return complex(cell.replace("i", "j")) if imaginary else float(cell)
    except ValueError:
        return None


def _without_counters(values: FloatArray, names: list[str], headed: bool) -> Table:
    """Drop a column that counts the rows or gives their times."""
    timed = [i for i, name in enumerate(names) if _TIME.search(name)]
    named = len(timed) == 1
    column = timed[0] if named else 0
    step, rest = even_step(values[:, column].real), np.delete(values, column, axis=1)
    name, key = names[column] if names else "", f"column {column + 1}"
    if not rest.size or (not named and (step is None or (step.is_integer() and not headed))):
        return Table(values, None, None, {})
    if step is None or (step.is_integer() and not named and "sample" not in name):
        return Table(rest, None, None, {key: "numbers or time stamps of the rows, left out"})
    unit = next((word for word in re.findall(r"[^\W\d_]+", name) if word in _SECONDS), None)
    rate = float(f"{1 / (step * _SECONDS[unit]):.7g}") if unit else None
    return Table(rest, 0, rate, {key: "times, so each of the others is a trace"})
