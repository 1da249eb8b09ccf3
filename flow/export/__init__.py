"""From a design to a folder of Verilog, with everything that goes with it."""

from sparserx.flow.export.hardware import Export, verilog
from sparserx.flow.export.reloading import Tables, tables

__all__ = ["Export", "Tables", "tables", "verilog"]
