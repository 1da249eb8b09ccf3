"""What a file says about its traces: their sample rate, their time zero and the scan's shape."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparserx.flow.io.axes import time_vector
from sparserx.flow.io.contents import Contents
from sparserx.flow.io.timing import Rate, stated_rate
from sparserx.flow.io.traces import Traces

_ZERO_NAMES = {"t0", "tdelay", "tstart", "timezero", "timedelay", "xzero", "xorigin"}
_LATEST_ZERO = 0.01


@dataclass(frozen=True)
class Stated:
    """Each is None where the file does not say."""

    rate: Rate | None = None
    time_zero: float | None = None
    """The time of a trace's first sample, in seconds, unless that is 0."""
    shape: tuple[int, ...] | None = None
    """The sizes of the axes that count traces, if there are several."""

    @classmethod
    def of(cls, contents: Contents, traces: Traces) -> Self:
        layout, rate = traces.layout, _sample_rate(contents, traces)
        if layout.period is not None:
            return cls(rate)
        array = contents[str(layout.variable)]
        sizes = [size for axis, size in enumerate(array.shape) if axis != layout.time_axis]
        if np.prod(sizes) == 2 * traces.count:  # The last axis of length 2 holds I and Q.
            del sizes[len(sizes) - 1 - sizes[::-1].index(2)]
        shape = tuple(size for size in sizes if size > 1)
        start = rate and (rate.start or _named_zero(contents))
        return cls(rate, start or None, shape if len(shape) > 1 else None)


def _settings(contents: Contents) -> dict[str, str]:
    scalars = {
        key: str(np.ravel(values)[0].real)
        for key, values in contents.variables.items()
        if values.size == 1
    }
    return scalars | contents.attributes


def _named_zero(contents: Contents) -> float:
    """A setting such as `tDelay`. It has no unit, so only a small one can be taken as seconds."""
    for key, text in _settings(contents).items():
        if key.replace(".", "/").split("/")[-1].replace("_", "").lower() in _ZERO_NAMES:
            with suppress(ValueError):
                if abs(float(text)) < _LATEST_ZERO:
                    return float(text)
    return 0


def _sample_rate(contents: Contents, traces: Traces) -> Rate | None:
    """The rate that a file gives: in its format, a setting near the traces, or a row of times."""
    axis, name = traces.layout.time_axis or 0, str(traces.layout.variable)
    if axis in contents.rates:
        return contents.rates[axis]
    # A setting counts for the traces if it is theirs, a group's above them, or else anyone's.
    scopes: dict[int, list[str]] = {}
    for key, value in _settings(contents).items():
        *owner, setting = key.strip("/").replace(".", "/").split("/")
        above = owner == name.replace(".", "/").split("/")[: len(owner)]
        scopes.setdefault(len(owner) if above else -1, []).append(f"{setting}\t{value}")
    for _, settings in sorted(scopes.items(), reverse=True):
        if rate := stated_rate(settings):
            return rate
    if found := time_vector(contents, contents[name].shape[axis]):
        times, unit, step = found
        return step.rate(unit or contents.attributes.get(f"{times}/units"), times)
    return None
