"""Chooses the kind of design for a request."""

from collections.abc import Callable
from dataclasses import replace

from sparserx.model import link
from sparserx.model.arrays import FloatArray
from sparserx.model.dataset import Dataset, to_codes
from sparserx.model.decoders import make_decoder
from sparserx.model.design import Design, Kind
from sparserx.model.errors import CheckError, InputError
from sparserx.model.goal import Trial
from sparserx.model.learning.decimation import design_decimation
from sparserx.model.learning.designer import Request, design_sparse
from sparserx.model.learning.judging import judge, rotated
from sparserx.model.learning.splits import affordable_traces
from sparserx.model.learning.target import design_for_target
from sparserx.model.verdict import Verdict

__all__ = ["choose_design", "rebuild", "rotated"]

_DESIGNERS: dict[Kind, Callable[[Dataset, Request], Design]] = {
    "sparse": design_sparse,
    "decimation": design_decimation,
}
"""In order of preference: decimation gives up the core and the resolving of echoes."""
_VALIDATION_WORK = 2e9
_MARGIN_DB = 0.2
"""Another kind must beat the leader by this much."""


def choose_design(data: Dataset, request: Request) -> tuple[Design, Verdict]:
    """The best design for a capture, and how it compares with others on the held-out traces.

    The choice is made on training frames, so only the verdict sees held-out traces.
    """
    options = request.compression
    method = "sparse" if options.learner == "ls-mbd" else options.method
    if request.is_open:
        design = design_for_target(data, request)
    elif method == "auto":
        design = _Drafts(data, request).choose()
    else:
        design = _DESIGNERS[method](data, request)
    return design, judge(data, request, design)


class _Drafts:
    """The choice when `outputs` sets the size. It leaves out the cores, which are slow to train."""

    def __init__(self, data: Dataset, request: Request) -> None:
        self._data, self._split, self._request = data, data.split(), request
        self._made: dict[tuple[Kind, int, bool], Design] = {}

    def of(self, kind: Kind, outputs: int, *, split: bool = False) -> Design:
        """With `split`, it has not seen the frames on which the choice is made."""
        if (kind, outputs, split) not in self._made:
            request = replace(self._request.changed(outputs=outputs), core=None)
            data = self._split if split else self._data
            self._made[kind, outputs, split] = _DESIGNERS[kind](data, request)
        return self._made[kind, outputs, split]

    def choose(self) -> Design:
        """The kind that meets the request in the fewest bits, unless another beats it there."""
        leader = min(self._meeting_the_request(), key=lambda design: design.bits_per_frame)
        draft, request = self._best_at_size_of(leader), self._request
        if request.core is None or draft.kind != "sparse":
            return draft
        request = request if draft is leader else request.changed(outputs=draft.outputs)
        design = design_sparse(self._data, request)
        # Training the core may have changed the taps.
        return design if design.front_end == draft.front_end else self._best_at_size_of(design)

    def _meeting_the_request(self) -> list[Design]:
        designs, refusals = [], []
        for kind, designer in _DESIGNERS.items():
            try:
                designs.append(designer(self._data, replace(self._request, core=None)))
                self._made[kind, designs[-1].outputs, False] = designs[-1]
            except (CheckError, InputError) as refusal:
                refusals.append(refusal)
        if not designs:
            raise refusals[0]
        return designs

    def _best_at_size_of(self, leader: Design) -> Design:
        count = affordable_traces(self._data, leader.outputs, _VALIDATION_WORK)
        traces = self._split.test_frames(count)

        def error_db(kind: Kind) -> float:
            # Decimation would be flattered by a score on the traces that chose its tones.
            leads, split = kind == leader.kind, kind == "decimation"
            design = leader if leads and not split else self.of(kind, leader.outputs, split=split)
            return Trial(design, traces).waveform_db() - (_MARGIN_DB if leads else 0)

        best = min(_DESIGNERS, key=error_db)
        return leader if best == leader.kind else self.of(best, leader.outputs)


def rebuild(design: Design, frames: FloatArray) -> FloatArray:
    """(frames, samples) offset-free frames after the bit-true front end and the host's decoder."""
    return make_decoder(design).rebuild(link.send(design, to_codes(frames, design.offset)).values)
