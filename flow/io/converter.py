"""Infers the ADC behind a capture's values: its step, word length, zero and baseline."""

import numpy as np

from sparserx.flow.io.contents import LARGEST
from sparserx.flow.io.files import naming
from sparserx.flow.io.options import CaptureOptions
from sparserx.flow.io.traces import Traces
from sparserx.model.arrays import FloatArray, IntArray, join_parts, split_parts
from sparserx.model.design.adc import Adc, Source
from sparserx.model.design.arithmetic import limits, signed_bits
from sparserx.model.design.faults import explained
from sparserx.model.errors import InputError
from sparserx.model.levels import baseline, clipped_samples

__all__ = ["infer_adc", "lattice_step"]

_MOST_BITS = 24
_HEADROOM = 2
"""Where values were never rounded, later captures may be this much stronger."""
_UNGATED_SAMPLES = 500_000
_HEADER_WORDS = 8
"""A trace may start with so many counters or marks, which are not the converter's."""


def infer_adc(
    traces: Traces, frames: FloatArray, options: CaptureOptions
) -> tuple[Adc, IntArray, dict[str, str]]:
    """The ADC, the (parts,) baseline in its codes, and what was inferred rather than given.

    `frames` are (frames, samples) gated values from among the traces.
    """
    extremes = _extremes(traces, options.gate)
    parts = split_parts(frames).astype(float)
    if extremes[1] - extremes[0] < 1 / LARGEST:
        raise InputError(
            f"every sample in {options.path} is {extremes[0]:g}; check variable and gate"
        )
    given = options.offset
    levels = [baseline(part) for part in np.moveaxis(parts, -1, 0)] if given is None else given
    if np.size(levels) > parts.shape[-1]:
        raise InputError("capture.offset has an I and a Q value, but the samples are real")
    level = np.broadcast_to(levels, parts.shape[-1])
    values = np.unique(np.append(parts, extremes))
    step = options.scale or lattice_step(values, options.adc_bits)
    if step is None:
        adc, why = _ideal(extremes, level.mean(), options), "the values are not whole steps apart"
    else:
        origin = _origin(values, step)
        low, high, middle = (round((value - origin) / step) for value in (*extremes, level.mean()))
        ungated = _ungated_codes(traces, origin, step)
        rails = _rails(ungated, low, high)
        if rails and options.adc_bits in (None, len(rails).bit_length() - 1):
            bits, zero = len(rails).bit_length() - 1, rails[len(rails) // 2]
            why = "the samples clip at that range"
        else:
            low, high = _widened(ungated, low, high, options.adc_bits or _MOST_BITS)
            bits, zero, why = _range(low, high, middle, frames, step, options)
        zero_value = origin + zero * step if options.zero is None else options.zero
        with naming("capture.scale or capture.zero"), explained([]):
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
    source = Source(layout=traces.layout, samples=traces.samples, quantised=step is not None)
    return adc.replace(gate=options.gate, source=source), offset, inferred


def _extremes(traces: Traces, gate: tuple[int, int] | None) -> tuple[float, float]:
    parts = (split_parts(values) for _, values in traces.chunks(gate))
    lows, highs = zip(*((float(part.min()), float(part.max())) for part in parts), strict=True)
    return min(lows), max(highs)


def lattice_step(values: FloatArray, bits: int | None) -> float | None:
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


def _stored_bits(frames: FloatArray, step: float) -> int:
    """The longest codes that the file's number type could hold."""
    if frames.dtype.kind in "iu":
        return 8 * frames.itemsize - int(np.log2(step))
    normalised = step < 1 and np.log2(step).is_integer() and abs(split_parts(frames)).max() <= 1
    return 1 - int(np.log2(step)) if normalised else _MOST_BITS


def _ungated_codes(traces: Traces, origin: float, step: float) -> FloatArray:
    """(frames, samples, parts): the first traces, whole, in steps."""
    ungated = traces.first(max(_UNGATED_SAMPLES // traces.samples, 1))
    parts = split_parts(ungated).astype(float)
    sound = abs(parts) < LARGEST
    return np.rint((np.where(sound, parts, np.median(parts[sound])) - origin) / step)


def _widened(codes: FloatArray, low: int, high: int, bits: int) -> tuple[int, int]:
    """The extremes with those outside the gate, if the same converter can have produced them."""
    signal = codes[:, min(_HEADER_WORDS, codes.shape[1] // 2) :]
    lowest, highest = min(low, signal.min()), max(high, signal.max())
    return (int(lowest), int(highest)) if highest - lowest < 2**bits else (low, high)


def _rails(codes: FloatArray, low: int, high: int) -> range | None:
    """The ADC's whole range in steps, where clipping shows it, as a transmit bang often does."""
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
    low: int, high: int, middle: int, frames: FloatArray, step: float, options: CaptureOptions
) -> tuple[int, int, str]:
    """The word length, the level in steps that becomes code 0, and the reason for the length."""
    unsigned, stored_bits = frames.dtype.kind == "u", _stored_bits(frames, step)
    midscale = 1 << max(high.bit_length() - 1, 0)
    centred = low > 0 and abs(middle - midscale) <= midscale / 8 and midscale >= 128
    if options.adc_bits is not None:
        bits, why = options.adc_bits, ""
    else:
        zero = midscale if centred else 0
        needed = signed_bits(max(high - zero, zero - low - 1)) - (low >= 0 and not centred)
        bits = max(2, needed, min(max(needed + needed % 2, 8), stored_bits))
        why = f"the values need {needed}; set adc_bits if the converter has more"
        # A baseline of 32768 shows only the word that the codes were saved in.
        if centred and midscale < 1 << 15:
            bits, why = midscale.bit_length(), f"the baseline is at its mid-scale, {midscale}"
    half = 1 << (bits - 1)
    zeros = [midscale] * centred + [half] * unsigned + [0, half, middle, low + half]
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
