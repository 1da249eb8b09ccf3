"""The standard cases: simulated signals with a known truth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design.signal import Amplitudes

__all__ = ["CASES", "Case"]


@dataclass(frozen=True)
class Case:
    """Whole echoes of one unit-norm pulse, at distinct random positions."""

    pulse: FloatArray
    amplitudes: Amplitudes
    adc_bits: int
    law: Literal["uniform", "gaussian"] = "uniform"
    positions: int = 100
    echoes: int = 6
    outputs: int = 47
    snr_db: float | None = None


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
