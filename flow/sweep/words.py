"""Finds the shortest words that still reach an error, one signal at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sparserx.flow.spec import Overrides, Spec, SpecLike, load_spec
from sparserx.flow.steps.compare import TEST_FRAMES
from sparserx.flow.steps.design import gather, requantise, train
from sparserx.model.dataset import Dataset, Frames
from sparserx.model.decoders import DecoderName
from sparserx.model.design import Design
from sparserx.model.design.core import TransformTooShort
from sparserx.model.errors import CheckError, InputError
from sparserx.model.goal import DecoderScore, Goal, Trial, smallest
from sparserx.model.progress import Progress, silent, tracked
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE

UNIFORM_BITS = 18
"""Where every word starts, unless the spec sets its length."""

Words = dict[str, int]

_TAPS, _OUTPUTS = "compression.tap_bits", "compression.output_bits"
_TRANSFORM, _MOST_TRANSFORM_BITS = "core.transform_bits", 24
_CORE = [_TRANSFORM, "core.table_bits", "core.word_bits"]
_LEAST = dict(zip([_TAPS, _OUTPUTS, *_CORE], [1, 2, 3, 4, 8], strict=True))
"""The least length of each word, in the order of search."""

_SEARCH_FRAMES, _SEARCH_TRACES = 4000, 300
_STOP_MARGIN_DB = 10
"""The core stops iterating this far below the target."""
_CONFIRMATIONS = 6
# A search keeps whatever just passes, so it needs margins to pass on other frames too.
_SPARE_SHARE, _SPARE_DB = (1 - SUCCESS_SHARE) / 2, 0.2
_SLOWER, _MORE_FLAGGED = 1.25, 0.01
"""Short words may cost this many times the iterations, and this share of frames unconverged."""


@dataclass(frozen=True)
class WordSearch:
    """What `shorten_words` found. Its `design` has the shortest words."""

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

    For example, `shorten_words("sharp", error_db=-50).design.save("short.json")`.

    Args:
        error_db: what 99.5% of frames must each reach, or for a capture the pooled waveform error.
        loss_db: how far the pooled error may lie above that of the starting design in float.

    Raises:
        CheckError: even the starting lengths miss the goal.
    """
    if (error_db is None) == (loss_db is None) or not (error_db or -(loss_db or 0)) < 0:
        raise InputError("give either an error below 0 dB or a loss above 0 dB")
    spec = load_spec(spec, overrides)
    if spec.compression.method == "coded":
        raise InputError(
            "a coded design has no fixed words to shorten; give `design` the error as "
            "compression.error_db, or leave out compression.method"
        )
    if error_db is not None and "error_db" not in spec.core.model_fields_set:
        spec = spec.override({"core.error_db": error_db - _STOP_MARGIN_DB})
    data = gather(spec, progress=progress)
    on_host = spec.compression.decoder == "host" or spec.hardware.block == "front-end"
    keys = _CORE if spec.matrix else [_TAPS, _OUTPUTS, *([] if on_host else _CORE)]
    longest = {key: _given(spec, key) for key in keys}
    start = train(spec.override(longest), data, progress=progress)
    if start.core is None:
        longest = {key: longest[key] for key in [_TAPS, _OUTPUTS]}
    if start.kind != "matrix":
        # What `auto` chose must stay while the words change.
        no_budget = {"compression.bits": None} if spec.compression.bits else {}
        spec = spec.override({"compression.outputs": start.outputs} | no_budget)
    decoder: DecoderName = "core" if _CORE[0] in longest else "host"
    return _Search(spec, data, start, decoder, error_db, loss_db, progress).run(longest)


@dataclass
class _Search:
    spec: Spec
    data: Dataset
    start: Design
    decoder: DecoderName
    error_db: float | None
    loss_db: float | None
    progress: Progress

    def __post_init__(self) -> None:
        self._trained = self.start
        if self.data.held_out is None:
            self._frames = self.data.test_frames(_SEARCH_FRAMES, seed=1)
        else:
            self._frames = self.data.training_traces(_SEARCH_TRACES)

    def run(self, longest: Words) -> WordSearch:
        goal, words = self._search_goal(self.decoder), longest
        keys = [key for key in _LEAST if key in words]
        for key in tracked(self.progress, "Shortening the words", keys):
            if key == _TAPS and self._adopts(words | {key: 1}, goal):
                # They need no multipliers, but are seldom good unless designed as one bit.
                words = words | {key: 1}
            elif key == _OUTPUTS and self.decoder == "core":
                words = self._retrained(words, goal)
            else:
                words = self._shortened(words, key, goal)
        for attempt in range(_CONFIRMATIONS):
            # The frames are new every time, where they can be simulated.
            frames, design = self.data.test_frames(TEST_FRAMES, 2 + attempt), self._design(words)
            check = self._asked(frames, self.decoder)
            score = self._score(design, frames, self.decoder)
            if check.met_by(score):
                words = _recorded(design, words)
                rows = [{"key": k, "start": longest[k], "chosen": words[k]} for k in keys]
                sizes = design.stored_bits, self.start.stored_bits
                return WordSearch(
                    rows, *sizes, len(frames.codes), frames.source, score, design, self.start
                )
            words = self._lengthened(words, longest)
        raise self._shortfall(check, score, "the words found")

    def _score(self, design: Design, frames: Frames, decoder: DecoderName) -> DecoderScore:
        trial = Trial(design, frames)
        return trial.score(decoder, trial.decode(decoder), self.error_db or SUCCESS_DB)

    def _asked(self, frames: Frames, decoder: DecoderName) -> Goal:
        """The user's goal, on these frames."""
        if self.error_db is not None and frames.echoes is not None:
            return Goal(frames, decoder, share=SUCCESS_SHARE, frame_db=self.error_db)
        limit = self.error_db
        if limit is None:
            in_float = self._score(self.start, frames, "float" if decoder == "core" else decoder)
            limit = in_float.pooled_db + (self.loss_db or 0)
        # The pooled error follows the worst frames, so the first few say little about a loss.
        return Goal(frames, decoder, pooled_db=limit, screen=False)

    def _search_goal(self, decoder: DecoderName) -> Goal:
        """The user's goal with some to spare, by a design not much slower than the start."""
        asked = self._asked(self._frames, decoder)
        start = self._score(self.start, self._frames, decoder)
        if decoder == self.decoder and not asked.met_by(start):
            raise self._shortfall(asked, start, "the starting words")
        flagged = start.not_converged + _MORE_FLAGGED * len(self._frames.codes)
        return replace(
            asked,
            pooled_db=asked.pooled_db - min(_SPARE_DB, (self.loss_db or math.inf) / 5),
            share=asked.share and asked.share + _SPARE_SHARE,
            mean_iterations=_SLOWER * (start.mean_iterations or 0),
            not_converged=math.inf if decoder == "host" else flagged,
        )

    def _shortfall(self, goal: Goal, score: DecoderScore, words: str) -> CheckError:
        reached = f"{score.pooled_db:.1f} dB pooled"
        if self.loss_db is not None:
            reached += f", against {goal.pooled_db - self.loss_db:.1f} dB in floating point"
        elif score.success_share is not None:
            reached += f", with {score.success_share:.2%} of frames at {self.error_db:g} dB"
        return CheckError(
            f"the goal is out of reach: with {words}, the {goal.decoder} decoder gives {reached} "
            f"on {goal.frames.source}; relax it, or keep more outputs"
        )

    def _shortened(self, words: Words, key: str, goal: Goal) -> Words:
        """Shorten one word, with the others held."""
        if not (shorter := range(_LEAST[key], words[key])):
            return words
        found = smallest(
            lambda bits: self._design(words | {key: bits}, goal.decoder), goal, shorter
        )
        return words | {key: found.size} if found.met else words

    def _retrained(self, words: Words, goal: Goal) -> Words:
        """Shorten the output words, whose rounding is noise that a core must be trained for.

        Training is slow, so the host decoder finds the least length, and the core tries from there.
        """
        least = self._shortened(words, _OUTPUTS, self._search_goal("host"))[_OUTPUTS]
        for bits in range(least + 1, words[_OUTPUTS]):
            if self._adopts(words | {_OUTPUTS: bits}, goal):
                return words | {_OUTPUTS: bits}
        return words

    def _adopts(self, words: Words, goal: Goal) -> bool:
        """Train for these words, and go on from that design if it meets the goal."""
        trained = _fitted(
            lambda some: train(self.spec.override(some), self.data, progress=self.progress), words
        )
        if trained.kind == self._trained.kind and goal.met_by(goal.score(trained)):
            self._trained = trained
        return self._trained is trained

    def _lengthened(self, words: Words, longest: Words) -> Words:
        """One more bit, in the word where it helps most."""

        def rank(choice: Words) -> tuple[float, float]:
            score = self._score(self._design(choice), self._frames, self.decoder)
            return -(score.success_share or 0), score.pooled_db

        choices = [words | {key: n + 1} for key, n in words.items() if n < longest[key]]
        return min(choices, key=rank, default=words)

    def _design(self, words: Words, decoder: DecoderName = "core") -> Design:
        trained = self._trained if decoder == "core" else self._trained.replace(core=None)
        return _fitted(lambda some: requantise(trained, self.spec.override(some), self.data), words)


def _fitted(build: Callable[[Words], Design], words: Words) -> Design:
    """The design for these words. The others set the least that the transform can take."""
    try:
        return build(words)
    except TransformTooShort as error:
        if error.needed > _MOST_TRANSFORM_BITS:
            raise
        return _fitted(build, words | {_TRANSFORM: error.needed})


def _recorded(design: Design, words: Words) -> Words:
    """The lengths that a design was made with."""
    spec = design.provenance["spec"]
    return {key: spec[key.split(".")[0]][key.split(".")[1]] for key in words}


def _given(spec: Spec, key: str) -> int:
    section, name = key.split(".")
    options = getattr(spec, section)
    bits = getattr(options, name) if name in options.model_fields_set else None
    return bits if isinstance(bits, int) else UNIFORM_BITS
