"""The domain and the method that suit a recording."""

from sparserx.model.separation.solvers import (
    as_dense_as_noise,
    default_method,
    sparser_in_stft,
    sparsest_stft,
    take_turns,
)

__all__ = ["as_dense_as_noise", "default_method", "sparser_in_stft", "sparsest_stft", "take_turns"]
