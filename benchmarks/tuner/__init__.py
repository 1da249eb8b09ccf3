"""Tunes the SL0 core's search with an evolution strategy, on hard frames in the bit-true core.

The tuning is greedy: each round is tuned on the frames that the rounds before it leave unfinished.

`designs/` holds what it tunes on: cores without a search, whose provenance gives their specs. They
are stored because training differs between processors and releases, and the search is chaotic.
Their seed is not the default one, and their frames are not those of any benchmark.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from benchmarks.tuner.compiled_core import Run
from sparserx.flow.frames import unseen_chunks
from sparserx.model import link
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.design import Core, Design
from sparserx.model.learning.schedule.quantise import gain_curve, quantise_step
from sparserx.model.learning.schedule.search import Phase, Round
from sparserx.model.scores import SUCCESS_DB, aligned, error_db

SEED = 2
DESIGNS = Path(__file__).parent / "designs"
_FRAMES, _CHUNK, _ENOUGH = 600_000, 20_000, 30_000
"""Frames are simulated until there are enough hard ones."""
_UNFINISHED, _WRONG = 2, 15
"""What a frame costs, in rounds, if a round leaves it, and if one stops it short of success."""
_GENERATIONS, _POPULATION, _BATCH = 50, 16, 240

# Rows are a round's phases, and columns their fields. A width is searched as its logarithm.
_START = np.array([(1, 1, 1, 0, 0), (1, 0.98, 0.5, 1, 0), (1, 0.85, 0.2, 2, 0)])
_SPREAD = np.array([(0.25, decay, 0.22, 0.6, 0.2) for decay in (0.025, 0.04, 0.1)])
_LOW, _HIGH = np.array([(0.1, 0.3, -0.2, -6, 0), (2, 1, 2, 3.5, 2)])


@dataclass(frozen=True)
class HardFrames:
    """Frames that a core leaves unfinished."""

    core: Core
    eigenvalue: float
    """The largest of its `G`."""
    run: Run
    echoes: FloatArray
    """The truth, in the core's output words."""

    @classmethod
    def of(cls, design: Design, count: int = _FRAMES) -> Self:
        core, runs, echoes = design.require_core(), [], []
        for frames in unseen_chunks(design, count, _CHUNK, SEED)[1]():
            run = Run.start(core, link.send(design, frames.codes).values).finished(core)
            truth = aligned(run.words(core), frames.echoes, run.converged)[1]
            runs.append(run.take(~run.converged))
            echoes.append(truth[~run.converged])
            if sum(map(len, echoes)) >= _ENOUGH:
                break
        eigenvalue = np.linalg.norm(core.model.values[..., 0] / 2**core.model.shift, 2)
        run = Run(*map(np.concatenate, zip(*runs, strict=True)))
        return cls(core, round(eigenvalue, 3), run, np.concatenate(echoes))

    def __len__(self) -> int:
        return len(self.echoes)

    def take(self, rows: IntArray) -> Self:
        return replace(self, run=self.run.take(rows), echoes=self.echoes[rows])

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        return self.take(rng.permutation(len(self))[:size])

    def _through(self, added: Round) -> tuple[Core, Run]:
        core, steps = self.core, added.steps(self.eigenvalue)
        curves = [*core.curves, *(gain_curve(step, clipped=True) for step in steps)]
        numbered = enumerate(steps, len(core.curves))
        fixed = [quantise_step(step, curve, core.positions, 1) for curve, step in numbered]
        core = core.replace(steps=(*core.steps, *fixed), curves=np.array(curves))
        return core, self.run.finished(core)

    def left_by(self, added: Round) -> Self:
        """The core with one more round, and the frames that it still leaves."""
        core, run = self._through(added)
        return replace(self, core=core, run=run).take(np.flatnonzero(~run.converged))

    def cost(self, added: Round) -> float:
        """The mean share of one more round that frames take, plus the price of their failures."""
        (core, run), before = self._through(added), self.core.iterations
        taken = (run.iterations - before) / (core.iterations - before)
        wrong = error_db(self.echoes, run.words(core), axis=1) > SUCCESS_DB
        return float(np.mean(taken + np.where(run.converged, _WRONG * wrong, _UNFINISHED)))


def tune(
    problems: list[HardFrames], times: Sequence[int], generations: int = _GENERATIONS
) -> tuple[Round, ...]:
    """A round for each of `times`, which say how often it takes each of its steps."""
    rng, rounds = np.random.default_rng(SEED), []
    for count in times:
        rounds.append(_evolve(problems, count, generations, rng))
        before, problems = problems, [each.left_by(rounds[-1]) for each in problems]
        left = (f"{len(b)} of {len(a)}" for a, b in zip(before, problems, strict=True))
        print(f"round {len(rounds)} leaves {' and '.join(left)} frames", flush=True)
    return tuple(rounds)


def _evolve(
    problems: list[HardFrames], times: int, generations: int, rng: np.random.Generator
) -> Round:
    """Lower the product of the problems' costs, by a (mu/mu, lambda) evolution strategy.

    Candidates come in mirrored pairs, and those of a generation meet the same frames. Their spread
    shrinks to a third, and the result is the mean of the last fifth of the generations.
    """
    path, weights = [_START], np.log((_POPULATION + 1) / 2 / np.arange(1, _POPULATION // 2 + 1))
    for spread in np.linspace(_SPREAD, _SPREAD / 3, generations):
        batches = [each.sample(_BATCH // len(problems), rng) for each in problems]
        moves = spread * rng.standard_normal((_POPULATION // 2, *spread.shape))
        points = path[-1] + np.concatenate([moves, -moves])
        costs = [np.prod([each.cost(_round(times, p)) for each in batches]) for p in points]
        best = points[np.argsort(costs, kind="stable")[: len(weights)]]
        path.append(np.average(best, axis=0, weights=weights).clip(_LOW, _HIGH))
    return _round(times, np.mean(path[-(generations // 5 + 1) :], axis=0))


def _round(times: int, point: FloatArray) -> Round:
    """To three decimals, which also hides any difference between two processors' `exp`."""
    phases = map(Phase._make, point.clip(_LOW, _HIGH))
    phases = (phase._replace(width=np.exp(phase.width)) for phase in phases)
    return Round(times, *(Phase(*np.round(phase, 3).tolist()) for phase in phases))
