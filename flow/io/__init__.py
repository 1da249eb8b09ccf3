"""Reads what instruments and the FPGA write, and writes lists of echoes."""

from sparserx.flow.io.capture import Capture, read_capture
from sparserx.flow.io.codes import CodeReader, open_codes
from sparserx.flow.io.formats import read_array, read_pulse
from sparserx.flow.io.options import CaptureOptions

__all__ = [
    "Capture",
    "CaptureOptions",
    "CodeReader",
    "open_codes",
    "read_array",
    "read_capture",
    "read_pulse",
]
