"""A banded core's three filters: how long each must be, and its words."""

import numpy as np
import torch

from sparserx.model.arrays import FloatArray, IntArray, join_parts, split_parts
from sparserx.model.decoders.banded import BandedNetwork
from sparserx.model.decoders.sl0 import SCALARS, scalars_of
from sparserx.model.design import Core, Design, Signal
from sparserx.model.design.arithmetic import MULTIPLIER_BITS, ROUNDING_NOISE, limits
from sparserx.model.design.codec import HEADER
from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import Band, Schedule
from sparserx.model.design.tables import Repeat, Table
from sparserx.model.learning.schedule.quantise import Scaling, fixed_core, rounded_table
from sparserx.model.link.front_end import HEADROOM

_ROUGHEST, _DROPPED = 0.03, 1 / 6
"""Each end of a filter may lose this share of the misfit, which counts up to the first figure."""
_LEAST_BACK = 21
_RIDGE = 0.01
"""Of the Wiener filter from which the way back is learned, as a share of the pulse's top power."""
_BACK_BITS, _LEAST_BITS = 7, 8
_WORDS_IN_NOISE = 64
"""Words need be no finer than this many to the noise. The rest of their length is headroom."""


def rebuilt_noise(design: Design) -> float:
    """Of a sample that the words give: the signal's own, or else the rounding of the words."""
    signal = design.signal
    return max(
        signal.noise_rms, design.require_codec().step * (signal.parts * ROUNDING_NOISE) ** 0.5
    )


def clutter_share(signal: Signal) -> float:
    """What the pulse leaves unexplained around a typical echo, as a share of its energy."""
    return len(signal.require_pulse()) * (signal.clutter_rms / signal.prior.rms) ** 2


def _misfit(design: Design) -> float:
    """The same share, with the noise."""
    signal = design.signal
    noise = len(signal.require_pulse()) * (rebuilt_noise(design) / signal.prior.rms) ** 2
    return clutter_share(signal) + noise


def _kept(design: Design, power: FloatArray) -> slice:
    """A filter's taps without the ends that are too faint to matter."""
    faint = _DROPPED * min(_misfit(design), _ROUGHEST) * power.sum()
    first, after = (int(np.argmax(np.cumsum(side) > faint)) for side in (power, power[::-1]))
    return slice(first, len(power) - after)


def _inverse_bank(design: Design) -> tuple[FloatArray, Repeat]:
    """(stride, width, parts**2) taps from a row's words to ADC codes, and where they lie."""
    codec = design.require_codec()
    stride, parts, words = codec.bank.stride, codec.bank.parts, codec.words // codec.bank.parts
    length = len(codec.synthesis.taps) // parts
    by_sample = codec.synthesis.taps.reshape(length, parts, stride, parts).transpose(2, 0, 3, 1)
    # Each sample of a block meets the same words, so its row starts one tap earlier than the last.
    taps = np.zeros((stride, length + stride - 1, parts**2))
    for sample, row in enumerate(by_sample):
        taps[sample, stride - 1 - sample :][:length] = row.reshape(length, -1)
    kept = _kept(design, (taps**2).sum(axis=(0, 2)))
    taps, first = taps[:, kept], kept.start - (length + stride) // 2 + 1
    if taps.shape[1] > words:
        taps = np.pad(taps, [(0, 0), (0, -taps.shape[1] % words), (0, 0)])
        taps = taps.reshape(stride, -1, words, parts**2).sum(axis=1)
    sizes = {"rows": design.signal.samples, "columns": design.outputs, "width": taps.shape[1]}
    return taps, Repeat(**sizes, period=stride, first=first, ring=(HEADER, words))


def first_band(design: Design) -> Band:
    """The stretch of the pulse that matters, and a Wiener filter to learn the way back from."""
    signal = design.signal
    pulse = signal.require_pulse()
    power, kept = abs(pulse) ** 2, _kept(design, abs(pulse) ** 2)
    # The inverse bank and the pulse share their multipliers, so the longer one sets the length.
    length = min(max(kept.stop - kept.start, _inverse_bank(design)[1].width), len(pulse))
    first = int(np.convolve(power, np.ones(length), "valid").argmax())
    taps, width = pulse[first : first + length], max(length, _LEAST_BACK)
    if signal.edges == "inside":
        # A pass must sweep every sample, even those that only the pulse's faint ends reach.
        width = max(width, 2 * max(first + length // 2, len(pulse) - first - length // 2) + 1)
    spectrum, lags = np.fft.fft(taps, 16 * width), np.arange(width) - width // 2 + length // 2
    gains = spectrum / (abs(spectrum) ** 2 + _RIDGE * abs(spectrum).max() ** 2)
    back = (np.fft.ifft(gains)[lags] * np.kaiser(width, 1.5)).conj()
    back /= back[(lags >= 0) & (lags < length)] @ taps
    return Band(first=first, length=length, back=back if signal.parts == 2 else back.real)


def _table(values: FloatArray, bits: int, repeat: Repeat) -> Table:
    return rounded_table(values, max(bits, int(abs(values).max()).bit_length() + 1), repeat)


def quantise_band(design: Design, schedule: Schedule, rows: IntArray, options: CoreOptions) -> Core:
    """The core of a trained schedule, scaled for typical (frames, outputs, parts) rows."""
    signal, network = design.signal, BandedNetwork.of_design(design, schedule)
    if "word_bits" not in options.model_fields_set:
        # A word's last bit is at the noise, so the core cannot round any away.
        options = options.replace(word_bits=max(options.word_bits, design.output_bits))
    peak = HEADROOM * _peak(network, schedule, rows) * signal.prior.rms
    scale = max(peak / limits(options.word_bits)[1], rebuilt_noise(design) / _WORDS_IN_NOISE)
    input_step = 2 ** max(design.output_bits - options.word_bits, 0)

    # Rounding the taps then adds far less than the misfit.
    fine = int(np.clip(np.ceil(5 - np.log2(_misfit(design)) / 2), _LEAST_BITS, MULTIPLIER_BITS))
    model_bits = fine if options.table_bits == "auto" else options.table_bits
    given = None if options.transform_bits == "auto" else options.transform_bits
    inverse, repeat = _inverse_bank(design)
    model, back = (split_parts(taps.numpy()[np.newaxis]) for taps in (network.model, network.back))
    tables = (
        _table(inverse * input_step / scale, given or fine, repeat),
        _table(model, model_bits, network.repeats[0]),
        _table(back, given or _BACK_BITS, network.repeats[1]),
    )
    scaling = Scaling(scale, signal.prior.rms / scale, float(network.column_rms) / input_step)
    echoes = signal.prior.echoes
    return fixed_core(schedule, tables, None, scaling, echoes, design.output_bits, options)


def _peak(network: BandedNetwork, schedule: Schedule, rows: IntArray) -> float:
    """The largest value on the way through the steps, in the schedule's units."""
    state, peak = network.start(torch.tensor(join_parts(rows))), 1.0
    for scalars in scalars_of(schedule):
        residual = network.residual(state)
        guess = state.estimate + state.memory + scalars[SCALARS.index("rate")] * residual
        state = network.advance(state, scalars)
        peak = max(peak, *(float(v.abs().max()) for v in (residual, guess, state.estimate)))
    return peak
