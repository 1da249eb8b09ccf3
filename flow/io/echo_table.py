"""The CSV list of echoes."""

from typing import TextIO

import numpy as np

from sparserx.model.arrays import IntArray
from sparserx.model.design import Adc, Signal
from sparserx.model.echoes.finder import Echoes
from sparserx.model.errors import InputError

__all__ = ["EchoWriter"]


class EchoWriter:
    """Writes a row for each echo: frame, channel, time, amplitude, flags, and for I/Q its phase.

    The time is that of the pulse's peak, from the start of the ungated trace: in seconds if the
    sample rate is known, and otherwise in samples. A flagged frame without echoes has one row
    with no time, so that its flags are not lost. Each of the keywords adds columns after those.

    Args:
        time_zero: the time of a trace's first sample, in seconds, for a `file_time` column.
        velocity: of the wave, for a `range` column: half the way there and back.
        shape: of the scan or array that the traces fill, for `index_0`, `index_1` and so on.
    """

    def __init__(
        self,
        file: TextIO,
        signal: Signal,
        adc: Adc,
        channels: int = 1,
        *,
        time_zero: float | None = None,
        velocity: float | None = None,
        shape: tuple[int, ...] = (),
    ) -> None:
        if adc.sample_rate is None and (velocity, time_zero) != (None, None):
            raise InputError(
                "a range or a time zero needs times in seconds; design again with a sample_rate"
            )
        if velocity is not None and not 0 < velocity < np.inf:
            raise InputError(f"the velocity must be above 0, not {velocity}")
        self._file, self._channels, self._done = file, channels, 0
        self._first, self._rate = adc.gate[0] if adc.gate else 0, adc.sample_rate or 1
        self._time_zero, self._velocity, self._shape = time_zero, velocity, shape
        formats = {"frame": "%d", "channel": "%d", "time": "%.8g", "amplitude": "%.6g"}
        formats |= {"flags": "%d"} | ({"phase": "%.4f"} if signal.parts == 2 else {})
        formats |= {} if time_zero is None else {"file_time": "%.8g"}
        formats |= {} if velocity is None else {"range": "%.7g"}
        self._formats = formats | {f"index_{axis}": "%d" for axis in range(len(shape))}
        file.write(",".join(self._formats) + "\n")

    def write(self, found: Echoes, status: IntArray) -> None:
        """The echoes of the next frames, and each frame's flags. Channels take turns."""
        empty = np.setdiff1d(np.flatnonzero(status), found.frames)
        found = found.merged(Echoes(empty, *np.full((2, len(empty)), np.nan)))
        sizes, traces = found.amplitudes, self._done + found.frames
        times = (found.times.round(3) + self._first) / self._rate
        columns = {
            "frame": traces // self._channels,
            "channel": traces % self._channels,
            "time": times,
            "amplitude": abs(sizes) if "phase" in self._formats else sizes,
            "flags": status[found.frames],
            "phase": np.angle(sizes),
            "file_time": times + (self._time_zero or 0),
            "range": (times + (self._time_zero or 0)) * (self._velocity or 0) / 2,
        }
        # The first index runs on, so that a recording of several scans keeps them apart.
        for axis in reversed(range(len(self._shape))):
            columns[f"index_{axis}"] = traces % self._shape[axis] if axis else traces
            traces = traces // self._shape[axis]
        row = ",".join(self._formats.values()) + "\n"
        cells = zip(*(columns[name].tolist() for name in self._formats), strict=True)
        self._file.write("".join(map(row.__mod__, cells)).replace("nan", ""))
        self._done += len(status)
