"""Improves a pulse from a fit of its echoes."""

import numpy as np
from numba import njit

from sparserx.model.arrays import BoolArray, FloatArray, IntArray
from sparserx.model.learning.pulse.coding import EchoFit

__all__ = ["improve_pulse"]

_DAMPING = 0.03


def improve_pulse(
    fit: EchoFit, valid: BoolArray, pulse: FloatArray, margin: int
) -> tuple[FloatArray, FloatArray]:
    """A better pulse, `margin` samples longer at each end, and the variance of each sample.

    It is one Gauss-Newton step in which the amplitudes follow the pulse (variable projection).
    Frames that fit worse than most count for less.
    """
    wide = np.pad(pulse, margin).astype(fit.residual.dtype)
    frames, most = fit.positions.shape
    power = fit.misfit / valid.shape[1]
    trust = 1 / np.maximum(power, max(np.median(power), 1 / 12))
    normal, slope = np.zeros((len(wide),) * 2, wide.dtype), np.zeros_like(wide)
    cross = np.zeros((frames, most, len(wide)), wide.dtype)
    gram = np.zeros((frames, most, most), wide.dtype)
    for i, count in enumerate(fit.counts):
        starts = fit.positions[i, :count] - (len(pulse) - 1 + margin)
        echoes, weights = fit.amplitudes[i, :count].copy(), trust[i] * valid[i]
        _gather(starts, echoes, weights, fit.residual[i], wide, normal, slope, cross[i], gram[i])
    gram += 1e-9 * trust[:, np.newaxis, np.newaxis] * np.eye(most)
    followed = np.linalg.solve(gram, cross)[fit.used]
    seen = normal.diagonal().real + 1e-9
    normal += np.diag(1e-6 * seen + 1e-9) - (1 - _DAMPING) * cross[fit.used].conj().T @ followed
    return wide + np.linalg.solve(normal, slope), 1 / seen


@njit(cache=True, fastmath=True)
def _gather(
    starts: IntArray,
    echoes: FloatArray,
    weights: FloatArray,
    residual: FloatArray,
    pulse: FloatArray,
    normal: FloatArray,
    slope: FloatArray,
    cross: FloatArray,
    gram: FloatArray,
) -> None:
    """Add a frame's `X'X`, `X'r`, `D'X` and `D'D`: the fit is `X @ pulse`, or `D @ echoes`."""
    for a in range(len(starts)):
        first, last = max(-starts[a], 0), min(len(pulse), len(weights) - starts[a])
        for k in range(first, last):
            slope[k] += weights[starts[a] + k] * echoes[a].conjugate() * residual[starts[a] + k]
        for b in range(len(starts)):
            lag = starts[a] - starts[b]
            for k in range(max(first, -lag), min(last, len(pulse) - lag)):
                weight = weights[starts[a] + k]
                normal[k, k + lag] += weight * echoes[a].conjugate() * echoes[b]
                cross[a, k + lag] += weight * pulse[k].conjugate() * echoes[b]
                gram[a, b] += weight * pulse[k].conjugate() * pulse[k + lag]
