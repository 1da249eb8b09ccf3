"""Supports that last: a Markov chain that either keeps its support or draws a new one."""

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.compiled import njit


@njit(cache=True, fastmath=True, error_model="numpy")
def smooth_chain(weights: FloatArray, prior: FloatArray, stay: float) -> tuple[float, float]:
    """Turn (samples, supports) chances given each sample into chances given all, in place.

    Returns the gain in log likelihood over independent samples, and the expected number of stays.
    """
    samples, supports = weights.shape
    belief, gain = prior.copy(), 0.0
    for t in range(samples):
        total = 0.0
        for k in range(supports):
            weights[t, k] *= stay * belief[k] / prior[k] + 1 - stay
            total += weights[t, k]
        for k in range(supports):
            belief[k] = weights[t, k] = weights[t, k] / total
        gain += np.log(total)
    stays = 0.0
    for t in range(samples - 2, -1, -1):
        drawn = 0.0
        for k in range(supports):
            belief[k] = weights[t + 1, k] / (stay * weights[t, k] + (1 - stay) * prior[k])
            drawn += (1 - stay) * prior[k] * belief[k]
        for k in range(supports):
            weights[t, k] *= stay * belief[k] + drawn
        stays += 1 - drawn
    return gain, stays
