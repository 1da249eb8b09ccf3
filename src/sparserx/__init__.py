"""A design flow for compressive receivers: captures in, verified Verilog out.

Each command is a function here. A name is imported on first use, so only training loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Type checkers take `name as name` for an export.
if TYPE_CHECKING:
    # isort: off
    from sparserx.flow.export import (
        Export as Export,
        Tables as Tables,
        tables as tables,
        verilog as verilog,
    )
    from sparserx.flow.report import report as report
    from sparserx.flow.reproduce import Reproduction as Reproduction, reproduce as reproduce
    from sparserx.flow.separate import Separation as Separation, separate as separate
    from sparserx.flow.spec import Spec as Spec, load_spec as load_spec
    from sparserx.flow.steps.compare import Comparison as Comparison, compare as compare
    from sparserx.flow.steps.compress import (
        Compressed as Compressed,
        compress as compress,
        compress_file as compress_file,
    )
    from sparserx.flow.steps.cosim import CosimResult as CosimResult, cosim as cosim
    from sparserx.flow.steps.design import design as design
    from sparserx.flow.steps.inspect import Inspection as Inspection, inspect as inspect
    from sparserx.flow.steps.recover import (
        Recovered as Recovered,
        RecoveredFile as RecoveredFile,
        recover as recover,
        recover_file as recover_file,
    )
    from sparserx.flow.steps.run import RunResult as RunResult, run as run
    from sparserx.flow.sweep.runner import SweepResult as SweepResult, sweep as sweep
    from sparserx.flow.sweep.words import WordSearch as WordSearch, shorten_words as shorten_words
    from sparserx.flow.synth import SynthResult as SynthResult, synth as synth
    from sparserx.hdl.options import HardwareOptions as HardwareOptions
    from sparserx.model.design import Design as Design
    from sparserx.model.errors import CheckError as CheckError, InputError as InputError
    from sparserx.model.status import Status as Status

_HOMES = {
    "flow.export": ["Export", "Tables", "tables", "verilog"],
    "flow.report": ["report"],
    "flow.reproduce": ["Reproduction", "reproduce"],
    "flow.separate": ["Separation", "separate"],
    "flow.spec": ["Spec", "load_spec"],
    "flow.steps.compare": ["Comparison", "compare"],
    "flow.steps.compress": ["Compressed", "compress", "compress_file"],
    "flow.steps.cosim": ["CosimResult", "cosim"],
    "flow.steps.design": ["design"],
    "flow.steps.inspect": ["Inspection", "inspect"],
    "flow.steps.recover": ["Recovered", "RecoveredFile", "recover", "recover_file"],
    "flow.steps.run": ["RunResult", "run"],
    "flow.sweep.runner": ["SweepResult", "sweep"],
    "flow.sweep.words": ["WordSearch", "shorten_words"],
    "flow.synth": ["SynthResult", "synth"],
    "hdl.options": ["HardwareOptions"],
    "model.design": ["Design"],
    "model.errors": ["CheckError", "InputError"],
    "model.status": ["Status"],
}
_MODULES = {name: f"{__name__}.{home}" for home, names in _HOMES.items() for name in names}

if not TYPE_CHECKING:  # They cannot read a computed list.
    __all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]
