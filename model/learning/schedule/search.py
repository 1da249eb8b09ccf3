"""The search, which hard frames go through after the learned steps.

With a long memory the iteration is close to Douglas-Rachford splitting, which cannot rest while
a residual is left. It runs in rounds, like annealing with restarts: each starts at a low threshold,
which lets rival echoes in, and raises it to prune them and settle. Hard frames are too rare, and
their paths too chaotic, to train on by gradient. So an evolution strategy tunes the rounds once,
for all designs: `python -m benchmarks.tuner` gives the three tables below.
"""

from typing import Any, NamedTuple

import numpy as np

from sparserx.model.design.schedule import Step

NO_FLOOR = 1e-6
"""Noise keeps the level, and so sigma, above this."""
_STEPS = 9
"""In a round."""
_STEP = Step(floor=NO_FLOOR, depth=2.2, patience=5)
"""What all steps share. The depth gives a gain of zero below 1.26 sigma, and zeros take no time."""
_SOFT_STEP = 0.25
_USUAL_EIGENVALUE = 2
"""The largest of `G`, with half as many outputs as positions."""


class Phase(NamedTuple):
    """The scalars of a `Step` at one point of a round."""

    rate: float
    decay: float
    carry: float
    width: float
    soft: float


class Round(NamedTuple):
    """Its steps move evenly from phase to phase, the width in equal ratios, `times` times each."""

    times: int
    explore: Phase
    prune: Phase
    settle: Phase

    def steps(self, eigenvalue: float) -> list[Step]:
        """For a `G` with this largest eigenvalue, which limits the size of a stable step."""
        size = min(_USUAL_EIGENVALUE / eigenvalue, 1) ** 0.5
        steps, phases = [], np.array([self.explore, self.prune, self.settle])
        for place in np.linspace(0, 2, _STEPS):
            shares = (1 - abs(place - np.arange(3))).clip(0)
            rate, decay, carry, _, soft = shares @ phases
            width = np.prod(Phase(*phases.T).width ** shares)
            # Each value of `soft` takes a gain curve of its own in the hardware.
            soft = round(round(soft / _SOFT_STEP, 6)) * _SOFT_STEP
            scalars = np.round([size * rate, decay, size * carry, width, soft], 6).tolist()
            steps.append(_STEP.replace(times=self.times, **Phase(*scalars)._asdict()))
        return steps


def _rounds(*rows: tuple[Any, ...]) -> tuple[Round, ...]:
    return tuple(Round(times, *map(Phase._make, phases)) for times, *phases in rows)


def searches_for(*, positive: bool, coherent: bool) -> list[tuple[Round, ...]]:
    """Those worth trying. `coherent` says that some columns are hard to tell apart."""
    if not positive:
        return [SIGNED]
    return [POSITIVE, COHERENT] if coherent else [POSITIVE]


# A round's `times`, and then a line for each phase: rate, decay, carry, width and soft.
# fmt: off
POSITIVE = _rounds(
    (14, (1.063, 0.998, 0.865, 0.963, 0.16),
         (1.246, 0.951, 0.162, 1.385, 0.271),
         (1.562, 0.437, 0.466, 11.426, 0.006)),
    (21, (0.843, 1.0, 0.717, 1.409, 0.059),
         (0.584, 0.986, 0.342, 1.37, 0.1),
         (1.49, 0.59, -0.016, 9.172, 0.215)),
    (21, (0.815, 0.967, 0.903, 1.026, 0.426),
         (0.515, 0.976, 0.175, 1.506, 0.317),
         (1.712, 0.33, 0.422, 6.131, 0.081)),
    (21, (1.539, 0.999, 1.437, 0.358, 0.249),
         (1.412, 0.997, 0.249, 1.647, 0.089),
         (0.581, 0.563, 0.516, 5.736, 0.067)),
)
COHERENT = _rounds(
    (14, (1.947, 0.998, 1.992, 0.172, 0.109),
         (1.016, 0.996, 0.256, 10.373, 0.01),
         (0.669, 0.488, 0.163, 29.107, 0.086)),
    (56, (0.975, 1.0, 1.072, 0.21, 0.062),
         (1.293, 1.0, 0.712, 10.56, 0.602),
         (1.091, 0.73, -0.171, 21.399, 0.451)),
    (56, (0.722, 0.974, 1.487, 0.261, 0.555),
         (1.458, 0.989, 0.48, 3.515, 0.814),
         (0.815, 0.534, 0.57, 10.371, 0.894)),
    (60, (1.429, 0.925, 1.394, 1.688, 0.219),
         (0.756, 0.972, 1.254, 0.502, 0.268),
         (1.194, 0.78, 0.311, 26.797, 0.53)),
    (60, (0.134, 0.998, 0.89, 0.112, 0.25),
         (1.482, 0.999, 0.7, 3.124, 0.139),
         (0.963, 0.733, 0.637, 15.96, 0.462)),
)
SIGNED = _rounds(
    (14, (1.141, 0.96, 0.293, 1.676, 0.177),
         (1.311, 0.801, 0.309, 2.212, 0.635),
         (0.877, 0.729, 0.1, 20.451, 0.347)),
    (20, (0.517, 0.986, 0.4, 2.482, 0.043),
         (1.174, 0.881, 0.184, 2.193, 0.514),
         (1.243, 0.508, 0.351, 16.754, 0.776)),
    (14, (0.891, 0.963, 0.915, 2.807, 0.072),
         (0.703, 0.857, 0.236, 1.892, 0.018),
         (1.162, 0.538, 0.291, 29.646, 0.151)),
    (20, (1.109, 0.91, 1.158, 3.217, 0.194),
         (0.516, 0.873, 0.291, 1.394, 0.276),
         (1.532, 0.681, 0.443, 18.958, 0.095)),
)
# fmt: on
