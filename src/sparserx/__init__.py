"""A design flow for compressive receivers: captures in, verified Verilog out.

Each command is a function here. A name is imported on first use, so only training loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from sparserx.flow.steps.inspect import inspect
    from sparserx.flow.steps.compare import compare
    from sparserx.flow.steps.compress import compress, compress_file
    from sparserx.flow.steps.cosim import cosim
    from sparserx.flow.steps.design import design
    from sparserx.flow.export import tables, verilog
    from sparserx.flow.steps.recover import recover, recover_file
    from sparserx.flow.report import report
    from sparserx.flow.steps.run import run
    from sparserx.flow.separate import separate
    from sparserx.flow.spec import Spec, load_spec
    from sparserx.flow.sweep.runner import sweep
    from sparserx.flow.sweep.words import shorten_words
    from sparserx.flow.synth import synth
    from sparserx.hdl.options import HardwareOptions
    from sparserx.model.design import Design
    from sparserx.model.errors import CheckError, InputError
    from sparserx.model.status import Status

__all__ = [
    "CheckError",
    "Design",
    "HardwareOptions",
    "InputError",
    "Spec",
    "Status",
    "compare",
    "compress",
    "compress_file",
    "cosim",
    "design",
    "inspect",
    "load_spec",
    "recover",
    "recover_file",
    "report",
    "run",
    "separate",
    "shorten_words",
    "sweep",
    "synth",
    "tables",
    "verilog",
]

_HOMES = {
    "flow.steps.inspect": ["inspect"],
    "flow.steps.compare": ["compare"],
    "flow.steps.compress": ["compress", "compress_file"],
    "flow.steps.cosim": ["cosim"],
    "flow.steps.design": ["design"],
    "flow.export": ["tables", "verilog"],
    "flow.steps.recover": ["recover", "recover_file"],
    "flow.report": ["report"],
    "flow.steps.run": ["run"],
    "flow.separate": ["separate"],
    "flow.spec": ["Spec", "load_spec"],
    "flow.sweep.runner": ["sweep"],
    "flow.sweep.words": ["shorten_words"],
    "flow.synth": ["synth"],
    "hdl.options": ["HardwareOptions"],
    "model.design": ["Design"],
    "model.errors": ["CheckError", "InputError"],
    "model.status": ["Status"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
