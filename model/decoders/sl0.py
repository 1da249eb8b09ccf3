"""The unfolded SL0 network in floating point: the one that is trained, and the `float` decoder."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders import Decoded, Decoder
from sparserx.model.design import Problem
from sparserx.model.design.schedule import ECHO_RATIO, Schedule, Tolerance, gain

SCALARS = ("rate", "decay", "carry", "width", "floor", "depth", "soft", "top")
"""The fields of a `Step`, in the order that `Network.advance` takes them."""

_WEAKEST_COLUMN = 0.25
"""Columns are made equally strong only down to this share, since weaker ones hold mostly noise."""
_LIMIT = 1e3
"""Bounds a frame that diverges, as saturation does in the core."""
_BLOCK_WORDS = 2**18


def single(values: Tensor) -> Tensor:
    """In single precision, real or complex."""
    return values.to(torch.complex64 if values.is_complex() else torch.float32)


def whiten(covariance: Tensor, values: Tensor) -> Tensor:
    """`inv(L) @ values`, where `L L'` is the covariance: noise that has it becomes white."""
    return torch.linalg.solve_triangular(torch.linalg.cholesky(covariance), values, upper=False)


def _circulant(matrix: Tensor) -> Tensor:
    """The nearest circulant matrix: each diagonal, which wraps round, has its mean."""
    columns = torch.arange(len(matrix), device=matrix.device)
    rows = columns[:, None]
    return matrix[rows, (rows + columns) % len(matrix)].mean(dim=0)[(columns - rows) % len(matrix)]


def _level(values: Tensor) -> Tensor:
    """The mean of `|I| + |Q|`, for each frame."""
    sizes = values.real.abs() + values.imag.abs() if values.is_complex() else values.abs()
    return sizes.mean(dim=1, keepdim=True)


class State(NamedTuple):
    """Frames in progress, one a row, in units of the echoes' root mean square amplitude."""

    target: Tensor
    estimate: Tensor
    memory: Tensor
    level: Tensor
    peak: Tensor
    """The first step's largest `|s|`. Until then it equals `level`."""
    ratio: Tensor
    """`|s| / sigma` in the last step."""
    previous: Tensor
    """The estimate before it."""
    fresh: bool = False
    """Whether no step has been taken."""

    def select(self, rows: Tensor) -> "State":
        target, estimate, memory, level, peak, ratio, previous = (part[rows] for part in self[:-1])
        return State(target, estimate, memory, level, peak, ratio, previous, self.fresh)

    def joined(self, other: "State") -> "State":
        """These frames and then the others, which have taken as many steps."""
        tensors: Any = map(torch.cat, zip(self[:-1], other[:-1], strict=True))
        return State._make([*tensors, self.fresh])

    def capped(self, most: int | None) -> tuple["State", Tensor | bool]:
        """With only each estimate's first non-zeros, and whether those were all that it had."""
        if most is None:
            return self, True
        kept = (self.estimate != 0).cumsum(dim=1) <= most
        return self._replace(estimate=self.estimate * kept), kept[:, -1]


@dataclass(frozen=True)
class Network:
    """The residual is `back @ (transform @ z - model @ u)`, and the echoes are `weights * u`.

    Whitening gives the `Q` form. In the `G` form `back` is folded into the other two.
    """

    transform: Tensor
    model: Tensor
    back: Tensor | None
    weights: Tensor
    column_rms: Tensor
    positive: bool
    textbook: bool

    @classmethod
    def build(
        cls,
        matrix: Tensor,
        noise: Tensor,
        ridge: Tensor | float,
        *,
        positive: bool,
        textbook: bool = False,
        circulant: bool = False,
    ) -> Self:
        """From a double-precision matrix for unit echoes, and the covariance of the noise."""
        identity = torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)
        column_rms = torch.linalg.norm(matrix) / matrix.shape[1] ** 0.5
        covariance = matrix @ matrix.mH + ridge * noise + 1e-12 * column_rms**2 * identity
        whitener = whiten(_circulant(covariance) if circulant else covariance, identity)
        model = whitener @ matrix
        norms = torch.linalg.vector_norm(model, dim=0)
        norms = torch.ones_like(norms) if textbook else norms.maximum(_WEAKEST_COLUMN * norms.max())
        weakest = norms.min()
        model = single(model / norms)
        return cls(
            whitener / weakest, model, model.mH, weakest / norms, column_rms, positive, textbook
        )

    @classmethod
    def of(cls, problem: Problem, schedule: Schedule) -> Self:
        matrix = problem.matrix.astype(complex if problem.prior.amplitudes == "complex" else float)
        network = cls.build(
            torch.tensor(matrix * problem.prior.rms),
            torch.tensor(problem.noise),
            schedule.ridge,
            positive=schedule.positive,
            textbook=schedule.textbook,
            circulant=bool(schedule.circulant),
        )
        if schedule.corrections is None:
            return network
        return network.corrected(*(torch.tensor(values) for _, values in schedule.corrections))

    def corrected(self, back: Tensor, model: Tensor, weights: Tensor) -> Self:
        """From the `Q` form to the `G` form, with the changes of `Corrections`."""
        back = self.model.mH + back
        weights = self.weights * weights.exp()
        return replace(
            self,
            transform=back.to(self.transform.dtype) @ self.transform,
            model=single(single(back) @ self.model + model),
            back=None,
            weights=weights,
        )

    def start(self, words: Tensor) -> State:
        zeros = self.model.new_zeros(len(words), len(self.weights))
        level = single(_level(words) / self.column_rms)
        return State(self.target(words), zeros, zeros, level, level, zeros, zeros, fresh=True)

    def target(self, words: Tensor) -> Tensor:
        return single(words.to(self.transform.dtype) @ self.transform.T)

    def residual(self, state: State) -> Tensor:
        """`e`, at each position."""
        residual = state.target - state.estimate @ self.model.T
        return residual if self.back is None else residual @ self.back.T

    def advance(self, state: State, scalars: Tensor, *, from_peak: bool = False) -> State:
        """One step, with the values of `SCALARS`."""
        rate, decay, carry, width, floor, depth, soft, top = scalars
        residual = self.residual(state)
        guess = state.estimate + state.memory + rate * residual
        if self.positive:
            guess = guess.relu()
        size = guess.abs()
        level = state.peak if from_peak else state.level
        ratio = (size / (width * level).maximum(floor)).clamp(1e-3, 8)
        gains = gain(ratio, torch.exp(-0.5 * ratio.square()), depth, soft, top)
        level = _level(residual)
        keep = 1 / (level.detach() / _LIMIT).clamp(min=1)
        return State(
            state.target,
            guess * (gains if self.textbook else gains.relu()) * keep,
            (decay * keep) * state.memory + (carry * keep) * residual,
            level,
            size.detach().amax(dim=1, keepdim=True) if state.fresh else state.peak,
            ratio,
            state.estimate,
        )

    def echoes(self, state: State) -> Tensor:
        return state.estimate * single(self.weights)


def scalars_of(schedule: Schedule) -> Tensor:
    """(steps, scalars)."""
    return torch.tensor(
        [[float(getattr(step, name)) for name in SCALARS] for step in schedule.steps]
    )


def _converged(schedule: Schedule, state: State) -> Tensor:
    """The stopping rule: a small residual, left by few echoes that have stopped moving."""
    done = (state.ratio >= ECHO_RATIO).sum(dim=1) <= schedule.most_echoes
    if schedule.movement:
        moved = _level(state.estimate - state.previous) * state.estimate.shape[1]
        done &= _within(moved, state, schedule.movement)
    return done & _within(state.level, state, schedule.residual)


def _within(value: Tensor, state: State, tolerance: Tolerance) -> Tensor:
    return (value <= (tolerance.relative * state.peak).clamp(min=tolerance.absolute))[:, 0]


class FloatDecoder(Decoder):
    """The core's network before it was quantised."""

    needs_core = True

    def solve(self, z: FloatArray) -> Decoded:
        return run_float(self.problem, self.design.require_core().schedule, z, steps=self.steps)


def run_float(
    problem: Problem, schedule: Schedule, words: FloatArray, *, steps: int | None = None
) -> Decoded:
    """Decode (frames, outputs) words. `steps` ends every frame after at most that many."""
    return run_network(Network.of(problem, schedule), schedule, words, problem.prior.rms, steps)


def run_network(
    network: Network, schedule: Schedule, words: FloatArray, rms: float, steps: int | None = None
) -> Decoded:
    """`run_float`, for a network whose unit is an echo of amplitude `rms`."""
    size = max(_BLOCK_WORDS // len(network.weights), 256)
    blocks = torch.tensor(words).split(size)
    results = [decode(network, schedule, network.start(block), steps) for block in blocks]
    echoes, flags, iterations = (torch.cat(part).numpy() for part in zip(*results, strict=True))
    return Decoded.of(echoes * np.float64(rms), flags, iterations=iterations)


def decode(
    network: Network, schedule: Schedule, state: State, steps: int | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each frame's echoes, whether it converged, and its iterations."""
    scalars, order = scalars_of(schedule).to(state.level), schedule.order(steps)
    numbers = torch.arange(len(state.level), device=scalars.device)
    echoes, iterations = torch.zeros_like(state.estimate), torch.zeros_like(numbers)
    flags, streak = iterations.bool(), iterations.clone()
    checkpoint = schedule.give_up and schedule.iterations_in(schedule.give_up.after)
    for count, index in enumerate(order, start=1):
        step = schedule.steps[index]
        state = network.advance(state, scalars[index], from_peak=step.from_peak)
        converged = _converged(schedule, state)
        state, whole = state.capped(schedule.most_nonzeros)
        streak = (streak + 1) * (converged & whole)
        done = (streak >= (step.patience or torch.inf)) | (count == len(order))
        if schedule.give_up and count == checkpoint:
            unexplained = (state.level > schedule.give_up.relative * state.peak)[:, 0]
            done |= unexplained & ~_within(state.level, state, schedule.residual)
        if done.any():
            where = numbers[done]
            echoes[where] = network.echoes(state)[done]
            flags[where], iterations[where] = streak[done] > 0, count
            state, numbers, streak = state.select(~done), numbers[~done], streak[~done]
        if not len(numbers):
            break
    return echoes, flags, iterations
