"""The scenes of the UBSSANN paper: random sparse sources, and five radar signals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Prior

__all__ = ["RADAR_RATE", "Scene", "radar_sources"]

RADAR_RATE = 100e6


@dataclass(frozen=True)
class Scene:
    """(samples, sources) true sources, and the noisy (samples, antennas) mixtures of them.

    For example, `Scene.random((3, 5), sparsity=0.8, snr_db=30, samples=2000, seed=0)`.
    """

    matrix: FloatArray
    """(antennas, sources)."""
    sources: FloatArray
    mixtures: FloatArray
    noise_rms: float

    @classmethod
    def mix(
        cls, matrix: FloatArray, sources: FloatArray, snr_db: float, rng: np.random.Generator
    ) -> Self:
        """Add white noise `snr_db` below the mean power that reaches an antenna."""
        clean = sources @ matrix.T
        noise_rms = float(np.sqrt(np.mean(abs(clean) ** 2)) * 10 ** (-snr_db / 20))
        noise = _gaussian(clean.shape, np.iscomplexobj(clean), rng)
        return cls(matrix, sources, clean + noise_rms * noise, noise_rms)

    @classmethod
    def random(
        cls,
        size: tuple[int, int],
        sparsity: float,
        snr_db: float,
        *,
        samples: int,
        seed: int,
        iq: bool = False,
    ) -> Self:
        """A Gaussian (antennas, sources) matrix, and sources that are silent or unit Gaussian."""
        rng = np.random.default_rng(seed)
        matrix = _gaussian(size, iq, rng)
        prior = Prior(amplitudes="complex" if iq else "signed", echoes=1, sparsity=sparsity, rms=1)
        return cls.mix(matrix, prior.draw(samples, size[1], rng), snr_db, rng)

    @classmethod
    def radar(cls, snr_db: float, *, seed: int) -> Self:
        """The five radar signals on three antennas, through a Gaussian matrix."""
        rng = np.random.default_rng(seed)
        return cls.mix(_gaussian((3, 5), False, rng), radar_sources(), snr_db, rng)


def radar_sources() -> FloatArray:
    """One 50 us period of five real 10 us pulses, 6 us apart, so that each overlaps the next.

    They are tones at 5 and 5.5 MHz, chirps from 5 MHz over 10 and 15 MHz, and a 5 MHz tone whose
    phase swings by one radian at 200 kHz.
    """
    period, width, spacing = (round(us * 1e-6 * RADAR_RATE) for us in (50, 10, 6))
    t = np.arange(width) / RADAR_RATE
    carrier = 2 * np.pi * 5e6 * t
    sweep = np.pi * t**2 / 10e-6
    phases = [
        carrier,
        2 * np.pi * 5.5e6 * t,
        carrier + 10e6 * sweep,
        carrier + 15e6 * sweep,
        carrier + np.sin(2 * np.pi * 200e3 * t),
    ]
    sources = np.zeros((period, len(phases)))
    for index, phase in enumerate(phases):
        sources[index * spacing : index * spacing + width, index] = np.cos(phase)
    return sources


def _gaussian(shape: tuple[int, ...], iq: bool, rng: np.random.Generator) -> FloatArray:
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape)) / np.sqrt(2) if iq else values
