"""The bit-true SL0 core, as plain matrix arithmetic."""

from dataclasses import replace

import numpy as np

from sparserx.model.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    join_parts,
    split_parts,
)
from sparserx.model.decoders import Decoded, Decoder
from sparserx.model.design import Design
from sparserx.model.design.arithmetic import limits, log_scale, magnitude, round_shift
from sparserx.model.design.core import (
    COEFFICIENT_SHIFT,
    CURVE_CENTRE,
    CURVE_ENTRIES,
    ECHO_ENTRY,
    GAIN_SHIFT,
    WEIGHT_SHIFT,
    Core,
    FixedGiveUp,
    FixedStep,
    FixedTolerance,
)
from sparserx.model.design.tables import Table
from sparserx.model.status import Status

_BLOCK_WORDS = 2**16
"""Frames are decoded in blocks that stay in the processor's cache."""


class CoreDecoded(Decoded):
    """Tells type checkers that the core always gives these two."""

    iterations: IntArray
    words: IntArray


class CoreDecoder(Decoder):
    """Gives the very bits that the hardware's core does."""

    needs_core = True

    def solve(self, z: FloatArray) -> Decoded:
        words = np.rint(split_parts(z)).astype(np.int64)
        decoded = run_core(self.design.require_core(), words, steps=self.steps)
        return with_background(decoded, self.design, words)


def with_background(decoded: Decoded, design: Design, words: FloatArray) -> Decoded:
    """With what a coded design's front end takes away before the core sees a frame."""
    if design.codec is None:
        return decoded
    from sparserx.model.decoders.synthesis import Synthesiser

    background = Synthesiser(design.codec).background(words)
    return replace(decoded, steps=design.codec.steps(words), background=background)


def run_core(
    core: Core, words: IntArray, status: IntArray | int = 0, *, steps: int | None = None
) -> CoreDecoded:
    """Decode (frames, inputs, parts) words, adding the core's flags to each frame's `status`.

    `steps` ends every frame after at most that many iterations.
    """
    found = np.zeros((len(words), core.positions, core.parts), np.int64)
    iterations = np.zeros(len(words), np.int64)
    flags = iterations | status
    order = core.order(steps)
    checkpoint = core.give_up and core.iterations_in(core.give_up.after)
    size = max(_BLOCK_WORDS // core.positions, 256)
    for first in range(0, len(words), size):
        frames = _Frames(core, words[first : first + size], first)
        for count, index in enumerate(order, start=1):
            step = core.steps[index]
            converged = frames.iterate(step, first=count == 1)
            frames.streak = (frames.streak + 1) * converged
            done = (frames.streak >= (step.patience or np.inf)) | (count == len(order))
            if core.give_up and count == checkpoint:
                done |= frames.hopeless(core.give_up)
            where = frames.number[done]
            found[where] = frames.estimate[done]
            iterations[where] = count
            flags[where] |= frames.saturated[done] * int(Status.SATURATED)
            flags[where] |= ~converged[done] * int(Status.NOT_CONVERGED)
            if done.all():
                break
            if done.any():
                frames.keep(~done)
    if core.weights is not None:
        found = round_shift(found * core.weights[:, np.newaxis], WEIGHT_SHIFT)
    return CoreDecoded(join_parts(found) * core.scale, flags, iterations, words=found)


class _Frames:
    """The state of the frames that are still iterating."""

    def __init__(self, core: Core, words: IntArray, first: int) -> None:
        self._core = core
        self.number = first + np.arange(len(words))
        self.saturated = np.zeros(len(words), bool)
        self.streak = np.zeros(len(words), np.int64)
        inputs = self._clip(round_shift(words, core.input_shift))
        self.target = self._multiply(core.transform, inputs)
        self.level = self.peak = _level(inputs)
        self.estimate = self.memory = np.zeros((len(words), core.positions, core.parts), np.int64)

    def keep(self, going: BoolArray) -> None:
        for name, values in vars(self).items():
            if isinstance(values, np.ndarray):
                setattr(self, name, values[going])

    def iterate(self, step: FixedStep, *, first: bool) -> BoolArray:
        """Take one step, and tell which frames have converged."""
        core, before = self._core, self.saturated.copy()
        residual = self.target
        if not first:
            residual = self._clip(residual - self._multiply(core.model, self.estimate))
        if core.back:
            residual = self._multiply(core.back, residual)
        move = round_shift(step.rate * residual, COEFFICIENT_SHIFT)
        guess = self.estimate + self.memory + move
        guess = self._clip(np.maximum(guess, 0) if core.positive else guess)
        memory = step.decay * self.memory + step.carry * residual
        # The memory only steers, so holding it at the rails loses nothing and raises no flag.
        self.memory = round_shift(memory, COEFFICIENT_SHIFT).clip(*limits(core.word_bits))

        size = log_scale(_magnitude(guess))
        sigma = np.maximum((self.peak if step.from_peak else self.level) + step.width, step.floor)
        entry = (size - (sigma - CURVE_CENTRE)[:, np.newaxis]).clip(0, CURVE_ENTRIES - 1)
        gain = core.curves[step.curve][entry][..., np.newaxis]
        previous, self.estimate = self.estimate, self._clip(round_shift(guess * gain, GAIN_SHIFT))

        self.level = _level(residual)
        if first:
            self.peak = size.max(axis=1)
        elif step.patience:
            # A search may touch the rails on its way. If that lost anything, it cannot converge.
            self.saturated = before
        converged = (
            self._within(self.level, core.residual)
            & self._within(_level(self.estimate - previous), core.movement)
            & ((entry >= ECHO_ENTRY).sum(axis=1) <= core.most_echoes)
        )
        if core.most_nonzeros is not None:
            kept = self.estimate.any(axis=2).cumsum(axis=1) <= core.most_nonzeros
            self.estimate = self.estimate * kept[..., np.newaxis]
            converged &= kept[:, -1]
        return converged

    def hopeless(self, rule: FixedGiveUp) -> BoolArray:
        """Which frames have a residual that no sparse frame has by now."""
        fits = self._within(self.level, self._core.residual)
        return ~fits & (self.level > self.peak + rule.relative)

    def _within(self, level: IntArray, tolerance: FixedTolerance) -> BoolArray:
        return level <= np.maximum(tolerance.absolute, self.peak + tolerance.relative)

    def _multiply(self, table: Table, words: IntArray) -> IntArray:
        return self._clip(round_shift(table.times(words), table.shift))

    def _clip(self, values: IntArray) -> IntArray:
        low, high = limits(self._core.word_bits)
        if low <= values.min() and values.max() <= high:
            return values
        clipped = values.clip(low, high)
        self.saturated |= (clipped != values).any(axis=(1, 2))
        return clipped


def _level(words: IntArray) -> IntArray:
    return log_scale(abs(words).sum(axis=(1, 2)))


def _magnitude(words: IntArray) -> IntArray:
    sizes = abs(words)
    if words.shape[-1] == 1:
        return sizes[..., 0]
    i, q = sizes[..., 0], sizes[..., 1]
    return magnitude(np.maximum(i, q), np.minimum(i, q))
