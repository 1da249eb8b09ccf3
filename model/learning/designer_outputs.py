"""Finds the fewest outputs that reach an error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sparserx.model.arrays import FloatArray, join_parts, split_parts
from sparserx.model.design import Design, Signal
from sparserx.model.design.arithmetic import saturate
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.errors import CheckError, InputError
from sparserx.model.link.front_end import run_front_end
from sparserx.model.progress import Progress
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE, Score

if TYPE_CHECKING:
    from sparserx.model.design.core import CoreOptions

__all__ = ["fewest_outputs"]

Build = Callable[[CompressionOptions, "CoreOptions | None"], Design]

_FRAMES = 4000
_FIRST_FRAMES = 30, 200
_TRACES = 300
# The search keeps whichever design just passes, so it needs margins to pass on other frames too.
_SHARE = 1 - (1 - SUCCESS_SHARE) / 3
_MARGIN_DB = 0.3


def fewest_outputs(
    build: Build,
    signal: Signal,
    traces: FloatArray | None,
    options: CompressionOptions,
    core: "CoreOptions | None",
    *,
    seed: int,
    progress: Progress,
) -> Design:
    """Bisect over designs. With `traces` the error is on their waveforms, not on echoes."""
    trial = _Trial.of(signal, traces, options.error_db, np.random.default_rng([seed, 1]))
    judged = core if options.decoder == "core" else None
    if options.decoder == "auto":
        # The taps that pass must stay as they are when the core's schedule is trained.
        options = options.replace(decoder="host")
    most = options.outputs_for(signal.samples)
    failed, outputs, best = 0, min(4 * signal.prior.echoes, most), None
    rounds = 2 * most.bit_length()
    for done in range(rounds):
        progress("Finding the fewest outputs", done, rounds)
        design = build(options.replace(outputs=outputs), judged)
        score = trial.score(design)
        if trial.passes(score):
            best = design
        elif outputs == most:
            raise CheckError(trial.shortfall(score, outputs))
        else:
            failed = outputs
        if best is not None and best.outputs - failed <= max(1, best.outputs // 40):
            break
        outputs = min(2 * outputs, most) if best is None else (failed + best.outputs) // 2
    progress("Finding the fewest outputs", rounds, rounds)
    assert best is not None
    if judged is not None or core is None:
        return best
    return build(options.replace(outputs=best.outputs), core)


@dataclass(frozen=True)
class _Trial:
    frames: FloatArray
    echoes: FloatArray | None
    error_db: float | None

    @classmethod
    def of(
        cls,
        signal: Signal,
        traces: FloatArray | None,
        error_db: float | None,
        rng: np.random.Generator,
    ) -> "_Trial":
        if traces is None:
            # The front end's rounding of these frames adds the ADC's own noise.
            analogue = max(signal.noise_rms**2 - signal.parts / 12, 0) ** 0.5
            return cls(*signal.replace(noise_rms=analogue).draw(_FRAMES, rng), error_db)
        if error_db is None:
            raise InputError(
                'on measured traces, outputs = "auto" needs the waveform error to reach; '
                "set compression.error_db, such as -12"
            )
        return cls(traces[rng.permutation(len(traces))[:_TRACES]], None, error_db)

    def score(self, design: Design) -> Score:
        """A hopeless design is the slowest to decode, so it gets only the first few frames."""
        for count in _FIRST_FRAMES:
            score = self._score(design, count)
            if self.error_db is None and score.share < 1 - 3 / count:
                return score
            if self.error_db is not None and score.pooled_db > self.error_db + 6:
                return score
        return self._score(design, len(self.frames))

    def _score(self, design: Design, count: int) -> Score:
        assert design.front_end is not None
        frames = self.frames[:count].astype(complex if design.signal.parts == 2 else float)
        codes = np.rint(split_parts(frames)).astype(np.int64) + design.front_end.offset
        words, _ = run_front_end(design.front_end, saturate(codes, design.adc.bits))
        if design.core is None:
            from sparserx.model.recovery.host import HostDecoder

            found = HostDecoder(design.problem).decode(join_parts(words))
        else:
            from sparserx.model.decoders.core import run_core

            found = join_parts(run_core(design.core, words).words) * design.core.scale
        if self.echoes is None:
            return Score.of(frames, found @ design.signal.dictionary.T)
        return Score.of(self.echoes[:count], found)

    def passes(self, score: Score) -> bool:
        if self.error_db is None:
            return score.share >= _SHARE
        return score.pooled_db <= self.error_db - _MARGIN_DB

    def shortfall(self, score: Score, outputs: int) -> str:
        goal = f"{SUCCESS_DB:g} dB on {SUCCESS_SHARE:.1%} of frames"
        if self.error_db is not None:
            goal = f"{self.error_db:g} dB"
        return (
            f"no number of outputs reaches {goal}: {outputs} give {score.pooled_db:.1f} dB; "
            "set a higher compression.error_db, or use longer words"
        )
