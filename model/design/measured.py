"""What a design remembers of a capture, besides its pulse: the background and the usual look."""

from typing import Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from sparserx.model.arrays import BoolArray, FloatArray, join_parts
from sparserx.model.design.base import Floats, Record
from sparserx.model.levels import filled, own_baselines, trailing

_NOISE_REACH = 5
"""A rebuilt sample lies within this many times the noise of the true one."""


class Background(Record):
    """What frames hold besides echoes and noise. Levels are offset-free codes."""

    baseline_rms: float = Field(default=0, ge=0)
    """How far each frame's own baseline lies from the offset. It is 0 where they all share one."""
    fill: Floats | None = None
    """(parts,): the value that pads short traces, or stands for missing samples."""
    padding: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    """The fewest and the most samples of a training frame that held the fill."""
    bang: NonNegativeInt = 0
    """Samples at a frame's start that hold the transmit bang."""
    rails: tuple[float, float] | None = None
    """Where the training frames clipped, low and high. A side that did not is out of reach."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fill is not None and self.fill.shape not in [(1,), (2,)]:
            raise ValueError("the fill must be one or two codes")
        return self

    def missing(self, traces: FloatArray, noise_rms: float) -> BoolArray:
        """(frames, samples): the padding and the missing samples, in true or rebuilt traces."""
        found = np.zeros(traces.shape, bool)
        if self.fill is None:
            return found
        fill, (fewest, most) = join_parts(self.fill).item(), self.padding
        found[:, traces.shape[1] - fewest :] = True
        if most > fewest + 1:
            # A fill that is about the baseline can be told from silence only where it is exact.
            apart = abs(fill) > 2 * _NOISE_REACH * noise_rms
            found |= filled(traces, fill, apart * _NOISE_REACH * noise_rms)
            found |= trailing(abs(traces - fill) <= apart * abs(fill) / 2)
        # The sample beside a gap is often only partly filled.
        found[:, :-1] |= found[:, 1:]
        found[:, 1:] |= found[:, :-1] & (most > fewest + 1)
        return found

    def baselines(self, traces: FloatArray, missing: BoolArray) -> FloatArray:
        """(frames,): each frame's own baseline, whether or not the training frames had any."""
        return own_baselines(traces[:, self.bang :], missing[:, self.bang :])

    def removed(self, traces: FloatArray, noise_rms: float) -> FloatArray:
        """The traces less their own baselines, if those vary, and with 0 for what is missing."""
        if self.fill is None and not self.baseline_rms:
            return traces
        missing = self.missing(traces, noise_rms)
        if self.baseline_rms:
            traces = traces - self.baselines(traces, missing)[:, np.newaxis]
        return np.where(missing, 0, traces)

    def shapes(self, samples: int) -> FloatArray:
        """(samples, n): columns whose sum, with random weights of rms 1, is like the background."""
        time, (fewest, most) = np.arange(samples)[:, np.newaxis], self.padding
        columns = [self.baseline_rms * (time < samples - fewest)]
        if self.fill is not None:
            size = abs(join_parts(self.fill))
            starts = samples - np.arange(fewest, min(most, samples) + 1)
            columns.append(size * (time >= starts) / np.sqrt(len(starts)))
        return np.concatenate(columns, axis=1)


class Profile(Record):
    """How the training frames looked. It holds no echo's place, so it memorises no scene."""

    noise: float = Field(gt=0)
    """The noise after the matched filter, in the quietest part of the frames."""
    depth_noise: Floats
    """The same in equal stretches from a frame's start to its end, as a rising gain changes it."""
    tail: Floats
    """What an echo of amplitude 1 may leave around it once it is fitted, by lag, centred."""
    ringing: Floats
    """The most that the bang gives after the matched filter, from a frame's first sample."""
    shares: Floats
    """The largest share of a frame's power that each of some equal bands may hold."""
    quiet: float = Field(gt=0)
    """The most power that the quiet parts of a frame may hold."""
    evenness: float = Field(default=1, gt=0)
    """The most that those may hold as a share of the frame's mean power, once above the noise."""
    sides: Floats = np.zeros(0)
    """The largest share that may lie up to each band, and then the largest from each band on."""
    faintest: float = Field(default=0, ge=0)
    """The least power that a frame may have, where the design cannot hear every band."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        rows = self.depth_noise, self.tail, self.ringing, self.shares, self.sides
        if any(row.ndim != 1 or np.iscomplexobj(row) or (row < 0).any() for row in rows):
            raise ValueError("each array must be one row of numbers from 0")
        if len(self.tail) % 2 == 0 or not len(self.depth_noise) or not len(self.shares):
            raise ValueError("the tail needs an odd length, and the noise and the shares a value")
        if len(self.sides) not in (0, 2 * len(self.shares)):
            raise ValueError("the sides need two values for each band")
        return self
