"""Designs the `coded` kind: chooses the bank's shape, trains it, and sets its step.

    design = design_coded(data, Request("probe", CompressionOptions(error_db=-20)))

docs/coded.md explains the method.
"""

import math
from collections.abc import Callable
from itertools import count

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.dataset import Dataset, to_codes
from sparserx.model.decoders.synthesis import Synthesiser
from sparserx.model.design import Design
from sparserx.model.design.codec import MAX_WORD_BITS, Bank, Codec
from sparserx.model.design.compression import LEAST_CODED_TAP_BITS
from sparserx.model.errors import CheckError, InputError
from sparserx.model.learning.coded.quantise import Trained, counted, with_taps
from sparserx.model.learning.coded.shape import best_shape, inputs, plain_bank, step_for_bits
from sparserx.model.learning.coded.training import Aim
from sparserx.model.learning.designer import Request
from sparserx.model.learning.threads import one_thread
from sparserx.model.levels import spread_out
from sparserx.model.link.bank import coded_rows
from sparserx.model.scores import signal_power

__all__ = ["at_step", "design_coded"]

_RACE_STEPS, _STEPS, _SETTLE_STEPS = 300, 3600, 300
_STEPS_PER_VALUE = 0.03
"""A small capture gets fewer steps, or the decoder would learn its traces by heart."""
_UNIT = 3.5
"""A step is about this many times the root mean square error."""
_LEAST_STEP = 0.25
"""In ADC codes. Codes are whole numbers, so anything finer already gives them exactly."""
_MARGIN_DB, _NOISE_MARGIN_DB = 0.3, 0.1
"""Other frames should reach the error too. One in dB needs more to spare, as their power varies."""
_ENDING_BITS = 5
"""What a code's last byte wastes, on average."""
_FINE_LEVELS, _COARSE_LEVELS = 23, 8
_SAMPLE_VALUES, _COUNTED_VALUES = 60_000, 2_000_000
"""How many values serve a quick estimate, and the counting of the tables."""


def design_coded(data: Dataset, request: Request, *, effort: float = 1) -> Design:
    """The fewest bits for `compression.error_db`, or the least error within `compression.bits`.

    With neither, the error is the signal's own noise. `effort` scales the training's length.
    """
    options, seed = request.compression, request.seed
    codes = to_codes(data.frames, data.offset)
    train, check = _split(codes)
    some, rng = _some(train, _SAMPLE_VALUES), np.random.default_rng([seed, 6])
    most_bytes = None if options.bits is None else min(options.bits // 8, 1 << 16)
    # Any finer, and the words of a long ADC's loudest frame would not fit the coder.
    least = max(_LEAST_STEP, 2.0 ** (data.adc.bits + 4 - MAX_WORD_BITS))
    if most_bytes is None:
        error = max(_allowed_error(data, options.error_db), (least / _UNIT) ** 2)
        unit = _UNIT * math.sqrt(error)
        aim = Aim("error", error / unit**2)
    else:
        bits = max(8 * most_bytes - _ENDING_BITS - 6, 8) / codes[0].size
        unit, aim = step_for_bits(some - data.offset, bits, least), Aim("bits", bits)
    plain = plain_bank(data, some, unit / 1.5)
    values = inputs(plain, train) / unit
    tap_bits = _tap_bits(request, values)

    steps = max(round(effort * min(_STEPS, _STEPS_PER_VALUE * values.size + 400)), 40)
    # A shorter race would favour small shapes, which learn sooner.
    race, settle = _RACE_STEPS * (effort >= 0.5), max(round(_SETTLE_STEPS * effort), 15)
    done, total = count(1), 7 * race + steps + settle

    def tick() -> None:
        request.progress("Training the coder", min(next(done), total - 1), total)

    with one_thread():
        trial = inputs(plain, _some(check, _SAMPLE_VALUES)) / unit
        trainer = best_shape(values, trial, aim, request, race, tick)
        trainer.train(steps, tick)
        trained = Trained(trainer.codec, plain, unit)
        turned = _turned(train, plain, rng)
        few, every, check = (_some(group, 4 * _SAMPLE_VALUES) for group in (turned, codes, check))

        def excess(step: float) -> float:
            codec = trained.codec(trained.bank(tap_bits, np.array([step])), some[:1])
            return _expected_error(_levelled(codec, some), every, check) / error

        if most_bytes is None:
            ladder = np.array([_step_for_error(excess)])
        else:
            ladder = _ladder(trained, tap_bits, few, most_bytes)
        trainer.settle(trained.taps(trained.bank(tap_bits, ladder), ladder[0]), settle, tick)
        if most_bytes is None:
            ladder = np.array([_step_for_error(excess, ladder[0])])
        codec = trained.codec(trained.bank(tap_bits, ladder), np.r_[turned, train], most_bytes)
    request.progress("Training the coder", total, total)
    codec = _levelled(codec, some)
    return Design(
        name=request.name, adc=data.adc, signal=data.signal, front_end=None, core=None, codec=codec
    )


def at_step(design: Design, data: Dataset, factor: float) -> Design:
    """The same trained codec with no budget, at `factor` times its usual step."""
    codec = design.require_codec()
    codes = _some(to_codes(data.frames, data.offset), 4 * _SAMPLE_VALUES)
    levels = _rows(codec, codes)[:, 0, 0].clip(max=max(len(codec.bank.gains) - 2, 0))
    factor *= codec.bank.gains[0] / np.median(codec.bank.gains[levels])
    old = codec.bank
    bank = with_taps(old.replace(gains=old.gains[:1]), old.real_taps / factor, 18)
    coder = codec.coder.resized(bank.word_bits).replace(most_bytes=None)
    synthesis = codec.synthesis.replace(taps=codec.synthesis.taps * factor)
    return design.replace(codec=_levelled(counted(bank, coder, synthesis, codes), codes), core=None)


def _allowed_error(data: Dataset, error_db: float | None) -> float:
    """The mean squared error of one real value, in ADC codes."""
    power = data.signal.noise_rms**2 * 10 ** (-_NOISE_MARGIN_DB / 10)
    if error_db is not None:
        power = signal_power(data.frames) * 10 ** ((error_db - _MARGIN_DB) / 10)
    return power / data.signal.parts


def _tap_bits(request: Request, values: FloatArray) -> int:
    """Enough that the taps' rounding leaks less than a step of the strongest echo into any band."""
    asked = request.compression.given("tap_bits")
    if asked is None:
        peak = np.quantile(abs(values).max(axis=(1, 2)), 0.9)
        return int(np.clip(np.ceil(np.log2(peak + 1)) + 2, 8, 18))
    if asked < LEAST_CODED_TAP_BITS:
        raise InputError(
            f"a coded design needs compression.tap_bits of {LEAST_CODED_TAP_BITS} or more"
        )
    return asked


def _split(codes: IntArray) -> tuple[IntArray, IntArray]:
    """Frames to train on, and a seventh to set the step on, in runs since neighbours are alike."""
    check = np.arange(len(codes)) * min(28, len(codes)) // len(codes) % 7 == 3
    return _some(codes[~check], _COUNTED_VALUES), codes[check]


def _some(codes: IntArray, values: int) -> IntArray:
    return spread_out(codes, max(values // codes[0].size, 16))


def _turned(codes: IntArray, plain: Bank, rng: np.random.Generator) -> IntArray:
    """Frames rotated by random delays, up to the padding, and several times if they are few."""
    live = plain.samples - plain.padding
    turned = np.tile(codes, (min(_COUNTED_VALUES // codes.size, 8) or 1, 1, 1))
    times = (np.arange(live) + rng.integers(live, size=(len(turned), 1))) % live
    turned[:, :live] = np.take_along_axis(turned, times[..., np.newaxis], axis=1)
    return turned


def _rows(codec: Codec, codes: IntArray) -> IntArray:
    return coded_rows(codec, codes, np.zeros(len(codes), np.int64))


def _residual(codec: Codec, codes: IntArray, *, network: bool = True) -> FloatArray:
    """(frames, samples, parts): what the bit-true front end and the host lose."""
    rebuilt = Synthesiser(codec, network=network)(_rows(codec, codes))
    parts = np.stack([rebuilt.real, rebuilt.imag][: codec.bank.parts], axis=2)
    return codes - codec.bank.offset - parts


def _levelled(codec: Codec, codes: IntArray) -> Codec:
    """With the decoder adding back the mean of what is lost, which is too small to be coded."""
    lost = _residual(codec, codes)[:, : codec.bank.samples - codec.bank.padding].mean(axis=(0, 1))
    level = (codec.synthesis.level + lost).round(4)
    return codec.replace(synthesis=codec.synthesis.replace(level=level))


def _expected_error(codec: Codec, every: IntArray, check: IntArray) -> float:
    """The mean squared error on new frames.

    The network flatters its training frames, so its gain is measured on the `check` frames alone.
    Those are few, so the error that it starts from is measured on `every` kind.
    """
    plain, plain_check = ((_residual(codec, c, network=False) ** 2).mean() for c in (every, check))
    return float(plain * (_residual(codec, check) ** 2).mean() / (plain_check + 1e-12))


def _step_for_error(excess: Callable[[float], float], first: float = 1) -> float:
    """The coarsest step found, as a multiple of the trained one, whose `excess` is at most 1."""
    step, meets, misses = first, 0.0, math.inf
    for attempt in range(14):
        ratio = excess(step)
        meets, misses = (step, misses) if ratio <= 1 else (meets, step)
        if 0.985 <= ratio <= 1 or misses < 1.005 * meets:
            break
        # Where most words are 0 the error hardly follows the step, so later moves are bolder.
        change = (0.9 + attempt**2 / 4) * math.log(0.993 / max(ratio, 1e-9))
        step *= math.exp(min(max(change, -0.7), 0.7))
        step = step if meets < step < misses else math.sqrt(meets * misses)
    if not meets:
        raise CheckError("no step reaches so small an error; set a higher compression.error_db")
    return meets


def _ladder(trained: Trained, tap_bits: int, codes: IntArray, most_bytes: int) -> FloatArray:
    """Each level's step: close together where training frames fall, then ever further apart."""
    word_bits = trained.bank(tap_bits, np.ones(1)).word_bits
    least = max(_LEAST_STEP / trained.unit, 2.0 ** (word_bits + 1 - MAX_WORD_BITS))
    wide = np.append(np.geomspace(max(1 / 64, least), max(16, 4 * least), 63), np.inf)
    codec = trained.codec(trained.bank(tap_bits, wide), codes, most_bytes)
    used = np.log(wide[_rows(codec, codes)[:, 0, 0].clip(max=62)])
    low, high = np.quantile(used, [0.03, 0.99]) + np.array([-0.15, 0.1])
    low = max(low, math.log(least))
    # Levels closer than this would cost more bits to name than they save.
    spacing = max((high - low) / (_FINE_LEVELS - 1), 0.75 / most_bytes, 0.015)
    fine = low + min(spacing, 0.25) * np.arange(_FINE_LEVELS)
    peak = trained.bank(tap_bits, np.exp([low])).word_bits * math.log(2) + low - 1
    rise = min(max(peak - fine[-1], 2), low + 10 - fine[-1])
    coarse = fine[-1] + rise * (np.arange(1, _COARSE_LEVELS + 1) / _COARSE_LEVELS) ** 1.8
    return np.exp([*fine, *coarse, np.inf])
