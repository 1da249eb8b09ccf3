"""The paper's two stages and five methods, and our own design, for one pulse."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, product
from pathlib import Path

import numpy as np

from sparserx.flow.code_digest import code_digest
from sparserx.flow.steps.design import design
from sparserx.model import link
from sparserx.model.arrays import FloatArray, split_parts
from sparserx.model.cases import CASES
from sparserx.model.design import Design, Filter
from sparserx.model.errors import InputError
from sparserx.model.lsmbd import baselines
from sparserx.model.lsmbd.compression import Trained, learn_filters, random_filter, shortened
from sparserx.model.lsmbd.examples import SET, Examples, Receiver, tune
from sparserx.model.lsmbd.fista import peak_amplitude
from sparserx.model.lsmbd.lista import Lista
from sparserx.model.lsmbd.pulse import WARM_UP, learn_pulse
from sparserx.model.lsmbd.settings import (
    FILTER_TRAINING,
    FILTER_UNFOLDING,
    FINE_UNFOLDING,
    PULSE_TRAINING,
    Training,
    Unfolding,
)
from sparserx.model.lsmbd.training import History, Job, train
from sparserx.model.operators import Convolution
from sparserx.model.progress import Progress, silent

WARM_START = 47
"""Filters with fewer outputs start from the one trained for this many."""
_PULSE, _TRAINING, _VALIDATION, _TEST, _FILTERS, _TRIALS = range(6)


@dataclass(frozen=True)
class Budget:
    """How much is trained and tested for one pulse. The defaults are the paper's."""

    outputs: tuple[int, ...] = (99, 80, 70, 62, 50, 47, 45, 40)
    training: Training = FILTER_TRAINING
    lista_epochs: int = FILTER_TRAINING.epochs
    pulse_epochs: int = PULSE_TRAINING.epochs
    """After the warm-up."""
    printed_pulse_epochs: int = PULSE_TRAINING.epochs
    """For a second try at stage one, without the warm-up."""
    trials: int = 10
    test_sets: int = 20
    validation_sets: int = 5
    our_outputs: tuple[int, ...] = (*outputs, 30, 23)
    filter_unfoldings: tuple[Unfolding, ...] = (FILTER_UNFOLDING,)
    """Each filter is trained once for each of these, and validation chooses among them."""


class Study:
    """Each part is trained when first asked for, or resumed from the folder's checkpoints."""

    def __init__(
        self, name: str, budget: Budget, folder: Path, seed: int = 0, progress: Progress = silent
    ) -> None:
        self.name, self.budget, self.case, self.seed = name, budget, CASES[name], seed
        self.folder = folder / "checkpoints" / code_digest() / f"{name}-seed-{seed}"
        self.truth = self.case.signal()
        self.progress: Progress = lambda task, *steps: progress(f"{task} ({name})", *steps)

    def _rng(self, *stream: int) -> np.random.Generator:
        # Spawned streams never meet the plain ones that start from the same seed.
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=stream))

    def _job(self, *data: object) -> Job:
        """Checkpoints are kept apart by whatever changes the `data` that they were trained on."""
        return Job(self.seed, self.progress, self.folder / "-".join(map(str, data)))

    def _filter_job(self, *origin: object) -> Job:
        return self._job("filters", self.budget.pulse_epochs, self.budget.validation_sets, *origin)

    def _draw(self, count: int, stream: int) -> tuple[FloatArray, FloatArray]:
        frames, echoes = self.truth.draw(count, self._rng(stream))
        return frames / peak_amplitude(self.truth.prior), echoes / peak_amplitude(self.truth.prior)

    def _stage_one(self, epochs: int, *, warm_up: bool) -> tuple[FloatArray, History]:
        return learn_pulse(
            self._draw(PULSE_TRAINING.frames, _PULSE)[0],
            len(self.case.pulse),
            training=replace(PULSE_TRAINING, epochs=epochs),
            warm_up=WARM_UP if warm_up else (),
            job=self._job("pulse", epochs),
        )

    @cached_property
    def pulse(self) -> tuple[FloatArray, History]:
        return self._stage_one(self.budget.pulse_epochs, warm_up=True)

    @cached_property
    def pulses(self) -> dict[str, tuple[FloatArray, History]]:
        """By recipe. Only the first goes on to stage two."""
        pulses = {"with warm-up": self.pulse}
        if epochs := self.budget.printed_pulse_epochs:
            pulses["as printed"] = self._stage_one(epochs, warm_up=False)
        return pulses

    @cached_property
    def dictionary(self) -> FloatArray:
        return Convolution(self.pulse[0], self.case.samples, "inside").dense

    @cached_property
    def test(self) -> tuple[FloatArray, FloatArray]:
        """Frames of the true pulse, and their true echoes."""
        return self._draw(self.budget.test_sets * SET, _TEST)

    @cached_property
    def examples(self) -> Examples:
        """Made with the learned pulse, as in the paper. The true pulse's tiny difference from it
        would outweigh the last threshold, and turn the gradient into noise."""
        _, echoes = self._draw(self.budget.training.frames, _TRAINING)
        return Examples.encode(self.dictionary, echoes @ self.dictionary.T, FINE_UNFOLDING)

    @cached_property
    def validation(self) -> Examples:
        frames, _ = self._draw(self.budget.validation_sets * SET, _VALIDATION)
        return Examples.encode(self.dictionary, frames, FINE_UNFOLDING)

    def _random_filters(self, sizes: list[int]) -> list[Filter]:
        return [random_filter(self.case.samples, size, self._rng(_FILTERS, size)) for size in sizes]

    def _learn(self, starts: list[Filter], *origin: object) -> dict[int, Trained]:
        runs = list(product(starts, self.budget.filter_unfoldings))
        trained = learn_filters(
            [start for start, _ in runs],
            [unfolding for _, unfolding in runs],
            self.examples,
            self.validation,
            training=self.budget.training,
            job=self._filter_job(*origin),
        )
        by_size = groupby(trained, key=lambda each: each.filter.outputs)
        return {size: min(same, key=lambda t: t.validation_db.min()) for size, same in by_size}

    @cached_property
    def filters(self) -> dict[int, Trained]:
        """LS-MBD's, by their outputs."""
        cold = {size for size in self.budget.outputs if size > WARM_START} | {WARM_START}
        trained = self._learn(self._random_filters(sorted(cold, reverse=True)))
        warm = [size for size in self.budget.outputs if size < WARM_START]
        if warm:
            source = trained[WARM_START]
            starts = [shortened(source.filter, size) for size in warm]
            trained |= self._learn(starts, "after", len(source.validation_db))
        return trained

    @cached_property
    def lista(self) -> tuple[Lista, History]:
        """LS-MBD-L, with a run for each of the budget's outputs."""
        task = Lista(self._random_filters(list(self.budget.outputs)), self.examples)
        training = replace(
            FILTER_TRAINING, frames=self.budget.training.frames, epochs=self.budget.lista_epochs
        )
        return task, train(task, training, self._filter_job())

    def _tuned(self, compressions: list[FloatArray], dictionary: FloatArray) -> Receiver:
        return tune(Receiver(compressions, dictionary, FINE_UNFOLDING), self.validation)

    def random(self, draw: Callable[..., FloatArray], outputs: int) -> Receiver:
        """The budget's trials of a baseline that draws its compression."""
        rng = self._rng(_TRIALS, outputs)
        trials = [draw(self.case.samples, outputs, rng) for _ in range(self.budget.trials)]
        return self._tuned(trials, self.dictionary)

    def learned(self, outputs: int) -> Receiver:
        return self._tuned([self.filters[outputs].filter.matrix], self.dictionary)

    def receivers(self, outputs: int) -> dict[str, Receiver]:
        """The methods that decode with FISTA, each with its own best lambda and c."""
        fourier = [baselines.fourier_samples(self.case.samples, outputs)]
        known = self._tuned(fourier, self.truth.dictionary)
        blind = replace(known, dictionary=self.dictionary)
        return {
            "G-MBD": self.random(baselines.dense_gaussian, outputs),
            "GS-MBD": self.random(baselines.toeplitz_gaussian, outputs),
            "FS-MBD": baselines.refit_spectrum(blind, self.validation.frames[:SET]),
            "FS-MBD, true pulse": known,
            "LS-MBD": self.learned(outputs),
        }

    def our_design(self, outputs: int) -> Design:
        """What `sparserx design` gives for the case. It is kept with the checkpoints."""
        path = self.folder / f"sparserx-{outputs}.json"
        with suppress(InputError):
            return Design.load(path)
        overrides = {"seed": self.seed, "compression.outputs": outputs}
        made = design(self.name, overrides, progress=self.progress)
        made.save(path)
        return made

    def our_words(self, ours: Design) -> FloatArray:
        """The test frames after the ADC and integer front end, which the paper's never pass."""
        analogue = split_parts(self.test[0] * peak_amplitude(self.truth.prior))
        return link.measurements(ours, link.send(ours, np.rint(analogue).astype(np.int64)).values)
