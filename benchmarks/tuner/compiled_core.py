"""The bit-true core, compiled, for tuning. A test holds it equal to `run_core`, bit for bit.

It can resume a frame. For whole ones, use `Run.start(core, words).finished(core).words(core)`.
It takes only real cores in the `G` form, with no limits on work, and gives no saturation flag.
"""

from typing import NamedTuple

import numpy as np

from sparserx.model.arrays import BoolArray, IntArray
from sparserx.model.compiled import njit
from sparserx.model.design import Core
from sparserx.model.design.arithmetic import LOG_STEPS, limits, log_scale, round_shift
from sparserx.model.design.core import (
    COEFFICIENT_SHIFT,
    CURVE_CENTRE,
    CURVE_ENTRIES,
    ECHO_ENTRY,
    GAIN_SHIFT,
    WEIGHT_SHIFT,
)

_FIELDS = "rate", "decay", "carry", "width", "floor", "curve", "patience"
_round = njit(inline="always")(round_shift)


class Run(NamedTuple):
    """Frames in progress, one a row."""

    target: IntArray
    estimate: IntArray
    memory: IntArray
    level: IntArray
    peak: IntArray
    streak: IntArray
    iterations: IntArray

    @classmethod
    def start(cls, core: Core, words: IntArray) -> "Run":
        """From (frames, inputs, 1) words."""
        if core.form != "G" or core.parts != 1 or core.is_bounded or core.schedule.textbook:
            raise ValueError("the compiled core takes only real, unbounded cores in form G")
        rails = limits(core.word_bits)
        inputs = round_shift(words[..., 0], core.input_shift).clip(*rails)
        target = round_shift(inputs @ core.transform.values[..., 0].T, core.transform.shift)
        level = log_scale(abs(inputs).sum(axis=1))
        return cls(target.clip(*rails), *[0 * target] * 2, level, *[0 * level] * 3)

    @property
    def converged(self) -> BoolArray:
        return self.streak > 0

    def take(self, rows: IntArray) -> "Run":
        return Run(*(part[rows] for part in self))

    def words(self, core: Core) -> IntArray:
        """(frames, positions): the core's output."""
        words = self.estimate.astype(np.int64)
        return words if core.weights is None else round_shift(words * core.weights, WEIGHT_SHIFT)

    def finished(self, core: Core) -> "Run":
        """Each frame goes on from where it is in the core's steps, until it stops or they end."""
        run, (low, high) = Run(*(part.astype(np.int32) for part in self)), limits(core.word_bits)
        steps = np.int32([[getattr(step, name) for name in _FIELDS] for step in core.steps])
        _iterate(
            run,
            np.ascontiguousarray(core.model.values[..., 0].T, np.int32),
            core.model.shift,
            steps.repeat([step.times for step in core.steps], axis=0),
            np.array(core.curves, np.int32),
            np.array([(each.absolute, each.relative) for each in (core.residual, core.movement)]),
            core.most_echoes,
            tuple(np.int32([0 if core.positive else low, low, high])),
        )
        return run


@njit(inline="always")
def _log_scale(value):
    """A float's exponent and first three fraction bits are this logarithm."""
    return max(np.int32((np.float32(value).view(np.int32) >> 20) - 126 * LOG_STEPS), np.int32(0))


@njit(inline="always")
def _scaled(value, shift):
    """`round_shift` in 32 bits, of which twice as many fit a vector register."""
    odd = np.int32(value) >> shift & 1
    return np.int32(np.int32(value + odd + (1 << shift - 1) - 1) >> shift)


@njit(cache=True)
def _iterate(run, columns, shift, steps, curves, tolerances, most_echoes, rails):
    (least, low, high), positions, word = rails, len(columns), np.int32
    guess, entries = np.zeros(positions, word), np.zeros(positions, np.uint32)
    products, listed = np.zeros(positions, np.int64), np.zeros(positions + 4, np.uint32)
    sizes = np.zeros(positions + 4, word)
    for frame in range(len(run.target)):
        target, estimate, memory = run.target[frame], run.estimate[frame], run.memory[frame]
        level, peak, streak = run.level[frame], run.peak[frame], run.streak[frame]
        for count in range(run.iterations[frame], len(steps)):
            rate, decay, carry, width, floor, curve, patience = steps[count]
            nonzeros = 0
            for n in range(positions):
                listed[np.uint32(nonzeros)], sizes[np.uint32(nonzeros)] = n, estimate[n]
                nonzeros += estimate[n] != 0
            products[:] = sizes[nonzeros : nonzeros + 4] = 0
            for k in range(0, nonzeros, 4):
                a, b, c, d = listed[k], listed[k + 1], listed[k + 2], listed[k + 3]
                w, x, y, z = sizes[k], sizes[k + 1], sizes[k + 2], sizes[k + 3]
                for n in range(positions):
                    pair = columns[a, n] * w + columns[b, n] * x
                    products[n] += pair + columns[c, n] * y + columns[d, n] * z

            start = word(max(level + width, floor) - CURVE_CENTRE)
            total = largest = echoes = moved = word(0)
            for n in range(positions):
                product = min(max(word(_round(products[n], shift)), low), high)
                residual = min(max(word(target[n] - product), low), high)
                move = _scaled(rate * residual, COEFFICIENT_SHIFT)
                guess[n] = value = min(max(word(estimate[n] + memory[n] + move), least), high)
                kept = _scaled(decay * memory[n] + carry * residual, COEFFICIENT_SHIFT)
                memory[n] = min(max(kept, low), high)
                size = _log_scale(abs(value))
                entries[n] = entry = min(max(word(size - start), word(0)), word(CURVE_ENTRIES - 1))
                total = word(total + abs(residual))
                echoes = word(echoes + (entry >= ECHO_ENTRY))
                largest = max(largest, size)

            gains = curves[curve]
            for n in range(positions):
                guess[n] *= gains[entries[n]]
            for n in range(positions):
                value = min(max(_scaled(guess[n], GAIN_SHIFT), low), high)
                moved = word(moved + abs(word(value - estimate[n])))
                estimate[n] = value

            level, peak = _log_scale(total), peak if count else largest
            converged = (
                level <= max(tolerances[0, 0], peak + tolerances[0, 1])
                and _log_scale(moved) <= max(tolerances[1, 0], peak + tolerances[1, 1])
                and echoes <= most_echoes
            )
            streak = (streak + 1) * converged
            run.iterations[frame] += 1
            if 0 < patience <= streak:
                break
        run.level[frame], run.peak[frame], run.streak[frame] = level, peak, streak
