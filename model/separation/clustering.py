"""The mixing matrix from the mixtures alone."""

from sparserx.model.separation.mixing import estimate_matrix

__all__ = ["estimate_matrix"]
