"""`python -m benchmarks.tuner` prints the rounds, and fails if `search.py` holds others.

It takes about four minutes on one core. Name a search, such as SIGNED, to tune only that one.
"""

import sys

from benchmarks.tuner import DESIGNS, HardFrames, tune
from sparserx.model.design import Design
from sparserx.model.learning.schedule import search

SEARCHES = {
    "POSITIVE": (["sharp-26"], [14, 21, 21, 21]),
    "COHERENT": (["smooth"], [14, 56, 56, 60, 60]),
    "SIGNED": (["sharp-signed-30", "ultrasound"], [14, 20, 14, 20]),
}
"""The designs that each is tuned on, and how often each of its rounds takes a step."""

differing = []
for name in sys.argv[1:] or SEARCHES:
    designs, times = SEARCHES[name]
    tuned = tune([HardFrames.of(Design.load(DESIGNS / f"{d}.json")) for d in designs], times)
    print(f"{name} = _rounds(")
    for times, *phases in tuned:
        print(f"    ({times}, " + ",\n         ".join(str(tuple(p)) for p in phases) + "),")
    print(")", flush=True)
    if tuned != getattr(search, name):
        differing.append(name)
sys.exit(f"search.py has another {' and '.join(differing)}" if differing else 0)
