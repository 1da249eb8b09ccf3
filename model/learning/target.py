"""The kind and the size for a target: an error, a bit budget, or the capture's own noise.

Fixed words are tried first, since they are quick to design. A coded design is trained unless they
are too far ahead of the context coder for it to win. Held-out traces are never read.
"""

import math
from dataclasses import replace

import numpy as np

from sparserx.model.arrays import FloatArray, join_parts
from sparserx.model.conventional import CONTEXT, curves
from sparserx.model.dataset import Dataset, Frames
from sparserx.model.design import Design, Kind
from sparserx.model.errors import CheckError, InputError
from sparserx.model.goal import Goal, Trial
from sparserx.model.learning import coded
from sparserx.model.learning.decimation import design_decimation
from sparserx.model.learning.designer import (
    SEARCH_MARGIN_DB,
    SEARCH_STREAM,
    Request,
    design_sparse,
    with_core,
)
from sparserx.model.learning.splits import WORD_LENGTHS, Splits, affordable_traces, wire_bits
from sparserx.model.levels import spread_out
from sparserx.model.scores import signal_power

_CODED_LEAD = 3
"""No coded design has needed this many times fewer bits than the context coder."""
_DENOISING_DB = 1
"""A long filter's decoder leaves out the noise of frames that a few echoes explain. Against the
noisy trace its error is then the noise itself, and this much more is allowed."""
_RECOVERED_DB = -10
"""A simulation's echoes count as resolved from here down, which no coded design would do."""
_MODEL_FRAMES, _TRACES, _WORK = 1000, 400, 2e9
_CONTEXT_VALUES = 100_000


def design_for_target(data: Dataset, request: Request) -> Design:
    """The best design of the kinds that the request allows."""
    options, kinds = request.compression, request.kinds
    if kinds == ["coded"]:
        return with_core(data, request, coded.design_coded(data, request, effort=request.effort))
    if options.decoder == "core" and kinds == ["sparse"] and options.bits is None:
        return design_sparse(data, request.changed(outputs="auto"))
    choice = _Choice(data, request)
    design = choice.fewest_bits() if options.bits is None else choice.least_error(options.bits)
    if design.kind == "coded":
        return with_core(data, request, design)
    request = request.changed(bits=None, outputs=design.outputs, output_bits=design.output_bits)
    if design.kind == "decimation":
        return design_decimation(data, request)
    if options.bits is not None and not data.measured:
        # No error was promised, so the taps may be trained in full, together with the core.
        return design_sparse(data, request)
    return with_core(data, request, design)


def noise_db(data: Dataset, traces: FloatArray, kind: Kind) -> float:
    """The error that a design may have on these traces if nothing was asked for."""
    share = max(data.signal.noise_rms**2 / max(signal_power(traces), 1e-30), 1e-30)
    allowance = _DENOISING_DB if kind == "sparse" and not data.measured else 0
    return 10 * math.log10(share) + allowance


class _Choice:
    """The candidates for one request, and the frames that judge them."""

    def __init__(self, data: Dataset, request: Request) -> None:
        self._data, self._request, given = data, request, request.compression.given("output_bits")
        self._may_code = "coded" in request.kinds
        self._kinds = [kind for kind in request.kinds if kind != "coded"]
        # The error of a simulation is that of its echoes, which only a long filter resolves.
        self._by_echoes = data.truth is not None and "sparse" in self._kinds
        if self._by_echoes:
            self._kinds = ["sparse"]
        lengths, quick = [given] if given else WORD_LENGTHS, self._may_code and data.measured
        # Decimation fits its tones to its traces, so it must not see those that judge it.
        self._split = data.split()
        self._splits = {
            kind: Splits(data if kind == "sparse" else self._split, request, lengths, quick=quick)
            for kind in self._kinds
        }

    def fewest_bits(self) -> Design:
        data, asked_db = self._data, self._request.compression.error_db
        error_db = noise_db(data, data.frames, "coded") if asked_db is None else asked_db
        if design := self._fewest_fixed(self._certain_bits(error_db)):
            return design
        if not self._may_code:
            raise self._out_of_reach()
        try:
            design = coded.design_coded(data, self._request, effort=self._request.effort)
        except (CheckError, InputError):
            if fixed := self._fewest_fixed(math.inf):
                return fixed
            raise
        return self._fewest_fixed(design.bits_per_frame) or design

    def least_error(self, bits: int) -> Design:
        frames = self._frames(bits, unseen=True)
        found = [self._splits[kind].best(kind, bits, frames) for kind in self._kinds]
        fixed = min(filter(None, found), key=lambda scored: scored[1], default=None)
        if fixed and bits <= self._certain_bits(fixed[1]):
            return fixed[0]
        if not self._may_code:
            raise InputError(f"compression.bits is {bits}, which holds no word; allow more")
        try:
            design = coded.design_coded(self._data, self._request, effort=self._request.effort)
        except (CheckError, InputError):
            if fixed:
                return fixed[0]
            raise
        if fixed is None:
            return design
        rivals = fixed[0], design
        return min(rivals, key=lambda rival: Trial(rival, frames).waveform_db())

    def _certain_bits(self, error_db: float) -> float:
        """Fixed words that reach this error within so many bits need not face a coded design."""
        data = self._data
        if not self._may_code or (self._by_echoes and error_db < _RECOVERED_DB):
            return math.inf
        most = max(_CONTEXT_VALUES // data.signal.samples, 24)
        frames = spread_out(data.frames, most)
        found = curves(frames, frames, np.array([error_db]), [CONTEXT]).get(CONTEXT, [0])
        # Where a few echoes are all there is, the long filter also resolves them, and has a core.
        return float(found[0]) / (_CODED_LEAD if data.measured else 1)

    def _fewest_fixed(self, most_bits: float) -> Design | None:
        best, asked_db = None, self._request.compression.error_db
        for kind in self._kinds:
            frames = self._frames(most_bits, unseen=kind == "decimation")
            traces = join_parts(frames.codes - self._data.offset)
            error_db = noise_db(self._data, traces, kind) if asked_db is None else asked_db
            goal = Goal(frames, pooled_db=error_db - SEARCH_MARGIN_DB)
            if found := self._splits[kind].fewest(kind, goal, most_bits):
                best = found
                most_bits = wire_bits(found.outputs, found.output_bits, found.signal.parts) - 1
        return best

    def _frames(self, most_bits: float, *, unseen: bool) -> Frames:
        """Training traces, or fresh frames of the model where that explains them.

        With `unseen`, only the traces that decimation's drafts were not fitted to.
        """
        data = self._data
        if data.measured:
            outputs = self._splits[self._kinds[0]].outputs_within(most_bits)
            outputs = min(outputs, data.signal.samples // 4) if most_bits == math.inf else outputs
            count = min(affordable_traces(data, max(outputs, 1), _WORK), _TRACES)
            return self._split.test_frames(count) if unseen else data.training_traces(count)
        model, seed = data.signal.before_rounding(), self._request.seed
        frames = Frames.simulate(model, data.adc, data.offset, _MODEL_FRAMES, seed, SEARCH_STREAM)
        return frames if self._by_echoes else replace(frames, echoes=None)

    def _out_of_reach(self) -> CheckError:
        return CheckError(
            f"no number of fixed words reaches {self._request.compression.error_db:g} dB; set a "
            "higher compression.error_db, or leave out the keys that rule out a coded design"
        )
