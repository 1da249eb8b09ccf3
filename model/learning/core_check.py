"""Whether a design's core can decode its words, for sizes that were chosen for the host."""

from sparserx.model.dataset import Dataset, Frames
from sparserx.model.design import Design
from sparserx.model.goal import Trial
from sparserx.model.learning.designer import SEARCH_STREAM, Request
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE, Score

__all__ = ["core_failure", "validation_frames"]

_WORDS, _MOST_FRAMES, _TRACES = 400_000, 4000, 300
_FIRST_FRAMES, _HOPELESS_SHARE = 100, 0.1
"""A core that fails is slow to run, and a few frames show it."""
_SLACK_DB = 1
"""A core may miss the error that the host was held to by this much."""


def validation_frames(data: Dataset, seed: int) -> Frames:
    """Training traces, or fresh frames of the model where that explains them."""
    if data.measured:
        return data.training_traces(_TRACES)
    count = min(max(_WORDS // data.signal.positions, _TRACES), _MOST_FRAMES)
    model = data.signal.before_rounding()
    return Frames.simulate(model, data.adc, data.offset, count, seed, SEARCH_STREAM)


def core_failure(design: Design, data: Dataset, request: Request) -> str | None:
    """How the core falls short of what the request asked for, as the end of a sentence.

    Measured traces have no right answer, so their cores are not judged.
    """
    if design.core is None or data.measured:
        return None
    options, frames = request.compression, validation_frames(data, request.seed)
    for count, most in (_FIRST_FRAMES, _HOPELESS_SHARE), (None, 1 - SUCCESS_SHARE):
        trial = Trial(design, frames.take(slice(count)))
        decoded = trial.decode("core")
        if (flagged := 1 - decoded.converged.mean()) > most:
            return f"does not converge on {flagged:.1%} of frames"
    truth, found = trial.pair(decoded)
    if options.error_db is not None:
        error_db = Score.of(truth[decoded.converged], found[decoded.converged]).pooled_db
        return (
            f"reaches only {error_db:.1f} dB" if error_db > options.error_db + _SLACK_DB else None
        )
    score = Score.of(truth, found)
    if options.outputs == "auto" and not score.succeeds:
        return f"reaches {SUCCESS_DB:g} dB on only {score.share:.1%} of frames"
    return None
