"""Finds the shortest words that still reach an error, one signal at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparserx.flow.frames import Frames, unseen_frames
from sparserx.flow.spec import Overrides, Spec, SpecLike, load_spec
from sparserx.flow.steps.compare import TEST_FRAMES, DecoderScore
from sparserx.flow.steps.design import Material, gather, requantise, train
from sparserx.flow.summary import stored_bits
from sparserx.flow.sweep.goal import Goal
from sparserx.model.arrays import split_parts
from sparserx.model.decoders import DecoderName
from sparserx.model.design import Design
from sparserx.model.errors import CheckError, InputError
from sparserx.model.levels import spread_out
from sparserx.model.progress import Progress, silent

__all__ = ["UNIFORM_BITS", "WordSearch", "shorten_words"]

UNIFORM_BITS = 18
"""Where every word starts, unless the spec sets its length."""

Words = dict[str, int]

_TAPS, _OUTPUTS = "compression.tap_bits", "compression.output_bits"
_CORE = ["core.transform_bits", "core.table_bits", "core.word_bits"]
_LEAST = dict(zip([_TAPS, _OUTPUTS, *_CORE], [1, 2, 3, 4, 8], strict=True))
"""The least length of each word, in the order of search."""

_SEARCH_FRAMES, _SEARCH_TRACES = 4000, 300
_STOP_MARGIN_DB = 10
"""The core stops iterating this far below the target."""
_CONFIRMATIONS = 6


@dataclass(frozen=True)
class WordSearch:
    words: list[dict[str, Any]]
    """Each word's spec key, with its length at the start and as chosen."""
    stored_bits: int
    start_stored_bits: int
    """Taps and tables, as chosen and at the start."""
    frames: int
    source: str
    confirmed: DecoderScore
    """On frames that the search did not use."""
    design: Design = field(repr=False)
    start: Design = field(repr=False)


def shorten_words(
    spec: SpecLike,
    overrides: Overrides = (),
    *,
    error_db: float | None = None,
    loss_db: float | None = None,
    progress: Progress = silent,
) -> WordSearch:
    """Search for the shortest words, and confirm them on unseen frames. Give one of two goals.

    Args:
        error_db: what 99.5% of frames must each reach, or for a capture the pooled waveform error.
        loss_db: how far the pooled error may lie above that of the starting design in float.

    Raises:
        CheckError: even the starting lengths miss the goal.
    """
    if (error_db is None) == (loss_db is None) or not (error_db or -(loss_db or 0)) < 0:
        raise InputError("give either an error below 0 dB or a loss above 0 dB")
    spec = load_spec(spec, overrides)
    if error_db is not None and "error_db" not in spec.core.model_fields_set:
        spec = spec.override({"core.error_db": error_db - _STOP_MARGIN_DB})
    material = gather(spec, progress=progress)
    on_host = spec.compression.decoder == "host" or spec.hardware.block == "front-end"
    keys = _CORE if spec.matrix else [_TAPS, _OUTPUTS, *([] if on_host else _CORE)]
    longest = {key: _given(spec, key) for key in keys}
    start = train(spec.override(longest), material, progress=progress)
    if start.core is None:
        longest = {key: longest[key] for key in [_TAPS, _OUTPUTS]}
    if start.front_end is not None:
        # What `auto` chose must stay while the words change.
        spec = spec.override({"compression.outputs": start.outputs})
    decoder: DecoderName = "core" if _CORE[0] in longest else "host"
    goal = Goal(error_db, loss_db, start, decoder, _search_frames(start, material))
    if not goal.met_by(goal.start_score):
        raise CheckError(goal.shortfall(goal.start_score, "the starting words"))
    return _Search(spec, material, goal, longest, progress).run()


class _Search:
    def __init__(
        self, spec: Spec, material: Material, goal: Goal, longest: Words, progress: Progress
    ) -> None:
        self._spec, self._material, self._goal = spec, material, goal
        self._longest, self._progress, self._trained = longest, progress, goal.start

    def run(self) -> WordSearch:
        goal, words = self._goal, self._longest
        keys = [key for key in _LEAST if key in words]
        for done, key in enumerate(keys):
            self._progress("Shortening the words", done, len(keys))
            if key == _TAPS and self._adopts(words | {key: 1}):
                # They need no multipliers, but are seldom good unless designed as one bit.
                words = words | {key: 1}
            elif key == _OUTPUTS and goal.decoder == "core":
                words = self._retrained(words)
            else:
                words = self._shortened(words, key, goal)
        self._progress("Shortening the words", len(keys), len(keys))
        for frames in _unseen(goal.start, self._material):
            design, check = self._design(words), replace(goal, frames=frames)
            score = check.score(design)
            if check.met_by(score):
                rows = [{"key": k, "start": self._longest[k], "chosen": words[k]} for k in keys]
                sizes = stored_bits(design), stored_bits(goal.start)
                return WordSearch(
                    rows, *sizes, len(frames.codes), frames.source, score, design, goal.start
                )
            words = self._lengthened(words)
        raise CheckError(check.shortfall(score, "the words found"))

    def _shortened(self, words: Words, key: str, goal: Goal) -> Words:
        """Bisect one length, with the others held."""
        fails, passes = _LEAST[key] - 1, words[key]
        while passes - fails > 1:
            bits = (passes + fails) // 2
            accepted = goal.accepts(self._design(words | {key: bits}, goal.decoder))
            fails, passes = (fails, bits) if accepted else (bits, passes)
        return words | {key: passes}

    def _retrained(self, words: Words) -> Words:
        """Shorten the output words, whose rounding is noise that a core must be trained for.

        Training is slow, so the host decoder finds the least length, and the core tries from there.
        """
        least = self._shortened(words, _OUTPUTS, replace(self._goal, decoder="host"))[_OUTPUTS]
        for bits in range(least + 1, words[_OUTPUTS]):
            if self._adopts(words | {_OUTPUTS: bits}):
                return words | {_OUTPUTS: bits}
        return words

    def _adopts(self, words: Words) -> bool:
        """Train for these words, and go on from that design if it meets the goal."""
        trained = train(self._spec.override(words), self._material, progress=self._progress)
        if (trained.core is None) == (self._trained.core is None) and self._goal.accepts(trained):
            self._trained = trained
        return self._trained is trained

    def _lengthened(self, words: Words) -> Words:
        """One more bit, in the word where it helps most."""

        def rank(choice: Words) -> tuple[float, float]:
            score = self._goal.score(self._design(choice))
            return -(score.success_share or 0), score.pooled_db

        choices = [words | {key: n + 1} for key, n in words.items() if n < self._longest[key]]
        return min(choices, key=rank, default=words)

    def _design(self, words: Words, decoder: DecoderName = "core") -> Design:
        trained = self._trained if decoder == "core" else self._trained.replace(core=None)
        return requantise(trained, self._spec.override(words), self._material)


def _search_frames(start: Design, material: Material) -> Frames:
    if material.held_out is None:
        return unseen_frames(start, _SEARCH_FRAMES, seed=1)
    codes = np.rint(split_parts(spread_out(material.frames, _SEARCH_TRACES))).astype(np.int64)
    return Frames(codes + material.offset, None, "training traces")


def _unseen(start: Design, material: Material) -> Iterator[Frames]:
    """Frames for each attempt to confirm: new ones every time, where they can be simulated."""
    for attempt in range(_CONFIRMATIONS):
        yield material.test_frames(start, TEST_FRAMES, seed=2 + attempt)


def _given(spec: Spec, key: str) -> int:
    section, name = key.split(".")
    options = getattr(spec, section)
    bits = getattr(options, name) if name in options.model_fields_set else None
    return bits if isinstance(bits, int) else UNIFORM_BITS
