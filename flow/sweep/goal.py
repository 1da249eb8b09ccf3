"""What a search for short words must reach, and whether a design does."""

from dataclasses import dataclass, replace
from functools import cached_property

from sparserx.flow.frames import Frames
from sparserx.flow.steps.compare import DecoderScore, Trial
from sparserx.model.decoders import DecoderName
from sparserx.model.design import Design
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE

__all__ = ["Goal"]

# A search keeps whatever just passes, so it needs margins to pass on other frames too.
_SPARE_SHARE, _SPARE_DB = (1 - SUCCESS_SHARE) / 2, 0.2
_SLOWER, _MORE_FLAGGED = 1.25, 0.01
"""Short words may cost this many times the iterations, and this share of frames unconverged."""
_SCREEN_FRAMES, _SCREEN_SHARE = 100, 0.9


@dataclass(frozen=True)
class Goal:
    """An error, or a loss against the `start` design in floating point, on these frames."""

    error_db: float | None
    loss_db: float | None
    start: Design
    decoder: DecoderName
    frames: Frames

    def score(self, design: Design) -> DecoderScore:
        trial = Trial(design, self.frames)
        return trial.score(self.decoder, trial.decode(self.decoder), self.error_db or SUCCESS_DB)

    @cached_property
    def start_score(self) -> DecoderScore:
        return self.score(self.start)

    @cached_property
    def float_db(self) -> float:
        in_float = replace(self, decoder="float") if self.decoder == "core" else self
        return in_float.start_score.pooled_db

    def met_by(self, score: DecoderScore, *, spare: bool = False) -> bool:
        if self.loss_db is not None:
            allowed = self.loss_db - spare * min(_SPARE_DB, self.loss_db / 5)
            return score.pooled_db <= self.float_db + allowed
        if score.success_share is None:
            return score.pooled_db <= (self.error_db or 0) - spare * _SPARE_DB
        return score.success_share >= SUCCESS_SHARE + spare * _SPARE_SHARE

    def accepts(self, design: Design) -> bool:
        """Whether it meets the goal with some to spare, and is not much slower than the start."""
        if self._hopeless(design):
            return False
        score, start = self.score(design), self.start_score
        flagged = start.not_converged + _MORE_FLAGGED * len(self.frames.codes)
        return (
            self.met_by(score, spare=True)
            and (score.mean_iterations or 0) <= _SLOWER * (start.mean_iterations or 0)
            and (self.decoder == "host" or score.not_converged <= flagged)
        )

    def _hopeless(self, design: Design) -> bool:
        """Frames that fail run to the last iteration, so a few are tried first."""
        codes, echoes = self.frames.codes[:_SCREEN_FRAMES], self.frames.echoes
        if echoes is None or self.error_db is None:
            return False
        few = replace(self.frames, codes=codes, echoes=echoes[:_SCREEN_FRAMES])
        return (replace(self, frames=few).score(design).success_share or 0) < _SCREEN_SHARE

    def shortfall(self, score: DecoderScore, words: str) -> str:
        reached = f"{score.pooled_db:.1f} dB pooled"
        if self.error_db is None:
            reached += f", against {self.float_db:.1f} dB in floating point"
        elif score.success_share is not None:
            reached += f", with {score.success_share:.2%} of frames at {self.error_db:g} dB"
        return (
            f"the goal is out of reach: with {words}, the {self.decoder} decoder gives {reached} "
            f"on {self.frames.source}; relax it, or keep more outputs"
        )
