"""The FIR-plus-truncation front end."""

from sparserx.hdl.front_end.compressor import Compressor
from sparserx.hdl.front_end.shape import FrontEndShape

__all__ = ["Compressor", "FrontEndShape"]
