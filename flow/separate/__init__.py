"""A multichannel recording in, one file for each source out."""

from sparserx.flow.separate.job import Separation, separate

__all__ = ["Separation", "separate"]
