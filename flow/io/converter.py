"""Infers the ADC behind a capture's values: its step, word length, zero and baseline."""

from dataclasses import dataclass

import numpy as np

from sparserx.flow.io.options import CaptureOptions
from sparserx.model.arrays import FloatArray, IntArray, join_parts, split_parts
from sparserx.model.design import Adc
from sparserx.model.design.arithmetic import limits, signed_bits
from sparserx.model.errors import InputError
from sparserx.model.levels import baseline, clipped_samples

__all__ = ["Converter", "infer_converter"]

_MOST_BITS = 24
_HEADROOM = 2
"""Where the file does not show the ADC's range, later captures may be this much stronger."""


@dataclass(frozen=True)
class Converter:
    adc: Adc
    offset: IntArray
    """(parts,): the baseline in codes."""
    quantised: bool
    inferred: dict[str, str]


def infer_converter(
    frames: FloatArray, extremes: tuple[float, float], ungated: FloatArray, options: CaptureOptions
) -> Converter:
    """From some gated frames, the extremes of all, and some whole traces, whose bang may clip."""
    parts = split_parts(frames).astype(float)
    if extremes[0] == extremes[1]:
        raise InputError(
            f"every sample in {options.path} is {extremes[0]:g}; check variable and gate"
        )
    given = options.offset
    levels = [baseline(part) for part in np.moveaxis(parts, -1, 0)] if given is None else given
    if np.size(levels) > parts.shape[-1]:
        raise InputError("capture.offset has an I and a Q value, but the samples are real")
    level = np.broadcast_to(levels, parts.shape[-1])
    values = np.unique(np.append(parts, extremes))
    step = options.scale or _step(values, options.adc_bits)
    if step is None:
        adc, why = _ideal(extremes, level.mean(), options), "the values are not whole steps apart"
    else:
        origin = _origin(values, step)
        low, high, middle = (round((value - origin) / step) for value in (*extremes, level.mean()))
        rails = _rails(ungated, origin, step, low, high)
        bits, zero, why = _range(low, high, middle, rails, _container(frames, step), options)
        zero_value = origin + zero * step if options.zero is None else options.zero
        adc = Adc(bits=bits, step=step, zero=zero_value)
    offset = np.rint((level - adc.zero) / adc.step).astype(np.int64)
    if offset.min() < limits(adc.bits)[0] or offset.max() > limits(adc.bits)[1]:
        raise InputError(f"capture.offset is outside the range of the {adc.bits}-bit ADC")
    inferred = {}
    if options.scale is None:
        inferred["scale"] = f"{adc.step:.9g} a code"
    if options.adc_bits is None:
        inferred["ADC bits"] = f"{adc.bits}: {why}"
    if options.zero is None and adc.zero:
        inferred["zero"] = f"{adc.zero:.9g} in the file is code 0 in the hardware"
    if given is None:
        in_file = ", ".join(f"{adc.zero + code * adc.step:.9g}" for code in offset)
        inferred["offset"] = f"{in_file} in the file, code {', '.join(map(str, offset))}"
    return Converter(adc, offset, step is not None, inferred)


def _step(values: FloatArray, bits: int | None) -> float | None:
    """The spacing of the lattice that these sorted, distinct values lie on, if they do."""
    gaps = np.diff(values)
    if (values == np.rint(values)).all() and abs(values).max() < 2**53:
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    step = gaps.min()
    if np.ptp(values) > step * 2 ** (bits or _MOST_BITS) * 1.2:
        return None
    # Values were rounded when saved, so each estimate counts only the gaps that it can span.
    for reach in 1.5 * 4.0 ** np.arange(8):
        near = gaps[gaps < reach * step]
        step = near.sum() / np.rint(near / step).sum()
    counts = np.append(0, np.rint(gaps / step).cumsum())
    step, first = np.polyfit(counts, values, 1)
    miss = abs(values - first - step * counts).max()
    if miss > 0.15 * step or len(values) < 8:
        return None
    # The same codes saved in other ways must give the very same step.
    for simple in 2.0 ** round(np.log2(step)), float(f"{step:.4g}"):
        if abs(simple - step) * counts[-1] <= miss + 1e-6 * step:
            return simple
    return float(step)


def _origin(values: FloatArray, step: float) -> float:
    """The lattice point nearest to 0."""
    phase = np.exp(2j * np.pi * values / step).mean()
    turns = np.angle(phase) / (2 * np.pi)
    return float(turns * step) if abs(phase) > 0.5 and abs(turns) > 0.05 else 0.0


@dataclass(frozen=True)
class _Container:
    """What the file's number type says of the codes in it."""

    unsigned: bool
    bits: int


def _container(frames: FloatArray, step: float) -> _Container:
    if frames.dtype.kind in "iu":
        return _Container(frames.dtype.kind == "u", 8 * frames.itemsize - int(np.log2(step)))
    normalised = step < 1 and np.log2(step).is_integer() and abs(split_parts(frames)).max() <= 1
    return _Container(False, 1 - int(np.log2(step)) if normalised else _MOST_BITS)


def _rails(ungated: FloatArray, origin: float, step: float, low: int, high: int) -> range | None:
    """The ADC's whole range in steps, where clipping shows it."""
    parts = np.nan_to_num(split_parts(ungated).astype(float), posinf=0, neginf=0)
    codes = np.rint((parts - origin) / step)
    if not clipped_samples(join_parts(codes)).any():
        return None
    low, high = min(low, int(codes.min())), max(high, int(codes.max()))
    half = 1 << (max(high + 1, -low, 2) - 1).bit_length()
    if (high - low + 1).bit_count() == 1:
        return range(low, high + 1)
    if low < 0 and half in (high + 1, -low):
        return range(-half, half)
    return None


def _range(
    low: int,
    high: int,
    middle: int,
    rails: range | None,
    container: _Container,
    options: CaptureOptions,
) -> tuple[int, int, str]:
    """The word length, the level in steps that becomes code 0, and the reason for the length."""
    if rails and options.adc_bits in (None, bits := len(rails).bit_length() - 1):
        return bits, rails[len(rails) // 2], "the samples clip at that range"
    midscale = 1 << max(high.bit_length() - 1, 0)
    centred = low > 0 and abs(middle - midscale) <= midscale / 8 and midscale >= 128
    if options.adc_bits is not None:
        bits, why = options.adc_bits, ""
    else:
        zero = midscale if centred else 0
        needed = signed_bits(max(high - zero, zero - low - 1)) - (
            container.unsigned and not centred
        )
        most = min(container.bits, midscale.bit_length() if centred else 16 if needed <= 16 else 24)
        bits = max(needed, min(max((needed + 2) // 2 * 2, 8), most))
        why = f"the values need {needed}; set adc_bits to the converter's own"
    half = 1 << (bits - 1)
    zeros = [midscale] * centred + [half] * container.unsigned + [0, half, middle, low + half]
    fitting = [zero for zero in zeros if -half <= low - zero and high - zero < half]
    if bits > _MOST_BITS or not fitting:
        raise InputError(
            f"the values in {options.path} span {high - low + 1} steps, more than "
            f"{min(bits, _MOST_BITS)} bits hold; correct adc_bits, or set scale to a coarser step"
        )
    return bits, fitting[0], why


def _ideal(extremes: tuple[float, float], level: float, options: CaptureOptions) -> Adc:
    """A converter for values that were never rounded, or were filtered since."""
    bits, zero = options.adc_bits or 16, options.zero
    if zero is None:
        zero = level if abs(level) > extremes[1] - extremes[0] else 0
    peak = max(extremes[1] - zero, zero - extremes[0])
    return Adc(bits=bits, step=_HEADROOM * peak / limits(bits)[1], zero=zero)
