"""Learns a `Signal` from full-rate frames: the pulse, how its echoes fall, noise and clutter."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field

from sparserx.model.arrays import FloatArray
from sparserx.model.design.base import Record
from sparserx.model.design.signal import Amplitudes, Edges, Signal
from sparserx.model.errors import InputError
from sparserx.model.learning.pulse.background import echo_frames, find_background, notes
from sparserx.model.levels import spread_out
from sparserx.model.progress import Progress, silent

__all__ = ["LearnedSignal", "SignalOptions", "learn_signal"]

LONGEST_PULSE = 2048
MOST_ECHOES = 512
_SURVEYED_SAMPLES = 1_000_000


class SignalOptions(Record):
    """The spec's `[signal]` section. What is left out is estimated."""

    pulse: Path | None = None
    """A file that holds the pulse, at the capture's sample rate."""
    pulse_length: int | None = Field(default=None, ge=1, le=LONGEST_PULSE)
    echoes: int | None = Field(default=None, ge=1, le=MOST_ECHOES)
    """The most echoes expected in a frame."""
    amplitudes: Amplitudes | None = None
    edges: Edges = "cut"


@dataclass(frozen=True)
class LearnedSignal:
    signal: Signal
    fit_db: float
    """What is left of the frames after `signal.prior.echoes` echoes each."""
    estimates: dict[str, str]
    """What was inferred, for the user to check."""

    @property
    def measured(self) -> bool:
        """Whether a few echoes on the sample grid leave more than the noise."""
        return self.signal.measured


def learn_signal(
    frames: FloatArray,
    options: SignalOptions,
    *,
    pulse: FloatArray | None = None,
    progress: Progress = silent,
) -> LearnedSignal:
    """Learn from (frames, samples) offset-free codes, blindly unless `pulse` is given.

    A learned pulse has unit norm, and its largest sample is real and positive, except that
    positive amplitudes fix its sign. Its energy is centred in `pulse_length`, as nearly as
    `edges = "inside"` allows with every training echo kept in range. A given pulse is only scaled.
    Each frame's own baseline, any padding and a transmit bang are left out first.

        learned = learn_signal(frames, SignalOptions(pulse_length=99))
        pulse, echoes = learned.signal.pulse, learned.signal.prior.echoes
    """
    # Every spec imports `SignalOptions`, and only learning should wait for numba.
    from sparserx.model.learning.pulse.prior import describe
    from sparserx.model.learning.pulse.profile import measure_profile

    frames = np.asarray(frames, complex if np.iscomplexobj(frames) else float)
    _check(frames, options, pulse)
    frames = spread_out(frames, max(_SURVEYED_SAMPLES // frames.shape[1], 200))
    background = find_background(frames)
    length = len(pulse) if pulse is not None else options.pulse_length
    echoes = echo_frames(frames, background, length or 1)
    signal, fit_db = describe(
        echoes,
        pulse,
        progress,
        length=options.pulse_length,
        echoes=options.echoes,
        amplitudes=options.amplitudes,
        edges=options.edges if echoes.shape == frames.shape else "cut",
    )
    signal = signal.replace(samples=frames.shape[1], edges=options.edges, background=background)
    if signal.measured:
        signal = signal.replace(profile=measure_profile(signal, frames))
    return LearnedSignal(signal, fit_db, _estimates(signal, fit_db, options, pulse is None))


def _check(frames: FloatArray, options: SignalOptions, pulse: FloatArray | None) -> None:
    is_complex, samples = np.iscomplexobj(frames), frames.shape[1]
    if not frames.any():
        raise InputError("the frames hold nothing but their baseline; check the variable and gate")
    if options.amplitudes and (options.amplitudes == "complex") != is_complex:
        kind = "complex (I/Q)" if is_complex else "real"
        raise InputError(
            f'signal.amplitudes is "{options.amplitudes}", but the samples are {kind}; leave it out'
        )
    length = options.pulse_length
    if pulse is not None:
        if length not in (None, len(pulse)):
            raise InputError(
                f"signal.pulse_length is {length}, but the given pulse has {len(pulse)} samples; "
                "leave it out"
            )
        if np.iscomplexobj(pulse) and not is_complex:
            raise InputError("the pulse is complex but the samples are real; give a real pulse")
        if not pulse.any():
            raise InputError("the given pulse is all zero")
        length = len(pulse)
    if length and length > samples:
        raise InputError(
            f"a pulse of {length} samples does not fit a frame of {samples}; "
            "shorten the pulse or widen the gate"
        )


def _estimates(
    signal: Signal, fit_db: float, options: SignalOptions, blind: bool
) -> dict[str, str]:
    prior, length = signal.prior, len(signal.require_pulse())
    found = {"pulse": f"{length} samples, {'learned blindly' if blind else 'as given'}"}
    if options.echoes is None:
        found["echoes"] = f"up to {prior.echoes} in a frame"
    if options.amplitudes is None:
        found["amplitudes"] = prior.amplitudes
    found["echo size"] = f"{prior.rms:,.5g} codes rms"
    found["noise"] = f"{signal.noise_rms:,.4g} codes rms"
    rest = f"clutter of {signal.clutter_rms:,.4g} codes rms" if signal.clutter_rms else "only noise"
    found["fit"] = f"{prior.echoes} echoes a frame leave {fit_db:.1f} dB: {rest}"
    return found | (notes(signal.background) if signal.background else {})
