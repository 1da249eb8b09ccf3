"""Echo lists: weak echoes beside strong ones, false alarms, misfit flags, and speed.

`python -m benchmarks.echoes FOLDER` keeps its designs there, and uses any that it finds.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, hilbert

import sparserx
from benchmarks import public
from benchmarks.instruments import lidar_pulse, tone_burst
from benchmarks.page import publish, table
from sparserx.flow.steps.design import gather, request_of
from sparserx.model.arrays import join_parts
from sparserx.model.echoes.finder import EchoFinder
from sparserx.model.echoes.scores import EchoScores
from sparserx.model.learning.calibration import calibrated
from sparserx.model.learning.coded import design_coded
from sparserx.model.learning.decimation import design_decimation
from sparserx.model.learning.designer import design_sparse
from sparserx.model.learning.pulse import SignalOptions, learn_signal
from sparserx.model.status import Status

EFFORT = 0.15
NOISE = 3
PULSES = {
    "tone burst": tone_burst(3, 5.2),
    "lidar": lidar_pulse,
    "I/Q": lambda t: np.exp(-((t / 2.5) ** 2) + 0.2j * t),
    "ringing": lambda t: np.exp(-abs(t) / np.where(t < 0, 1, 5)) * np.sin(t),
}
BASELINES = {"tone burst": 0, "lidar": 300, "I/Q": 300, "ringing": 0}
"""The rms of the frames' own baselines, for each pulse."""


def quick_design(folder, train, test, kind="coded", effort=EFFORT):
    """The design of one kind, with no verdict and no core. Fixed words are a quarter of a frame."""
    if (path := folder / f"{kind}.json").exists():
        return sparserx.Design.load(path)
    spec = sparserx.load_spec(public.write_spec(folder, train, test))
    data, request = gather(spec), replace(request_of(spec), core=None)
    if kind == "coded":
        design = design_coded(data, request, effort=effort)
    else:
        designer = design_sparse if kind == "sparse" else design_decimation
        design = designer(data, request.changed(outputs=train.shape[1] // 4))
    calibrated(design, data).save(path)
    return sparserx.Design.load(path)


def leaky(pulse, count, rng, baselines=0, samples=200, target=20, rise=1):
    """A target at `target` times the noise behind a leakage at 2,000 times, and its times.

    The noise ends `rise` times as high as it starts.
    """
    time, times = np.arange(samples), rng.uniform(75, samples - 15, count)
    shape = PULSES[pulse]
    peak = abs(shape(np.linspace(-9, 9, 999))).max()
    frames = NOISE / peak * (2000 * shape(time - 25.3) + target * shape(time - times[:, None]))
    frames = frames + baselines * rng.standard_normal((count, 1))
    level = NOISE * np.linspace(1, rise, samples)
    if np.iscomplexobj(frames):
        noise = rng.standard_normal((count, 2 * samples)).view(complex) / 2**0.5
        return np.round(frames + level * noise), times
    return np.rint(frames + level * rng.standard_normal(frames.shape)).astype(np.int16), times


def through(design, traces):
    return sparserx.recover(design, sparserx.compress(design, traces))


def near(found, frames, times, reach):
    """For each frame and time, whether an echo is listed within `reach` of it."""
    pairs = zip(frames, times, strict=True)
    return np.array([(abs(found.times[found.frames == n] - t) <= reach).any() for n, t in pairs])


def tank_figures(design, test):
    """Targets above 600 codes in samples 20 to 70. Some peak before 20, and are timed there."""
    found, size = through(design, test).listed(), abs(test)
    frames = np.flatnonzero(size[:, 20:70].max(axis=1) > 600)
    times = 20 + size[frames, 20:70].argmax(axis=1)
    peaks = times.copy()
    for _ in range(4):
        peaks -= (peaks <= 20) & (peaks > 17) & (size[frames, peaks - 1] > size[frames, peaks])
    return near(found, frames, times, 2).mean(), near(found, frames, peaks, 2).mean(), len(frames)


def copper_figures(design, pulse_echo, first):
    """Peaks of the envelope from sample `first` on, 30 times the noise and half that clear."""
    found, least = through(design, pulse_echo).listed(), 30 * design.signal.noise_rms
    envelopes = gaussian_filter1d(abs(hilbert(pulse_echo * 1.0)), 2)
    peaks = (find_peaks(row, least, prominence=least / 2, distance=25)[0] for row in envelopes)
    frames, times = np.transpose([(n, t) for n, row in enumerate(peaks) for t in row if t >= first])
    return near(found, frames, times, 7).mean(), len(frames)


def _capture_rows(folder):
    train, test = public.load("tank")
    design = quick_design(folder / "tank", train, test)
    literal, own, count = tank_figures(design, np.r_[train, test])
    # The last two of the 25 runs are the last 456 frames, and the 44 before them are for testing.
    empty = through(design, np.r_[test[-44:], train[-456:]]).listed()
    yield f"tank: {count} targets, within 2 samples of their own peak", f"{own:.1%}"
    yield "tank: within 2 of the highest sample from 20 on", f"{literal:.1%}"
    yield "tank: the same as the first, held-out runs", f"{tank_figures(design, test)[1]:.1%}"
    yield "tank: false echoes a frame", f"{(empty.times > 25).sum() / 500:.3f}"
    train, test = public.load("copper")
    design = quick_design(folder / "copper", train, test)
    for first in (380, 300):
        share, count = copper_figures(design, np.r_[train[::17], test[::17]], first)
        yield f"copper: {count} peaks from sample {first} on, within 7", f"{share:.1%}"
    train, test = public.load("spad")
    found = through(quick_design(folder / "spad", train, test), test).listed()
    ambient = np.median(test[:, :54], axis=1)
    frames = np.flatnonzero(test.max(axis=1) - ambient > 5 * np.sqrt(ambient))
    share = near(found, frames, test[frames].argmax(axis=1), 1.5).mean()
    yield f"spad: {len(frames)} held-out main peaks", f"{share:.1%}"
    yield "spad: negative counts", int((found.amplitudes < 0).sum())


def _leakage_row(folder, pulse, baselines):
    rng = np.random.default_rng([31, baselines])
    (train, _), (test, times) = (leaky(pulse, n, rng, baselines) for n in (400, 1000))
    design = quick_design(folder / f"{pulse[:1]}-{baselines}", train, test[:50])
    recovered = through(design, test)
    found, offset = recovered.listed(), join_parts(design.offset)
    rebuilt = recovered.decoded.rebuilt
    levels = rebuilt - design.signal.echoes_only(rebuilt)
    deleted = np.where(abs(np.arange(200) - times[:, None]) < 20, levels, rebuilt)
    scores = [EchoScores.of(design.signal, test - offset, rows) for rows in (rebuilt, deleted)]
    # The peak of a lopsided pulse lies a little after its start.
    delay = np.median(found.times[found.times < 40]) - 25.3
    return {
        "Pulse": pulse,
        "Own baselines": "yes" if baselines else "no",
        "Targets listed": f"{near(found, range(1000), times + delay, 2).mean():.1%}",
        "Other echoes a frame": f"{max(len(found.times) / 1000 - 2, 0):.3f}",
        "Flagged": f"{np.mean(recovered.flags > 0):.1%}",
        "Scored as missed": f"{scores[0].missed:.1%}",
        "With the target deleted": f"{scores[1].missed:.1%}",
    }


def false_alarms(signal, noise, threshold=5):
    """Echoes that are listed for each sample of (frames, samples) noise."""
    return len(EchoFinder(signal, threshold, full_rate=True).in_traces(noise).times) / noise.size


def _alarm_row(folder, pulse):
    design = quick_design(folder / f"{pulse[:1]}-{BASELINES[pulse]}", None, None)
    signal, rng = design.signal, np.random.default_rng(32)
    white = rng.standard_normal((10000, 200 * signal.parts)).view(signal.pulse.dtype)
    white = white * NOISE / signal.parts**0.5
    rising = white * np.linspace(1, 4, 200)
    trained = learn_signal(leaky(pulse, 400, rng, rise=4)[0], SignalOptions()).signal
    kinds = {
        "The design's noise": (signal, white),
        "Three times as much": (signal, 3 * white),
        "Rising fourfold with depth": (signal, rising),
        "The same, in training too": (trained, rising),
    }
    return {"Pulse": pulse} | {k: f"{1e6 * false_alarms(*case):.1f}" for k, case in kinds.items()}


def misfits(design, good, rng):
    """By name: real frames that a design was not made for, about as strong as the `good` ones."""
    signal, level = design.signal, np.median(good)
    spread, peak = good.std(), np.median(abs(good - level).max(axis=1))
    centre = abs(np.fft.rfft(signal.pulse, 512)).argmax() / 512
    time = np.arange(signal.samples) - rng.uniform(30, signal.samples - 30, (len(good), 1))
    noise = signal.noise_rms * rng.standard_normal(good.shape)
    frames = {"white noise": level + min(spread, peak / 6) * rng.standard_normal(good.shape)}
    for name, ratio in {"a probe of half the frequency": 0.5, "of twice": 2}.items():
        period = 1 / (ratio * centre)
        frames[name] = level + noise + 0.8 * peak * tone_burst(0.7 * period, period)(time)
    frames["a shifted baseline"] = 0.8 * good + 0.2 * (level + peak / 2)
    return {name: np.rint(rows).astype(np.int16) for name, rows in frames.items()}


def flagged(design, traces):
    return np.mean(through(design, traces).flags & Status.NOT_CONVERGED > 0)


def _misfit_row(folder, name, kind):
    train, test = public.load(name)
    design, good = quick_design(folder / name, train, test, kind), test[:: len(test) // 250]
    bad = misfits(design, good[:100], np.random.default_rng(33))
    shares = {"good": flagged(design, good)} | {k: flagged(design, v) for k, v in bad.items()}
    row = {key.capitalize(): f"{share:.1%}" for key, share in shares.items()}
    return {"Capture": name, "Design": kind} | row


def frames_a_second(folder, design, traces):
    """From a file of bytes to a CSV list, by processor time, once the code is loaded."""
    np.save(folder / "traces.npy", traces)
    sparserx.compress_file(design, folder / "traces.npy", folder / "z.bin", time_axis=1)
    seconds = []
    for _ in range(3):
        start = time.process_time()
        sparserx.recover_file(design, folder / "z.bin", folder / "echoes.csv")
        seconds.append(time.process_time() - start)
    return len(traces) / min(seconds)


def _speed_rows(folder):
    train, test = public.load("aluminium")
    long = [np.resize(traces, (len(traces) // 4, 2048)) for traces in (train, test)]
    cases = [
        ("aluminium", "coded", train, np.tile(test, (10, 1))),
        ("aluminium", "sparse", train, np.tile(test, (3, 1))),
        ("long", "sparse", *long),
    ]
    for name, kind, training, traces in cases:
        design = quick_design(folder / name, training, traces[:50], kind)
        rate = f"{frames_a_second(folder, design, traces):,.0f}"
        yield {"Design": kind, "Samples": traces.shape[1], "Frames a second": rate}


def main(folder):
    captures = [{"Figure": name, "Measured": value} for name, value in _capture_rows(folder)]
    leakage = [_leakage_row(folder, pulse, baselines) for pulse, baselines in BASELINES.items()]
    kinds = [("aluminium", kind) for kind in ("coded", "sparse", "decimation")]
    flags = [_misfit_row(folder, *case) for case in [*kinds, ("copper", "coded")]]
    publish(
        "echoes",
        f"""## Echo lists

`python -m benchmarks.echoes`. The designs are coded ones with no keys, trained for
{EFFORT:.0%} of the usual time, and the lists are those of `recover` with no options.

{table(captures)}

Four in ten of the tank's targets peak at or before sample 20, and are listed at their peaks. Those
near sample 17 are more than 2 from the highest sample from 20 on, which is only their flank. Before
sample 380, most of copper's peaks are ripples in the ring-down of the clipped front wall, at 1 to
3% of its height, and are taken for its tail.

A simulated target at 20 times the noise, behind a fixed leakage 100 times as high, in 1,000 frames.
Deleting it should make half of the echoes missed.

{table(leakage)}

False echoes in a million samples of white noise, at the default threshold:

{table([_alarm_row(folder, pulse) for pulse in PULSES])}

Frames flagged as misfits:

{table(flags)}

`recover` from bytes to a CSV list of aluminium's echoes, on one core:

{table(list(_speed_rows(folder)))}""",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
