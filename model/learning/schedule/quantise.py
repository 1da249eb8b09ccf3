"""From a float schedule to the integers of a core, with word lengths derived from ranges."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray, join_parts, split_parts
from sparserx.model.decoders.sl0 import Network, run_float
from sparserx.model.design import Problem
from sparserx.model.design.arithmetic import LOG_BITS, LOG_STEPS, MULTIPLIER_BITS, limits
from sparserx.model.design.core import (
    COEFFICIENT_BITS,
    COEFFICIENT_SHIFT,
    CURVE_CENTRE,
    CURVE_ENTRIES,
    GAIN_BITS,
    GAIN_SHIFT,
    LARGEST_G,
    WEIGHT_SHIFT,
    Core,
    CoreOptions,
    FixedGiveUp,
    FixedStep,
    FixedTolerance,
    Form,
    TransformTooShort,
)
from sparserx.model.design.schedule import GiveUp, Schedule, Step, gain
from sparserx.model.design.tables import MAX_TABLE_SHIFT, Repeat, Table, toeplitz_stride
from sparserx.model.errors import InputError
from sparserx.model.link.front_end import HEADROOM

_LEAST_TABLE_BITS, _MORE_G_BITS = 9, 3
_TRANSFORM_ERROR = 0.01
"""How far a short transform may move `G`, relative to its size."""
_LEARNED_ERROR = 0.001
"""The same for a learned transform, whose rounding `G` does not make up for."""
_EQUAL_COLUMNS = 0.85
"""Where no weight is smaller, the weights and their multiplier are left out."""
_ROUNDING_LEVEL = 0.75
"""What the core's own rounding leaves of the mean `|e|`, in steps of a word, with a margin."""
_ROUNDING_MOVEMENT = 2
"""Steps of a word by which rounding keeps each echo moving."""
_CALIBRATION_FRAMES = 2000
_NEEDS = {
    "toeplitz": "each output to be the one before, moved by a stride round one period, as it is "
    'with signal.edges = "inside" and a compression.period of stride x outputs',
    "banded": "the short filters of a coded design",
}


class Scaling(NamedTuple):
    step: float
    """The amplitude, in ADC codes, of one step of an output word."""
    unit: float
    """The schedule's unit, in those steps."""
    input_unit: float
    """The mean size of the inputs of a frame whose first level is 1."""


def quantise_core(
    problem: Problem, schedule: Schedule, words: IntArray, *, input_bits: int, options: CoreOptions
) -> Core:
    """Quantise a schedule and its tables, scaled for typical (frames, inputs, parts) words."""
    (outputs, positions), rms, parts = problem.matrix.shape, problem.prior.rms, words.shape[-1]
    form = "G" if schedule.corrections else form_of(problem.matrix, parts, options)
    repeats: list[Repeat | None] = [None, None]
    if form == "toeplitz" and (stride := toeplitz_stride(problem.matrix)):
        schedule = schedule.replace(circulant=True)
        repeats = [*Repeat.toeplitz(outputs, positions, stride)]
    network = Network.of(problem, schedule)
    fixed_weights, weights = _weights(network)
    # From words to `u`, which is in ADC codes and gives echoes when multiplied by `weights`.
    stretch = float(np.mean(network.weights.numpy() / weights))
    transform = network.transform.numpy() * rms * stretch
    first = transform
    if network.back is not None:
        first = (transform @ problem.matrix * weights).conj().T @ transform
        transform = transform if form == "Q" else first

    inputs = join_parts(words[:_CALIBRATION_FRAMES])
    found = run_float(problem, schedule, inputs)
    moves = inputs @ first.T * max(schedule.steps[0].rate, 1)
    ranges = found.echoes[found.converged] / weights, moves, inputs @ transform.T
    peak = max(abs(split_parts(values)).max(initial=rms) for values in ranges)
    scale = HEADROOM * peak / limits(options.word_bits)[1]
    input_step = 2 ** max(input_bits - options.word_bits, 0)
    transform = transform * input_step / scale
    matrix = problem.matrix * weights * scale / input_step

    if network.back is None:
        fixed_transform = _shortest(transform, options.transform_bits, lambda t: t, _LEARNED_ERROR)
        model = network.model.numpy()
    else:
        # The model is derived from the rounded transform, so that this rounding leaves no bias.
        fixed_transform = _shortest(
            transform, options.transform_bits, lambda t: t @ matrix, repeat=repeats[0]
        )
        model = _floats(fixed_transform) @ matrix
    fixed_model = _table(model, _table_bits(model, form, schedule, options), repeats[1])
    back = None
    if form == "Q" and options.shared_table:
        back = fixed_model.replace(values=fixed_model.values.swapaxes(0, 1) * [1, -1][:parts])
    elif form == "Q":
        back = _shortest(model.conj().T, options.transform_bits, lambda t: t @ model)

    scaling = Scaling(scale, rms * stretch / scale, float(network.column_rms) / input_step)
    tables, echoes = (fixed_transform, fixed_model, back), problem.prior.echoes
    return fixed_core(schedule, tables, fixed_weights, scaling, echoes, input_bits, options)


def fixed_core(
    schedule: Schedule,
    tables: tuple[Table, Table, Table | None],
    weights: IntArray | None,
    scaling: Scaling,
    echoes: int,
    input_bits: int,
    options: CoreOptions,
) -> Core:
    """The core of these tables, with the schedule in its words. `echoes` is the most expected."""
    (transform, model, back), unit = tables, scaling.unit
    inputs, positions = transform.shape[1], model.shape[1]
    # A level is a sum in the core and a mean in the schedule, and the first is that of the inputs.
    first_level = inputs * scaling.input_unit / unit
    sums = [first_level] + [positions] * (len(schedule.steps) - 1)
    all_curves = [gain_curve(step, clipped=not schedule.textbook) for step in schedule.steps]
    curves, curve_of = np.unique(all_curves, axis=0, return_inverse=True)
    steps = [
        quantise_step(step, int(curve), terms, unit)
        for step, curve, terms in zip(schedule.steps, curve_of.ravel(), sums, strict=True)
    ]
    residual, movement = _tolerances(schedule, model, echoes, unit)
    return Core(
        schedule=schedule,
        input_bits=input_bits,
        word_bits=options.word_bits,
        scale=scaling.step,
        transform=transform,
        model=model,
        back=back,
        weights=weights,
        steps=tuple(steps),
        curves=curves,
        positive=schedule.positive,
        most_echoes=schedule.most_echoes,
        residual=residual,
        movement=movement,
        most_nonzeros=schedule.most_nonzeros,
        give_up=quantise_give_up(schedule.give_up, positions) if schedule.give_up else None,
    )


def quantise_give_up(rule: GiveUp, positions: int) -> FixedGiveUp:
    """The core compares a sum over the positions where the schedule has a mean."""
    return FixedGiveUp(after=rule.after, relative=_log_ratio(positions * rule.relative))


def _tolerances(
    schedule: Schedule, model: Table, echoes: int, unit: float
) -> tuple[FixedTolerance, FixedTolerance]:
    """For the residual and the movement, widened by what rounding alone leaves of each."""
    positions, parts = model.shape[1], model.parts
    floor = np.hypot(schedule.residual.absolute * unit, _ROUNDING_LEVEL * parts)
    share = np.hypot(schedule.residual.relative, parts * 2.0**-model.shift * np.sqrt(echoes / 12))
    residual = FixedTolerance(
        absolute=_logarithm(positions * floor), relative=_log_ratio(positions * share)
    )
    if schedule.movement is None:
        return residual, FixedTolerance(absolute=2**LOG_BITS - 1, relative=0)
    floor = max(schedule.movement.absolute * unit, _ROUNDING_MOVEMENT * parts * echoes)
    return residual, FixedTolerance(
        absolute=_logarithm(floor), relative=_log_ratio(schedule.movement.relative)
    )


def form_of(matrix: FloatArray, parts: int, options: CoreOptions) -> Form:
    """The form of the core for an (outputs, positions) `A`."""
    outputs, positions = matrix.shape
    if options.wants_toeplitz(positions, parts) and toeplitz_stride(matrix):
        return "toeplitz"
    if options.form in ("toeplitz", "banded"):
        raise InputError(f'core.form = "{options.form}" needs {_NEEDS[options.form]}; use "auto"')
    if options.form != "auto":
        return options.form
    return "G" if positions**2 * parts <= LARGEST_G or positions <= 2 * outputs else "Q"


def _weights(network: Network) -> tuple[IntArray | None, FloatArray]:
    """The output weights as integers, unless they are not worth a multiplier, and as floats."""
    weights = network.weights.numpy()
    weights = weights / weights.max()
    if weights.min() >= _EQUAL_COLUMNS and network.back is not None:
        return None, np.ones(len(weights))
    fixed = np.rint(weights * 2**WEIGHT_SHIFT).clip(min=1).astype(np.int64)
    return fixed, fixed / 2**WEIGHT_SHIFT


def _table(values: FloatArray, bits: int, repeat: Repeat | None = None) -> Table:
    return rounded_table(split_parts(repeat.folded(values) if repeat else values), bits, repeat)


def rounded_table(parts: FloatArray, bits: int, repeat: Repeat | None) -> Table:
    """At the finest scale where no entry is clipped by more than one step."""
    high = limits(bits)[1]
    shift = int(np.clip(np.floor(np.log2((high + 1) / abs(parts).max())), 0, MAX_TABLE_SHIFT))
    words = np.rint(parts * 2**shift).clip(-high, high).astype(np.int64)
    return Table(values=words, shift=shift, repeat=repeat)


def _floats(table: Table) -> FloatArray:
    return join_parts(table.dense) / 2**table.shift


def _shortest(
    values: FloatArray,
    bits: int | Literal["auto"],
    effect: Callable[[FloatArray], FloatArray],
    allowed: float = _TRANSFORM_ERROR,
    repeat: Repeat | None = None,
) -> Table:
    """The shortest table whose `effect` is close to that of the values, unless `bits` says."""
    whole_bits = int(abs(split_parts(values)).max()).bit_length() + 1
    if bits != "auto":
        if bits < whole_bits:
            raise TransformTooShort(bits, whole_bits)
        return _table(values, bits, repeat)
    wanted = effect(values)
    for length in range(max(6, whole_bits), max(MULTIPLIER_BITS, whole_bits) + 1):
        table = _table(values, length, repeat)
        error = np.linalg.norm(effect(_floats(table)) - wanted)
        if error <= allowed * np.linalg.norm(wanted):
            break
    return table


def _table_bits(model: FloatArray, form: Form, schedule: Schedule, options: CoreOptions) -> int:
    """Enough that the table's rounding stays 20 dB below the residual at which frames stop."""
    if options.table_bits != "auto":
        return options.table_bits
    level = max(schedule.residual.absolute, schedule.residual.relative, 1e-9)
    bits = np.ceil(np.log2(10 * abs(split_parts(model)).max() / level)) + 1
    # `Q'` averages the rounding of `Q` away, but that of `G` falls on the echoes whole.
    bits += _MORE_G_BITS * (form != "Q" and schedule.corrections is None)
    least = _LEAST_TABLE_BITS if schedule.corrections is None else _LEAST_TABLE_BITS + 3
    return int(max(min(bits, options.word_bits), least))


def _log_ratio(ratio: float) -> int:
    return int(np.clip(np.rint(LOG_STEPS * np.log2(ratio)), -(2**LOG_BITS), 2**LOG_BITS - 1))


def _logarithm(value: float) -> int:
    """On the scale of `log_scale`, which rounds down."""
    return max(_log_ratio(2 * value) - 1, 0)


def gain_curve(step: Step, *, clipped: bool) -> IntArray:
    """The first and last entries stand for every ratio beyond them."""
    ratio = 2 ** ((np.arange(CURVE_ENTRIES) - CURVE_CENTRE) / LOG_STEPS)
    ratio[0], ratio[-1] = ratio[0] / 2, np.inf
    gains = gain(ratio, np.exp(-0.5 * ratio**2), step.depth, step.soft, step.top)
    low, high = limits(GAIN_BITS)
    return np.rint(gains * 2**GAIN_SHIFT).clip(0 if clipped else low, high).astype(np.int64)


def quantise_step(step: Step, curve: int, terms: float, unit: float) -> FixedStep:
    """`terms` turns a mean into the core's sum, and `unit` a floor into words."""
    coefficients = np.array([step.rate, step.decay, step.carry]) * 2**COEFFICIENT_SHIFT
    rate, decay, carry = np.rint(coefficients).clip(*limits(COEFFICIENT_BITS)).astype(int).tolist()
    return FixedStep(
        rate=rate,
        decay=decay,
        carry=carry,
        width=_log_ratio(step.width if step.from_peak else step.width / terms),
        # At this floor a zero still falls on the curve's first entry.
        floor=max(_logarithm(step.floor * unit), CURVE_CENTRE),
        curve=curve,
        from_peak=step.from_peak,
        patience=step.patience,
        times=step.times,
    )
