"""Finds the shortest words that still reach an error, one signal at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparserx.flow.compare import TEST_FRAMES, DecoderScore, Trial
from sparserx.flow.decoders import DecoderName
from sparserx.flow.designing import Material, gather, requantise, train
from sparserx.flow.frames import Frames, spread, unseen_frames
from sparserx.flow.spec import Overrides, Spec, SpecLike, load_spec
from sparserx.flow.summary import stored_bits
from sparserx.model.arrays import split_parts
from sparserx.model.design import Design
from sparserx.model.errors import CheckError, InputError
from sparserx.model.progress import Progress, silent
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE

__all__ = ["UNIFORM_BITS", "WordSearch", "shorten_words"]

UNIFORM_BITS = 18
"""Where every word starts, unless the spec sets its length."""

Words = dict[str, int]

_FRONT_END = {"compression.tap_bits": 1, "compression.output_bits": 2}
_CORE = {"core.transform_bits": 3, "core.table_bits": 4, "core.word_bits": 8}
"""The least length of each word, in the order of search: what costs no accuracy goes first."""

_SEARCH_FRAMES, _SEARCH_TRACES, _SCREEN_FRAMES = 4000, 300, 200
# The search keeps whatever just passes, so it needs margins to pass on other frames too.
_SEARCH_SHARE, _MARGIN_DB = 1 - (1 - SUCCESS_SHARE) / 2, 0.2
_STOP_MARGIN_DB = 10
"""The core stops iterating this far below the target."""
_SLOWER, _MORE_FLAGGED = 1.25, 0.01
"""Short words may cost this many times the iterations, and this share of frames unconverged."""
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
    search = _Search(spec, gather(spec, progress=progress), error_db, loss_db, progress)
    return search.run()


class _Search:
    def __init__(
        self,
        spec: Spec,
        material: Material,
        error_db: float | None,
        loss_db: float | None,
        progress: Progress,
    ) -> None:
        self._material, self._progress = material, progress
        self._error_db, self._loss_db = error_db, loss_db
        self._least = {} if spec.matrix else dict(_FRONT_END)
        on_host = spec.compression.decoder == "host" or spec.hardware.block == "front-end"
        if on_host and not spec.matrix:
            spec = spec.override({"compression.decoder": "host"})
        else:
            self._least |= _CORE
        self._longest = {key: _given(spec, key) for key in self._least}
        self._start = self._trained = train(
            spec.override(self._longest), material, progress=progress
        )
        if self._start.core is None:
            self._least = dict(_FRONT_END)
        self._decoder: DecoderName = "core" if _CORE.keys() <= self._least.keys() else "host"
        # What `auto` chose must stay while the words change.
        self._spec = (
            spec if spec.matrix else spec.override({"compression.outputs": self._start.outputs})
        )
        self._frames = self._search_frames()
        self._reference = self._reference_db(self._frames)
        self._start_score = self._score(self._start, self._frames)

    def run(self) -> WordSearch:
        words = {key: self._longest[key] for key in self._least}
        if not self._passes(words):
            raise CheckError(self._shortfall(self._start_score, "the starting words give"))
        if self._start.front_end is not None:
            words = self._retrained(self._shortened(words, list(_FRONT_END)))
        words = self._shortened(
            words, [key for key in [*_CORE, "compression.output_bits"] if key in words]
        )
        for frames in self._unseen():
            design = self._design(words)
            score = self._score(design, frames)
            if self._reaches(score, self._reference_db(frames), SUCCESS_SHARE, 0):
                return WordSearch(
                    [{"key": k, "start": self._longest[k], "chosen": n} for k, n in words.items()],
                    stored_bits(design),
                    stored_bits(self._start),
                    len(frames.codes),
                    frames.source,
                    score,
                    design,
                    self._start,
                )
            words = self._lengthened(words)
        raise CheckError(self._shortfall(score, "on unseen frames the words found give"))

    def _shortened(self, words: Words, keys: list[str]) -> Words:
        """Bisect each length in turn, with the others held."""
        for done, key in enumerate(keys):
            task = (
                f"Shortening the {'core' if key in _CORE or len(keys) > 2 else 'front end'}'s words"
            )
            self._progress(task, done, len(keys))
            fails, passes = self._least[key] - 1, words[key]
            while passes - fails > 1:
                bits = (passes + fails) // 2
                fails, passes = (
                    (fails, bits) if self._passes(words | {key: bits}) else (bits, passes)
                )
            words = words | {key: passes}
            self._progress(task, done + 1, len(keys))
        return words

    def _retrained(self, words: Words) -> Words:
        """Train for the short front end, with a spare output bit for the core's words to spend."""
        if self._decoder == "host":
            return words
        key = "compression.output_bits"
        words = words | {key: min(words[key] + 1, self._longest[key])}
        self._trained = train(self._spec.override(words), self._material, progress=self._progress)
        if not self._passes(words):
            self._trained = self._start
        return words

    def _lengthened(self, words: Words) -> Words:
        """One more bit, in the word where it helps most."""
        choices = [words | {key: n + 1} for key, n in words.items() if n < self._longest[key]]
        scores = [self._score(self._design(choice), self._frames) for choice in choices]
        ranks = [(-(score.success_share or 0), score.pooled_db) for score in scores]
        return choices[ranks.index(min(ranks))] if choices else words

    def _passes(self, words: Words) -> bool:
        design, frames = self._design(words), self._frames
        if frames.echoes is not None and self._error_db is not None:
            # Frames that fail run to the last iteration, so hopeless words are dropped early.
            few = replace(
                frames, codes=frames.codes[:_SCREEN_FRAMES], echoes=frames.echoes[:_SCREEN_FRAMES]
            )
            if (self._score(design, few).success_share or 0) < 0.9:
                return False
        score, start = self._score(design, frames), self._start_score
        return (
            self._reaches(score, self._reference, _SEARCH_SHARE, _MARGIN_DB)
            and (score.mean_iterations or 0) <= _SLOWER * (start.mean_iterations or 0)
            and score.not_converged <= start.not_converged + _MORE_FLAGGED * len(frames.codes)
        )

    def _reaches(self, score: DecoderScore, reference: float, share: float, margin: float) -> bool:
        if self._loss_db is not None:
            return score.pooled_db <= reference + self._loss_db - min(margin, self._loss_db / 5)
        if score.success_share is None:
            return score.pooled_db <= (self._error_db or 0) - margin
        return score.success_share >= share

    def _design(self, words: Words) -> Design:
        return requantise(self._trained, self._spec.override(words), self._material)

    def _score(self, design: Design, frames: Frames) -> DecoderScore:
        trial = Trial(design, frames)
        return trial.score(self._decoder, trial.decode(self._decoder), self._error_db or SUCCESS_DB)

    def _reference_db(self, frames: Frames) -> float:
        if self._loss_db is None:
            return 0
        trial = Trial(self._start, frames)
        return trial.score(
            "", trial.decode("float" if self._decoder == "core" else "host")
        ).pooled_db

    def _search_frames(self) -> Frames:
        material = self._material
        if material.held_out is None:
            return unseen_frames(self._start, _SEARCH_FRAMES, seed=1)
        codes = np.rint(split_parts(spread(material.frames, _SEARCH_TRACES))).astype(np.int64)
        return Frames(codes + material.offset, None, "training traces")

    def _unseen(self) -> Iterator[Frames]:
        held_out = self._material.held_out
        for attempt in range(_CONFIRMATIONS):
            if held_out is None:
                yield unseen_frames(self._start, TEST_FRAMES, seed=2 + attempt)
            else:
                yield Frames(spread(held_out, TEST_FRAMES), None, "held-out traces")

    def _shortfall(self, score: DecoderScore, subject: str) -> str:
        reached = f"{score.pooled_db:.1f} dB pooled"
        if self._error_db is None:
            reached += f", against {self._reference:.1f} dB in floating point"
        elif score.success_share is not None:
            reached += f", with {score.success_share:.2%} of frames at {self._error_db:g} dB"
        return (
            f"the goal is out of reach: with the {self._decoder} decoder {subject} {reached}; "
            "relax it, or keep more outputs"
        )


def _given(spec: Spec, key: str) -> int:
    section, name = key.split(".")
    options = getattr(spec, section)
    bits = getattr(options, name) if name in options.model_fields_set else None
    return bits if isinstance(bits, int) else UNIFORM_BITS
