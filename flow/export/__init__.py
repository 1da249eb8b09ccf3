"""From a design to a folder of Verilog, with everything that goes with it."""

from sparserx.flow.export.hardware import Export, Tables, tables, verilog

__all__ = ["Export", "Tables", "tables", "verilog"]
