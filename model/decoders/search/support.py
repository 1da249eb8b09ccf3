"""A least-squares fit of a few echoes, which gains or loses one in a single pass.

The fit keeps an orthonormal basis of its echoes' columns, as the basis's inner products with every
column. Each array over positions goes on with one more entry for each echo in the fit, since the
same update then keeps the echoes' amplitudes and variances too.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numba import njit

from sparserx.model.arrays import FloatArray, IntArray

__all__ = [
    "OPTIONS",
    "SOURCES",
    "Fit",
    "add",
    "amplitude",
    "compiled",
    "gain",
    "keep_positive",
    "load",
    "loss",
    "new_fit",
    "power",
    "remove",
    "strongest",
    "weakest",
]

# Kernels allocate nothing, so they can do without reference counts, which cost as much as the sums.
OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
compiled = njit(**OPTIONS, **_INNER)

SOURCES = crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
"""Numba's cache notices changes only to an entry point's own file. As the default of one of its
arguments, this makes the cache notice changes to the others too."""

_SPANNED = 1e-13
"""A column with less than this share of its power outside the fit adds only rounding error."""
_POSITION_MASK = (1 << 24) - 1


class Fit(NamedTuple):
    """All in units where the noise is white, with power 1."""

    gram: FloatArray
    norms: FloatArray
    """The Gram matrix's diagonal."""
    basis: FloatArray
    match: FloatArray
    """Each column's inner product with the residual, then the echoes' amplitudes."""
    room: FloatArray
    """Each column's power outside the fit, then minus the amplitudes' variances."""
    feasible: FloatArray
    """The last amplitudes that were all positive."""
    positions: IntArray
    length: IntArray
    """One number, as are the next two: how many echoes the fit has."""
    residual: FloatArray
    log_volume: FloatArray
    """The log determinant of the echoes' Gram matrix."""


def new_fit(gram: FloatArray, capacity: int) -> Fit:
    """Room for a fit of up to `capacity` echoes."""
    width = len(gram) + capacity
    return Fit(
        gram=gram,
        norms=gram.diagonal().real.copy(),
        basis=np.zeros((capacity + 1, width), gram.dtype),
        match=np.zeros(width, gram.dtype),
        room=np.zeros(width),
        feasible=np.zeros(capacity),
        positions=np.zeros(capacity, np.int64),
        length=np.zeros(1, np.int64),
        residual=np.zeros(1),
        log_volume=np.zeros(1),
    )


@compiled
def power(value: Any) -> float:
    return value.real * value.real + value.imag * value.imag


@compiled
def gain(match: Any, room: float, norm: float, positive: bool) -> float:
    """What one more echo would take off the residual, or zero if it cannot be added."""
    usable = (room > _SPANNED * norm) & ((match.real > 0) | (not positive))
    return power(match) / room if usable else 0.0


@compiled
def amplitude(fit: Fit, echo: int) -> Any:
    return fit.match[len(fit.norms) + echo]


@compiled
def load(fit: Fit, matches: FloatArray, energy: float, positions: IntArray, count: int) -> None:
    """Start again, on a frame with these inner products, from the first `count` positions."""
    for n in range(len(fit.norms)):
        fit.match[n] = matches[n]
    for n in range(len(fit.norms)):
        fit.room[n] = fit.norms[n]
    fit.length[0], fit.residual[0], fit.log_volume[0] = 0, energy, 0.0
    for echo in range(count):
        position = positions[echo]
        if fit.room[position] > _SPANNED * fit.norms[position]:
            add(fit, position)


@compiled
def add(fit: Fit, position: int) -> None:
    size, count = len(fit.norms), fit.length[0]
    width = size + count + 1
    row, column, match, room = fit.basis[count], fit.gram[position], fit.match, fit.room
    for n in range(size):
        row[n] = column[n]
    for echo in range(count):
        row[size + echo] = fit.basis[echo, width - 1] = 0
    row[width - 1], match[width - 1], room[width - 1] = -1, 0, 0
    for echo in range(count):
        other = fit.basis[echo]
        overlap = other[position].conjugate()
        for n in range(width):
            row[n] -= overlap * other[n]
    scale = 1 / math.sqrt(room[position])
    step = match[position] * scale
    fit.log_volume[0] += math.log(room[position])
    for n in range(width):
        value = row[n] * scale
        row[n] = value
        match[n] -= value.conjugate() * step
        room[n] -= power(value)
    match[position] = room[position] = 0
    fit.positions[count], fit.feasible[count], fit.length[0] = position, 0, count + 1
    fit.residual[0] -= power(step)


@compiled
def remove(fit: Fit, echo: int) -> None:
    """Reflect the basis so that only its last row needs this echo. The last echo fills the gap."""
    size, last = len(fit.norms), fit.length[0] - 1
    own, width = size + echo, size + last + 1
    lost, final, match, room = fit.basis[-1], fit.basis[last], fit.match, fit.room
    for n in range(width):
        lost[n] = 0
    for i in range(last + 1):
        row = fit.basis[i]
        weight = row[own].conjugate()
        for n in range(width):
            lost[n] += weight * row[n]
    variance = lost[own].real
    scale = 1 / math.sqrt(variance)
    step, tail = match[own] * scale, abs(final[own])
    phase = final[own].conjugate() / tail if tail > 0 else 1.0
    for n in range(width):
        value = lost[n] * scale
        match[n] -= value.conjugate() * step
        room[n] += power(value)
        lost[n] = value + phase * final[n]
    for i in range(last):
        row = fit.basis[i]
        weight = row[own] * (scale / (1 + tail * scale))
        for n in range(width):
            row[n] -= weight * lost[n]
        row[own] = row[width - 1]
    match[own], room[own] = match[width - 1], room[width - 1]
    fit.positions[echo], fit.feasible[echo] = fit.positions[last], fit.feasible[last]
    fit.length[0] = last
    fit.residual[0] += power(step)
    fit.log_volume[0] += math.log(variance)


@compiled
def strongest(fit: Fit, favour: FloatArray, positive: bool) -> int:
    """The position that would take most off the residual, after weighting by `favour`."""
    best: Any = 0
    for n in range(len(fit.norms)):
        score = favour[n] * gain(fit.match[n], fit.room[n], fit.norms[n], positive)
        # Positive floats order as their bits do, and an integer maximum is vectorised.
        best = max(best, np.float64(score).view(np.int64) & ~_POSITION_MASK | n)
    return best & _POSITION_MASK if best > _POSITION_MASK else -1


@compiled
def loss(fit: Fit, echo: int) -> float:
    """What removing this echo would add to the residual."""
    own = len(fit.norms) + echo
    return power(fit.match[own]) / abs(fit.room[own])


@compiled
def weakest(fit: Fit) -> tuple[int, float]:
    """The echo that the fit would miss least, and its loss."""
    found, least = -1, 1e300
    for echo in range(fit.length[0]):
        lost = loss(fit, echo)
        if lost < least:
            found, least = echo, lost
    return found, least


@compiled
def keep_positive(fit: Fit) -> None:
    """Move from the last feasible amplitudes towards the fit's, dropping each that reaches zero.

    This is the inner step of Lawson and Hanson's non-negative least squares.
    """
    while True:
        first, reach = -1, 2.0
        for echo in range(fit.length[0]):
            target, start = amplitude(fit, echo).real, fit.feasible[echo]
            if target <= 0:
                share = start / (start - target) if start > 0 else 0.0
                if share < reach:
                    first, reach = echo, share
        for echo in range(fit.length[0]):
            gap = amplitude(fit, echo).real - fit.feasible[echo]
            fit.feasible[echo] += min(reach, 1.0) * gap
        if first < 0:
            return
        remove(fit, first)
