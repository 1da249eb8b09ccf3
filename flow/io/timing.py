"""Times and sample rates, as files state them: rows of times, units, and settings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sparserx.flow.io.cells import DECIMAL
from sparserx.model.arrays import FloatArray

__all__ = ["SECONDS", "Ramp", "Rate", "ramp", "stated_rate", "stated_unit", "words"]

_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}
_PREFIXES |= {"milli": 1e-3, "micro": 1e-6, "nano": 1e-9, "pico": 1e-12}
SECONDS = {
    prefix + unit: size
    for prefix, size in _PREFIXES.items()
    for unit in ("s", "sec", "secs", "second", "seconds")
}
"""Each unit of time, in lower case."""
_HERTZ = {
    prefix + unit: size
    for prefix, size in {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}.items()
    for unit in ("hz", "s/s", "sa/s", "sps", "samples/s")
} | {"k": 1e3, "m": 1e6, "g": 1e9}
_LONGEST_BARE_STEP = 1e-4
"""With no unit, a longer step could as well be in microseconds as in seconds."""
_LEAST_BARE_RATE = 1e3

_RATE = r"sampl(?:e|ing) ?(?:rate|freq(?:uency)?)|f ?s|s ?rate|abtastrate"
_INTERVAL = (
    r"(?:sampl(?:e|ing)|time|horiz(?:ontal)?) ?(?:interval|period|step|increment)"
    r"|(?:[xt]|wf)? ?inc(?:rement)?|delta ?[xt]|dt|h ?resolution"
)
_SETTING = re.compile(
    rf"(?:^|[\t,;]) ?(?P<key>(?P<rate>{_RATE})|{_INTERVAL})\b"
    r" ?(?:in )?[(\[]?(?P<before>[^\s\d:=,;()\[\].+-]*)[)\]]?[\s:=,;]+"
    r"(?:(?:ch ?\d+|analog): ?)?"  # Siglent names the channel.
    rf"(?P<value>{DECIMAL})(?![\d.:]|,\d)\s?(?P<after>[^\s\d,;+.-]*(?![^\t,;]*[:=]))?"
)
_UNIT = re.compile(r"(?:^|\t)(?:x|h|horizontal|time) ?units?[\s:=]+([^\s\d]+)")


@dataclass(frozen=True)
class Rate:
    hertz: float
    source: str
    """Where the file says so, for the user to check."""
    start: float = 0
    """The first time, in seconds, if the rate comes from a list of times."""


@dataclass(frozen=True)
class Ramp:
    """Evenly spaced values, such as times or row numbers."""

    step: float
    doubt: float
    """The share by which the values' rounding leaves the step open."""
    first: float = 0

    def rate(self, unit: str | None, source: str) -> Rate | None:
        """The rate of times in this unit, if it is one of time. `None` stands for no unit."""
        if unit is None and self.step < _LONGEST_BARE_STEP:
            unit, source = "s", f"{source}, taken as seconds"
        # Nothing that is sampled here is as slow as one a second, but row numbers are.
        if unit not in SECONDS or not 1e-15 < self.step * SECONDS[unit] < 0.5:
            return None
        exact = 1 / (self.step * SECONDS[unit])
        rounded = [float(f"{exact:.{digits}g}") for digits in range(1, 8)]
        near = (rate for rate in rounded if abs(rate / exact - 1) <= self.doubt)
        return Rate(next(near, rounded[-1]), source, self.first * SECONDS[unit])


def words(name: str) -> list[str]:
    """The words of a name, in lower case and without its numbers.

    >>> words("TimeStamp_2 (µs)")
    ['time', 'stamp', 'µs']
    """
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())


def ramp(values: FloatArray) -> Ramp | None:
    """The step of values that rise or fall evenly, however coarsely they were rounded."""
    if values.ndim != 1 or len(values) < 4 or values.imag.any() or not (abs(values) < 1e30).all():
        return None
    start = float(values[0].real)
    values = values.real.astype(float) - start
    steps = np.diff(values) * np.sign(values[-1])
    if steps.min() < 0 or np.count_nonzero(steps) < 3:
        return None
    # Rounding makes long steps all along. A few among even ones are rows that went missing.
    if steps.min() > 0 and 0 < (steps > 1.5 * np.median(steps)).mean() < 0.05:
        return None
    counts = np.arange(len(values))
    step, first = np.polyfit(counts, values, 1)
    miss = abs(values - first - step * counts).max()
    if miss > min(0.7 * steps.max(), abs(values[-1]) / 5):
        return None
    return Ramp(float(step), float(miss / abs(values[-1])), start)


def stated_unit(settings: Iterable[str]) -> str | None:
    """The unit of the horizontal axis, from a setting such as "XUnits: second"."""
    found = (_UNIT.search(_plain(line)) for line in settings)
    return next((match[1] for match in found if match), None)


def stated_rate(settings: list[str]) -> Rate | None:
    """The rate that lines of settings give. A unit that is not understood gives none.

    >>> stated_rate(["Model\\tX100", "Sample Interval\\t4e-8"]).hertz
    25000000.0
    >>> stated_rate(["fs_MHz = 12,5"]).hertz
    12500000.0
    """
    axis_unit = stated_unit(settings)
    rates, intervals = list[Rate](), list[Rate]()
    for match in (m for line in settings for m in _SETTING.finditer(_plain(line))):
        value, source = float(match["value"].replace(",", ".")), f'"{match["key"].strip()}"'
        unit = match["before"] or match["after"] or None
        # Beyond a tab lies the next cell, which is as likely another setting as a unit.
        if not match["before"] and "\t" in match.string[match.end("value") : match.end()]:
            unit = unit if unit in SECONDS or unit in _HERTZ else None
        if not match["rate"]:
            intervals += filter(None, [Ramp(value, 1e-6).rate(unit or axis_unit, source)])
        elif unit in _HERTZ or (unit is None and value > _LEAST_BARE_RATE):
            rates += [Rate(value * _HERTZ[unit or "hz"], source)] * (0 < value < 1e15)
    # A scope's "sample rate" is its converter's, and the points that it saved may be fewer.
    found = intervals or rates
    agreed = found and all(abs(rate.hertz / found[0].hertz - 1) < 1e-3 for rate in found)
    return found[0] if agreed else None


def _plain(line: str) -> str:
    return re.sub(r"[_ ]+", " ", line[:2000].lower())
