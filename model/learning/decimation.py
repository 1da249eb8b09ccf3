"""Band-pass decimation, as a filter and a stride for the same front end.

The filter is a sum of the capture's strongest tones, one for each output, so the words hold those
Fourier coefficients of a frame. A chirp's phases spread an echo over all the words, and halving the
spectrum's slope in dB spends their bits best.
"""

import math
from collections.abc import Iterator

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray
from sparserx.model.dataset import Dataset
from sparserx.model.design import Design, Filter
from sparserx.model.design.compression import MAX_OUTPUTS, CompressionOptions
from sparserx.model.errors import InputError
from sparserx.model.goal import Goal, Trial
from sparserx.model.learning.designer import Learned, Request, fewest_outputs, quantise
from sparserx.model.learning.filter.tones import best_stride
from sparserx.model.levels import spread_out

_JUDGING_FRAMES = 200
_OTHER_PERIOD_DB = 0.26
"""The frame's own Fourier bins are kept unless other tones are better by more than chance."""


def design_decimation(data: Dataset, request: Request) -> Design:
    """The decimator that best rebuilds the training frames. It has no core."""
    if request.compression.outputs == "auto":
        request = request.changed(outputs=_fewest(data, request))
    some, spectral = data.training_traces(_JUDGING_FRAMES), spread_out(data.frames, 1000)
    signals = [data.signal.replace(autocovariance=lags) for lags in _autocovariances(spectral)]
    designs = []
    for original in _filters(spectral, request.compression):
        design = quantise(data, request, Learned(original, None))
        designs += [design.replace(signal=signal) for signal in signals]

    def handicapped_db(design: Design) -> float:
        own_bins = len(design.require_front_end().taps) == data.signal.samples
        return Trial(design, some).waveform_db() + (0 if own_bins else _OTHER_PERIOD_DB)

    return min(designs, key=handicapped_db)


def _fewest(data: Dataset, request: Request) -> int:
    """The fewest outputs that reach the error, on traces that did not choose the tones."""
    target, part = request.compression.error_db, data.split()
    if target is None:
        raise InputError('decimation with outputs = "auto" needs compression.error_db')
    goal = Goal(part.test_frames(len(data.frames)), pooled_db=target, screen=False)
    return fewest_outputs(design_decimation, part, request, goal, MAX_OUTPUTS, slack=0).outputs


def _autocovariances(frames: FloatArray) -> list[FloatArray]:
    """Of frames taken as stretches of a longer signal, and as periods of one."""
    samples = frames.shape[1]
    found = [np.fft.ifft(_power(frames, size))[:samples] for size in (2 * samples, samples)]
    return [lags if np.iscomplexobj(frames) else lags.real for lags in found]


def _power(frames: FloatArray, period: int) -> FloatArray:
    """The mean power that each tone of this period picks up."""
    folded = np.pad(frames, [(0, 0), (0, -frames.shape[1] % period)])
    folded = folded.reshape(len(frames), -1, period).sum(axis=1)
    power = (abs(np.fft.fft(folded)) ** 2).mean(axis=0) / frames.shape[1]
    return power + 1e-12 * power.max()


def _filters(frames: FloatArray, options: CompressionOptions) -> Iterator[Filter]:
    samples, parts = frames.shape[1], 2 if np.iscomplexobj(frames) else 1
    outputs = options.outputs_for(samples)
    for period, stride in _shapes(samples, outputs, options):
        power = _power(frames, period)
        tones = _strongest(power, outputs, parts, period // math.gcd(period, stride or 1))
        stride = stride or best_stride(tones, samples)
        # The weakest tones are mostly noise, and must not take the words' range from the rest.
        knee = power[tones].max() * 4.0**-options.output_bits
        for floor in (0, 10 * knee):
            gains = tones * np.sqrt(np.sqrt(power) / (power + floor))
            taps = _chirp(gains, gains**2 * power, parts)
            yield Filter(taps=taps, stride=stride, samples=samples, outputs=outputs)


def _chirp(gains: FloatArray, heard: FloatArray, parts: int) -> FloatArray:
    """Taps that dwell on each tone for as long as its share of the power `heard` (Schroeder)."""
    period = len(gains)
    count = period if parts == 2 else period // 2 + 1
    turns = np.exp(2j * np.pi * heard[:count].cumsum().cumsum() / heard[:count].sum())
    if parts == 2:
        return np.fft.ifft(gains * turns)
    turns[2 * np.arange(count) % period == 0] = 1
    return np.fft.irfft(gains[:count] * turns, period)


def _shapes(
    samples: int, outputs: int, options: CompressionOptions
) -> list[tuple[int, int | None]]:
    """Periods, each with a stride unless any may be chosen.

    A period of one frame gives the frame's own Fourier bins. One of `stride * outputs` is classical
    decimation, whose words are as far from redundant as can be.
    """
    fixed = None if options.stride == "auto" else options.stride
    if isinstance(options.period, int):
        return [(options.period, fixed)]
    strides = [fixed] if fixed else sorted({samples // outputs, -(-samples // outputs)})
    classical = [(stride * outputs, stride) for stride in strides]
    usable = [(period, stride) for period, stride in classical if 0.9 <= period / samples <= 4]
    return [(samples, fixed), *usable]


def _strongest(power: FloatArray, outputs: int, parts: int, aliases: int) -> BoolArray:
    """The strongest tones that the outputs can tell apart. Those `aliases` apart look the same."""
    tones, taken = np.zeros(len(power), bool), set[int]()
    for tone in np.argsort(-power, kind="stable").tolist():
        # A real filter has both signs of each frequency.
        group = [tone] if parts == 2 else [tone, -tone % len(power)]
        places = {member % aliases for member in group}
        if not places & taken and len(taken | places) <= outputs:
            tones[group] = True
            taken |= places
    return tones
