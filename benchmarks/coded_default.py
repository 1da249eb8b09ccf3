"""What the design for no request keeps of a capture, and of flaws that are planted in it."""

import numpy as np

from benchmarks import public
from benchmarks.coded import designed, round_trip
from benchmarks.page import publish, table

FLAW_CODES, FLAW_ROUNDS = 8, 4


def kept_amplitudes(design, traces, peak, rng):
    """The share of its amplitude that an echo keeps, planted in each trace at a random time."""
    pulse, samples = design.signal.pulse, traces.shape[1]
    delays = rng.uniform(0, samples - len(pulse), (len(traces), 1))
    turns = np.exp(-2j * np.pi * np.fft.rfftfreq(samples) * delays)
    flaws = np.fft.irfft(np.fft.rfft(pulse * peak / abs(pulse).max(), samples) * turns, samples)
    planted = np.rint(traces + flaws).clip(-128, 127).astype(traces.dtype)
    found = round_trip(design, planted)[2] - traces
    return (found * flaws).sum(axis=1) / (flaws**2).sum(axis=1)


def aluminium():
    train, test = public.load("aluminium")
    design = designed("aluminium", train, test)[0]
    bits, longest, rebuilt = round_trip(design, test)
    errors = np.sqrt(((rebuilt - test) ** 2).mean(axis=1))
    many, rng = np.tile(test, (FLAW_ROUNDS, 1)), np.random.default_rng(41)
    flaws = []
    for peak in FLAW_CODES, 4, 2, 1:
        kept = kept_amplitudes(design, many, peak, rng)
        within = f"{(abs(kept - 1) <= 0.25).mean():.1%}"
        flaws.append({"Peak, codes": peak, "Within 25%": within, "Least": f"{kept.min():.0%}"})
    budgeted, _ = designed("aluminium", train, test, "compression.bits=600")
    _, most, within_budget = round_trip(budgeted, test)
    noise = rng.integers(-128, 128, test.shape).astype(test.dtype)
    return f"""
## The default design, and small flaws

`python -m benchmarks.coded_default`.
With no request, `aluminium` takes {bits:.0f} of its 4,800 bits a frame, and {longest:,} at most. It
loses {np.sqrt((errors**2).mean()):.2f} codes rms, and {errors.max():.2f} in the worst trace. At
`bits = 600` it loses {np.sqrt(((within_budget - test) ** 2).mean()):.2f} codes rms. The longest
code is then {most} bits, and {round_trip(budgeted, noise)[1]} on full-scale noise.

An echo of the learned pulse was planted at a random time in {len(many):,} test traces, and its
amplitude measured after the default design:

{table(flaws)}
"""


if __name__ == "__main__":
    publish("coded_default", aluminium())
