"""Sizes a core's schedule for a pulse rate, and shows what other rates would cost or gain."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from sparserx.hdl.core import CorePlan
from sparserx.hdl.core.shape import CoreShape, default_multipliers
from sparserx.hdl.options import DEFAULT_CLOCK_MHZ, HardwareOptions
from sparserx.hdl.plan import Plan
from sparserx.model.arrays import join_parts
from sparserx.model.dataset import Dataset
from sparserx.model.design import Core, Design
from sparserx.model.errors import CheckError
from sparserx.model.goal import Trial
from sparserx.model.learning.core_check import validation_frames
from sparserx.model.learning.designer import Request, design_sparse, with_core
from sparserx.model.progress import tracked

__all__ = ["RateScore", "rate_scores", "within_pulse_rate"]

_FEWEST_ITERATIONS = 2
_NONZEROS_PER_ECHO = 1, 1.5, 2, 3, 4, 6, 8
"""The caps that are tried."""
_MOST_FRAMES = 0.5
"""Where fewer than this share succeed, noise rules it out, and the pooled error says more."""
_SHOWN_ITERATIONS = 4, 6, 8, 12, 16, 32, 128, 512


@dataclass(frozen=True)
class RateScore:
    """What a build would guarantee and recover if frames stopped after so many iterations."""

    iterations: int
    worst_case_cycles: int
    pulses_a_second: int
    success_share: float | None
    pooled_db: float


def within_pulse_rate(
    design: Design, data: Dataset, request: Request, hardware: HardwareOptions
) -> tuple[Design, str]:
    """The design with the schedule that recovers the most frames at the rate, and a note on it.

    A lower cap on a step's non-zeros makes passes shorter, and so leaves time for more of them.
    Each cap is tried with as many iterations as fit, on frames that training did not see. A rate
    that not even the shortest schedule reaches raises a `CheckError` with the best one.
    """
    from sparserx.model.learning.schedule.bounds import learned_steps, with_give_up

    trial = Trial(design, validation_frames(data, request.seed))
    candidates = _candidates(design, hardware)
    if not candidates:
        _refuse(design, hardware)
    best = _best(trial, candidates, request)
    if request.core and best.iterations < learned_steps(design.require_core()):
        # Steps that were learned as the first of many are not the best few.
        few = replace(request, core=request.core.replace(iterations=best.iterations))
        short = (
            design_sparse(data, few) if design.kind == "matrix" else with_core(data, few, design)
        )
        retrained = _candidates(short, hardware)
        # Where every frame takes every step, the flag's threshold suits only the trained length.
        rivals = [best] if best.steps[0].patience or not retrained else []
        best = _best(trial, [*retrained, *rivals], request)
    trial = Trial(design.replace(core=best), trial.frames)
    decoded = trial.decode("core")
    words, score = join_parts(trial.sent.values[decoded.converged]), trial.score("core", decoded)
    note = f"{best.iterations} iterations fit the pulse rate, and "
    if (score.success_share or 0) > _MOST_FRAMES:
        note += f"{score.success_share:.2%} of validation frames succeed"
    else:
        note += f"give {score.pooled_db:.1f} dB with {1 - decoded.converged.mean():.1%} flagged"
    if best.steps[0].patience:
        best = with_give_up(best, design.problem, words)
    return design.replace(core=best), note


def _candidates(design: Design, hardware: HardwareOptions) -> list[Core]:
    """For each cap, the longest schedules that the hardware can take at the rate.

    The highest cap comes first, and so wins a tie: it has room for more echoes than training saw.
    """
    from sparserx.model.learning.schedule.bounds import shortenings

    whole, echoes = design.require_core(), design.signal.prior.echoes
    if _shape(design, whole, hardware):
        return [whole]
    candidates: list[Core] = []
    tried = 0
    for cap in _caps(whole, echoes):
        if cap <= tried or tried >= whole.positions:
            continue
        if not (longest := _longest(design, whole.capped(cap), hardware)):
            break
        # A pass takes no longer with a word for each lane than with fewer.
        tried = max(cap, longest.lanes)
        candidates = shortenings(whole.capped(tried), longest.core.iterations) + candidates
    return candidates


def _caps(core: Core, echoes: int) -> list[int]:
    """From the lowest. A banded core's time does not depend on its non-zeros."""
    shares = () if core.form == "banded" else _NONZEROS_PER_ECHO
    return [*(round(echoes * share) for share in shares), core.positions]


def _longest(design: Design, core: Core, hardware: HardwareOptions) -> CoreShape | None:
    """The hardware for as much of this core's schedule as keeps the rate."""
    lengths = range(_FEWEST_ITERATIONS, core.iterations + 1)
    fitting = bisect_left(
        lengths, True, key=lambda length: not _shape(design, core.shortened(length), hardware)
    )
    return _shape(design, core.shortened(lengths[fitting - 1]), hardware) if fitting else None


def _shape(design: Design, core: Core, hardware: HardwareOptions) -> CoreShape | None:
    """This core's hardware, if it keeps the rate. With no budget, the core has its usual size.

    Only a banded one grows instead, since each of its frames needs all the steps.
    """
    try:
        shape = _core_plan(Plan(design.replace(core=core), hardware)).shape
    except CheckError:
        return None
    grew = hardware.multipliers is None and shape.multipliers > default_multipliers(core)
    return None if grew and core.form != "banded" else shape


def _core_plan(plan: Plan) -> CorePlan:
    return next(block for block in plan.blocks if isinstance(block, CorePlan))


def _refuse(design: Design, hardware: HardwareOptions) -> NoReturn:
    core = design.require_core()
    least = core.capped(_caps(core, design.signal.prior.echoes)[0]).shortened(_FEWEST_ITERATIONS)
    # Where no number of multipliers is enough, the plan's own error gives the best rate.
    plan = Plan(design.replace(core=least), hardware)
    raise CheckError(
        f"at {hardware.pulse_rate:,g} pulses a second, even {least.iterations} iterations take "
        f"{plan.multipliers} multipliers; set hardware.multipliers to what the part has"
    )


def _best(trial: Trial, cores: list[Core], request: Request) -> Core:
    """The first with the most successes, then the fewest flags. If most fail, the least error."""
    scores = []
    for core in tracked(request.progress, "Sizing the schedule", cores):
        attempt = Trial(trial.design.replace(core=core), trial.frames)
        scores.append(attempt.score("core", attempt.decode("core")))
    ranks = [(score.success_share or 0, -score.not_converged) for score in scores]
    if max(ranks)[0] > _MOST_FRAMES:
        return cores[ranks.index(max(ranks))]
    return cores[int(np.argmin([score.pooled_db for score in scores]))]


def rate_scores(trial: Trial, plan: Plan) -> list[RateScore]:
    """Success against the guaranteed rate, for this build's lanes and shorter schedules.

    The last row is the design as it is. A build with no core has none.
    """
    if plan.block == "front-end":
        return []
    core_plan, options = _core_plan(plan), plan.options
    shape, clock = core_plan.shape, 1e6 * (options.clock_mhz or DEFAULT_CLOCK_MHZ)
    others = [block.worst_case_cycles for block in plan.blocks if block is not core_plan]
    most, rows = shape.core.iterations, []
    lengths = [length for length in _SHOWN_ITERATIONS if length < most]
    for length in [*lengths, most]:
        shorter = replace(shape, core=shape.core.shortened(length))
        cycles = max([options.channels * shorter.worst_case_cycles, *others])
        cycles = plan.shortest_interval if length == most else cycles
        score = trial.score("core", trial.decode("core", steps=length))
        rate = int(clock / cycles)
        rows.append(RateScore(length, cycles, rate, score.success_share, score.pooled_db))
    return rows
