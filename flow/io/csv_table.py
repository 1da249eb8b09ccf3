"""Tables of numbers, as instruments and spreadsheets save them: traces, or a matrix."""

import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from sparserx.flow.io.cells import DECIMAL, number, read_numbers
from sparserx.flow.io.columns import (
    FAMILY,
    Role,
    axis_of_headings,
    column_roles,
    is_counter,
    named_role,
    numbered_order,
    run_length,
    time_unit,
)
from sparserx.flow.io.contents import IQ_NAMES, Contents
from sparserx.flow.io.sheet import Sheet, read_sheet
from sparserx.flow.io.timing import Ramp, Rate, ramp, stated_rate, stated_unit, words
from sparserx.model.arrays import FloatArray
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError

__all__ = ["read_matrix", "read_table"]

_SLOWEST_SAMPLING = 1e5
"""Rows that follow each other faster, in hertz, are samples. Slower ones may be pulses."""
_LABELS = (Role.TRACE_LABELS, Role.OTHER)
_VOLTS = {"v": 1, "volt": 1, "volts": 1, "mv": 1e-3, "uv": 1e-6, "μv": 1e-6}


@dataclass(frozen=True)
class _Column:
    """One that holds no samples."""

    place: int
    name: str
    role: Role
    values: FloatArray

    def __str__(self) -> str:
        return f"column {self.place + 1}" + (f' ("{self.name[:40]}")' if self.name else "")


def read_matrix(path: Path) -> FloatArray:
    """A table as it stands, less its headings, its text and an index that a heading marks."""
    sheet = read_sheet(path)
    rows = [[cells[i] for i in sheet.columns] for _, cells in islice(sheet.rows(), 50)]
    if not sheet.names() and len(rows) > 1 and _is_index(rows[0]):
        # pandas numbers the columns, and gives every float a decimal point.
        if not _all_floats(rows[1:]):
            raise InputError(
                f"the first row of {path} counts 0, 1, 2, so it may be a heading; remove it, or "
                "if it is part of the matrix, start it with 0.0"
            )
        sheet = sheet.with_heading()
    names, columns = sheet.names(), sheet.columns
    values = read_numbers(path, sheet.rows(), columns, sheet.delimiter)
    if names and len(columns) > 1:
        # A blank heading at the end of its row shows only as a row that is short.
        short = len(sheet.above[-1]) < sheet.width
        for place, name in (0, names[0]), (-1, "" if short else names[-1]):
            name = re.sub(r"\s*[-(\[].*", "", name)
            if is_counter(values[:, place]) and (not name or named_role(name) in _LABELS):
                values, columns = np.delete(values, place, 1), np.delete(columns, place).tolist()
                break
    elif _is_index([row[0] for row in rows]) and _all_floats([row[1:] for row in rows]):
        raise InputError(
            f"the first column of {path} counts 0, 1, 2, so it may be an index; remove it, or "
            "if it is part of the matrix, start it with 0.0"
        )
    _check_complete(sheet, columns)
    return values


def _is_index(cells: list[str]) -> bool:
    return len(cells) > 2 and cells == [str(i) for i in range(len(cells))]


def _all_floats(rows: list[list[str]]) -> bool:
    return all(row and all(re.search(r"[.,ej]", cell) for cell in row) for row in rows)


def read_table(path: Path, layout: Layout | None = None) -> Contents:
    """The samples in a table, and what its headings, times and settings say of them.

    For example, `read_table(Path("scope.csv")).variables["data"]`.
    """
    layout = layout or Layout()
    sheet, notes = read_sheet(path, encoding=layout.encoding), dict[str, str]()
    if layout.columns:
        sheet = _within(sheet, *layout.columns)
    if _starts_with_times(sheet):
        sheet, notes["first row"] = sheet.with_heading(), "times or numbers of the columns"
    names = sheet.names() or _spanning_names(sheet)
    values = read_numbers(path, sheet.rows(), sheet.columns, sheet.delimiter)
    roles = [Role.SAMPLES] * values.shape[1] if layout.columns else column_roles(values, names)
    kept = [i for i, role in enumerate(roles) if role is Role.SAMPLES]
    others = [
        _Column(sheet.columns[i], names[i] if names else "", role, values[:, i].real)
        for i, role in enumerate(roles)
        if role is not Role.SAMPLES
    ]
    _check_roles(sheet, kept, others)
    if names:
        kept = [kept[i] for i in numbered_order([names[i] for i in kept])]
    headings = [names[i] for i in kept] if names else []
    _check_units(path, headings)
    if others:
        listed = ", ".join(map(str, others[:4])) + ", ..." * (len(others) > 4)
        notes["left out"] = f"{listed}: times or labels"
    if len(sheet.columns) < sheet.width and not layout.columns:
        notes["text columns"] = "left out"

    settings = sheet.settings()
    stated, unit = stated_rate(settings), stated_unit(settings)
    down = _Rows.of(others, unit)
    across = _heading_rate(sheet, headings, unit)
    axes = _axes(len(kept), len(values), headings, others, down, across)
    axis = axes.pop() if len(axes) == 1 else None
    # Names alone can mislead: "s1" may be a sample, a shot or a sensor.
    unsure = (
        len(kept) >= FAMILY
        and not (down.segment or across)
        and (bool(axes) or axis is not None or any(column.role is Role.TIMES for column in others))
    )
    if layout.time_axis is not None and not down.segment:
        axis = layout.time_axis % 2
    samples = _joined(values[:, kept], headings)
    rates = {0: _agreed(down.rate, stated), 1: _agreed(across, stated)}
    if axis != 0:
        if axis == 1 or down.step is None:
            _check_complete(sheet, sorted(sheet.columns[i] for i in kept))
    elif down.segment:
        traces = samples.reshape(-1, down.segment, samples.shape[1]).swapaxes(1, 2)
        samples, axis, rates = traces.reshape(-1, down.segment), 1, {1: rates[0]}
        notes["segments"] = f"a new trace starts every {down.segment} rows"
    else:
        _check_even(sheet, others)
    return Contents(
        {"data": samples},
        time_axis=axis,
        rates={along: rate for along, rate in rates.items() if rate},
        notes=notes,
        unsure=unsure,
    )


def _spanning_names(sheet: Sheet) -> list[str] | None:
    """From a heading such as "id, gain, samples", whose last cell covers all the other columns."""
    *labels, last = sheet.above[-1] if sheet.above else [""]
    spans = re.fullmatch(r"(?i)(data|samples|values|signal|waveform)\W*", last)
    if not (labels and spans and sheet.width - len(labels) >= FAMILY):
        return None
    return [labels[i] if i < len(labels) else f"sample {i}" for i in sheet.columns]


def _within(sheet: Sheet, first: int, stop: int) -> Sheet:
    if not first < stop <= sheet.width:
        raise InputError(
            f"columns is [{first}, {stop}], but {sheet.path} has {sheet.width}; give the first "
            "column of samples and one past the last, counted from 0"
        )
    return replace(sheet, columns=list(range(first, stop)))


def _starts_with_times(sheet: Sheet) -> bool:
    """Whether the first row rises evenly, past any corner cells, and the second does not."""
    rows = [[cells[i] for i in sheet.columns] for _, cells in islice(sheet.rows(), 2)]
    if len(rows) < 2:
        return False
    if len(rows[0]) < FAMILY:
        counted = rows[0] == [str(i) for i in range(len(rows[0]))]
        return counted and not sheet.names() and _all_floats(rows[1:])
    first, second = (_leading_numbers(row) for row in rows)
    for corner in range(min(5, len(first) - FAMILY + 1)):
        if ramp(first[corner:]) and len(np.unique(first[corner:])) >= FAMILY:
            return not ramp(second[corner:])
    return False


def _leading_numbers(cells: list[str]) -> FloatArray:
    found = (re.search(DECIMAL, cell) for cell in cells)
    return np.array([number(match[0]) if match else np.nan for match in found])


def _check_roles(sheet: Sheet, kept: list[int], others: list[_Column]) -> None:
    if not kept:
        raise InputError(
            f"{sheet.path} seems to hold only times and labels; set columns to those of its "
            "samples, as [first, one past the last], counted from 0"
        )
    first, stop = sheet.columns[kept[0]], sheet.columns[kept[-1]] + 1
    for column in others:
        if column.role is Role.DOUBTFUL:
            raise InputError(
                f"{column} of {sheet.path} only rises or stays, so it may hold times or labels; "
                f"set columns to [{first}, {stop}] to leave it out, or to "
                f"[{min(first, column.place)}, {max(stop, column.place + 1)}] to keep it"
            )


def _check_units(path: Path, headings: list[str]) -> None:
    units = {word for name in headings for word in words(name)[-1:] if word in _VOLTS}
    if len({_VOLTS[unit] for unit in units}) > 1:
        raise InputError(
            f"the columns of {path} are in different units ({', '.join(sorted(units))}); save them "
            "in one, or set columns to some that share one, as [first, one past the last], from 0"
        )


def _check_complete(sheet: Sheet, columns: list[int]) -> None:
    """Text or a blank among the values of a row stands for a value that is missing."""
    missing = set(range(columns[0], columns[-1])) - set(sheet.columns)
    heading, after = sheet.above[-1] if sheet.names() else [], columns[-1] + 1
    if sheet.width == after < len(heading) and len(heading[after]) <= len(heading[after - 1]) + 1:
        missing.add(after)
    if missing:
        raise InputError(
            f"column {min(missing) + 1} of {sheet.path} holds no numbers, unlike those beside it; "
            "fill or remove it"
        )


@dataclass(frozen=True)
class _Rows:
    """What the columns of times and labels say, should each row be one sample."""

    step: Ramp | None = None
    rate: Rate | None = None
    segment: int | None = None
    """The rows in each trace, where traces follow each other down the table."""

    @classmethod
    def of(cls, others: list[_Column], unit: str | None) -> "_Rows":
        labels = [column for column in others if column.role is Role.TRACE_LABELS]
        lengths = [_segment(c.values) for c in others if c.role is not Role.TRACE_LABELS]
        lengths += [run_length(c.values) for c in labels if (run_length(c.values) or 0) >= FAMILY]
        segment = min(filter(None, lengths), default=None)
        if segment and any(len(column.values) % segment for column in others):
            segment = None
        steps = [(c, step) for c in others if (step := ramp(c.values[:segment]))]
        rates = (
            step.rate(time_unit(column.name) or (None if step.step == 1 else unit), str(column))
            for column, step in steps
            if column.role in (Role.TIMES, Role.OTHER)
        )
        return cls(steps[0][1] if steps else None, next(filter(None, rates), None), segment)


def _segment(times: FloatArray) -> int | None:
    """The length of the equal runs of even times between which the times start again, or jump."""
    if len(times) < 2 * FAMILY or not (abs(times) < 1e30).all() or ramp(times):
        return None
    steps = np.diff(times)
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    starts = np.flatnonzero((steps < 0) | (steps > 2.5 * usual)) + 1
    lengths = np.diff(starts, prepend=0, append=len(times))
    equal = len(starts) and lengths[0] >= FAMILY and (lengths == lengths[0]).all()
    return int(lengths[0]) if equal and ramp(times[: lengths[0]]) else None


def _heading_rate(sheet: Sheet, headings: list[str], unit: str | None) -> Rate | None:
    """From headings that are times, whose unit is in them or in the corner of the table."""
    step = ramp(_leading_numbers(headings)) if len(headings) >= FAMILY else None
    if not step or re.match(r"(?i)s\W?\d", headings[0]):
        return None
    own = time_unit(re.sub(DECIMAL, " ", headings[0]))
    corner = sheet.above[-1][0]
    # Over a column of numbers, the corner names those, and not the row that it is in.
    label = time_unit(corner) if sheet.columns[0] and named_role(corner) is Role.TIMES else None
    return step.rate(own or label or (None if step.step == 1 else unit), "the row of times")


def _axes(
    width: int,
    height: int,
    headings: list[str],
    others: list[_Column],
    down: _Rows,
    across: Rate | None,
) -> set[int]:
    """Each axis that something in the table suggests is time."""
    roles = [column.role for column in others]
    if width < FAMILY:
        return {0} if others or height >= FAMILY else set()
    if across:
        return {1}
    axes = {axis_of_headings(headings)} if headings else set()
    sampled = Role.SAMPLE_NUMBERS in roles or roles.count(Role.TIMES) >= width
    if sampled or (down.rate and down.rate.hertz > _SLOWEST_SAMPLING):
        axes.add(0)
    elif Role.TRACE_LABELS in roles and not down.segment and axes != {0}:
        axes.add(1)
    return {axis for axis in axes if axis is not None}


def _check_even(sheet: Sheet, others: list[_Column]) -> None:
    """Rows that are samples must follow each other in time, with none missing."""
    for column in others:
        values = column.values
        with np.errstate(all="ignore"):
            steps = np.diff(values)
        if len(values) < FAMILY or ramp(values) or len(np.unique(values)) == 1:
            continue
        rounded = (steps >= 0).all() and (steps == 0).any()
        if column.role is Role.TRACE_LABELS and set(words(column.name)) & {"timestamp", "stamp"}:
            continue
        if column.role is not Role.TRACE_LABELS and rounded:
            continue
        odd = int(np.nan_to_num(abs(steps - np.median(steps)), nan=np.inf).argmax()) + 1
        line = next(islice(sheet.rows(), odd, None))[0]
        raise InputError(
            f"{column} of {sheet.path} goes from {values[odd - 1]:g} to {values[odd]:g} on line "
            f"{line}, so the rows are not evenly spaced samples of traces of one length; repair "
            "that, or set columns to those of the samples alone"
        )


def _agreed(measured: Rate | None, stated: Rate | None) -> Rate | None:
    """A setting has more digits than rounded times, and settles a unit that they leave open."""
    if not (measured and stated):
        return measured or stated
    thousands = np.log10(measured.hertz / stated.hertz) / 3
    guessed = measured.source.endswith("taken as seconds")
    return stated if abs(thousands - guessed * round(thousands)) < 0.003 else measured


def _joined(samples: FloatArray, headings: list[str]) -> FloatArray:
    """Columns that are named as I and Q become complex."""
    for pair in IQ_NAMES:
        i, q = ([n for n, name in enumerate(headings) if part in words(name)] for part in pair)
        if i and len(i) == len(q) and sorted(i + q) == list(range(len(headings))):
            return samples[:, i] + 1j * samples[:, q]
    return samples
