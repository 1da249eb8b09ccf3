"""Checks a later capture's units and word length against its design, by the size of its noise."""

import warnings
from dataclasses import replace

import numpy as np

from sparserx.flow.io.codes import CodeReader
from sparserx.flow.io.converter import lattice_step
from sparserx.model.arrays import FloatArray, join_parts, split_parts
from sparserx.model.design import Signal
from sparserx.model.design.arithmetic import limits
from sparserx.model.errors import InputError
from sparserx.model.levels import noise_power

_SAMPLES = 100_000
_OTHER, _SAME = 3.5, 1.6
"""Noise off by the first factor may be in other units, and within the second is alike."""
_FINE = 1e7
"""Noise is measured with a capture's swing scaled to this, so that no rounding is assumed."""


def in_design_units(reader: CodeReader, signal: Signal) -> CodeReader:
    """The reader, converted if its file holds the same codes in other units.

    That is certain where the values are whole steps apart, and their noise, counted in those steps,
    is the design's. A capture that is otherwise far too small or too large is refused.
    """
    traces, adc = reader.traces, reader.adc
    values = traces.first(max(_SAMPLES // traces.samples, 1))[:, slice(*reader.gate or [None])]
    if np.iscomplexobj(values) != (reader.parts == 2) or not (abs(values) < 1e30).all():
        return reader  # Reading it names the fault.
    codes, expected = reader.unrounded(values), signal.noise_rms
    swing, noise = _swing_and_noise(codes, signal)
    height = signal.prior.rms * abs(signal.require_pulse()).max()
    small = 0 < swing < 3 * expected or (0 < noise < expected / _OTHER and swing < height)
    if not small and noise < _OTHER * expected:
        return reader
    if (converted := _converted(reader, values, signal)) is not None:
        warnings.warn(
            f"{traces.path} is in other units than the design's capture, and was converted: its "
            f"step of {converted.adc.step:.6g} stands for {adc.step:.6g}",
            stacklevel=2,
        )
        return converted
    # Whole codes beyond the range are refused as they are read.
    beyond = np.mean(abs(codes) > -limits(adc.bits)[0]) > 0.25
    if small or (beyond and not (adc.source and adc.source.quantised)):
        raise InputError(
            f"the values in {traces.path} are far too {'small' if small else 'large'} for the "
            f"design: they span {swing:.3g} ADC steps of {adc.step:.6g} with noise of {noise:.3g}, "
            f"where its capture had echoes of {height:.3g} and noise of {expected:.3g}; save them "
            "in that capture's units and word length, or design from this one"
        )
    return reader


def _swing_and_noise(codes: FloatArray, signal: Signal) -> tuple[float, float]:
    """Of (frames, samples, parts) values. The noise is 0 if they have none to speak of."""
    padding = signal.background.padding[1] if signal.background else 0
    codes = codes[:, : max(signal.samples - padding, signal.samples // 4, 2)]
    swing = float(np.ptp(codes, axis=1).max())
    if not swing:
        return 0, 0
    noise = noise_power(join_parts((codes - codes.mean()) * (_FINE / swing))) ** 0.5
    return swing, (noise > 10) * noise * swing / _FINE


def _converted(reader: CodeReader, values: FloatArray, signal: Signal) -> CodeReader | None:
    adc, levels = reader.adc, np.unique(split_parts(values)).astype(float)
    step = lattice_step(levels, None) if len(levels) >= 8 else None
    if step is None or not (adc.source and adc.source.quantised) or np.isclose(step, adc.step):
        return None
    scaled = adc.replace(step=step, zero=adc.zero * step / adc.step)
    codes, (low, high) = scaled.unrounded(values), limits(adc.bits)
    noise = max(_swing_and_noise(codes, signal)[1], (signal.parts / 12) ** 0.5)
    fits = low - 0.5 <= codes.min() and codes.max() <= high + 0.5
    same = fits and 1 / _SAME < noise / signal.noise_rms < _SAME
    return replace(reader, adc=scaled, measurements=True) if same else None
