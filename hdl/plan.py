# amaranth: UnusedElaboratable=no
"""Turns a design and its options into the sizes of the blocks."""

from dataclasses import dataclass, replace
from functools import cached_property
from zlib import crc32

from sparserx.hdl.core import Sl0Core
from sparserx.hdl.front_end import Compressor, FrontEndShape
from sparserx.hdl.options import Block, HardwareOptions, module_name
from sparserx.hdl.ports import RegisterMap, StreamFormat
from sparserx.model.design import Design
from sparserx.model.errors import InputError

__all__ = ["SKIP_BITS", "Plan", "gate_start"]

MAX_LANES = 16_384
"""Over all the channels. No FPGA has that many multipliers."""
SKIP_BITS = 24
"""The longest wait from a trigger to the gate that can be loaded."""


def gate_start(design: Design) -> int:
    return design.adc.gate[0] if design.adc.gate else 0


@dataclass(frozen=True)
class Plan:
    """Making one raises `InputError` unless the design and the options go together."""

    design: Design
    options: HardwareOptions

    def __post_init__(self) -> None:
        design, options, block = self.design, self.options, self.block
        if block != "core" and design.front_end is None:
            raise InputError("a [matrix] design has no front end; use --block core")
        if block != "front-end" and design.core is None:
            raise InputError(
                "this design is plain decimation, whose traces are rebuilt by a linear filter, so "
                "an SL0 core would not help and it has none; use --block front-end"
            )
        if block == "core" and (options.trigger or options.fold or options.sample_rate):
            raise InputError("--trigger, --fold and --sample-rate need a front end; leave them out")
        if options.sparse_output and (block == "front-end" or options.channels > 1):
            raise InputError("--sparse-output needs a core and one channel; leave it out")
        if options.sample_rate and not options.clock_mhz:
            raise InputError("--sample-rate sets the fold from the clock; add --clock-mhz")
        lanes = self.front_end.lanes * options.channels if self.front_end else 0
        if lanes > MAX_LANES:
            raise InputError(
                f"the front end would have {lanes:,} lanes, and the limit is {MAX_LANES:,}; "
                "use fewer --channels, or fold it with --multipliers or --fold"
            )

    @property
    def name(self) -> str:
        return self.options.name or module_name(self.design.name)

    @property
    def block(self) -> Block:
        if self.options.block is not None:
            return self.options.block
        if self.design.front_end is None:
            return "core"
        return "receiver" if self.design.core else "front-end"

    def _asked_fold(self) -> int | None:
        clock, rate = (
            self.options.clock_mhz,
            self.options.sample_rate or self.design.adc.sample_rate,
        )
        if self.options.fold or not (clock and rate):
            return self.options.fold
        clocks = int(round(clock * 1e6 / rate, 6))
        if clocks < 1:
            raise InputError(
                f"a clock of {clock:g} MHz cannot take {rate / 1e6:g} million samples a second; "
                "raise --clock-mhz"
            )
        return clocks

    def _frame_cycles(self, shape: FrontEndShape, budget: int) -> int:
        """Between frames, if the core has the multipliers that this front end leaves."""
        if self.block == "front-end":
            return shape.cycles
        core = self._core(budget - shape.multipliers)
        assert self.design.core is not None
        return max(shape.cycles, self.options.channels * core.cycles(len(self.design.core.steps)))

    @cached_property
    def front_end(self) -> FrontEndShape | None:
        """It has the full rate if the multipliers allow, and else shares them with the core."""
        if self.block == "core" or self.design.front_end is None:
            return None
        options, fold, budget = self.options, self._asked_fold(), self.options.multipliers
        shape = FrontEndShape(
            self.design.front_end, fold or 1, options.channels, options.reloadable
        )
        if budget is None or shape.multipliers <= budget:
            return shape
        if fold is not None:
            raise InputError(
                f"at {fold} clocks a sample the front end needs {shape.multipliers} multipliers, "
                f"not {budget}; raise --multipliers, or the clock or --fold"
            )
        folded = [replace(shape, fold=fold) for fold in range(shape.outputs, 0, -1)]
        fitting = {shape.lanes: shape for shape in folded if shape.multipliers <= budget}
        if not fitting:
            return replace(folded[0], hard_multipliers=budget)
        return min(fitting.values(), key=lambda shape: self._frame_cycles(shape, budget))

    def _core(self, multipliers: int | None) -> Sl0Core:
        assert self.design.core is not None
        return Sl0Core(
            self.design.core,
            multipliers=multipliers,
            sparse_output=self.options.sparse_output,
            reloadable=self.options.reloadable,
        )

    @cached_property
    def core(self) -> Sl0Core | None:
        if self.block == "front-end":
            return None
        budget, taken = (
            self.options.multipliers,
            self.front_end.multipliers if self.front_end else 0,
        )
        return self._core(None if budget is None else budget - taken)

    @property
    def multipliers(self) -> int:
        return sum(block.multipliers for block in (self.front_end, self.core) if block)

    @property
    def worst_case_cycles(self) -> int:
        """The most clocks between frames, with no stalls."""
        core = self.options.channels * self.core.worst_case_cycles if self.core else 0
        return max(core, self.front_end.cycles if self.front_end else 0)

    @property
    def shortest_interval(self) -> int:
        """The fewest clocks between pulses at which none ever waits or is dropped."""
        wait = gate_start(self.design) + 1 if self.options.trigger else 0
        return max(self.worst_case_cycles, wait)

    @property
    def front_end_latency(self) -> int:
        """Clocks from a lone frame's last input to the last word that precedes the core."""
        entrance, shape = 1 + self.options.trigger, self.front_end
        return entrance + (Compressor.latency(shape, buffered=self.options.trigger) if shape else 0)

    @property
    def worst_case_latency(self) -> int:
        """Clocks from a lone frame's last input to its last output."""
        core = self.options.channels * (self.core.worst_case_latency + 4) if self.core else 0
        return self.front_end_latency + core

    def _format(self, beats: int, bits: int, indexed: bool = False) -> StreamFormat:
        parts, channels = self.design.signal.parts, self.options.channels
        return StreamFormat(beats=beats, bits=bits, parts=parts, channels=channels, indexed=indexed)

    @property
    def input(self) -> StreamFormat:
        if self.block == "core":
            return self._format(self.design.outputs, self.design.output_bits)
        return self._format(self.design.signal.samples, self.design.adc.bits)

    @property
    def output(self) -> StreamFormat:
        core = self.design.core
        if core is None or self.block == "front-end":
            return self._format(self.design.outputs, self.design.output_bits)
        return self._format(core.positions, core.word_bits, self.options.sparse_output)

    def _sizes(self, design: Design) -> dict[str, object]:
        sizes: dict[str, object] = {}
        if self.front_end:
            sizes["front_end"] = design.front_end is not None
            found = FrontEndShape.sizes(design.front_end) if design.front_end else {}
            sizes |= {f"front_end.{name}": size for name, size in found.items()}
        if self.core:
            sizes["core"] = design.core is not None
            shape = self.core.shape(design.core) if design.core else {}
            sizes |= {f"core.{name}": size for name, size in shape.items()}
        return sizes

    def regions(self, design: Design) -> dict[str, list[int]]:
        """The words that make this hardware run `design`: the front end's, the core's, the gate's.

        A design that it cannot run raises an `InputError` that names the difference.
        """
        offered = self._sizes(design)
        for name, built in self._sizes(self.design).items():
            if offered[name] != built:
                found = f"no {name}" if built is True else f"{name} = {offered[name]}, not {built}"
                raise InputError(f"this build cannot load a design with {found}; build it anew")
        regions: dict[str, list[int]] = {}
        if self.front_end and design.front_end:
            regions |= self.front_end.regions(design.front_end)
        if self.core and design.core:
            words = self.core.regions(design.core)
            regions |= {f"core_{name}": region for name, region in words.items()}
        if self.options.trigger:
            if gate_start(design) >> SKIP_BITS:
                raise InputError(f"adc.gate must open within {2**SKIP_BITS} samples of the trigger")
            regions["gate_start"] = [gate_start(design)]
        return regions

    @cached_property
    def register_map(self) -> RegisterMap | None:
        if not self.options.reloadable:
            return None
        lengths = {name: len(words) for name, words in self.regions(self.design).items()}
        layout = self.front_end and (self.front_end.lanes, self.front_end.longest_shift)
        shape = self._sizes(self.design), lengths, layout, self.multipliers
        return RegisterMap(shape_id=crc32(repr(shape).encode()), regions=lengths)
