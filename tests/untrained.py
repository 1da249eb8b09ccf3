"""Small random designs, for tests of the hardware that need no training."""

import numpy as np

from sparserx.model.design import Adc, Design, Filter, Prior, Signal
from sparserx.model.link.front_end import quantise_front_end
from tests.hdl.core.test_core import random_core


def random_design(
    seed=0,
    *,
    samples=12,
    outputs=5,
    stride=1,
    period=None,
    parts=1,
    input_bits=10,
    tap_bits=8,
    output_bits=11,
    offset=0,
    gate_start=None,
    form=None,
):
    """A front end, and with a `form`, a core behind it."""
    rng = np.random.default_rng(seed)
    length = period or samples + (outputs - 1) * stride
    taps = rng.standard_normal(length * parts).view(complex if parts == 2 else float)
    amplitudes = "complex" if parts == 2 else "signed"
    prior = Prior(amplitudes=amplitudes, echoes=min(3, samples), rms=2.0 ** (input_bits - 3))
    signal = Signal(samples=samples, pulse=np.ones(1, taps.dtype), prior=prior, noise_rms=0.5)
    front_end = quantise_front_end(
        Filter(taps=taps, stride=stride, samples=samples, outputs=outputs),
        signal.draw(50, rng)[0],
        offset=np.full(parts, offset),
        input_bits=input_bits,
        tap_bits=tap_bits,
        output_bits=output_bits,
    )
    gate = None if gate_start is None else (gate_start, gate_start + samples)
    core = form and random_core(seed, outputs, samples, parts, form, input_bits=output_bits)
    adc = Adc(bits=input_bits, gate=gate)
    return Design(name="probe", adc=adc, signal=signal, front_end=front_end, core=core)


def with_taps(design, taps, **changes):
    """The design with these integer taps as the period of its real filter."""
    taps, front_end = np.array(taps), design.front_end
    original = front_end.filter.replace(taps=taps.astype(float))
    return design.replace(
        front_end=front_end.replace(filter=original, taps=taps[:, None], **changes)
    )
