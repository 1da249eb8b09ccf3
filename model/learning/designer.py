"""From a signal to a Design: learning, then quantising.

The two steps are separate so that word lengths can change without training again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparserx.model import link
from sparserx.model.arrays import FloatArray, IntArray
from sparserx.model.dataset import Dataset, Frames, to_codes
from sparserx.model.design import Adc, Design, Filter, Kind, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.design.core import CoreOptions
from sparserx.model.design.schedule import Schedule
from sparserx.model.errors import CheckError, InputError
from sparserx.model.goal import Goal, smallest
from sparserx.model.link.front_end import quantise_front_end
from sparserx.model.progress import Progress, silent
from sparserx.model.scores import SUCCESS_DB, SUCCESS_SHARE

__all__ = [
    "Learned",
    "Request",
    "build_design",
    "design_sparse",
    "fewest_outputs",
    "learn_design",
    "quantise",
    "quantise_design",
]

_LEAST_KEPT = 0.5
_PEAK_FRAMES = 100
"""The peak of fewer frames than this says too little about unseen ones."""
_SEARCH_FRAMES, _SEARCH_TRACES = 4000, 300
SEARCH_STREAM = 1
"""Keeps the search's frames apart from those that test its result."""
# A search keeps whichever design just passes, so it needs margins to pass on other frames too.
_SEARCH_SHARE = 1 - (1 - SUCCESS_SHARE) / 3
SEARCH_MARGIN_DB = 0.3


@dataclass(frozen=True)
class Request:
    """What is asked of a design. With a `Dataset`, it is all that a designer takes."""

    name: str
    compression: CompressionOptions
    core: CoreOptions | None = None
    """Without these the design has no core."""
    seed: int = 0
    progress: Progress = silent
    needs_core: bool = False
    """Whether the user asked for something that only a design with a core has."""
    effort: float = 1
    """Scales a coded design's training. At 0, none is trained just for the verdict."""
    may_band: bool = True
    """Whether the banded core of a coded design would do."""

    @property
    def kinds(self) -> list[Kind]:
        """Those that the keys allow for an error or a bit budget."""
        options = self.compression
        if options.method != "auto":
            return [options.method]
        if self.core and self.core.form == "banded":
            return ["coded"]
        cored = self.needs_core or options.decoder == "core"
        fixed: list[Kind] = ["sparse"] if cored else ["sparse", "decimation"]
        return fixed if options.fixed_word_keys or not self.may_band else [*fixed, "coded"]

    @property
    def is_open(self) -> bool:
        """Whether the designer chooses the size.

        With no target it does so only if a code is allowed. Fixed words keep their default count.
        """
        return self.compression.has_target or "coded" in self.kinds

    def changed(self, **keys: object) -> Self:
        """The same request with some `[compression]` keys changed, such as `outputs`."""
        return replace(self, compression=self.compression.replace(**keys))


@dataclass(frozen=True)
class Learned:
    """What training gives, in floating point."""

    filter: Filter | None
    """Absent for a matrix."""
    schedule: Schedule | None
    """Absent when no core is wanted."""

    @classmethod
    def of(cls, design: Design) -> Self:
        """The float originals that a design keeps."""
        return cls(
            design.front_end.filter if design.front_end else None,
            design.core.schedule if design.core else None,
        )


def design_sparse(data: Dataset, request: Request) -> Design:
    """Learn and quantise a `sparse` or `matrix` design. The same arguments give the same design."""
    if data.signal.matrix is None and request.compression.outputs == "auto":
        return _smallest_sparse(data, request)
    learned = learn_design(
        data.signal,
        frames=data.frames,
        measured=data.measured,
        compression=request.compression,
        core=request.core,
        seed=request.seed,
        progress=request.progress,
    )
    return quantise(data, request, learned)


def with_core(data: Dataset, request: Request, design: Design) -> Design:
    """The design with the core that the request asks for. Its words stay as they are."""
    if request.core is None or (design.codec and design.codec.coder.most_bytes):
        return design
    if design.codec:
        from sparserx.model.learning.banded import with_banded_core

        seed, effort, progress = request.seed, request.effort, request.progress
        return with_banded_core(design, data, request.core, seed, effort, progress)
    from sparserx.model.learning.schedule import train_schedule

    front_end = design.require_front_end()
    _, schedule = train_schedule(
        data.signal,
        front_end.filter,
        tap_bits=front_end.tap_bits,
        output_bits=front_end.output_bits,
        options=request.core,
        traces=data.signal.echoes_only(data.frames) if data.measured else None,
        train_taps=False,
        seed=request.seed,
        progress=request.progress,
    )
    return _quantise_core(design, schedule, _scaling_frames(data), request.core)


def _smallest_sparse(data: Dataset, request: Request) -> Design:
    """Judged on the waveforms of measured traces, and otherwise on simulated echoes."""
    options, signal = request.compression, data.signal
    options.check(signal.samples)
    if not data.measured:
        truth = signal.before_rounding()
        frames = Frames.simulate(
            truth, data.adc, data.offset, _SEARCH_FRAMES, request.seed, SEARCH_STREAM
        )
    elif options.error_db is not None:
        frames = data.training_traces(_SEARCH_TRACES)
    else:
        raise InputError(
            'on measured traces, outputs = "auto" needs the waveform error to reach; '
            "set compression.error_db, such as -12"
        )
    goal = Goal(frames, share=_SEARCH_SHARE)
    if options.error_db is not None:
        goal = Goal(frames, pooled_db=options.error_db - SEARCH_MARGIN_DB)
    first = 4 * signal.prior.echoes
    if options.decoder == "core" and request.core is not None:
        return fewest_outputs(design_sparse, data, request, replace(goal, decoder="core"), first)
    if options.decoder == "auto":
        # The taps that pass must stay as they are when the core's schedule is trained.
        request = request.changed(decoder="host")
    best = fewest_outputs(design_sparse, data, replace(request, core=None), goal, first)
    return design_sparse(data, request.changed(outputs=best.outputs)) if request.core else best


def fewest_outputs(
    designer: Callable[[Dataset, Request], Design],
    data: Dataset,
    request: Request,
    goal: Goal,
    first: int,
    slack: float = 1 / 40,
) -> Design:
    """The designer's smallest design that meets the goal; `smallest` explains the last two."""
    most = request.compression.outputs_for(data.signal.samples)
    found = smallest(
        lambda outputs: designer(data, request.changed(outputs=outputs)),
        goal,
        range(1, most + 1),
        first=min(first, most),
        slack=slack,
        progress=request.progress,
    )
    if not found.met:
        asked = f"{SUCCESS_DB:g} dB on {SUCCESS_SHARE:.1%} of frames"
        if request.compression.error_db is not None:
            asked = f"{request.compression.error_db:g} dB"
        raise CheckError(
            f"no number of outputs reaches {asked}: {most} give {found.score.pooled_db:.1f} dB; "
            "set a higher compression.error_db, or use longer words"
        )
    return found.design


def quantise(data: Dataset, request: Request, learned: Learned) -> Design:
    """Turn what was learned into integers of the request's word lengths. It never trains."""
    frames, options, front_end = _scaling_frames(data), request.compression, None
    if learned.filter is not None:
        front_end = quantise_front_end(
            _without_baseline(learned.filter, data.signal, frames),
            frames,
            offset=data.offset,
            input_bits=data.adc.bits,
            tap_bits=options.tap_bits,
            output_bits=options.output_bits,
        )
    design = Design(
        name=request.name, adc=data.adc, signal=data.signal, front_end=front_end, core=None
    )
    if request.core is None or learned.schedule is None:
        return design
    return _quantise_core(design, learned.schedule, frames, request.core)


def _without_baseline(original: Filter, signal: Signal, frames: FloatArray) -> Filter:
    """Where baselines vary: the nearest filter whose words are blind to a constant, but for one.

    The first word carries the baseline to the host, in no more of its range than echoes take.
    """
    if not (signal.background and signal.background.baseline_rms):
        return original
    uses = np.array([np.bincount(row, minlength=len(original.taps)) for row in original.tap_index])
    peak = abs(signal.echoes_only(frames) @ original.matrix.T).max()
    wanted = np.zeros(original.outputs)
    most = np.linalg.norm(original.matrix[0]) * signal.samples**0.5
    wanted[0] = min(peak / abs(frames.mean(axis=1)).max(), most)
    taps = original.taps + np.linalg.lstsq(uses, wanted - uses @ original.taps, 1e-9)[0]
    # Some short periods cannot be blind and still hear the pulse. The host looks past any rest.
    kept = abs(np.vdot(taps, original.taps)) / np.vdot(original.taps, original.taps).real
    return original.replace(taps=taps) if kept > _LEAST_KEPT else original


def _scaling_frames(data: Dataset) -> FloatArray:
    """The frames whose peaks scale the words."""
    if len(data.frames) >= _PEAK_FRAMES:
        return data.frames
    more, _ = data.signal.draw(_PEAK_FRAMES - len(data.frames), np.random.default_rng(0))
    return np.concatenate([data.frames, more])


def _quantise_core(
    design: Design, schedule: Schedule, frames: FloatArray, options: CoreOptions
) -> Design:
    from sparserx.model.learning.schedule.quantise import quantise_core

    words, _ = link.send(design, to_codes(frames, design.offset))
    core = quantise_core(
        design.problem, schedule, words, input_bits=design.output_bits, options=options
    )
    return design.replace(core=core)


def learn_design(
    signal: Signal,
    *,
    frames: FloatArray,
    measured: bool = False,
    compression: CompressionOptions,
    core: CoreOptions | None,
    seed: int = 0,
    progress: Progress = silent,
) -> Learned:
    """Choose the filter, then train the core's schedule with it. This is the slow step."""
    start = _first_filter(signal, compression, core or CoreOptions(), seed, progress)
    if core is None:
        return Learned(start, None)
    from sparserx.model.learning.schedule import train_schedule

    train_taps = (
        start is not None
        and compression.learner == "sparserx"
        and compression.favours_core(start.outputs, signal.prior.echoes)
    )
    tuned, schedule = train_schedule(
        signal,
        start,
        tap_bits=compression.tap_bits,
        output_bits=compression.output_bits,
        options=core,
        traces=signal.echoes_only(frames) if measured else None,
        train_taps=train_taps,
        seed=seed,
        progress=progress,
    )
    return Learned(tuned, schedule)


def _first_filter(
    signal: Signal, options: CompressionOptions, core: CoreOptions, seed: int, progress: Progress
) -> Filter | None:
    if signal.pulse is None:
        return None
    options.check(signal.samples)
    if options.learner == "ls-mbd":
        from sparserx.model.lsmbd.compression import learn_filter

        return learn_filter(
            signal,
            options.outputs_for(signal.samples),
            stride=1 if options.stride == "auto" else options.stride,
            epochs=options.epochs,
            seed=seed,
            progress=progress,
        )
    from sparserx.model.learning.filter import choose_filter

    if core.form == "toeplitz" and options.period == "auto":
        outputs = options.outputs_for(signal.samples)
        stride = -(-signal.positions // outputs) if options.stride == "auto" else options.stride
        options = options.replace(stride=stride, period=stride * outputs)
    toeplitz = signal.edges == "inside" and core.wants_toeplitz(signal.positions, signal.parts)
    return choose_filter(signal, options, seed=seed, toeplitz=toeplitz, progress=progress)


def quantise_design(
    name: str,
    signal: Signal,
    adc: Adc,
    learned: Learned,
    *,
    offset: IntArray,
    frames: FloatArray,
    compression: CompressionOptions,
    core: CoreOptions | None,
) -> Design:
    """`quantise`, from separate arguments. `Dataset` and `Request` explain them."""
    return quantise(Dataset(signal, adc, offset, frames), Request(name, compression, core), learned)


def build_design(
    name: str,
    signal: Signal,
    adc: Adc,
    *,
    offset: IntArray,
    frames: FloatArray,
    measured: bool = False,
    compression: CompressionOptions,
    core: CoreOptions | None,
    seed: int = 0,
    progress: Progress = silent,
) -> Design:
    """`design_sparse`, from separate arguments. `Dataset` and `Request` explain them."""
    data = Dataset(signal, adc, offset, frames, measured)
    return design_sparse(data, Request(name, compression, core, seed, progress))
