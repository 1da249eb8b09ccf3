"""How well (samples, sources) estimates match the true sources.

For example, `correlation(scene.sources, solver(scene.mixtures))` is 1 for a perfect estimate.
"""

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.scores import error_db

__all__ = ["correlation", "sir_db"]


def correlation(truth: FloatArray, estimate: FloatArray, *, pooled: bool = False) -> float:
    """`|<s, shat>| / (|s| |shat|)`: the mean over sources, or `pooled` over the whole array."""
    axis = None if pooled else 0
    overlap = abs((truth.conj() * estimate).sum(axis=axis))
    norms = np.linalg.norm(truth, axis=axis) * np.linalg.norm(estimate, axis=axis)
    return float(np.mean(overlap / np.maximum(norms, np.finfo(float).tiny)))


def sir_db(truth: FloatArray, estimate: FloatArray) -> float:
    """The signal-to-interference ratio `10 log10(|s|^2 / |s - shat|^2)`, as a mean over sources."""
    return float(-error_db(truth, estimate, axis=0).mean())
