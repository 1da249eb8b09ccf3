"""The echoes that a banded core has parted, where a waveform shows them as one."""

import numpy as np

from sparserx.model.arrays import BoolArray, FloatArray, IntArray

_WEAKEST_SHARE = 0.2
"""Beside a stronger echo, anything weaker may be only the pulse's misfit."""


def peaks(echoes: FloatArray, least: float) -> tuple[IntArray, FloatArray, FloatArray]:
    """The frame, position and amplitude of each peak of a (frames, positions) answer.

    An echo between two positions is shared between them, so a peak takes in its neighbours.

    >>> [part.tolist() for part in peaks(np.array([[0.0, 3, 1, 0, 0, 2]]), 1)]
    [[0, 0], [1.25, 5.0], [4.0, 2.0]]
    """
    values = np.pad(echoes, [(0, 0), (2, 2)])
    sizes = abs(values)
    top = np.zeros(values.shape, bool)
    top[:, 1:-1] = (sizes[:, 1:-1] > sizes[:, :-2]) & (sizes[:, 1:-1] >= sizes[:, 2:])
    frames, places = np.nonzero(top)
    before, after = (
        values[frames, places + side] / (1 + top[frames, places + 2 * side]) for side in (-1, 1)
    )
    whole = abs(before) + sizes[frames, places] + abs(after)
    positions = places - 2 + (abs(after) - abs(before)) / whole
    amplitudes = before + values[frames, places] + after
    strong = abs(amplitudes) > least
    return frames[strong], positions[strong], amplitudes[strong]


def overlapping(frames: IntArray, times: FloatArray, sizes: FloatArray, reach: float) -> BoolArray:
    """Which echoes, in order, have a neighbour of like size within `reach`."""
    weaker, stronger = np.minimum(sizes[1:], sizes[:-1]), np.maximum(sizes[1:], sizes[:-1])
    pairs = (
        (np.diff(frames) == 0) & (np.diff(times) <= reach) & (weaker >= _WEAKEST_SHARE * stronger)
    )
    return (np.r_[pairs, False] | np.r_[False, pairs])[: len(frames)]


def near(
    frames: IntArray, times: FloatArray, others: tuple[IntArray, FloatArray], reach: float
) -> BoolArray:
    """Which echoes are within `reach` of any of the others, whose frames and times are in order."""
    pitch = 4 * (abs(np.r_[times, others[1]]).max(initial=0) + reach)
    line, places = others[0] * pitch + others[1], frames * pitch + times
    return np.searchsorted(line, places + reach, "right") > np.searchsorted(line, places - reach)
