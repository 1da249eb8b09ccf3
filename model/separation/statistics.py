"""Picks the parts of a recording to look at."""

from sparserx.model.decoders.posterior import evenly_spaced as spread_out

__all__ = ["spread_out"]
