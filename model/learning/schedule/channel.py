"""The path from echoes to words, in torch, so that gradients reach the filter's taps."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.sl0 import Network, State, single
from sparserx.model.design import Filter, Signal
from sparserx.model.design.arithmetic import limits
from sparserx.model.design.schedule import Corrections
from sparserx.model.learning.filter.loss import on_grid
from sparserx.model.link.front_end import HEADROOM

_PEAK_FRAMES = 500


class Batch(NamedTuple):
    network: Network
    start: State
    truth: Tensor
    """The echoes, or for measured traces the waveforms, in units of the echoes' amplitude."""
    noise: Tensor
    """The covariance of the noise in the words."""

    @torch.no_grad()
    def noise_level(self) -> float:
        """The mean of `|I| + |Q|` that noise alone leaves in the residual."""
        network, back = self.network, self.network.transform
        if network.back is not None:
            back = network.back.to(back.dtype) @ back
        variances = ((back @ self.noise) * back.conj()).real.sum(dim=1).clamp(min=0)
        return float((variances * (4 if back.is_complex() else 2) / np.pi).sqrt().mean())


class Channel:
    """Draws frames and passes them through the quantised filter.

    Measured `traces` are rotated by random delays, so that nothing learns where their echoes lie.
    """

    def __init__(
        self,
        signal: Signal,
        start: Filter | None,
        *,
        tap_bits: int,
        output_bits: int,
        traces: FloatArray | None,
        textbook: bool,
        circulant: bool,
        seed: int,
    ) -> None:
        self.signal, self.measured = signal, traces is not None
        self.outputs = start.outputs if start else signal.samples
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._start, self._traces, self._textbook = start, traces, textbook
        self._circulant = circulant
        self._tap_bits, self._output_bits = tap_bits, output_bits
        self._rng = np.random.default_rng(seed)
        self._dictionary = self._tensor(signal.dictionary)
        # An echo that is mostly outside the gate cannot be recovered, so it counts for less.
        norms = np.linalg.norm(signal.dictionary, axis=0)
        self._seen = np.minimum(2 * norms, 1) if signal.pulse is not None else np.ones_like(norms)
        self._typical = self._draw(_PEAK_FRAMES)[0]
        self.tuning = torch.zeros(
            len(start.taps) if start else 0, 2, dtype=torch.float64, device=self.device
        )
        """The log gain and the phase added at each of the filter's frequencies.

        Gains keep the starting filter's nulls and its tilt, which a step in the taps would swamp.
        """
        self.corrections: list[Tensor] = []
        """The fields of `Corrections`, if they are being learned."""
        self._frozen: tuple[Tensor | None, Tensor, Tensor, Tensor] | None = None

    def tuned_filter(self) -> Filter | None:
        if self._start is None or not self.tuning.any():
            return self._start
        return self._start.replace(taps=self._taps(self._start).detach().cpu().numpy())

    def learn_corrections(self) -> None:
        positions = self.signal.positions
        tables = [self._tensor(np.zeros((positions, n))) for n in (self.outputs, positions)]
        self.corrections = [*tables, self.tuning.new_zeros(positions)]

    def learned_corrections(self) -> Corrections | None:
        if not self.corrections:
            return None
        back, model, weights = (values.detach().cpu().numpy() for values in self.corrections)
        return Corrections(back=back, model=model, weights=weights)

    def batch(self, frames: int, ridge: Tensor | float) -> Batch:
        compression, matrix, noise, rounding = self._frozen or self._front_end()
        if not self.tuning.requires_grad:
            self._frozen = compression, matrix, noise, rounding
        words, truth = self._draw(frames)
        if compression is not None:
            errors = self._rng.uniform(-0.5, 0.5, (frames, self.outputs * self.signal.parts))
            errors = errors.view(complex) if self.signal.parts == 2 else errors
            words = words @ compression.T + rounding * self._tensor(errors)
        positive = self.signal.prior.amplitudes == "positive" and not self._textbook
        network = Network.build(
            *(matrix, noise, ridge),
            positive=positive,
            textbook=self._textbook,
            circulant=self._circulant,
        )
        if self.corrections:
            network = network.corrected(*self.corrections)
        return Batch(network, network.start(words), single(truth), noise)

    def empty_frames(self, batch: Batch, frames: int) -> State:
        """The start of frames that hold the batch's noise and no echo."""
        parts = self.signal.parts
        white = self._rng.standard_normal((frames, self.outputs * parts)) / np.sqrt(parts)
        variances, directions = torch.linalg.eigh(batch.noise)
        colour = directions * variances.clamp(min=0).sqrt()
        words = self._tensor(white.view(complex) if parts == 2 else white) @ colour.T
        return batch.network.start(words)

    def relative_errors(self, batch: Batch, echoes: Tensor) -> Tensor:
        """Each frame's squared error, as a share of its power."""
        return self.errors(batch, echoes) / batch.truth.abs().square().sum(dim=1).clamp(min=1e-12)

    def errors(self, batch: Batch, estimate: Tensor) -> Tensor:
        """Each frame's squared error, from its (frames, positions) echoes."""
        if self.measured:
            estimate = estimate @ single(self._dictionary).T
        else:
            estimate = estimate * single(self._tensor(self._seen))
        error = estimate - batch.truth
        return (error * error.conj()).real.sum(dim=1)

    def _tensor(self, values: FloatArray) -> Tensor:
        dtype = torch.complex128 if self.signal.parts == 2 else torch.float64
        return torch.tensor(values, dtype=dtype, device=self.device)

    def _draw(self, frames: int) -> tuple[Tensor, Tensor]:
        """Frames and their truth."""
        if self._traces is None:
            samples, echoes = self.signal.draw(frames, self._rng)
            truth = echoes * self._seen
        else:
            count, length = self._traces.shape
            columns = (np.arange(length) + self._rng.integers(length, size=(frames, 1))) % length
            samples = truth = self._traces[self._rng.integers(count, size=(frames, 1)), columns]
        rms = self.signal.prior.rms
        return self._tensor(samples / rms), self._tensor(truth / rms)

    def _taps(self, start: Filter) -> Tensor:
        response = torch.exp(torch.view_as_complex(self.tuning))
        taps = torch.fft.ifft(torch.fft.fft(self._tensor(start.taps)) * response)
        return taps if self.signal.parts == 2 else taps.real

    def _front_end(self) -> tuple[Tensor | None, Tensor, Tensor, Tensor]:
        """The filter's matrix, `A`, the covariance of the noise, and the step of an output word."""
        variance = (self.signal.noise_rms / self.signal.prior.rms) ** 2
        identity = self._tensor(np.eye(self.outputs))
        if self._start is None:
            return None, self._dictionary, variance * identity, identity.new_zeros(())
        taps = on_grid(self._taps(self._start), self._tap_bits)
        compression = taps[torch.tensor(self._start.tap_index, device=self.device)]
        words = self._typical @ compression.T
        peak = (torch.view_as_real(words) if words.is_complex() else words).abs().max()
        rounding = HEADROOM * peak / limits(self._output_bits)[1]
        noise = variance * compression @ compression.mH
        noise = noise + self.signal.parts * rounding**2 / 12 * identity
        return compression, compression @ self._dictionary, noise, rounding
