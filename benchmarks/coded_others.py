"""Coded designs with no request on instruments that the method was not developed on, and flaws."""

import os
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks import instruments, public
from benchmarks.coded import designed, leads, measure, round_trip, row
from benchmarks.page import publish, table

FLAW_CODES, FLAW_ROUNDS = 8, 4


def _array_probe():
    """A second Bristol capture, of another probe and block, whose back wall clips."""
    path = Path(os.environ["SPARSERX_DATA"], "ultrasound", "exp_data.mat7.mat")
    fields = loadmat(path, simplify_cells=True)["exp_data"]
    codes = np.rint(128 * fields["time_data"].T).astype(np.int16)
    return public.by_element(codes, fields["tx"], fields["rx"])


def _simulated(instrument):
    return [instrument(400, np.random.default_rng(seed)) for seed in (0, 41)]


CAPTURES = {
    "second array probe": _array_probe,
    "immersion, simulated": lambda: _simulated(instruments.immersion),
    "lidar, simulated": lambda: _simulated(instruments.lidar),
}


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
With no request, `aluminium` takes {bits:.0f} of its 4,800 bits a frame, and {longest:,} at most. It
loses {np.sqrt((errors**2).mean()):.2f} codes rms, and {errors.max():.2f} in the worst trace. At
`bits = 600` it loses {np.sqrt(((within_budget - test) ** 2).mean()):.2f} codes rms. The longest
code is then {most} bits, and {round_trip(budgeted, noise)[1]} on full-scale noise.

An echo of the learned pulse was planted at a random time in {len(many):,} test traces, and its
amplitude measured after the default design:

{table(flaws)}
"""


if __name__ == "__main__":
    results = [
        measure(name, *traces, error_db)
        for name, traces in ((name, load()) for name, load in CAPTURES.items())
        for error_db in (-20, None)
    ]
    defaults = [measure(name, *public.load(name)) for name in public.CAPTURES]
    publish(
        "coded_others",
        f"""
## Coded designs on other instruments

`python -m benchmarks.coded_others`. The method and the columns are those of the section above.

{table([row(figures) for figures in results])}

The worst lead over the stock codecs is {min(leads(figures)[1] for figures in results):.2f}.

### With no request

These are the seven captures above, each compressed down to its own noise.

{table([row(figures) for figures in defaults])}
{aluminium()}""",
    )
