"""The last step of docs/tutorial.md: from the listed echoes to the block's thickness.

python examples/thickness.py CAPTURE echoes.csv traces.npy thickness.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.io import loadmat

SPEED = 6300e3
"""Of sound in this aluminium, in millimetres a second."""
BETWEEN = 18e-6
"""A time between the back wall's first echo and its second."""
FIRST_SAMPLE = 150


def thickness(echoes):
    """In millimetres, from one frame's strongest echo on either side of `BETWEEN`."""
    halves = echoes[echoes["time"] < BETWEEN], echoes[echoes["time"] >= BETWEEN]
    first, second = (half["time"][abs(half["amplitude"]).argmax()] for half in halves)
    return (second - first) * SPEED / 2


def main(capture, listed, rebuilt, picture):
    scan = loadmat(capture, simplify_cells=True)["exp_data"]
    echoes = np.genfromtxt(listed, delimiter=",", names=True)
    # The odd elements were held out of training.
    frames = np.flatnonzero((scan["tx"] == scan["rx"]) & (scan["tx"] % 2 == 1))
    found = [thickness(echoes[echoes["frame"] == frame]) for frame in frames]

    figure = Figure(figsize=(10, 3), dpi=90, layout="constrained")
    trace, profile = figure.subplots(1, 2, width_ratios=[5, 2])
    shown, times = frames[8], 1e6 * scan["time"][FIRST_SAMPLE:]
    trace.plot(times, 128 * scan["time_data"][FIRST_SAMPLE:, shown], "0.7", label="full rate")
    trace.plot(times, np.load(rebuilt)[shown], linewidth=0.7, label="rebuilt")
    marks = 1e6 * echoes["time"][echoes["frame"] == shown]
    trace.plot(marks, np.full(len(marks), -90), "r|", label="listed echoes")
    trace.set(xlabel="microseconds", ylabel="ADC codes")
    trace.legend(frameon=False, ncols=2, loc="upper right")
    profile.plot(scan["tx"][frames], found, ".")
    profile.set(xlabel="element", ylabel="thickness, mm", ylim=(38.5, 40))
    figure.savefig(picture)
    return f"{np.median(found):.1f} mm, the median of {len(found)} held-out elements\n"


if __name__ == "__main__":
    sys.stdout.write(main(*sys.argv[1:]))
