"""From a signal to a Design: learning, then quantising.

The two steps are separate so that word lengths can change without training again.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from sparserx.model.arrays import FloatArray, IntArray, split_parts
from sparserx.model.design import Adc, Design, Filter, Signal
from sparserx.model.design.arithmetic import saturate
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.link.front_end import quantise_front_end, run_front_end
from sparserx.model.progress import Progress, silent

if TYPE_CHECKING:
    from sparserx.model.design.core import CoreOptions
    from sparserx.model.design.schedule import Schedule

__all__ = ["Learned", "build_design", "learn_design", "quantise_design"]

_PEAK_FRAMES = 100
"""The peak of fewer frames than this says too little about unseen ones."""


@dataclass(frozen=True)
class Learned:
    """What training gives, in floating point."""

    filter: Filter | None
    """Absent for a matrix."""
    schedule: "Schedule | None"
    """Absent when no core is wanted."""

    @classmethod
    def of(cls, design: Design) -> Self:
        """The float originals that a design keeps."""
        return cls(
            design.front_end.filter if design.front_end else None,
            design.core.schedule if design.core else None,
        )


def build_design(
    name: str,
    signal: Signal,
    adc: Adc,
    *,
    offset: IntArray,
    frames: FloatArray,
    measured: bool = False,
    compression: CompressionOptions,
    core: "CoreOptions | None",
    seed: int = 0,
    progress: Progress = silent,
) -> Design:
    """Learn and quantise. The same arguments give the same design.

    `frames` are offset-free training frames, in ADC codes, and `measured` says that the signal
    does not explain them down to the noise. With `core=None` the design has no core.
    """
    from sparserx.model.learning.designer_outputs import fewest_outputs

    def build(compression: CompressionOptions, core: "CoreOptions | None") -> Design:
        learned = learn_design(
            signal,
            frames=frames,
            measured=measured,
            compression=compression,
            core=core,
            seed=seed,
            progress=progress,
        )
        return quantise_design(
            name,
            signal,
            adc,
            learned,
            offset=offset,
            frames=frames,
            compression=compression,
            core=core,
        )

    if signal.pulse is None or compression.outputs != "auto":
        return build(compression, core)
    compression.check(signal.samples)
    traces = frames if measured else None
    return fewest_outputs(build, signal, traces, compression, core, seed=seed, progress=progress)


def learn_design(
    signal: Signal,
    *,
    frames: FloatArray,
    measured: bool = False,
    compression: CompressionOptions,
    core: "CoreOptions | None",
    seed: int = 0,
    progress: Progress = silent,
) -> Learned:
    """Choose the filter, then train the core's schedule with it. This is the slow step."""
    start = _first_filter(signal, compression, seed, progress)
    if core is None:
        return Learned(start, None)
    from sparserx.model.learning.schedule.training import train_schedule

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
        traces=frames if measured else None,
        train_taps=train_taps,
        seed=seed,
        progress=progress,
    )
    return Learned(tuned, schedule)


def quantise_design(
    name: str,
    signal: Signal,
    adc: Adc,
    learned: Learned,
    *,
    offset: IntArray,
    frames: FloatArray,
    compression: CompressionOptions,
    core: "CoreOptions | None",
) -> Design:
    """Turn what was learned into integers of the options' word lengths. It never trains."""
    if len(frames) < _PEAK_FRAMES:
        more, _ = signal.draw(_PEAK_FRAMES - len(frames), np.random.default_rng(0))
        frames = np.concatenate([frames, more])
    samples = split_parts(frames.astype(complex if signal.parts == 2 else float))
    words = saturate(np.rint(samples + offset).astype(np.int64), adc.bits)
    front_end = None
    if learned.filter is not None:
        front_end = quantise_front_end(
            learned.filter,
            frames,
            offset=offset,
            input_bits=adc.bits,
            tap_bits=compression.tap_bits,
            output_bits=compression.output_bits,
        )
        words, _ = run_front_end(front_end, words)
    design = Design(name=name, adc=adc, signal=signal, front_end=front_end, core=None)
    if core is None or learned.schedule is None:
        return design
    from sparserx.model.learning.schedule.quantise import quantise_core

    return design.replace(
        core=quantise_core(
            design.problem, learned.schedule, words, input_bits=design.output_bits, options=core
        )
    )


def _first_filter(
    signal: Signal, options: CompressionOptions, seed: int, progress: Progress
) -> Filter | None:
    if signal.pulse is None:
        return None
    options.check(signal.samples)
    if options.learner == "ls-mbd":
        from sparserx.model.lsmbd.learner import learn_filter

        return learn_filter(
            signal,
            options.outputs_for(signal.samples),
            stride=1 if options.stride == "auto" else options.stride,
            epochs=options.epochs,
            seed=seed,
            progress=progress,
        )
    from sparserx.model.learning.filter import choose_filter

    return choose_filter(signal, options, seed=seed, progress=progress)
