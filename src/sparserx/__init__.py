"""A design flow for compressive receivers: captures in, verified Verilog out."""

__version__ = "0.1.0"
