"""Which columns of a capture's table hold samples, and which hold times or labels."""

import re
from collections import Counter
from enum import Enum, auto

import numpy as np

from sparserx.flow.io.cells import DECIMAL
from sparserx.flow.io.timing import SECONDS, ramp, words
from sparserx.model.arrays import FloatArray

__all__ = [
    "FAMILY",
    "Role",
    "axis_of_headings",
    "column_roles",
    "is_counter",
    "named_role",
    "numbered_order",
    "run_length",
    "time_unit",
]

FAMILY = 8
"""So many columns can be the samples of a trace."""
_MOST_LABELS = 4


class Role(Enum):
    SAMPLES = auto()
    TIMES = auto()
    """Of the samples, or of the traces."""
    SAMPLE_NUMBERS = auto()
    TRACE_LABELS = auto()
    OTHER = auto()
    """Row numbers, positions, or anything else that does not say what a row is."""
    DOUBTFUL = auto()


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIME = _set("time times t zeit temps tiempo tempo tijd tid czas время 时间 時間 시간")
_BARE_TIME = _TIME | _set("x axis value values relative rel elapsed in")
_STAMP = _set("timestamp stamp date datetime epoch utc unix trigger trig")
_SAMPLE = _set("sample samples samp point pt bin tap")
_TRACE = _set(
    "frame trace shot pulse ping scan ascan sweep record segment seg waveform wfm acquisition acq "
    "event channel chan ch kanal canal element tx rx sensor antenna mic microphone receiver pixel"
)
_OTHER = _set(
    "index idx i n k no nr num number id row line count counter seq sequence unnamed x y z pos "
    "position distance depth range angle encoder gain temperature temp"
)
_FILLERS = _set("mm cm m um μm deg degrees db c in of") | set(SECONDS)


def time_unit(name: str) -> str | None:
    """The unit in the name of some times: `None` if it has none, and "?" if it is not known."""
    rest = [word for word in words(name) if word not in _BARE_TIME]
    units = [word for word in rest if word in SECONDS]
    # What is left of a garbled "µs" must not pass for seconds, and nor must "10^-6 s".
    garbled = re.search(r"[^\s\w(\[/,:.=-]s\b|[(\[/].*\d.*s\b|\b[^\W\d_] s\b(?<!\b[tx] s)", name)
    if garbled or (rest and len({SECONDS[unit] for unit in units}) != 1):
        return "?"
    return units[0] if units else None


def named_role(name: str) -> Role | None:
    """What a heading says of its column. "Channel" labels the rows, but "Channel 2" is a trace."""
    found = set(words(name))
    if found & _STAMP and found <= _STAMP | _TIME | _OTHER | _FILLERS:
        return Role.TRACE_LABELS
    if found & _TIME or (found & SECONDS.keys() and not re.search(r"\d", name)):
        return Role.TIMES
    numbered = re.search(r"\d", name) and "unnamed" not in found
    if numbered or not found - _FILLERS or found - _SAMPLE - _TRACE - _OTHER - _FILLERS:
        return None
    if found & _SAMPLE:
        return Role.SAMPLE_NUMBERS
    return Role.TRACE_LABELS if found & _TRACE else Role.OTHER


def column_roles(values: FloatArray, names: list[str] | None) -> list[Role]:
    """A role for each column of (rows, columns) values."""
    count = values.shape[1]
    if count == 1:
        return [Role.TIMES if len(values) > FAMILY and ramp(values[:, 0]) else Role.SAMPLES]
    named = [named_role(name) for name in names or [""] * count]
    if names and any("q" in words(name) for name in names):  # Then "I" is no index.
        named = [None if "i" in words(name) else r for name, r in zip(names, named, strict=True)]
    if names and (family := _family(names, named)):
        # Beside s0, s1, s2, ... anything else is a label, whatever it is called.
        roles = [
            Role.SAMPLES if member else role or Role.OTHER
            for member, role in zip(family, named, strict=True)
        ]
        return _with_repeats(values, roles)
    # Deep in a wide table, "N" or "T" is more likely a spreadsheet's letter than a label.
    sure = [
        count > FAMILY and (i < _MOST_LABELS or len(name) > 2)
        for i, name in enumerate(names or [""] * count)
    ]
    roles = [_by_name(role, values[:, i].real, sure[i]) for i, role in enumerate(named)]
    if count < FAMILY and not re.search(r"\d", names[0] if names else "") and _creeps(values[:, 0]):
        roles[0] = named[0] or Role.OTHER
    for side in range(count), reversed(range(count)):
        unknown = [i for i in side if roles[i] is Role.SAMPLES][: _MOST_LABELS + 1]
        found = _outer_roles([values[:, i].real for i in unknown], bool(names), count >= FAMILY)
        for i, role in zip(unknown, found, strict=False):
            roles[i] = role
    return _with_repeats(values, roles)


def _creeps(column: FloatArray) -> bool:
    """Whether a long column never falls but often stays, as times with too few digits do."""
    column = column.real
    stays, rises = column[1:] == column[:-1], column[1:] > column[:-1]
    return len(column) >= 100 and bool(stays.any() and (stays | rises).all())


def _outer_roles(columns: list[FloatArray], headed: bool, wide: bool) -> list[Role]:
    """The roles of those among a table's outermost columns that no signal would fill."""
    found: list[Role | None] = []
    for column in columns:
        constant = wide and len(column) >= 12 and (column == column[0]).all()
        if not constant and not (role := _by_values(column, headed)):
            break
        found.append(None if constant else role)
    else:
        # Where every column rises with the row, it is the signal that does.
        found = found[:-1] if len(columns) <= _MOST_LABELS or not all(found) else []
    labels = max((n + 1 for n, role in enumerate(found) if role), default=0)
    # A constant after the labels could be a channel's number, or a sample that never changes.
    doubtful = [Role.DOUBTFUL] * (0 < labels == len(found) - 1)
    return [role or Role.OTHER for role in found[:labels]] + doubtful


def _stem(name: str) -> str:
    return re.sub(DECIMAL, "#", name.lower())


def _family(names: list[str], named: list[Role | None]) -> list[bool] | None:
    """Which headings differ only by a number, if those are nearly all."""
    stems, every = [_stem(name) for name in names], set(names)
    sizes = Counter(stem for stem in stems if "#" in stem)
    # pandas numbers all but the first of equal headings.
    family = [
        sizes[stem] >= FAMILY or f"{name}.{FAMILY}" in every
        for name, stem in zip(names, stems, strict=True)
    ]
    strangers = sum(not member and not role for member, role in zip(family, named, strict=True))
    return family if sum(family) > 2 * strangers else None


def _by_name(role: Role | None, column: FloatArray, sure: bool) -> Role:
    """A signal too may be called "x", "sample" or "trace", so unless `sure`, the values decide."""
    if role is None:
        return Role.SAMPLES
    with np.errstate(all="ignore"):
        steps = np.diff(column)
    ordered = min((steps < 0).mean(), (steps > 0).mean()) <= 1 / FAMILY if len(steps) else True
    return role if sure or ordered or _cycles(column) else Role.SAMPLES


def _by_values(column: FloatArray, headed: bool) -> Role | None:
    """The role of a column whose values no signal would have."""
    if len(column) < (4 if headed else 6) or not (abs(column) < 1e30).all():
        return None
    steps = np.diff(column)
    if ramp(column) and (steps.all() or np.count_nonzero(steps) >= FAMILY):
        return Role.OTHER
    if len(column) < 12:
        return None
    run = run_length(column)
    if _cycles(column) or (run and run > 1 and _is_even(column[::run])):
        return Role.OTHER
    restarts = np.flatnonzero(steps < 0) + 1
    if len(restarts) and np.array_equal(column, np.resize(column[: restarts[0]], len(column))):
        return Role.OTHER if restarts[0] >= FAMILY and ramp(column[: restarts[0]]) else None
    return Role.DOUBTFUL if (steps >= 0).all() and np.count_nonzero(steps) > 10 else None


def _with_repeats(values: FloatArray, roles: list[Role]) -> list[Role]:
    """Some scopes give each channel its own column of times."""
    first = next((i for i, role in enumerate(roles) if role is not Role.SAMPLES), 0)
    times = ramp(values[:, first]) if len(values) >= FAMILY else None
    if not times:
        return roles
    repeats = [
        i
        for i in range(first, len(roles))
        if (other := ramp(values[:, i])) and abs(other.step - times.step) < 0.01 * abs(times.step)
    ]
    if len(repeats) < 2 or 2 * len(repeats) > len(roles):
        return roles
    return [Role.TIMES if i in repeats else role for i, role in enumerate(roles)]


def is_counter(column: FloatArray) -> bool:
    """Whether values count up by one, from 0 or 1."""
    return len(column) > 1 and any(
        np.array_equal(column, first + np.arange(len(column))) for first in (0, 1)
    )


def _is_even(values: FloatArray) -> bool:
    """Whether a few values are evenly spaced. Any two are, so those must count."""
    with np.errstate(all="ignore"):
        steps = np.diff(values)
    return is_counter(values) or (len(steps) > 1 and np.allclose(steps, steps[0], 0.02, 0))


def _cycles(column: FloatArray) -> bool:
    """Whether values step evenly and start again, as channels or a raster's positions do."""
    column = column[:: run_length(column) or 1]
    again = np.flatnonzero(column[1:] == column[0])
    cycle = column[: again[0] + 1] if len(again) else column[:0]
    return _is_even(cycle) and np.array_equal(column, np.resize(cycle, len(column)))


def run_length(column: FloatArray) -> int | None:
    """How many rows each value lasts for, if that is the same for all and there are several."""
    starts = np.flatnonzero(column[1:] != column[:-1]) + 1
    lengths = np.diff(starts, prepend=0, append=len(column))
    return int(lengths[0]) if len(starts) and (lengths == lengths[0]).all() else None


def numbered_order(names: list[str]) -> list[int]:
    """The order of headings such as "s0, s1, s10, s2" by their numbers, or else as they are."""
    found = [match for name in names if (match := re.fullmatch(r"(\D*[^\d.,+-])(\d{1,9})", name))]
    if len(found) < max(len(names), FAMILY) or len({match[1] for match in found}) > 1:
        return list(range(len(names)))
    return sorted(range(len(names)), key=lambda i: int(found[i][2]))


def axis_of_headings(names: list[str]) -> int | None:
    """The time axis, if the headings of the samples say: 1 for "s0, s1", and 0 for "ch0, ch1"."""
    found = {word for name in names for word in words(name)}
    if found & (_SAMPLE | _TIME) or (found and found <= SECONDS.keys()):
        return 1
    return 0 if found & _TRACE else None
