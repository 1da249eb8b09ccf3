"""The layout of a text table, worked out once for captures, matrices and dumps.

Instruments put anything above and beside their data, but the end of a file is only data. So the
last rows show the separator and which columns hold values, and the first row like them starts
the body.
"""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from sparserx.flow.io.cells import DECIMAL, Row, looks_numeric, number, spoilt
from sparserx.flow.io.timing import SECONDS, ramp
from sparserx.model.errors import InputError

__all__ = ["Sheet", "read_sheet", "read_text"]

IsValue = Callable[[str], bool]

_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?]|#+(?:[,;\t]|$))|%|//|```)")
"""A spreadsheet's errors start with a comment's mark."""
_UNITS = {*SECONDS, "v", "mv", "uv", "μv", "volt", "volts", "counts", "lsb", "sequence", "-"}
_TAIL_ROWS, _TAIL_CHARACTERS = 200, 200_000
_SETTING_ROWS = 200


@dataclass(frozen=True)
class Sheet:
    path: Path
    lines: list[str]
    delimiter: str
    above: list[list[str]]
    """The cells of the titles, settings, comments and headings before the body."""
    body: range
    """Its lines, counted from 0."""
    columns: list[int]
    """Those that hold values."""
    width: int
    """The cells in a row, with any labels and remarks."""

    def rows(self) -> Iterator[Row]:
        """The body, without blank lines, comments or repeats of the heading."""
        least, repeated = self.columns[-1] + 1, self.above[-2:]
        for at in self.body:
            cells = _cells(self.lines[at], self.delimiter)
            if not cells or cells in repeated or _COMMENT.match(self.lines[at]):
                continue
            if len(cells) < least or any(map(looks_numeric, cells[self.width :][:1])):
                raise InputError(
                    f"line {at + 1} of {self.path} has {len(cells)} values, where the other rows "
                    f"have {self.width}; every row needs the same number"
                )
            yield at + 1, cells

    def with_heading(self) -> "Sheet":
        """The same table, with its first row of values taken as a heading."""
        line, cells = next(self.rows())
        return replace(self, above=[*self.above, cells], body=range(line, self.body.stop))

    def names(self) -> list[str] | None:
        """The heading of each column of values, with its unit if that has a row of its own."""
        rows = [self._under_columns(cells) for cells in self.above[-2:]]
        if not rows or not rows[-1]:
            return None
        last = rows[-1]
        units = sum(cell.lower() in _UNITS or cell[:1] in ("(", "[") for cell in last)
        if 2 * units >= sum(map(bool, last)) and len(rows) == 2 and rows[0]:
            return [" ".join(pair).strip() for pair in zip(*rows, strict=True)]
        return last

    def _under_columns(self, cells: list[str]) -> list[str] | None:
        # R writes no heading over the names of the rows.
        if len(cells) == self.width - 1 == self.columns[-1] > 2:
            cells = ["", *cells]
        if len(cells) <= self.columns[-1] or any(cell.endswith((":", "=")) for cell in cells[:2]):
            return None
        chosen = [cells[i] for i in self.columns]
        numbers = [cell for cell in chosen if number(cell) is not None]
        is_setting = len(cells) == 2 and numbers and numbers[-1] not in ("0", "1", "2", "3", "4")
        return None if is_setting else chosen

    def settings(self) -> list[str]:
        """The text above and beside the values, a row at a time, with tabs between cells."""
        values = set(self.columns)
        beside = [
            [cell for i, cell in enumerate(cells) if i not in values]
            for _, cells in islice(self.rows(), _SETTING_ROWS)
        ]
        rows = [*self.above[-_SETTING_ROWS:], *beside]
        # Some write a row of names, with their values beneath.
        stacked = [
            [name, value]
            for upper, lower in zip(self.above[-3:], self.above[-3:][1:], strict=False)
            for name, value in zip(upper, lower, strict=False)
            if looks_numeric(value) and not any(map(looks_numeric, upper))
        ]
        return ["\t".join(filter(None, cells)) for cells in rows + stacked if any(cells)]


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        text = path.read_text(encoding=encoding or "utf-8")
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text; save it as UTF-8, or for a capture set "
            'encoding, such as "cp1252" for Windows in Western Europe or "UTF-16"'
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"line {line} of {path} holds a NUL byte, so the file is binary or UTF-16; "
            "save it as UTF-8 text"
        )
    return text.removeprefix("\ufeff")


def read_sheet(path: Path, is_value: IsValue = looks_numeric, encoding: str | None = None) -> Sheet:
    """Find the body of a table whose cells of data pass `is_value`.

    For example, `[cells for line, cells in read_sheet(Path("scope.csv")).rows()]`.
    """
    # Full-width digits and brackets, and no-break spaces, become the plain ones.
    text = unicodedata.normalize("NFKC", read_text(path, encoding))
    lines = text.replace("\N{MINUS SIGN}", "-").split("\n")
    delimiter = _delimiter(lines, is_value)
    tail = [_cells(line, delimiter) for line in _tail(lines)]
    columns, width = _value_columns(tail, is_value)
    if not columns:
        raise InputError(f"{path} holds no row of numbers")
    # Where the body's first column is blank or holds dates, a word there names a setting.
    firsts = [cells[0] for cells in tail[-3:] if len(cells) > 1]
    margin = columns[0] == 1 and all(re.match(r"$|\d+[-/.:]\d", cell) for cell in firsts)
    start, above = _start(lines, delimiter, columns, is_value, margin)
    stop = _stop(lines, delimiter, is_value)
    if start >= stop:
        raise InputError(f"{path} holds no row of numbers")
    return Sheet(path, lines, delimiter, above, range(start, stop), columns, width)


def _cells(line: str, delimiter: str) -> list[str]:
    """Each line is split alone, so that a stray quote cannot swallow the rows below."""
    if delimiter == " ":
        line = re.sub(r"(?<=[^\W\d]) (?=[(\[])", "", " ".join(line.split()))
    if '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f'the line "{line[:40]}" is no row of a table: {error}') from None
    else:
        cells = line.split(delimiter)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _tail(lines: list[str]) -> list[str]:
    """The last lines that hold anything, in order."""
    tail, size = list[str](), 0
    for line in reversed(lines):
        if line.strip(' \t,;|"') and not _COMMENT.match(line):
            tail.append(line)
            size += len(line)
            if len(tail) >= _TAIL_ROWS or (size > _TAIL_CHARACTERS and len(tail) > 4):
                break
    return tail[::-1]


def _delimiter(lines: list[str], is_value: IsValue) -> str:
    """The separator that leaves the most digits in cells of values."""
    last = [re.sub(r'"[^"]*"', "0", line) for line in _tail(lines) if re.search(r"\d", line)]
    last = [line[:2000].strip(" ") for line in last[len(last) // 2 :][-20:]]
    marks = [mark for mark in ";\t|," if 2 * sum(mark in line for line in last) > len(last)]
    spaced = [line.split() for line in last]
    if 2 * sum(len(cells) > 1 for cells in spaced) > len(last) and (
        not marks or all(all(map(is_value, cells)) for cells in spaced)
    ):
        marks.append(" ")

    def digits(mark: str) -> int:
        cells = (cell for line in last for cell in _cells(line.replace('"', ""), mark))
        return sum(sum(map(str.isdigit, cell)) for cell in cells if is_value(cell))

    mark = max(marks, key=digits, default=";")
    # One column with decimal commas gives itself away: no number starts with a spare 0.
    if mark == "," and is_value("0,5") and all(re.fullmatch(DECIMAL, line) for line in last):
        spare_zero = re.compile(r"-0,\d|-?\d+,0\d")
        return ";" if any(map(spare_zero.match, lines)) else mark
    return mark


def _value_columns(tail: list[list[str]], is_value: IsValue) -> tuple[list[int], int]:
    """The columns that hold values in a good share of the last rows, and those rows' width."""
    rows = [cells for cells in tail if any(map(is_value, cells))]
    rows = rows[len(rows) // 2 if len(rows) > 8 else 0 :]
    if not rows:
        return [], 0
    widths = Counter(len(cells) for cells in rows[len(rows) // 3 :])
    width = max(widths, key=lambda size: (widths[size], size))
    rows = [cells for cells in rows if len(cells) == width]
    # A column of labels may hold a number or two, and one of samples may be mostly spoilt.
    shares = [sum(is_value(cells[i]) for cells in rows) / len(rows) for i in range(width)]
    return [
        i
        for i, share in enumerate(shares)
        if share >= 0.5 or (share and all(is_value(r[i]) or spoilt(r[i] or "x") for r in rows))
    ], width


def _start(
    lines: list[str], delimiter: str, columns: list[int], is_value: IsValue, margin: bool
) -> tuple[int, list[list[str]]]:
    """The body's first line, and the rows above it."""
    above: list[list[str]] = []
    damaged: list[int] = []
    for at, line in enumerate(lines):
        comment = _COMMENT.match(line)
        cells = _cells(line[comment.end() :] if comment else line, delimiter)
        if not cells:
            continue
        if not comment and not (margin and cells[0][:1].isalpha()):
            if len(cells) > columns[-1] and all(is_value(cells[i]) for i in columns):
                # Damaged rows stay in the body, to be refused and not dropped as headings.
                return (damaged[0] if damaged else at), above[: len(above) - len(damaged)]
            if _is_damaged_data(cells, columns, is_value):
                above, damaged = [*above, cells], [*damaged, at]
                continue
        above.append(cells)
        damaged = []
    return (damaged[0] if damaged else len(lines)), above[: len(above) - len(damaged)]


def _is_damaged_data(cells: list[str], columns: list[int], is_value: IsValue) -> bool:
    chosen = [cells[i] for i in columns if i < len(cells)]
    values = [cell for cell in chosen if is_value(cell)]
    texts = [cell for cell in chosen if not is_value(cell)]
    if len(chosen) < len(columns):
        return bool(values) and all(map(is_value, cells))
    if not values:
        return len(cells) == 1 and spoilt(cells[0]) and " " not in cells[0]
    if _counts_up(values) and is_value(chosen[-1]) and (len(values) > 1 or not cells[0]):
        return False
    if is_value(chosen[0]) or all(map(spoilt, texts)):
        return 2 * len(values) >= len(chosen) or all(map(spoilt, texts))
    if sum(map(str.isdigit, chosen[0])) > 2 * sum(map(str.isalpha, chosen[0])):
        return True
    is_setting = len(set(values)) == 1 or bool(
        re.fullmatch(r".*[:=]|[A-Z]\w+ [A-Z]\w+", cells[0][:60])
    )
    return not is_setting and len(values) > len(texts)


def _counts_up(cells: list[str]) -> bool:
    """Whether cells are numbers or times of their columns."""
    if any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1)):
        return True
    found = (re.match(DECIMAL, cell) for cell in cells)
    values = np.array([number(match[0]) if match else np.nan for match in found])
    return len(cells) >= 8 and ramp(values) is not None


def _stop(lines: list[str], delimiter: str, is_value: IsValue) -> int:
    """One past the body's last line. A closing remark, such as "End of data", is not part of it."""
    for at in reversed(range(len(lines))):
        cells = _cells(lines[at], delimiter)
        is_data = any(is_value(cell) or spoilt(cell) for cell in cells if cell)
        if is_data and not _COMMENT.match(lines[at]):
            return at + 1
    return 0
