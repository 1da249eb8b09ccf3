"""The CSV list of echoes."""

from typing import TextIO

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design import Adc, Signal
from sparserx.model.echoes.finder import Echoes, EchoFinder
from sparserx.model.status import Status

__all__ = ["EchoWriter"]


class EchoWriter:
    """Writes a row for each echo: frame, channel, time, amplitude, flags, and for I/Q its phase.

    The time is that of the pulse's peak, from the start of the ungated trace: in seconds if the
    sample rate is known, and otherwise in samples. A flagged frame without echoes has one row
    with no time, so that its flags are not lost.
    """

    def __init__(self, file: TextIO, signal: Signal, adc: Adc, channels: int = 1) -> None:
        self._file, self._channels, self._finder = file, channels, EchoFinder(signal)
        self._first, self._rate = adc.gate[0] if adc.gate else 0, adc.sample_rate or 1
        self._has_phase, self._done = signal.parts == 2, 0
        file.write(f"frame,channel,time,amplitude,flags{',phase' * self._has_phase}\n")

    def write(self, echoes: FloatArray, status: IntArray) -> None:
        """The next (frames, positions) answers and their flags. Channels take turns."""
        found = self._finder.in_echoes(echoes, status & Status.NOT_CONVERGED > 0)
        empty = np.setdiff1d(np.flatnonzero(status), found.frames)
        found = found.merged(Echoes(empty, *np.full((2, len(empty)), np.nan)))
        sizes = found.amplitudes
        columns = [
            *np.divmod(self._done + found.frames, self._channels),
            (found.times.round(3) + self._first) / self._rate,
            abs(sizes) if self._has_phase else sizes,
            status[found.frames],
            *[np.angle(sizes)] * self._has_phase,
        ]
        row = f"%d,%d,%.8g,%.6g,%d{',%.4f' * self._has_phase}\n"
        cells = zip(*(column.tolist() for column in columns), strict=True)
        self._file.write("".join(map(row.__mod__, cells)).replace("nan", ""))
        self._done += len(echoes)
