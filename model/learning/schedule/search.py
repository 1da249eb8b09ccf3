"""The rounds of the search, which hard frames go through after the learned steps.

With a long memory the iteration is close to Douglas-Rachford splitting, which cannot rest while
a residual is left. A round lowers the threshold to let rival echoes in, then raises it to prune
them and settle. Hard frames are too rare, and their paths too chaotic, to train on by gradient,
so the rounds are fixed. They were tuned by an evolution strategy on frames that the learned steps
left unfinished, for Gaussian and modulated pulses at 26 to 47 outputs.
"""

from sparserx.model.design.schedule import Step

NO_FLOOR = 1e-6
"""Noise keeps the level, and so sigma, above this."""

# Each row is rate, decay, carry, width and soft.
_QUICK = (
    (1.43, 0.992, 1.43, 1.95, 0.00),
    (0.83, 0.997, 0.53, 1, 0.25),
    (1.27, 0.990, 0.68, 1.59, 0.25),
    (0.75, 0.988, 0.35, 2.32, 0.25),
    (1.53, 0.681, 0.61, 3.33, 0.50),
    (1.09, 0.971, 0.40, 7.04, 0.50),
    (0.69, 0.687, 0.09, 4.63, 0.50),
    (1.18, 0.988, 0.01, 18.2, 0.00),
    (0.69, 0.814, 0.14, 10.1, 0.25),
)
_SLOW = (
    (1.30, 0.978, 1.07, 2.24, 0.00),
    (1.35, 0.999, 1.12, 0.763, 0.00),
    (0.60, 0.995, 0.16, 2.17, 0.00),
    (0.46, 0.989, 0.09, 1.01, 0.00),
    (0.98, 0.834, 0.46, 1.47, 1.50),
    (0.83, 0.695, 0.27, 4.35, 0.00),
    (0.40, 0.888, 0.80, 1.53, 0.25),
    (1.12, 0.929, 0.60, 7.18, 0.00),
    (0.81, 0.726, 0.36, 7.71, 2.00),
)
_DEEP = (
    (0.76, 0.766, 0.45, 0.0163, 0.00),
    (0.92, 0.992, 0.91, 0.733, 0.00),
    (1.22, 0.991, 1.18, 0.454, 0.50),
    (0.94, 0.986, 0.65, 3.8, 0.00),
    (0.91, 0.999, -0.09, 1.48, 0.00),
    (0.97, 0.897, 0.70, 4.58, 0.75),
    (0.99, 0.978, 0.03, 6.2, 0.00),
    (0.79, 0.818, 0.15, 5.71, 0.50),
)
_STEADY = (
    (1.43, 0.988, 0.15, 4.1, 0.25),
    (0.72, 0.992, 0.45, 2.02, 0.50),
    (1.34, 0.943, 0.36, 3.59, 0.00),
    (0.87, 0.983, 0.36, 2.06, 0.25),
    (0.93, 0.505, 0.26, 3.71, 0.00),
    (0.49, 0.937, 0.09, 11.4, 0.00),
    (1.04, 0.830, 0.47, 25.5, 0.00),
    (1.11, 0.994, -0.04, 51.6, 0.50),
    (0.81, 0.585, 0.49, 27.6, 0.00),
)
_RESTART = (
    (0.85, 0.98, 0.96, 10.1, 0.25),
    (0.94, 1.00, 0.39, 5.6, 0.25),
    (0.93, 0.98, 0.53, 2.9, 0.00),
    (0.55, 0.99, 0.31, 1.25, 0.00),
    (0.79, 0.57, 0.43, 1.85, 0.25),
    (0.90, 0.92, 0.34, 4.0, 0.25),
    (0.84, 0.89, 0.64, 14.8, 0.25),
    (0.87, 0.97, 0.30, 20.0, 0.00),
    (1.32, 0.86, 0.52, 11.4, 0.25),
)
"""Unstable on purpose at its ends, which restarts a frame that is stuck."""
_POSITIVE_ROUNDS = ((_QUICK, 14), (_SLOW, 28), (_RESTART, 14), (_DEEP, 56))
"""Positivity alone pins the answer down, so these stay long at a low threshold."""
_SIGNED_ROUNDS = ((_STEADY, 14), (_RESTART, 14), (_STEADY, 20))
_DEPTH = 2.2
_PATIENCE = 5
_TUNED_STRENGTH = 2.15


def search_rounds(strength: float, *, positive: bool) -> list[list[Step]]:
    """The rounds for a problem whose `G` has this largest eigenvalue, which limits a step."""
    size = min((_TUNED_STRENGTH / strength) ** 0.45, 1.2)
    return [
        [
            Step(
                rate=size * rate,
                decay=decay,
                carry=size * carry,
                width=width,
                floor=NO_FLOOR,
                depth=_DEPTH,
                soft=soft,
                patience=_PATIENCE,
                times=times,
            )
            for rate, decay, carry, width, soft in rows
        ]
        for rows, times in (_POSITIVE_ROUNDS if positive else _SIGNED_ROUNDS)
    ]
