"""What a hard frame does after the learned steps.

With a long memory the iteration is close to Douglas-Rachford splitting, which cannot rest while
a residual is left. A lap lowers the threshold to let rival echoes in, then raises it to prune
them and settle. Hard frames are too rare, and their paths too chaotic, to train on by gradient,
so the laps are fixed. They were tuned by an evolution strategy on frames that the learned steps
left unfinished, for Gaussian and modulated pulses at 26 to 47 outputs.
"""

from sparserx.model.design.schedule import Step

__all__ = ["NO_FLOOR", "search_laps"]

NO_FLOOR = 1e-6
"""Noise keeps the level, and so sigma, above this."""

# Each row is rate, decay, carry, width and soft.
_QUICK = (
    (0.85, 0.98, 0.96, 10.1, 0.3),
    (0.94, 1.00, 0.39, 5.6, 0.2),
    (0.93, 0.98, 0.53, 2.9, 0.1),
    (0.55, 0.99, 0.31, 1.25, 0.0),
    (0.79, 0.57, 0.43, 1.85, 0.3),
    (0.90, 0.92, 0.34, 4.0, 0.2),
    (0.84, 0.89, 0.64, 14.8, 0.3),
    (0.87, 0.97, 0.30, 20.0, 0.1),
    (1.32, 0.86, 0.52, 11.4, 0.3),
)
_DEEP = _QUICK
"""Spends long at a low threshold, to separate three or more close echoes."""
_LAPS = ((_QUICK, 14), (_QUICK, 14), (_DEEP, 48))
_DEPTH = 2.2
_TUNED_STRENGTH = 2.15


def search_laps(strength: float) -> list[list[Step]]:
    """The laps for a problem whose `G` has this largest eigenvalue, which limits a step's size."""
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
                may_stop=True,
                times=times,
            )
            for rate, decay, carry, width, soft in rows
        ]
        for rows, times in _LAPS
    ]
