"""What a coded design's banded core lists. It takes about six minutes.

Needs `SPARSERX_DATA` to name a folder that holds the public captures.
"""

from itertools import product

import numpy as np
from scipy.signal import find_peaks

import sparserx
from benchmarks import public
from benchmarks.blind import TEST_SEED
from benchmarks.coded import designed
from benchmarks.page import publish, table
from sparserx.model.echoes.finder import THRESHOLD, EchoFinder
from sparserx.model.echoes.overlap import peaks
from sparserx.model.echoes.scores import EchoScores
from sparserx.model.scores import waveform_db

SAMPLES, HEIGHT, NOISE, WITHIN = 256, 1000, 10, 1.25
GAPS, FRAMES = (2.5, 3, 3.5, 4, 5, 6, 8), 1000
CAPTURES = ("aluminium", "tank", "spad")


def gaussians(times, heights, rng):
    """Whole codes, from the (frames, echoes) times and heights of pulses of deviation 2."""
    shapes = np.exp(-((np.arange(SAMPLES) - times[..., np.newaxis]) ** 2) / 8)
    traces = (heights[..., np.newaxis] * shapes).sum(axis=1)
    return np.rint(traces + rng.normal(0, NOISE, traces.shape)).astype(np.int16)


def scattered(frames, rng):
    """One to five echoes a frame, anywhere."""
    present = np.arange(5) < rng.integers(1, 6, (frames, 1))
    heights = HEIGHT * rng.uniform(0.3, 1, present.shape) * present
    return gaussians(rng.uniform(10, SAMPLES - 10, present.shape), heights, rng)


def pairs(gap, seed):
    rng = np.random.default_rng([seed, round(10 * gap)])
    times = rng.uniform(20, SAMPLES - 30, (FRAMES, 1)) + np.array([0, gap])
    return gaussians(times, HEIGHT * rng.uniform(0.5, 1, times.shape), rng), times


def share_right(lists, times):
    """Of frames whose list has both echoes and no third."""
    pairs = zip(lists, times, strict=True)
    return np.mean([len(found) == 2 and abs(found - true).max() <= WITHIN for found, true in pairs])


def by_frame(frames, times):
    return np.split(times, np.searchsorted(frames, np.arange(1, FRAMES)))


def filtered_lists(traces, ridge, share):
    """The peaks above a share of the highest, after a Wiener filter. A huge ridge is matched."""
    pulse = np.fft.rfft(np.fft.ifftshift(np.exp(-((np.arange(SAMPLES) - SAMPLES // 2) ** 2) / 8)))
    finer = np.fft.irfft(np.fft.rfft(traces) * pulse / (abs(pulse) ** 2 + ridge), 4 * SAMPLES)
    return [find_peaks(row, height=share * row.max())[0] / 4 for row in finer]


def best_filter(gap, ridges):
    """With the ridge and the threshold that do best at this gap, on frames of another seed."""
    traces, times = (values[:200] for values in pairs(gap, 0))
    choices = product(ridges, (0.15, 0.25, 0.35, 0.45))
    best = max(choices, key=lambda choice: share_right(filtered_lists(traces, *choice), times))
    traces, times = pairs(gap, TEST_SEED)
    return share_right(filtered_lists(traces, *best), times)


def resolution(design, gap):
    traces, times = pairs(gap, TEST_SEED)
    found = sparserx.recover(design, sparserx.compress(design, traces), decoder="core")
    listed, (frames, positions, _) = found.listed(), peaks(found.decoded.echoes, 0)
    origin = EchoFinder(design.signal).filter.origin
    shares = {
        "The core's list": share_right(by_frame(listed.frames, listed.times), times),
        "Every peak of its words": share_right(by_frame(frames, positions + origin), times),
        "Wiener filter": best_filter(gap, np.geomspace(1e-4, 1, 9)),
        "Matched filter": best_filter(gap, [1e9]),
    }
    return {"Gap, samples": gap} | {name: f"{share:.1%}" for name, share in shares.items()}


def measured(name):
    train, test = public.load(name)
    design, _ = designed(name, train, test)
    words, signal = sparserx.compress(design, test), design.signal
    host = sparserx.recover(design, words)
    core = sparserx.recover(design, words, decoder="core")
    # The design's own codes, which are signed and have their offset taken away.
    codes = np.rint((test - design.adc.zero) / design.adc.step)
    traces = codes - complex(*design.offset) if signal.parts == 2 else codes - design.offset
    rebuilt = [answer.decoded.waveforms(signal) for answer in (core, host)]
    signals = signal.behind_core(), signal
    scores = [EchoScores.of(s, traces, w, THRESHOLD) for s, w in zip(signals, rebuilt, strict=True)]
    counts = np.count_nonzero(core.decoded.echoes, axis=1)
    return {
        "Capture": name,
        "Steps": design.core.iterations,
        "Non-zeros, mean (most)": f"{counts.mean():.0f} ({counts.max()})",
        "Flagged": f"{np.mean(core.flags != 0):.1%}",
        "Waveform, dB": "{:.1f} ({:.1f})".format(*(waveform_db(traces, w) for w in rebuilt)),
        "Missed": "{:.1%} ({:.1%})".format(*(score.missed for score in scores)),
        "False": "{:.1%} ({:.1%})".format(*(score.false for score in scores)),
    }


def main():
    rng = np.random.default_rng([TEST_SEED, 1])
    design, _ = designed("gaussians", scattered(600, rng), scattered(200, rng))
    publish(
        "banded",
        f"""
## What the banded core lists

`python -m benchmarks.banded`. The core is bit-true, and each design is the default one.

**Close pairs.** The pulse is a Gaussian with a standard deviation of 2 samples, learned blindly
from 600 frames of one to five echoes. Test frames hold two echoes at any delay, each from half to
all of a height that is 40 dB above the noise. A frame counts if the list has both within {WITHIN}
samples, and no third. The two filters get the true pulse and the full-rate trace, and are tuned for
each gap.

{table([resolution(design, gap) for gap in GAPS])}

**Public captures**, on held-out traces. Echoes are [scored](echoes.md#scores) against the list of
the full-rate trace. The host decoder's figures are in brackets.

{table([measured(name) for name in CAPTURES])}
""",
    )


if __name__ == "__main__":
    main()
