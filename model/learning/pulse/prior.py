"""Turns the pulse search's result into a `Signal`: its prior, noise, sign and shift."""

from dataclasses import replace

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.design.signal import Amplitudes, Edges, Prior, Signal
from sparserx.model.errors import InputError
from sparserx.model.learning.pulse.coding import EchoFit
from sparserx.model.learning.pulse.search import COARSE_LEVEL, Estimate, Search
from sparserx.model.levels import clipped_samples, noise_power, spread_out
from sparserx.model.progress import Progress

_LEARNING_SAMPLES = 40_000
"""More than this sharpens the pulse no further, so time does not grow with the capture."""
_COUNTING_SAMPLES = 200_000
_TASK = "Learning the pulse"


def describe(
    frames: FloatArray,
    given: FloatArray | None,
    progress: Progress,
    *,
    length: int | None,
    echoes: int | None,
    amplitudes: Amplitudes | None,
    edges: Edges,
) -> tuple[Signal, float]:
    """The signal behind the frames, and the share of them in dB that its echoes leave.

    The pulse, if not `given`, and the keywords that are None are estimated.
    """
    progress(_TASK, 0, 3)
    samples = frames.shape[1]
    frames = spread_out(frames[frames.any(axis=1)], max(_COUNTING_SAMPLES // samples, 100))
    valid = ~clipped_samples(frames)
    most = max(min(samples // 5, 96), 2 * (echoes or 2))
    whole = Search(frames, valid, length, most, learning=given is None)
    some = spread_out(np.arange(len(frames)), max(_LEARNING_SAMPLES // samples, 40))
    search = replace(whole, frames=frames[some], valid=valid[some])

    if given is None:
        coarse = search.coarse()
    else:
        coarse = search.fit(given / np.linalg.norm(given), COARSE_LEVEL, noise_power(frames) / 100)
    progress(_TASK, 1, 3)
    coarse, fine = search.refine(coarse)
    progress(_TASK, 2, 3)
    if fine is not None and _is_exact(fine, search):
        final = whole.fit(fine.pulse, 0, fine.noise)
        signal = _exact_signal(final, echoes, amplitudes, blind=given is None)
    else:
        final, signal = _measured_signal(whole, coarse, echoes, amplitudes)
    if given is None:
        placed = _placed(final, signal, length, edges == "inside")
        signal = signal.replace(pulse=placed)
    progress(_TASK, 3, 3)
    left = max(final.fit.misfit.sum() / (abs(frames) ** 2).sum(), 1e-30)
    return signal.replace(edges=edges), float(10 * np.log10(left))


def _is_exact(estimate: Estimate, search: Search) -> bool:
    """Whether lone echoes on the grid leave only white noise."""
    fit = estimate.fit
    # A pulse can be fitted to a few of noise's own peaks, which barely exceed their penalty.
    explained = (abs(search.frames * search.valid) ** 2).sum() - fit.misfit.sum()
    if not fit.counts.any() or explained < 2 * search.penalty(estimate.noise) * fit.counts.sum():
        return False
    left = np.quantile(fit.residual.var(axis=1), 0.75)
    if left > 1.6 * estimate.noise or np.quantile(fit.counts, 0.9) >= search.most:
        return False
    # An echo between grid points is fitted by two or three neighbours.
    places = np.sort(np.where(fit.used, fit.positions, np.nan), axis=1)
    paired = (np.diff(places, axis=1) <= 2).sum() / fit.counts.sum()
    span = np.ptp(np.quantile(fit.positions[fit.used], [0.02, 0.98])) + 1
    return bool(paired < min(2 * fit.counts.mean() / span, 0.3) + 0.12)


def _exact_signal(
    estimate: Estimate, echoes: int | None, kind: Amplitudes | None, *, blind: bool
) -> Signal:
    fit, (_, samples) = estimate.fit, estimate.fit.residual.shape
    echoes = echoes or _echo_count(fit)
    # A frame that took more echoes than expected may hold a poor fit's large, opposed pairs.
    plain = fit.counts <= max(echoes, np.median(fit.counts))
    amplitudes = _amplitudes(estimate, plain)
    pulse, prior = _oriented(estimate.pulse, amplitudes, echoes, kind, blind, 1e-3)
    power = fit.misfit[plain].sum() / (samples - fit.counts[plain]).sum()
    noise = max(power, (2 if np.iscomplexobj(pulse) else 1) / 12)
    return Signal(samples=samples, pulse=pulse, prior=prior, noise_rms=np.sqrt(noise))


def _measured_signal(
    search: Search, coarse: Estimate, echoes: int | None, kind: Amplitudes | None
) -> tuple[Estimate, Signal]:
    """Measured frames keep the coarse pulse, since a finer one would take in the scene."""
    noise = coarse.noise
    strong = search.fit(coarse.pulse, COARSE_LEVEL, noise)
    if not strong.fit.counts.any():
        strong = search.fit(coarse.pulse, 0.5, 0)
    echoes = echoes or _echo_count(strong.fit)
    final = replace(search, most=echoes).fit(coarse.pulse, 1e-3, noise)
    final = final if final.fit.counts.any() else strong
    amplitudes = _amplitudes(strong, strong.fit.counts > 0)
    # A bipolar echo changes sign with a shift of half a cycle, so only a unipolar one is positive.
    unipolar = abs(coarse.pulse.sum()) > 0.7 * abs(coarse.pulse).sum()
    pulse, prior = _oriented(
        coarse.pulse, amplitudes, echoes, kind, search.learning, 0.01 * unipolar
    )
    rms = np.sqrt(np.mean(abs(_amplitudes(final, final.fit.counts > 0)) ** 2))
    clutter = max(np.mean(abs(final.fit.residual) ** 2) - noise, 0.1 * noise)
    return final, Signal(
        samples=search.frames.shape[1],
        pulse=pulse,
        prior=prior.replace(rms=rms, law="gaussian"),
        noise_rms=np.sqrt(noise),
        clutter_rms=np.sqrt(clutter),
    )


def _echo_count(fit: EchoFit) -> int:
    return int(np.quantile(fit.counts[fit.counts > 0], 0.95, method="lower"))


def _in_view(estimate: Estimate) -> FloatArray:
    """(frames, echoes): the share of each echo's energy that lies within the gate."""
    gate = np.ones(estimate.fit.residual.shape[1])
    shares = np.correlate(gate, abs(estimate.pulse) ** 2, "full")
    return shares[estimate.fit.positions] * estimate.fit.used


def _amplitudes(estimate: Estimate, chosen: FloatArray) -> FloatArray:
    """Those of the chosen frames' echoes that show enough of themselves to be measured."""
    shares = _in_view(estimate)[chosen]
    return estimate.fit.amplitudes[chosen][shares >= 0.5 * shares.max()]


def _oriented(
    pulse: FloatArray,
    found: FloatArray,
    echoes: int,
    kind: Amplitudes | None,
    blind: bool,
    tolerance: float,
) -> tuple[FloatArray, Prior]:
    """The pulse with its sign fixed, and the prior. `tolerance` is for echoes of the wrong sign."""
    power = abs(found) ** 2
    negative = power[found.real < 0].sum() / power.sum()
    if np.iscomplexobj(found):
        kind, pulse = "complex", pulse.astype(complex)
    elif kind is None:
        kind = "positive" if min(negative, 1 - negative * blind) < tolerance else "signed"
    if blind and kind == "positive":
        pulse = pulse if negative < 0.5 else -pulse
    elif blind:
        peak = pulse[abs(pulse).argmax()]
        pulse = pulse * abs(peak) / peak
    elif kind == "positive" and negative > 0.5:
        raise InputError(
            'signal.amplitudes is "positive", but the echoes are the given pulse upside down; '
            'negate the pulse or use "signed"'
        )
    # The fourth moment over the squared second is 1.8 for a uniform law and 3 for a Gaussian.
    flat = kind != "complex" and np.mean(power**2) < 2.3 * power.mean() ** 2
    prior = Prior(amplitudes=kind, echoes=echoes, rms=np.sqrt(power.mean()))
    return pulse, prior.replace(law="uniform" if flat else "gaussian")


def _placed(estimate: Estimate, signal: Signal, length: int | None, inside: bool) -> FloatArray:
    """The pulse in a window of `length`: centred, or as near as keeps the echoes inside."""
    pulse, fit = signal.require_pulse(), estimate.fit
    length = length or len(pulse)
    power = abs(pulse) ** 2
    # The window starts this many samples before the pulse, and may cut a faint end off it.
    before = np.arange(1 - len(pulse), length)
    energy = (abs(fit.amplitudes) ** 2 * _in_view(estimate))[fit.used]
    lost = energy.sum() * (1 - np.convolve(power, np.ones(length))[::-1])
    if inside:
        starts, last = fit.positions[fit.used] - (len(pulse) - 1), signal.samples - length
        lost += [energy[(starts < n) | (starts > last + n)].sum() for n in before]
        if lost.min() > 0.02 * energy.sum():
            raise InputError(
                f'signal.edges is "inside", but echoes with {lost.min() / energy.sum():.0%} of the '
                'energy reach past the ends of the frame; use "cut" or a shorter pulse_length'
            )
    distance = abs(before + np.arange(len(pulse)) @ power - (length - 1) / 2)
    distance[lost > lost.min() + 30 * signal.noise_rms**2 + 1e-14 * energy.sum()] = np.inf
    placed = np.pad(pulse, length)[length - before[distance.argmin()] :][:length]
    return placed / np.linalg.norm(placed)
