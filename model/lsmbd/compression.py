"""Stage two: the compression filter, trained through the encoder with the pulse held still."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sparserx.model.arrays import FloatArray
from sparserx.model.design import Filter, Signal
from sparserx.model.errors import InputError
from sparserx.model.lsmbd.encoder import Encoder, compress
from sparserx.model.lsmbd.examples import SET, Examples, Receiver
from sparserx.model.lsmbd.fista import peak_amplitude
from sparserx.model.lsmbd.settings import (
    FILTER_TRAINING,
    FILTER_UNFOLDING,
    FINE_UNFOLDING,
    Training,
    Unfolding,
    filter_training,
)
from sparserx.model.lsmbd.training import PLAIN_JOB, History, Job, Task, to_device, train
from sparserx.model.progress import Progress, silent

__all__ = ["FilterTask", "Trained", "learn_filter", "learn_filters", "random_filter", "shortened"]


def random_filter(samples: int, outputs: int, rng: np.random.Generator, stride: int = 1) -> Filter:
    """Gaussian taps of unit norm: GS-MBD's filter, and where LS-MBD starts."""
    taps = rng.standard_normal(samples + (outputs - 1) * stride)
    return Filter(taps=taps / np.linalg.norm(taps), stride=stride, samples=samples, outputs=outputs)


def shortened(longer: Filter, outputs: int) -> Filter:
    """The warm start: the taps behind a trained filter's first outputs."""
    taps = longer.taps[: longer.samples + (outputs - 1) * longer.stride]
    return longer.replace(taps=taps / np.linalg.norm(taps), outputs=outputs)


class FilterTask(Task):
    """Filters of one stride and any lengths, trained so that an encoder finds the echoes."""

    def __init__(self, starts: Sequence[Filter], examples: Examples) -> None:
        self.starts = starts
        self.atoms = to_device(examples.dictionary.T)
        self._frames, self._echoes = to_device(examples.frames), to_device(examples.echoes)
        self._used_taps = self._padded([np.ones(len(start.taps)) for start in starts])
        self._used_outputs = self._padded([np.ones(start.outputs) for start in starts])
        self.weights = [self._padded([start.taps for start in starts])]
        self.settings: object = [(start.outputs, start.stride) for start in starts]

    def _padded(self, rows: list[FloatArray]) -> Tensor:
        return torch.nn.utils.rnn.pad_sequence([to_device(row) for row in rows], batch_first=True)

    def compress(self, frames: Tensor) -> Tensor:
        """(runs, frames, outputs), with zeros after the last output of a shorter filter."""
        z = compress(self.weights[0] * self._used_taps, frames, self.starts[0].stride)
        return z * self._used_outputs[:, None]

    @abstractmethod
    def encode(self, z: Tensor) -> Tensor:
        """(runs, frames, positions) echoes."""

    def recover(self, frames: FloatArray) -> FloatArray:
        with torch.no_grad():
            return self.encode(self.compress(to_device(frames))).cpu().numpy()

    def loss(self, epoch: int, frames: Tensor) -> Tensor:
        errors = self.encode(self.compress(self._frames[frames])) - self._echoes[frames]
        return errors.square().sum(dim=-1).mean(dim=-1) / 2


class _TiedTask(FilterTask):
    name = "LS-MBD"

    def __init__(
        self,
        starts: Sequence[Filter],
        unfoldings: Sequence[Unfolding],
        examples: Examples,
        validation: Examples,
    ) -> None:
        super().__init__(starts, examples)
        self.settings = (self.settings, list(unfoldings))
        self._encoder, self._validation = Encoder(unfoldings, self.atoms), validation

    def encode(self, z: Tensor) -> Tensor:
        return self._encoder(self.compress(self.atoms).mT, z)

    def review(self, epoch: int) -> list[float]:
        dictionary, unfolding = self._validation.dictionary, self._validation.unfolding
        return [
            Receiver([each.matrix], dictionary, unfolding).error_db(self._validation)
            for each in map(_with_taps, self.starts, self.weights[0].detach().cpu())
        ]


def _with_taps(start: Filter, padded: Tensor) -> Filter:
    return start.replace(taps=padded[: len(start.taps)].numpy())


@dataclass(frozen=True)
class Trained:
    filter: Filter
    """From the epoch that did best on the validation frames."""
    validation_db: FloatArray
    """For each epoch."""
    history: History
    """Shared by the filters that trained side by side."""


def learn_filters(
    starts: Sequence[Filter],
    unfoldings: Sequence[Unfolding],
    examples: Examples,
    validation: Examples,
    *,
    training: Training = FILTER_TRAINING,
    job: Job = PLAIN_JOB,
) -> list[Trained]:
    """Train each start through the encoder that has its unfolding.

    examples = Examples.encode(dictionary, frames, Unfolding())
    start = random_filter(frames.shape[1], 47, rng)
    (trained,) = learn_filters([start], [FILTER_UNFOLDING], examples, validation)
    """
    history = train(_TiedTask(starts, unfoldings, examples, validation), training, job)
    reviews = np.transpose(history.reviews)
    return [
        Trained(_with_taps(start, history.taps[errors.argmin()][run]), errors, history)
        for run, (start, errors) in enumerate(zip(starts, reviews, strict=True))
    ]


def learn_filter(
    signal: Signal,
    outputs: int,
    *,
    stride: int = 1,
    epochs: int = FILTER_TRAINING.epochs,
    seed: int = 0,
    progress: Progress = silent,
) -> Filter:
    """Stage two as a step of the design flow, on noiseless frames of a learned signal.

    For example, `learn_filter(signal, 47, epochs=5).matrix` is (47, signal.samples).
    """
    if signal.parts == 2:
        raise InputError('The learner "ls-mbd" is for real samples. For I/Q, use "sparserx".')
    rng = np.random.default_rng(seed)
    training = filter_training(epochs)
    unfolding = replace(FINE_UNFOLDING, amplitudes=signal.prior.amplitudes)

    def examples(count: int) -> Examples:
        echoes = signal.prior.draw(count, signal.positions, rng) / peak_amplitude(signal.prior)
        return Examples.encode(signal.dictionary, echoes @ signal.dictionary.T, unfolding)

    (trained,) = learn_filters(
        [random_filter(signal.samples, outputs, rng, stride)],
        [replace(FILTER_UNFOLDING, amplitudes=unfolding.amplitudes)],
        examples(training.frames),
        examples(5 * SET),
        training=training,
        job=Job(seed, progress),
    )
    return trained.filter
