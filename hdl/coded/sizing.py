"""Chooses a layout: the smallest for a rate, or else the fastest for the multipliers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, pairwise

from sparserx.hdl.coded import timing
from sparserx.hdl.coded.search import SearchStage
from sparserx.hdl.coded.shape import CodedShape, Sizes, Stage
from sparserx.hdl.options import PART_MULTIPLIERS, HardwareOptions
from sparserx.hdl.sums import paces
from sparserx.model.design.codec import Codec
from sparserx.model.errors import InputError

_STAGE_COST, _ENGINE_COST = 10, 12
"""About how many multipliers' worth of a chip each one's stores, tables and logic take."""


def _trials(codec: Codec) -> int:
    return len(codec.bank.gains).bit_length() - 1


def _simple_shapes(base: CodedShape) -> Iterator[CodedShape]:
    """Every pace of one engine with one stage."""
    codec = base.codec
    window, lags = codec.bank.taps.shape[1], codec.coder.lags
    if base.budgeted:
        for clocks in paces(window, 2):
            for stage in (Stage(_trials(codec), pace) for pace in paces(lags, 1)):
                yield replace(base, filter_clocks=clocks, stages=(stage,))
    else:
        least = base.sizes.word_bytes
        for clocks in sorted({*paces(window, least), *paces(lags, least)}):
            yield replace(base, filter_clocks=clocks, stages=(Stage(0, clocks),))


def _splits(trials: int) -> Iterator[list[int]]:
    """Every way to share the trials among stages. Only the final one may have none."""
    for cuts in range(trials + 1):
        for places in combinations(range(1, trials + 1), cuts):
            yield [stop - start for start, stop in pairwise([0, *places, trials])]


def _shapes_within(base: CodedShape, cycles: float, fold: float) -> Iterator[CodedShape]:
    """For each number of engines and split of the trials, the slowest paces that may keep up."""
    codec = base.codec
    if not base.budgeted:
        # One engine can already fill the output, so more would not raise the rate that is safe.
        yield from _simple_shapes(base)
        return
    for engines in sorted({-(-base.channels // n) for n in range(1, base.channels + 1)}):
        shape = replace(base, engines=engines)
        a_round = (cycles - (engines - 1) * base.sizes.longest_code) / shape.rounds
        a_word = fold / shape.rounds / codec.bank.parts
        banks = [replace(shape, filter_clocks=n) for n in paces(codec.bank.taps.shape[1], 2)]
        shape = [
            banks[0],
            *(b for b in banks if timing.filter_cycles(b) <= a_round and b.filter_clocks <= a_word),
        ][-1]
        slowest = {}
        for key in [(n, final) for n in range(_trials(codec) + 1) for final in (False, True)]:
            slowest[key] = Stage(key[0], 1)
            for stage in (Stage(key[0], clocks) for clocks in paces(codec.coder.lags, 1)):
                clocks = sum(SearchStage.pass_clocks(shape, stage, key[1]))
                if timing.stage_cycles(shape, stage, key[1]) <= a_round and clocks <= a_word:
                    slowest[key] = stage
        for split in _splits(_trials(codec)):
            stages = (slowest[n, number == len(split)] for number, n in enumerate(split, 1))
            yield replace(shape, stages=tuple(stages))


def _products(shape: CodedShape) -> int:
    return timing.long_products(shape) + timing.mean_products(shape)


def _cost(shape: CodedShape) -> tuple[int, int]:
    logic = shape.engines * (_ENGINE_COST + _STAGE_COST * len(shape.stages))
    return _products(shape) + logic, timing.pulse_cycles(shape)


def folded_shapes(shapes: list[CodedShape], fold: int | None) -> list[CodedShape]:
    """Those that spend at most `fold` clocks on a sample. There must be one."""
    folded = [shape for shape in shapes if fold is None or timing.fold(shape) <= fold]
    if not folded:
        raise InputError(
            f"this design needs {min(map(timing.fold, shapes))} clocks a sample, not {fold}; raise "
            "the clock or --fold, or give --pulse-rate, since a frame is stored at a sample a clock"
        )
    return folded


def _for_rate(base: CodedShape, options: HardwareOptions, fold: int | None) -> CodedShape:
    """The smallest shape that keeps up. If none does, the plan reports the fastest one's rate."""
    cycles = options.clocks_per_pulse() or float("inf")
    shapes = list(_shapes_within(base, cycles, fold or float("inf")))
    # Engines whose longest codes the output could not carry in time would only wait for it.
    shapes = [s for s in shapes if s.engines == 1 or not timing.output_bound(s)]
    folded = folded_shapes(shapes, fold)
    fast = [shape for shape in folded if timing.pulse_cycles(shape) <= cycles]
    if not fast:
        return min(folded, key=timing.pulse_cycles)
    needed, budget = min(map(timing.long_products, fast)), options.multipliers
    if budget is not None and needed > budget:
        raise InputError(
            f"at this rate the front end needs {needed} multipliers, not {budget}; "
            "raise --multipliers or the clock, or ask for a lower rate"
        )
    return min((s for s in fast if budget is None or timing.long_products(s) <= budget), key=_cost)


def choose_shape(codec: Codec, options: HardwareOptions) -> tuple[CodedShape, int]:
    """The shape, and the most multipliers that it may use. Other products are built in logic."""
    sizes = Sizes.of(codec).with_room(codec) if options.reloadable else Sizes.of(codec)
    base = CodedShape(codec, sizes, options.channels, options.reloadable, 1, 2, ())
    budget, fold = options.multipliers, options.clocks_per_sample()
    if options.pulse_rate or fold:
        shape = _for_rate(base, options, options.fold if options.pulse_rate else fold)
        if budget is None:
            # A part has its multipliers in a few rows. Engines that filled those of a larger part
            # would be stretched along them, which slows their clock.
            budget = max(timing.long_products(shape), PART_MULTIPLIERS[0])
    else:
        budget = PART_MULTIPLIERS[0] if budget is None else budget
        shapes = list(_simple_shapes(base))
        shape = min(
            (shape for shape in shapes if _products(shape) <= budget),
            key=lambda shape: (timing.fold(shape), _products(shape)),
            default=shapes[-1],
        )
    return shape, min(budget, _products(shape))
