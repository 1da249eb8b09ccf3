"""The standard cases: simulated signals with a known truth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray, split_parts
from sparserx.model.design.arithmetic import limits
from sparserx.model.design.signal import Amplitudes, Edges, Prior, Signal

__all__ = ["CASES", "Case", "digitise", "full_scale", "in_codes", "noisy"]

MARGIN = 1.25
"""A simulated ADC's full scale, over the largest sample of a long trial."""
_TRIAL_SAMPLES = 4_000_000


def noisy(signal: Signal, snr_db: float | None) -> Signal:
    """The signal with white noise that lies `snr_db` below the mean power of a sample."""
    if snr_db is None:
        return signal
    prior, positions = signal.prior, signal.positions
    density = prior.echoes / positions if prior.sparsity is None else 1 - prior.sparsity
    power = density * prior.rms**2 * (abs(signal.dictionary) ** 2).sum() / signal.samples
    return signal.replace(noise_rms=float(np.sqrt(power / 10 ** (snr_db / 10))))


def full_scale(signal: Signal) -> float:
    """A range that about one frame in 100,000 exceeds. It is the same on every call."""
    frames = _TRIAL_SAMPLES // max(signal.samples, signal.positions)
    trial, _ = signal.draw(frames, np.random.default_rng(0))
    peak = MARGIN * float(abs(split_parts(trial)).max())
    prior = signal.prior
    if prior.law == "gaussian" or prior.amplitudes == "complex" or prior.sparsity is not None:
        return peak
    # Uniform amplitudes have a worst case, and any range beyond it would waste bits.
    overlap = np.sort(abs(signal.dictionary))[:, -prior.echoes :].sum(axis=1).max()
    return min(peak, float(np.sqrt(3) * prior.rms * overlap + 6 * signal.noise_rms))


def in_codes(signal: Signal, step: float) -> Signal:
    """The same signal, counted in ADC steps of this size."""
    prior = signal.prior.replace(rms=signal.prior.rms / step)
    return signal.replace(prior=prior, noise_rms=signal.noise_rms / step)


def digitise(
    signal: Signal, frames: int, bits: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Random (frames, samples, parts) ADC codes, and the (frames, positions) echoes in them."""
    analogue, echoes = signal.draw(frames, rng)
    return np.rint(split_parts(analogue)).clip(*limits(bits)).astype(np.int64), echoes


@dataclass(frozen=True)
class Case:
    """Echoes of one unit-norm pulse, at distinct random positions."""

    pulse: FloatArray
    amplitudes: Amplitudes
    adc_bits: int
    law: Literal["uniform", "gaussian"] = "uniform"
    positions: int = 100
    echoes: int = 6
    outputs: int = 47
    snr_db: float | None = None
    edges: Edges = "inside"

    @property
    def samples(self) -> int:
        overhang = len(self.pulse) - 1
        return self.positions + (overhang if self.edges == "inside" else -overhang)

    def signal(self) -> Signal:
        """The true signal at the ADC's input, in codes. Its noise leaves out the ADC's rounding."""
        prior = Prior(amplitudes=self.amplitudes, echoes=self.echoes, law=self.law, rms=1)
        clean = Signal(
            samples=self.samples, pulse=self.pulse, edges=self.edges, prior=prior, noise_rms=0
        )
        signal = noisy(clean, self.snr_db)
        return in_codes(signal, full_scale(signal) / limits(self.adc_bits)[1])


def _unit(pulse: FloatArray) -> FloatArray:
    return pulse / np.linalg.norm(pulse)


_k = np.arange(-49, 50)
_t = np.arange(64) - 31.5

CASES = {
    "sharp": Case(_unit(np.exp(-6.0 * _k**2)), "positive", 16),
    "smooth": Case(_unit(np.exp(-(_k**2) / 8)), "positive", 16),
    "ultrasound": Case(_unit(np.exp(-(_k**2) / 12.5) * np.cos(0.4 * np.pi * _k)), "signed", 14),
    "radar": Case(
        _unit(np.exp(1j * np.pi * 0.8 / 64 * _t**2)),
        "complex",
        12,
        law="gaussian",
        positions=256,
        echoes=8,
        outputs=64,
        snr_db=30,
    ),
}
