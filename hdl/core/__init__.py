"""The fixed-point SL0 core."""

from sparserx.hdl.core.core import Sl0Core

__all__ = ["Sl0Core"]
