"""Scores frames a chunk at a time, so that memory does not grow with their number."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparserx.model import link
from sparserx.model.dataset import Frames
from sparserx.model.decoders import Decoded
from sparserx.model.design.arithmetic import limits
from sparserx.model.goal import DecoderScore, Trial
from sparserx.model.scores import SUCCESS_SHARE, error_db, signal_power

__all__ = ["Sample", "Tally", "join_frames"]

_LEAST_POWER = 1e-30


def join_frames(chunks: list[Frames]) -> Frames:
    echoes = [chunk.echoes for chunk in chunks if chunk.echoes is not None]
    codes = np.concatenate([chunk.codes for chunk in chunks])
    return Frames(codes, np.concatenate(echoes) if echoes else None, chunks[0].source)


@dataclass(frozen=True)
class Sample:
    """Some frames, and each decoder's answer to them."""

    trial: Trial
    decoded: dict[str, Decoded]

    def spread(self, most: int) -> Self:
        """At most this many of the frames, from all over."""
        if most >= len(self.trial.frames.codes):
            return self
        rows = self.trial.frames.spread(most)
        trial = Trial(self.trial.design, self.trial.frames.take(rows))
        return type(self)(trial, {name: each.take(rows) for name, each in self.decoded.items()})

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        first = parts[0]
        if len(parts) == 1:
            return first
        trial = Trial(first.trial.design, join_frames([part.trial.frames for part in parts]))
        names = first.decoded
        return cls(trial, {n: Decoded.join([part.decoded[n] for part in parts]) for n in names})


def _pooled_db(errors_db: list[float], powers: list[float]) -> float:
    """The error of all chunks together, from that of each and the power that it is against."""
    if len(errors_db) == 1:
        return errors_db[0]
    weights = np.maximum(powers, _LEAST_POWER)
    return float(10 * np.log10(np.average(10 ** (np.array(errors_db) / 10), weights=weights)))


class Tally:
    """The scores and counts of all the chunks that have been added."""

    def __init__(self) -> None:
        self.frames = self.bits = self.longest_bits = 0
        self.saturated = Counter[str]()
        self._counts: list[int] = []
        self._powers: list[float] = []
        self._scores: dict[str, list[DecoderScore]] = {}
        self._gaps_db: list[float] = []
        self._float_powers: list[float] = []

    def add(self, chunk: Sample) -> None:
        trial, decoded = chunk.trial, chunk.decoded
        design, codes, echoes = trial.design, trial.frames.codes, trial.frames.echoes
        self.frames += len(codes)
        self._counts.append(len(codes))
        power = signal_power(trial.traces) if echoes is None else np.mean(abs(echoes) ** 2)
        self._powers.append(max(float(power), _LEAST_POWER) * len(codes))
        for name, answer in decoded.items():
            self._scores.setdefault(name, []).append(trial.score(name, answer))
        lengths = list(map(len, link.pack(design, trial.sent).values))
        self.bits += 8 * sum(lengths)
        self.longest_bits = max(self.longest_bits, 8 * max(lengths))
        self.saturated["adc"] += int(np.isin(codes, limits(design.adc.bits)).any(axis=(1, 2)).sum())
        if design.front_end is not None:
            self.saturated["front_end"] += int(np.count_nonzero(trial.sent.status))
        if design.core is not None:
            self.saturated["core"] += self._scores["core"][-1].saturated
            self._gaps_db.append(float(error_db(decoded["float"].echoes, decoded["core"].echoes)))
            self._float_powers.append(float(np.sum(abs(decoded["float"].echoes) ** 2)))

    @property
    def fixed_against_float_db(self) -> float | None:
        return _pooled_db(self._gaps_db, self._float_powers) if self._gaps_db else None

    @property
    def scores(self) -> list[DecoderScore]:
        return [each[0] if len(each) == 1 else self._pooled(each) for each in self._scores.values()]

    def _pooled(self, scores: list[DecoderScore]) -> DecoderScore:
        def mean(field: str) -> float | None:
            values = [getattr(score, field) for score in scores]
            if None in values:
                return None
            # The rounding keeps a share that is exactly on its limit there.
            return round(float(np.average(values, weights=self._counts)), 12)

        share = mean("success_share")
        return replace(
            scores[0],
            pooled_db=_pooled_db([score.pooled_db for score in scores], self._powers),
            success_share=share,
            succeeds=None if share is None else share >= SUCCESS_SHARE,
            correlation=mean("correlation"),
            mean_iterations=mean("mean_iterations"),
            not_converged=sum(score.not_converged for score in scores),
            saturated=sum(score.saturated for score in scores),
        )
