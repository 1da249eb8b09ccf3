"""Turns a design and its options into a chain of sized blocks."""

from collections.abc import Sequence
from functools import cached_property
from zlib import crc32

from sparserx.hdl.block import BlockPlan
from sparserx.hdl.coded import CodedPlan
from sparserx.hdl.core import CorePlan
from sparserx.hdl.framing import Framer, RangeGate
from sparserx.hdl.front_end import FrontEndPlan
from sparserx.hdl.options import Block, HardwareOptions, module_name
from sparserx.hdl.ports import RegisterMap
from sparserx.model.design import Design, Kind
from sparserx.model.errors import CheckError, InputError

__all__ = ["CHAINS", "SKIP_BITS", "Plan", "gate_start"]

Chains = dict[Block, list[type[BlockPlan]]]
_WORDS: Chains = {
    "receiver": [FrontEndPlan, CorePlan],
    "front-end": [FrontEndPlan],
    "core": [CorePlan],
}
CHAINS: dict[Kind, Chains] = {
    "sparse": _WORDS,
    "decimation": _WORDS,
    "coded": {"front-end": [CodedPlan]},
    "matrix": _WORDS,
}
"""Each kind's blocks for each `--block`. The default is the first whose parts the design has."""
_LACKS = {
    "matrix": "a [matrix] design has no front end",
    "coded": "a coded design has no core, as the host rebuilds its waveforms",
}
"""Why a design of this kind has only one block."""
_NO_CORE = (
    "this design is plain decimation, whose traces are rebuilt by a linear filter, "
    "so an SL0 core would not help and it has none"
)
SKIP_BITS = 24
"""The longest wait from a trigger to the gate that can be loaded."""


def gate_start(design: Design) -> int:
    return design.adc.gate[0] if design.adc.gate else 0


class Plan:
    """The sizes and the timing of a build. Options that do not suit the design raise `InputError`.

    For example, `Plan(design, HardwareOptions(multipliers=28)).worst_case_cycles` is the most
    clocks between frames. The `options` attribute has the block and the name filled in.
    """

    def __init__(self, design: Design, options: HardwareOptions) -> None:
        chains = CHAINS[design.kind]
        possible = [name for name in chains if all(kind.is_in(design) for kind in chains[name])]
        self.block = block = options.block or possible[0]
        if block not in possible:
            raise InputError(f"{_LACKS.get(design.kind, _NO_CORE)}; use --block {possible[0]}")
        if block == "core" and (options.trigger or options.fold or options.sample_rate):
            raise InputError("--trigger, --fold and --sample-rate need a front end; leave them out")
        if options.sparse_output and (block == "front-end" or options.channels > 1):
            raise InputError("--sparse-output needs a core and one channel; leave it out")
        if options.sample_rate and not options.clock_mhz:
            raise InputError("--sample-rate sets the fold from the clock; add --clock-mhz")
        if options.trigger and gate_start(design) >> SKIP_BITS:
            raise InputError(f"adc.gate must open within {2**SKIP_BITS} samples of the trigger")
        self.name = options.name or module_name(design.name)
        self.design, self.options = design, options.replace(name=self.name, block=block)
        self.blocks = self._size(chains[block], options.multipliers)
        self.input, self.output = self.blocks[0].input, self.blocks[-1].output
        self.multipliers = sum(block.multipliers for block in self.blocks)
        self.worst_case_cycles = max(block.worst_case_cycles for block in self.blocks)
        self.codes = self.blocks[-1].codes
        self._check_pulse_rate()

    def _check_pulse_rate(self) -> None:
        rate, allowed = self.options.pulse_rate, self.options.clocks_per_pulse()
        if rate and allowed and self.shortest_interval > allowed:
            best = int(rate * allowed / self.shortest_interval)
            raise CheckError(
                f"the build takes {best:,} pulses a second for any input, not {rate:,g}; "
                "raise --clock-mhz, or lower --pulse-rate"
            )

    def _size(self, chain: Sequence[type[BlockPlan]], budget: int | None) -> list[BlockPlan]:
        """Each block takes its multipliers in turn, knowing what that leaves for the rest."""
        if not chain:
            return []

        def later_cycles(left: int) -> int:
            return max((block.nominal_cycles for block in self._size(chain[1:], left)), default=0)

        first = chain[0](self.design, self.options)
        first.fit(budget, later_cycles)
        left = None if budget is None else budget - first.multipliers
        return [first, *self._size(chain[1:], left)]

    @property
    def shortest_interval(self) -> int:
        """The fewest clocks between pulses at which none ever waits or is dropped."""
        wait = gate_start(self.design) + 1 if self.options.trigger else 0
        return max(self.worst_case_cycles, wait)

    def latency(self, blocks: int | None = None) -> int:
        """The most clocks from a lone frame's last input until it has left this many blocks."""
        framing = RangeGate if self.options.trigger else Framer
        return framing.delay + sum(block.delay for block in self.blocks[:blocks])

    def _sizes(self, design: Design) -> dict[str, object]:
        """Whether the design has each block of this build, and the block's sizes."""
        sizes: dict[str, object] = {}
        for block in self.blocks:
            sizes[block.name] = block.is_in(design)
            if sizes[block.name]:
                sizes |= {f"{block.name}.{key}": size for key, size in block.sizes(design).items()}
        return sizes

    def regions(self, design: Design) -> dict[str, list[int]]:
        """The words that make this hardware run `design`: each block's, and then the gate's.

        A design that it cannot run raises an `InputError` that names the difference.
        """
        offered = self._sizes(design)
        for name, built in self._sizes(self.design).items():
            if offered[name] != built:
                found = f"no {name}" if built is True else f"{name} = {offered[name]}, not {built}"
                raise InputError(f"this build cannot load a design with {found}; build it anew")
        regions: dict[str, list[int]] = {}
        for block in self.blocks:
            regions |= block.regions(design)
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
        # Users' software checks this number, so what goes into it must not change.
        shape = self._sizes(self.design), lengths, self.blocks[0].layout, self.multipliers
        return RegisterMap(shape_id=crc32(repr(shape).encode()), regions=lengths)
