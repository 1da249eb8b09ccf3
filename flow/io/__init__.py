"""Reads what instruments and the FPGA write, and writes lists of echoes."""

from sparserx.flow.io.arrays import read_array, read_pulse, read_recording
from sparserx.flow.io.later import CodeReader, open_codes
from sparserx.flow.io.options import CaptureOptions
from sparserx.flow.io.training import Capture, read_capture

__all__ = [
    "Capture",
    "CaptureOptions",
    "CodeReader",
    "open_codes",
    "read_array",
    "read_capture",
    "read_pulse",
    "read_recording",
]
