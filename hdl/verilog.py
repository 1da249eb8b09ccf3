"""Writes a component as Verilog-2005 that is the same on every machine."""

import os
import re
from unittest.mock import patch

from amaranth.back import verilog
from amaranth.lib import wiring

__all__ = ["to_verilog"]

_FIELD_ALIAS = re.compile(
    r"^  (wire (signed )?(\[-?\d+:0\] )?|assign )\\\S*[.\[]\S* ( = .*)?;\n", re.MULTILINE
)
"""A name for a structure's field, which nothing reads. Yosys can mistake `\\taps[3]` for a bit of
`taps`, and an empty field is declared as `[-1:0]`."""
_READ_REGISTER = re.compile(r"^  reg (?:\[\d+:0\] )?(_\d+_);\n", re.MULTILINE)
"""A RAM's output register, the only kind with no initial value. Nothing depends on that value, but
a four-state simulator would spread its X. Synthesis is spared it, as some block RAMs have none."""


def to_verilog(component: wiring.Component, name: str) -> str:
    """Modules `name` and `name.*`, so that no two builds clash in one project."""
    # A Yosys on PATH would be preferred, and each version words its Verilog differently.
    with patch.dict(os.environ, AMARANTH_USE_YOSYS="builtin"):
        text = verilog.convert(component, name, emit_src=False, strip_internal_attrs=True)
    text = re.sub(r"\A/\*.*?\*/\s*", "", text, flags=re.DOTALL)
    text = _FIELD_ALIAS.sub("", text)
    return _READ_REGISTER.sub(r"\g<0>`ifndef SYNTHESIS\n  initial \1 = 0;\n`endif\n", text)
