"""What is received, in ADC codes, and the problem of finding its echoes again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sparserx.model.arrays import FloatArray
from sparserx.model.design.arithmetic import ROUNDING_NOISE
from sparserx.model.design.base import Floats, Record
from sparserx.model.design.measured import Background, Profile
from sparserx.model.errors import InputError
from sparserx.model.operators import Convolution, Dense, Edges, Operator

__all__ = ["Amplitudes", "Edges", "Prior", "Problem", "Signal"]

Amplitudes = Literal["positive", "signed", "complex"]


class Prior(Record):
    """How echoes fall in a frame. It is the same at every position, so it memorises no scene."""

    amplitudes: Amplitudes
    echoes: int = Field(ge=1)
    """The most echoes expected in a frame."""
    sparsity: float | None = Field(default=None, ge=0, lt=1)
    """The chance that a position is silent, where positions are independent sources."""
    law: Literal["uniform", "gaussian"] = "gaussian"
    rms: float = Field(gt=0)
    """The root mean square amplitude of an echo."""

    def draw(self, frames: int, positions: int, rng: np.random.Generator) -> FloatArray:
        """Random (frames, positions) echo trains."""
        chance = rng.random((frames, positions))
        if self.sparsity is not None:
            present = chance >= self.sparsity
        else:
            last = min(self.echoes, positions) - 1
            present = chance <= np.partition(chance, last, axis=1)[:, last, np.newaxis]
        count = int(present.sum())
        values: FloatArray
        if self.amplitudes == "complex":
            values = rng.standard_normal(2 * count).view(np.complex128) / np.sqrt(2)
        elif self.law == "uniform":
            values = rng.uniform(-1, 1, count) * np.sqrt(3)
        else:
            values = rng.standard_normal(count)
        echoes = np.zeros(present.shape, values.dtype)
        echoes[present] = self.rms * (np.abs(values) if self.amplitudes == "positive" else values)
        return echoes


class Signal(Record):
    """A frame is `operator.apply(echoes)` plus noise, with the ADC's offset removed."""

    samples: int = Field(ge=1)
    pulse: Floats | None = None
    """Unit norm. A signal has either this or a `matrix`."""
    edges: Edges = "cut"
    matrix: Floats | None = None
    """(samples, positions), for a core alone."""
    prior: Prior
    noise_rms: float = Field(ge=0)
    """White noise in a sample, the ADC's rounding included. For I/Q it covers both parts."""
    clutter_rms: float = Field(default=0, ge=0)
    """What a few on-grid echoes leave unexplained, as a small random echo at every position."""
    autocovariance: Floats | None = None
    """(samples,), by lag. Only a decimating design has it: the host rebuilds traces from it."""
    background: Background | None = Field(default=None, json_schema_extra={"format": 2})
    """What a capture's frames hold besides echoes and noise, if anything."""
    profile: Profile | None = Field(default=None, json_schema_extra={"format": 2})
    """How the training frames of a measured signal looked, to judge later ones by."""
    rebuilt_profile: Profile | None = Field(default=None, json_schema_extra={"format": 2})
    """The same once the design had rebuilt them, which allows for its own errors."""
    core_profile: Profile | None = Field(default=None, json_schema_extra={"format": 2})
    """The same for a banded core, whose errors are larger than the host's."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.pulse is not None and self.matrix is None:
            if self.pulse.ndim != 1 or not self.pulse.any():
                raise ValueError("the pulse must be one row of samples, not all zero")
            if self.edges == "inside" and len(self.pulse) > self.samples:
                raise ValueError("the pulse is longer than a frame")
        elif self.pulse is not None or self.matrix is None:
            raise ValueError("a signal has either a pulse or a matrix")
        elif self.matrix.ndim != 2 or len(self.matrix) != self.samples:
            raise ValueError(f"the matrix must have {self.samples} rows")
        lags = self.autocovariance
        if lags is not None and (lags.shape != (self.samples,) or lags[0].real <= 0):
            raise ValueError(f"the autocovariance must have {self.samples} lags, the first above 0")
        if self.background and self.background.bang + self.background.padding[0] >= self.samples:
            raise ValueError("the bang and the padding leave nothing of a frame")
        return self

    @cached_property
    def operator(self) -> Operator:
        """(samples, positions): column j is the frame that a unit echo at position j gives."""
        if self.matrix is not None:
            return Dense(self.matrix)
        return Convolution(self.require_pulse(), self.samples, self.edges)

    @property
    def dictionary(self) -> FloatArray:
        """The operator written out, which for long frames is large."""
        return self.operator.dense

    def require_pulse(self) -> FloatArray:
        """The pulse, for work that a matrix does not allow."""
        if self.pulse is None:
            raise InputError("a [matrix] design has no pulse; use a capture or a simulation")
        return self.pulse

    @property
    def positions(self) -> int:
        return self.operator.shape[1]

    @property
    def measured(self) -> bool:
        """Whether a few echoes on the sample grid leave more than the noise, as in real traces."""
        return self.clutter_rms > 0

    @property
    def parts(self) -> int:
        """Words in a sample: 2 for I/Q, and otherwise 1."""
        return 2 if self.prior.amplitudes == "complex" else 1

    @property
    def background_shapes(self) -> FloatArray:
        """(samples, n): columns whose sum, with random weights of rms 1, is like the background."""
        return (self.background or Background()).shapes(self.samples)

    def echoes_only(self, traces: FloatArray) -> FloatArray:
        """(frames, samples) offset-free traces without their own baselines and their padding."""
        return self.background.removed(traces, self.noise_rms) if self.background else traces

    def behind_core(self) -> Self:
        """The signal whose `rebuilt_profile` is that of the core's waveforms."""
        return self.replace(rebuilt_profile=self.core_profile) if self.core_profile else self

    def before_rounding(self) -> Self:
        """The signal at the ADC's input, whose noise leaves out the ADC's own rounding."""
        return self.replace(
            noise_rms=max(self.noise_rms**2 - self.parts * ROUNDING_NOISE, 0) ** 0.5
        )

    def deconvolved(self, traces: FloatArray) -> FloatArray:
        """Dense (frames, positions) echoes that give (frames, samples) traces in the pulse's band.

        It is the Wiener filter for echoes and clutter in the signal's noise.
        """
        pulse, prior = self.require_pulse(), self.prior
        size = -(-(self.samples + 2 * len(pulse)) // 128) * 128
        power = prior.rms**2 * prior.echoes / self.positions + self.clutter_rms**2
        first = len(pulse) - 1 if self.edges == "cut" else 0
        spectrum = np.fft.fft(np.roll(np.pad(pulse, (0, size - len(pulse))), -first))
        gains = spectrum.conj() / (abs(spectrum) ** 2 + self.noise_rms**2 / power + 1e-9)
        gains = gains.astype(np.result_type(traces, np.complex64))
        if self.parts == 2:
            return np.fft.ifft(np.fft.fft(traces, size) * gains)[:, : self.positions]
        return np.fft.irfft(np.fft.rfft(traces, size) * gains[: size // 2 + 1])[:, : self.positions]

    def draw(self, frames: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Random (frames, samples) noisy frames, and the (frames, positions) echoes in them."""
        echoes = self.prior.draw(frames, self.positions, rng)
        return self.operator.apply(echoes) + self.noise(frames, rng), echoes

    def noise(self, frames: int, rng: np.random.Generator) -> FloatArray:
        """Random (frames, samples) frames with no echo."""
        noise = rng.standard_normal((frames, self.samples * self.parts))
        return (
            noise.view(complex if self.parts == 2 else float) * self.noise_rms / np.sqrt(self.parts)
        )


@dataclass(frozen=True, repr=False)
class Problem:
    """What every decoder solves: sparse `x` from `z = A x + noise`."""

    matrix: FloatArray
    """(outputs, positions): `A`."""
    noise: FloatArray
    """(outputs, outputs): the covariance of the noise in `z`."""
    prior: Prior
    clutter_rms: float = 0
    compression: FloatArray | None = None
    """(outputs, samples): from a frame to `z`. Without it, `z` is the frame itself."""
    word_noise: float = 0
    """The part of each output's variance that comes from rounding it."""
    signal: Signal | None = None
    """The one that the problem was made from, if any."""

    @classmethod
    def of(cls, signal: Signal, compression: FloatArray | None, *, rounded: bool = True) -> Self:
        """The problem behind a `compression` matrix, whose outputs are `rounded` to words."""
        # Baselines and padding are noise of a known shape, so every decoder looks past them.
        shapes = signal.background_shapes
        if compression is None:
            noise = signal.noise_rms**2 * np.eye(signal.samples) + shapes @ shapes.T
            return cls(signal.dictionary, noise, signal.prior, signal.clutter_rms, signal=signal)
        matrix = signal.operator.adjoint(compression.conj()).conj()
        word_noise = signal.parts * ROUNDING_NOISE if rounded else 0
        noise = signal.noise_rms**2 * compression @ compression.conj().T
        seen = compression @ shapes
        noise = noise + word_noise * np.eye(len(compression)) + seen @ seen.conj().T
        return cls(matrix, noise, signal.prior, signal.clutter_rms, compression, word_noise, signal)

    def whitened(self, least_noise: float = 0) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The same problem with unit white noise and orthogonal rows, the weakest row first.

        No direction is taken to have a variance below `least_noise`. Returns the (outputs,
        outputs) transform `W` for `z`, the matrix `W A`, and the power of each of its rows.
        """
        variances, axes = np.linalg.eigh(self.noise)
        whiten = axes.conj().T / np.sqrt(variances.clip(least_noise))[:, np.newaxis]
        white = whiten @ self.matrix
        powers, axes = np.linalg.eigh(white @ white.conj().T)
        return axes.conj().T @ whiten, axes.conj().T @ white, powers.clip(0)
