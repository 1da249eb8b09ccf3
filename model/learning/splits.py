"""Spending bits on fixed words: many short words, or fewer long ones.

The wire pads each word to whole bytes, so only lengths of 8, 16, 24 and 32 bits are worth trying.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from sparserx.model.dataset import Dataset, Frames
from sparserx.model.design import Design, Kind
from sparserx.model.design.compression import MAX_OUTPUTS
from sparserx.model.errors import InputError
from sparserx.model.goal import Goal, smallest
from sparserx.model.learning.decimation import design_decimation
from sparserx.model.learning.designer import Learned, Request, quantise
from sparserx.model.learning.filter import choose_filter

WORD_LENGTHS = (8, 16, 24, 32)
FEWEST_TRACES = 12

_DRAFT_EFFORT, _QUICK_EFFORT = 0.1, 0.01
"""Shares of the full search for a filter."""
_QUICK_PRODUCTS = 2.5e8
"""The most for one frame, `outputs**2 * positions`, in a design that is only a rival."""
_SPARE_WORDS = 3
"""At the very fewest words, exact recovery fails outright in frames too rare to search for."""
_SURE_DB, _MOST_DB = 3.5, 6
"""The error that each bit of a word allows for, at least and at most."""


def wire_bits(outputs: int, output_bits: int, parts: int) -> int:
    """What a frame of fixed words takes on the wire.

    >>> wire_bits(100, 6, 2)
    1600
    """
    return outputs * parts * 8 * math.ceil(output_bits / 8)


def affordable_traces(data: Dataset, outputs: int, work: float) -> int:
    """How many traces the Bayesian decoder takes in one round of `work` products."""
    products = outputs**2 * data.signal.positions
    return max(int(work / products), FEWEST_TRACES)


class Splits:
    """Quick fixed-word designs of any size, with no core. Each is made once.

    Args:
        lengths: the word lengths to try, shortest first.
        quick: barely train the filters, and leave out the sizes that take over a second or two.
    """

    def __init__(
        self, data: Dataset, request: Request, lengths: Sequence[int], *, quick: bool
    ) -> None:
        self._data, self._lengths, signal = data, lengths, data.signal
        self._request = replace(request, core=None).changed(
            bits=None, error_db=None, learner="sparserx", method="auto"
        )
        self._made: dict[tuple[Kind, int, int], Design] = {}
        self._effort = _QUICK_EFFORT if quick else _DRAFT_EFFORT
        self.most_outputs = min(signal.samples, MAX_OUTPUTS)
        if quick:
            limit = math.sqrt(_QUICK_PRODUCTS / signal.positions / signal.parts)
            self.most_outputs = min(self.most_outputs, int(limit))

    def draft(self, kind: Kind, outputs: int, output_bits: int) -> Design:
        if (key := (kind, outputs, output_bits)) not in self._made:
            data, request = self._data, self._request
            request = request.changed(outputs=outputs, output_bits=output_bits)
            if kind == "decimation":
                self._made[key] = design_decimation(data, request)
            else:
                options, seed = request.compression, request.seed
                found = choose_filter(data.signal, options, seed=seed, effort=self._effort)
                self._made[key] = quantise(data, request, Learned(found, None))
        return self._made[key]

    def outputs_within(self, bits: float, output_bits: int | None = None) -> int:
        """The most words that fit so many bits, by default of the shortest length."""
        each = wire_bits(1, output_bits or self._lengths[0], self._data.signal.parts)
        return int(min(bits / each, self.most_outputs))

    def best(self, kind: Kind, bits: float, frames: Frames) -> tuple[Design, float] | None:
        """The design with the least error within so many bits, and that error in dB."""
        found: list[tuple[Design, float]] = []
        for length in self._lengths:
            if outputs := self.outputs_within(bits, length):
                try:
                    design = self.draft(kind, outputs, length)
                except InputError:  # The user's stride and period do not allow this many.
                    continue
                found.append((design, Goal(frames, screen=False).score(design).pooled_db))
                if not _may_need_more(length, found[-1][1]):
                    break
        return min(found, key=lambda scored: scored[1], default=None)

    def fewest(self, kind: Kind, goal: Goal, most_bits: float = math.inf) -> Design | None:
        """The design with the fewest bits that meets the goal, unless it takes too many."""
        best = None
        for length in self._lengths:
            if goal.pooled_db < -_MOST_DB * length and length != self._lengths[-1]:
                continue
            if found := self._fewest_words(kind, goal, length, most_bits):
                best, most_bits = found, wire_bits(found.outputs, length, found.signal.parts) - 1
            if not _may_need_more(length, goal.pooled_db):
                break
        return best

    def _fewest_words(self, kind: Kind, goal: Goal, length: int, most_bits: float) -> Design | None:
        if not (most := self.outputs_within(most_bits, length)):
            return None

        def build(outputs: int) -> Design:
            return self.draft(kind, outputs, length)

        try:
            # A kind that is behind costs one design, and no search.
            if most_bits < math.inf and not goal.met_by(goal.score(build(most))):
                return None
            found = smallest(
                build,
                goal,
                range(1, most + 1),
                first=min(4 * self._data.signal.prior.echoes, most),
                slack=1 / 40,
                progress=self._request.progress,
            )
        except InputError:  # The user's stride and period do not allow this many.
            return None
        if not found.met:
            return None
        spare = min(found.size + _SPARE_WORDS, most)
        if self._data.measured or kind != "sparse" or spare == found.size:
            return found.design
        return build(spare) if goal.met_by(goal.score(build(spare))) else found.design


def _may_need_more(length: int, error_db: float) -> bool:
    """Whether words of this length may limit such an error. Loud frames can outgrow one byte."""
    return length <= 8 or error_db < -_SURE_DB * length
