"""Area and clock after place and route, with tools that come as Python packages."""

from sparserx.flow.synth.report import SynthResult, synth

__all__ = ["SynthResult", "synth"]
