"""Writes a component as Verilog-2005 that is the same on every machine."""

import os
import re
from unittest.mock import patch

from amaranth.back import verilog
from amaranth.lib import wiring

__all__ = ["to_verilog"]


def to_verilog(component: wiring.Component, name: str) -> str:
    """Modules `name` and `name.*`, so that no two builds clash in one project."""
    # A Yosys on PATH would be preferred, and each version words its Verilog differently.
    with patch.dict(os.environ, AMARANTH_USE_YOSYS="builtin"):
        text = verilog.convert(component, name, emit_src=False, strip_internal_attrs=True)
    return re.sub(r"\A/\*.*?\*/\s*", "", text, flags=re.DOTALL)
