"""The paper's learner as a step of the design flow."""

from sparserx.model.lsmbd.compression import learn_filter

__all__ = ["learn_filter"]
