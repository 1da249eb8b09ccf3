"""Small random coded designs, for tests that need no training."""

import numpy as np

from sparserx.model.design import Adc, Design, Prior, Signal
from sparserx.model.design.codec import (
    FINE_BITS,
    GAIN_SHIFT,
    LEANS,
    PROBABILITY_BITS,
    SCALES,
    Bank,
    Baseline,
    Codec,
    Coder,
    Synthesis,
    symbol_edges,
)
from tests.hdl.core.test_core import random_core


def random_frequencies(word_bits, rng):
    """Tables that widen with the scale, and give their rarest symbols the least frequency."""
    edges = symbol_edges(word_bits)
    widths = 2 ** (np.arange(SCALES * LEANS)[:, None] / 8 - 4.5) * rng.uniform(0.5, 2, (128, 1))
    shares = -np.diff(np.exp(-edges / widths), axis=1)
    shares /= shares.sum(axis=1, keepdims=True)
    frequencies = 1 + (shares * (2**PROBABILITY_BITS - 64)).astype(np.int64)
    frequencies[:, 0] += 2**PROBABILITY_BITS - frequencies.sum(axis=1)
    return frequencies


def with_random_core(design, seed=0):
    core = random_core(
        *(seed, design.outputs, design.signal.positions, design.signal.parts, "banded"),
        input_bits=design.output_bits,
    )
    return design.replace(core=core.shortened(3))


def random_coded(
    seed=0,
    *,
    samples=26,
    stride=4,
    span=3,
    parts=1,
    input_bits=8,
    tap_bits=8,
    step=4,
    lags=8,
    history_bits=7,
    offset=0,
    padding=0,
    baseline=None,
    most_bytes=None,
    levels=8,
    gate_start=None,
):
    """`step` is about the finest step in codes, and `baseline` is (window, shift, bits)."""
    rng, bands = np.random.default_rng(seed), stride * parts
    high = 2 ** (tap_bits - 1)
    taps = rng.integers(-high, high, (bands, span * bands))
    baseline = baseline and Baseline(
        **dict(zip(["window", "shift", "bits"], baseline, strict=True))
    )
    shift = np.log2(max(np.linalg.norm(taps[0]), 1) * step) - FINE_BITS
    gains = [2**GAIN_SHIFT]
    if most_bytes:
        gains = [*np.geomspace(2**GAIN_SHIFT, 300, levels - 1).round().astype(int), 0]
    bank = Bank(
        samples=samples,
        input_bits=input_bits,
        offset=np.full(parts, offset),
        padding=padding,
        fill=np.full(parts, -1),
        baseline=baseline,
        taps=taps,
        tap_bits=tap_bits,
        shift=max(round(shift) + (baseline.fraction_bits if baseline else 0), 0),
        gains=np.array(gains),
        rounding=int(rng.integers(5, 9)),
    )
    coder = Coder(
        word_bits=bank.word_bits,
        history_bits=history_bits,
        means=rng.integers(-128, 128, (bands, lags)) // rng.choice([1, 8, 32, 64], (bands, lags)),
        scales=rng.integers(0, 64, (bands, lags)) // rng.choice([1, 8, 8, 16], (bands, lags)),
        floors=rng.integers(1, 8, bands),
        frequencies=random_frequencies(bank.word_bits, rng),
        most_bytes=most_bytes,
    )
    synthesis = Synthesis(
        layers=(rng.standard_normal((9 * bands, 8)), rng.standard_normal((24, bands))),
        taps=rng.standard_normal((span * bands, bands)),
        level=np.zeros(parts),
    )
    amplitudes = "complex" if parts == 2 else "signed"
    prior = Prior(amplitudes=amplitudes, echoes=min(3, samples), rms=2.0 ** (input_bits - 3))
    pulse = np.ones(1, complex if parts == 2 else float)
    gate = None if gate_start is None else (gate_start, gate_start + samples)
    return Design(
        name="probe",
        adc=Adc(bits=input_bits, gate=gate),
        signal=Signal(samples=samples, pulse=pulse, prior=prior, noise_rms=0.5),
        front_end=None,
        core=None,
        codec=Codec(bank=bank, coder=coder, synthesis=synthesis, mean_bits=2.0 * samples * parts),
    )
