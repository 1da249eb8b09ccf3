"""Text dumps of a stream: a list of words, or the table that a logic analyser exports."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from sparserx.flow.io.cells import Row
from sparserx.flow.io.sheet import Sheet, read_sheet
from sparserx.model.arrays import BoolArray, IntArray
from sparserx.model.errors import InputError
from sparserx.model.link.wire import Bytes

__all__ = ["Beats", "Radix", "read_listing"]

Radix = Literal["hex", "decimal", "binary", "octal"]

_BASES = {"hex": 16, "decimal": 10, "binary": 2, "octal": 8}
_STATED = _BASES | {"hexadecimal": 16, "signed": 10, "unsigned": 10}
_MARKS = {"x": 16, "h": 16, "d": 10, "b": 2, "o": 8}
_DIGITS = re.compile(
    r"(?i)(?P<sign>[-+]?)(?:0(?P<c>x)|\d*'s?(?P<verilog>[hdbo]))?(?P<digits>[0-9a-fxzu][0-9a-fxzu_]*)"
    r"(?P<suffix>h?)"
)
_WHOLE_FLOAT = re.compile(r"[-+]?\d{1,15}\.\d*(?:[eE][-+]?\d\d?)?")
_PROBE = re.compile(
    r"(?i)(?P<stream>.*?)(?:t[ _]?|(?<![a-z]))(?P<signal>data|last|user|valid|ready)(?:_\d+|~\w+)?"
    r"\s*(?:[\[<(](?P<high>\d{1,4})(?:(?::|\.\.)(?P<low>\d{1,4}))?[\]>)])?"
)
_UNKNOWN = re.compile(r"(?i)[xzu]+h?")
_CLOCK = re.compile(r"(?i)cl(?:oc)?k(?:_?\d+\w*|_i|_in)?$")
_OUTPUT = re.compile(r"(?<![a-z])m\d*[ _]?axis")
_INPUT = re.compile(r"(?<![a-z])s\d*[ _]?axis")


@dataclass(frozen=True)
class Beats:
    """The transfers of a stream, in order, without the cycles in which none took place."""

    data: Bytes
    """(beats, bytes): `tdata`, with its lowest byte first."""
    last: BoolArray | None = None
    """(beats,): `tlast`, if the dump has it."""
    user: IntArray | None = None
    """(beats,): `tuser`, if the dump has it. It is valid on a frame's last beat."""
    spare: int = 0
    """The bytes of an unfinished beat at the end of the file."""
    raw: bool = False


@dataclass(frozen=True)
class _Probe:
    """A column that holds a signal, or some of its bits."""

    column: int
    low: int = 0
    width: int | None = None
    base: int | None = None
    """Where the file states it."""


def read_listing(path: Path, beat_bytes: int, radix: Radix | None, signal: str | None) -> Beats:
    """The beats of a text dump. See `dump.read_beats`."""
    if radix is not None and radix not in _BASES:
        raise InputError(f"there is no radix {radix!r}; choose from {', '.join(_BASES)}")
    sheet = read_sheet(path, _is_word)
    probes = _named_probes(sheet, signal) or _plain_probes(sheet)
    rows = _transfers(sheet, probes)
    if not rows:
        raise InputError(f"{path} holds no beat with tvalid and tready high")
    words, base = _bus(sheet, rows, probes["data"], 8 * beat_bytes, _BASES.get(radix or ""))
    _check_width(sheet, rows, probes["data"], base, beat_bytes)
    octets = b"".join(word.to_bytes(beat_bytes, "little") for word in words)
    data = np.frombuffer(octets, np.uint8).reshape(-1, beat_bytes)
    last = user = None
    if "last" in probes:
        last = np.array([_level(sheet, row, probes["last"][0]) for row in rows])
    if "user" in probes:
        user = np.array(_bus(sheet, rows, probes["user"], 60, None, base)[0], np.int64)
    kept = _within_windows(sheet, rows, last)
    return Beats(
        data[kept], None if last is None else last[kept], None if user is None else user[kept]
    )


def _is_word(cell: str) -> bool:
    return bool(_DIGITS.fullmatch(cell) or _WHOLE_FLOAT.fullmatch(cell))


def _plain_probes(sheet: Sheet) -> dict[str, list[_Probe]]:
    if len(sheet.columns) > 3 or (sheet.names() and len(sheet.columns) > 1):
        raise InputError(
            f"{sheet.path} has {len(sheet.columns)} columns, and no heading names one tdata; give "
            "a beat on each line, as tdata and optionally tlast and tuser, or name the columns so"
        )
    if sheet.columns[-1] >= len(sheet.columns):
        raise InputError(
            f"the lines of {sheet.path} hold text or an address; name the columns in a "
            "heading, or leave that out"
        )
    names = ("data", "last", "user")
    return {name: [_Probe(column)] for name, column in zip(names, sheet.columns, strict=False)}


def _named_probes(sheet: Sheet, wanted: str | None) -> dict[str, list[_Probe]] | None:
    """The columns of each of the stream's signals, if a heading names them."""
    for heading in reversed(sheet.above):
        found = [(i, match) for i, cell in enumerate(heading) if (match := _PROBE.fullmatch(cell))]
        if any(match["signal"].lower() == "data" for _, match in found):
            break
    else:
        return None
    for row in sheet.above[sheet.above.index(heading) + 1 :]:
        if len(row) == sheet.width and any(cell.isdigit() for cell in row):
            raise InputError(f'the row "{",".join(row)[:60]}" of {sheet.path} is not a beat')
    streams = {match["stream"] for _, match in found if match["signal"].lower() == "data"}
    stream = _choose_stream(sheet.path, sorted(streams), wanted)
    stated = next((row for row in sheet.above if row[0].lower().startswith("radix")), [])
    probes: dict[str, list[_Probe]] = {}
    for name in "data", "last", "user", "valid", "ready":
        matches = [(i, match) for i, match in found if match["signal"].lower() == name]
        # Synthesis may list a stream's signals at different levels of the hierarchy.
        own = (
            [(i, match) for i, match in matches if match["stream"] == stream]
            or [(i, match) for i, match in matches if _leaf(match["stream"]) == _leaf(stream)]
            or [(i, match) for i, match in matches if not _leaf(match["stream"])]
        )
        if own:
            probes[name] = _covering(sheet, name, [_probe(sheet, *each, stated) for each in own])
        elif others := [m[0] for _, m in matches if _is_stray(m["stream"], streams)]:
            raise InputError(
                f"it is not clear whether {others[0]} in {sheet.path} belongs to {stream}tdata; "
                f"if so call it {stream}t{name}, and otherwise remove it"
            )
    return probes


def _leaf(stream: str) -> str:
    return re.split(r"[/|.]", stream.lower())[-1].strip(" _")


def _is_stray(stream: str, streams: set[str]) -> bool:
    """Whether a control signal is neither the input's, nor that of some `tdata` in the table."""
    return _leaf(stream) not in map(_leaf, streams) and not _INPUT.search(stream.lower())


def _choose_stream(path: Path, streams: list[str], wanted: str | None) -> str:
    """The design's output, `m_axis`, unless the user names another."""
    if wanted is not None:
        chosen = [name for name in streams if wanted.lower() in f"{name}tdata".lower()]
    else:
        chosen = [name for name in streams if _OUTPUT.search(name.lower())]
        chosen = chosen or [name for name in streams if not _INPUT.search(name.lower())]
    if len(chosen) != 1:
        raise InputError(
            f"it is not clear which stream in {path} is the design's output, m_axis; set --signal "
            f"to one of {', '.join(f'{name}tdata' for name in streams)}"
        )
    return chosen[0]


def _probe(sheet: Sheet, column: int, match: re.Match[str], stated: list[str]) -> _Probe:
    radix = stated[column].lower().removeprefix("radix").strip(" -") if column < len(stated) else ""
    if radix and radix not in _STATED:
        raise InputError(f"{match[0]} in {sheet.path} has the radix {radix}; export it in hex")
    if match["high"] is None:
        return _Probe(column, base=_STATED.get(radix))
    high, low = int(match["high"]), int(match["low"] or match["high"])
    if low > high:
        raise InputError(f"{match[0]} in {sheet.path} has its bits reversed; put the highest first")
    return _Probe(column, low, high - low + 1, 2 if high == low else _STATED.get(radix))


def _covering(sheet: Sheet, name: str, probes: list[_Probe]) -> list[_Probe]:
    """Columns that hold each bit once. Single bits come first, as they need no radix."""
    if whole := [probe for probe in probes if probe.width is None]:
        return whole[:1]
    top = max(probe.low + (probe.width or 0) for probe in probes)
    for order in (1, -1):
        chosen, bit = [], 0
        while starting := [probe for probe in probes if probe.low == bit]:
            chosen.append(min(starting, key=lambda probe: order * (probe.width or 0)))
            bit += chosen[-1].width or 0
        if bit == top:
            return chosen
    raise InputError(f"{sheet.path} lacks bit {bit} of t{name}; capture the whole signal")


def _transfers(sheet: Sheet, probes: dict[str, list[_Probe]]) -> list[Row]:
    """The rows in which a beat passed."""
    needed = max(probe.column for group in probes.values() for probe in group)
    rows = list(sheet.rows())
    if short := next((line for line, cells in rows if len(cells) <= needed), None):
        raise InputError(f"line {short} of {sheet.path} has fewer columns than its heading")
    rows = _rising_edges(sheet, rows)
    # An analyser marks as unknown the samples before it was armed, and after it stopped.
    data = probes["data"][0].column
    known = [n for n, (_, cells) in enumerate(rows) if not _UNKNOWN.fullmatch(cells[data])]
    rows = rows[known[0] : known[-1] + 1] if known else []
    gates = [probes[name][0] for name in ("valid", "ready") if name in probes]
    return [row for row in rows if all(_level(sheet, row, gate) for gate in gates)]


def _rising_edges(sheet: Sheet, rows: list[Row]) -> list[Row]:
    """One row a cycle, where the table shows the clock and so has one for each of its edges."""
    clocks = [
        i for heading in sheet.above[-2:] for i, cell in enumerate(heading) if _CLOCK.search(cell)
    ]
    for column in clocks:
        levels = ["".join(cells[column:][:1]) for _, cells in rows]
        rising = [
            n for n, level in enumerate(levels) if level == "1" and (not n or levels[n - 1] != "1")
        ]
        if 2 * len(rising) >= sum(level in ("0", "1") for level in levels) - 1 > 2:
            return [rows[n] for n in rising]
    return rows


def _level(sheet: Sheet, row: Row, probe: _Probe) -> bool:
    line, cells = row
    cell = cells[probe.column]
    level = re.fullmatch(r"(?i)(?:0x|1?'[bh]|-)?0*([01])(?:\.0*(?:e\+00)?)?h?", cell)
    if not level:
        raise InputError(
            f'line {line} of {sheet.path} has "{cell[:40]}" in column {probe.column + 1}, where '
            "tlast, tvalid or tready must be 0 or 1; each line holds one beat"
        )
    return level[1] == "1"


def _bus(
    sheet: Sheet,
    rows: list[Row],
    probes: list[_Probe],
    bits: int,
    radix: int | None,
    likely: int | None = None,
) -> tuple[list[int], int]:
    """A signal's `bits` in each row, and the base that its digits were read in.

    `radix` holds where the file states none. `likely` only settles digits that fit two bases.
    """
    values = [0] * len(rows)
    top = sum(probe.width or bits for probe in probes)
    for probe in probes:
        cells = [cells[probe.column] for _, cells in rows]
        width = probe.width or bits
        base = probe.base or radix or _base(sheet, cells, width, likely)
        for n, cell in enumerate(cells):
            value = _value(cell, base, width)
            if value is None:
                raise _not_a_word(sheet, rows[n][0], cell, bits, base)
            values[n] |= value << probe.low
    for n, value in enumerate(values):
        if (narrow := _narrowed(value, top, bits)) is None:
            raise _not_a_word(sheet, rows[n][0], f"{value:x}", bits, 16)
        values[n] = narrow
    return values, base


def _not_a_word(sheet: Sheet, line: int, cell: str, bits: int, base: int) -> InputError:
    return InputError(
        f'line {line} of {sheet.path} has "{cell[:40]}", which is not {bits} bits in base {base}; '
        "check the design, --channels and --radix"
    )


def _value(cell: str, base: int, width: int) -> int | None:
    """The `width` bits that a cell spells, if it does."""
    try:
        if match := _DIGITS.fullmatch(cell):
            mark = (match["c"] or match["verilog"] or match["suffix"]).lower()
            digits = match["digits"].replace("_", "")
            value = int(match["sign"] + digits, _MARKS.get(mark, base))
        elif _WHOLE_FLOAT.fullmatch(cell) and float(cell).is_integer():
            value = int(float(cell))
        else:
            return None
    except ValueError:
        return None
    if value < 0:
        return value + (1 << width) if value >= -(1 << (width - 1)) else None
    return _narrowed(value, 32 if value < 1 << 32 else 64, width) if value >> width else value


def _narrowed(value: int, stored: int, bits: int) -> int | None:
    """The low `bits` of a value, if above them lie only zeros or copies of their sign."""
    extended = stored > bits and value >> (bits - 1) == (1 << (stored - bits + 1)) - 1
    return value & ((1 << bits) - 1) if extended or not value >> bits else None


def _base(sheet: Sheet, cells: list[str], width: int, likely: int | None) -> int:
    """The one base in which all these cells make sense, or in which they all mean the same."""
    text = "\n".join(cells)
    if re.search(r"[-.]", text):
        return 10
    if re.fullmatch(r"[01_\n]+", text) and min(map(len, cells)) > max(width - 8, width / 3 + 1):
        return 2
    if re.search(r"[^\d\n+]", text):
        return 16
    readings = {base: [_value(cell, base, width) for cell in cells] for base in (16, 10)}
    if readings[16] == readings[10] or None in readings[10]:
        return 16
    if None in readings[16]:
        return 10
    if likely in readings:
        return likely
    raise InputError(
        f'the digits in {sheet.path}, such as "{max(cells, key=len)}", could be hex or decimal; '
        "give --radix hex or --radix decimal"
    )


def _check_width(sheet: Sheet, rows: list[Row], probes: list[_Probe], base: int, beat: int) -> None:
    """Words that are too narrow would pass for wider ones whose other channels are silent."""
    width = sum(probe.width or 0 for probe in probes)
    cells = [cells[probes[0].column] for _, cells in rows]
    padded = len(set(map(len, cells))) == 1 and any(re.match(r"0\w", cell) for cell in cells)
    if not width and padded and base in (2, 16) and (match := _DIGITS.fullmatch(cells[0])):
        width = len(match["digits"]) * (4 if base == 16 else 1)
    if 0 < width <= 8 * (beat - 1):
        raise InputError(
            f"tdata in {sheet.path} has {width} bits, but this design sends {8 * beat}; check the "
            "design and --channels"
        )


def _within_windows(sheet: Sheet, rows: list[Row], last: BoolArray | None) -> BoolArray:
    """Which beats to keep. An ILA's windows lie apart in time, so no frame may span two."""
    kept = np.ones(len(rows), bool)
    names = [cell.lower() for heading in sheet.above for cell in heading[:2]]
    if "sample in window" not in names:
        return kept
    counts = [(cells[0], cells[1]) for _, cells in rows]
    opened = [int(a) - int(b) if f"{a}{b}".isdecimal() and a and b else 0 for a, b in counts]
    starts = [n for n in range(1, len(rows)) if opened[n] != opened[n - 1]]
    if starts and last is None:
        raise InputError(
            f"{sheet.path} holds {len(starts) + 1} trigger windows and no tlast, so its frames "
            "cannot be told apart; capture tlast too, or one window"
        )
    for start in starts:
        while last is not None and start and not last[start - 1]:
            start -= 1
            kept[start] = False
    return kept
