"""Blind pulse learning over many seeds, and the timing of echoes between grid points."""

from dataclasses import replace

import numpy as np

from benchmarks.instruments import echo_train, lidar_pulse, ricker, tone_burst
from benchmarks.kept import kept
from benchmarks.page import publish, table
from sparserx.model import link
from sparserx.model.arrays import join_parts
from sparserx.model.cases import CASES, digitise
from sparserx.model.dataset import to_codes
from sparserx.model.design import Adc
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.echoes.finder import EchoFinder
from sparserx.model.learning.designer import build_design
from sparserx.model.learning.pulse import SignalOptions, learn_signal
from sparserx.model.recovery.host import HostDecoder

SEEDS = range(500, 504)
_k = np.arange(-49, 50)


def _with_pulse(case, pulse):
    return replace(CASES[case], pulse=pulse / np.linalg.norm(pulse))


VARIANTS = {
    **CASES,
    **{f"{name}, 20 dB": replace(case, snr_db=20) for name, case in CASES.items()},
    "Ricker": _with_pulse("ultrasound", ricker(3)(_k)),
    "ring-down": _with_pulse("ultrasound", (_k > 0) * np.sin(0.9 * _k) * np.exp(-_k / 8)),
    "Barker 13": _with_pulse(
        "ultrasound", np.repeat([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1], 2)
    ),
    "fast rise, slow fall": _with_pulse("smooth", (_k > 0) * _k * np.exp(-_k / 4)),
}
OFF_GRID = {
    "smooth": (lambda t: np.exp(-(t**2) / 8), 0.3),
    "ultrasound": (tone_burst(2.5, 5), -1),
    "lidar": (lidar_pulse, 0.3),
}
"""Each pulse, and the least of its amplitudes, which go up to 1."""


def pulse_error(learned, truth):
    """The error in dB after the best shift and scale, and that shift in samples."""
    likeness = abs(np.correlate(learned, truth, "full"))
    shift = int(likeness.argmax()) - len(truth) + 1
    return 10 * np.log10(max(1 - likeness.max() ** 2, 1e-15)), shift


def training_frames(case, seed, count=100):
    """Offset-free codes, and the echoes in them."""
    codes, echoes = digitise(case.signal(), count, case.adc_bits, np.random.default_rng(seed))
    return join_parts(codes), echoes


def off_grid_frames(name, count, rng, noise=10):
    """Four echoes a frame, at least 10 samples apart, at about 40 dB; their times and heights."""
    shape, least = OFF_GRID[name]
    times = 30 + 35 * np.arange(4) + rng.uniform(0, 25, (count, 4))
    heights = 3000 * rng.uniform(0.3, 1, times.shape) * rng.choice([np.sign(least), 1], times.shape)
    frames = echo_train(shape, times, heights, 198) + noise * rng.standard_normal((count, 198))
    return np.rint(frames), times, heights


def host_design(learned, frames, outputs=47):
    return build_design(
        "bench",
        learned.signal,
        Adc(bits=16),
        offset=np.zeros(1, np.int64),
        frames=frames,
        measured=learned.measured,
        compression=CompressionOptions(outputs=outputs),
        core=None,
    )


def timing(design, frames, times):
    """The share of frames with exactly their own echoes, and those echoes' errors in samples."""
    words, _ = link.send(design, to_codes(frames, design.offset))
    result = HostDecoder(design.problem).solve(join_parts(words))
    found = EchoFinder(design.signal).in_echoes(result.echoes, ~result.converged)
    right = np.bincount(found.frames, minlength=len(frames)) == times.shape[1]
    return right.mean(), found.times[right[found.frames]] - times[right].ravel()


@kept
def _learning_row(name):
    case = VARIANTS[name]
    told = SignalOptions(pulse_length=len(case.pulse), edges="inside")
    errors, shifts, priors = [], 0, 0
    for seed in SEEDS:
        frames, echoes = training_frames(case, seed)
        signals = [
            learn_signal(frames, told).signal,
            learn_signal(frames[:80], SignalOptions()).signal,
        ]
        errors.append([pulse_error(signal.pulse, case.pulse)[0] for signal in signals])
        used = np.flatnonzero(echoes.any(axis=0)) - pulse_error(signals[0].pulse, case.pulse)[1]
        shifts += used[0] >= 0 and used[-1] < case.positions
        wanted = case.echoes, case.amplitudes, 0
        priors += all(
            (s.prior.echoes, s.prior.amplitudes, s.clutter_rms) == wanted for s in signals
        )
    worst = np.max(errors, axis=0)
    return {
        "Signal": name,
        "Worst pulse error, dB": f"{worst[0]:.0f}",
        "With no keys, dB": f"{worst[1]:.0f}",
        "Shift right": f"{shifts} of {len(SEEDS)}",
        "Count and sign right": f"{priors} of {len(SEEDS)}",
    }


@kept
def _timing_row(name):
    rng = np.random.default_rng(SEEDS[0])
    training, _, _ = off_grid_frames(name, 100, rng)
    design = host_design(learn_signal(training, SignalOptions()), training)
    frames, times, _ = off_grid_frames(name, 500, rng)
    share, errors = timing(design, frames, times)
    return {
        "Pulse": name,
        "Frames with exactly their 4 echoes": f"{share:.1%}",
        "Mean delay, samples": f"{errors.mean():+.2f}",
        "Spread, samples rms": f"{errors.std():.3f}",
    }


def main():
    learning = table([_learning_row(name) for name in VARIANTS])
    publish(
        "pulse",
        f"""## Blind pulse learning

`python -m benchmarks.pulse`. Each signal is learned on {len(SEEDS)} seeds, twice: from 100 frames
with `pulse_length` and `edges = "inside"` given, and from 80 with no `[signal]` keys, as a capture
of 100 would be. The shift is right if it keeps every training echo in range.

{learning}

Echoes between grid points: four a frame of 198 samples, 10 or more apart, with noise 46 dB below
a typical peak. The pulse is learned blindly from such frames, and 500 others go through 47 outputs
and the host decoder. The mean delay is the pulse's asymmetry, and cancels between echoes.

{table([_timing_row(name) for name in OFF_GRID])}""",
    )


if __name__ == "__main__":
    main()
