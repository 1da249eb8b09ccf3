"""Turns a design and its options into a chain of sized blocks."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil
from zlib import crc32

from sparserx.hdl.block import BlockPlan
from sparserx.hdl.coded import CodedPlan, RowPlan
from sparserx.hdl.core import CorePlan
from sparserx.hdl.framing import Framer, RangeGate
from sparserx.hdl.front_end import FrontEndPlan, FrontEndShape
from sparserx.hdl.link.crossing import ClockCrossing
from sparserx.hdl.link.receiver import PacketChecker, PacketParser
from sparserx.hdl.link.shape import CRC_START, PacketShape
from sparserx.hdl.options import (
    DEFAULT_CLOCK_MHZ,
    PART_MULTIPLIERS,
    Block,
    HardwareOptions,
    block_of,
    module_name,
)
from sparserx.hdl.ports import RegisterMap, Widths
from sparserx.model.design import Design, Kind
from sparserx.model.errors import CheckError, InputError
from sparserx.model.link.packets import Content, Source, identity, overhead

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
    "coded": {"front-end": [CodedPlan], "receiver": [RowPlan, CorePlan], "core": [CorePlan]},
    "matrix": _WORDS,
}
"""Each kind's blocks for each `--block`."""
_LACKS = {
    "matrix": "a [matrix] design has no front end",
    "coded": "this coded design has no core, as compression.bits gives each frame its own step",
}
"""Why a design of this kind has only one block."""
_NO_CORE = (
    "this design is plain decimation, whose traces are rebuilt by a linear filter, "
    "so an SL0 core would not help and it has none"
)
_LEAST_WAIT = 32
_LEAST_CORE = 8
"""The multipliers that a default receiver leaves for each part of its core."""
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
        self.block = block = block_of(design, options)
        if block not in possible:
            raise InputError(f"{_LACKS.get(design.kind, _NO_CORE)}; use --block {possible[0]}")
        if options.trigger and gate_start(design) >> SKIP_BITS:
            raise InputError(f"adc.gate must open within {2**SKIP_BITS} samples of the trigger")
        self.name = options.name or module_name(design.name)
        self.design, self.options = design, options.replace(name=self.name, block=block)
        self.options.check_together()
        if design.codec and self.options.takes_packets:
            raise InputError(
                "a coded design's packets hold codes, which only the host can undo; build "
                "--block receiver, or give the core --link-side output"
            )
        self.blocks = self._size(chains[block], self.options, options.multipliers)
        self.input, self.output = self.blocks[0].input, self.blocks[-1].output
        self.codes = self.blocks[-1].codes
        self.widths = Widths.of(self.input, self.output, self.options)
        self.receiver, self.sender = self._packet_shapes()
        if budget := self._default_budget():
            self.blocks = self._size(chains[block], self.options, budget)
        elif rate := self._rate_beside_packets():
            faster = self.options.replace(pulse_rate=rate)
            self.blocks = self._size(chains[block], faster, options.multipliers)
        # How long a packet waits follows from the blocks' speed.
        self.receiver, self.sender = self._packet_shapes()
        self._check_pulse_rate()

    @property
    def multipliers(self) -> int:
        return sum(block.multipliers for block in self.blocks)

    def _default_budget(self) -> int | None:
        """Where nothing sets a build's size, the smallest part's that has a lane for each channel.

        A reloadable build is left alone, since its size is part of the SHAPE that software checks.
        """
        options, design = self.options, self.design
        paced = self.block != "core" and options.clocks_per_sample(design.adc.sample_rate)
        if options.multipliers is not None or options.pulse_rate or options.reloadable or paced:
            return None
        least = _LEAST_CORE * design.signal.parts * (self.block == "receiver")
        if self.block != "core" and design.front_end:
            least += FrontEndShape(design.front_end, design.outputs, options.channels).multipliers
        budget = next((part for part in PART_MULTIPLIERS if part >= least), least)
        return budget if self.multipliers > budget else None

    def _rate_beside_packets(self) -> float | None:
        """The pulse rate for which to size the blocks, if packets take some of each interval."""
        rate, allowed = self.options.pulse_rate, self.options.clocks_per_pulse()
        if not (rate and allowed and self._packet_waits):
            return None
        return rate * allowed / max(allowed - self._packet_waits - 0.5, 1)

    @property
    def _packet_waits(self) -> int:
        """The most clocks that the blocks wait for each pulse's beats to pass a byte at a time."""
        sending = self.sender.cycles if self.sender and self.output.beat_bytes > 1 else 0
        return sending + (self.receiver.cycles if self.receiver else 0)

    def _packet_shapes(self) -> tuple[PacketShape | None, PacketShape | None]:
        """Of the packets that the build takes, and of those that it sends."""
        options, receiver, sender = self.options, None, None
        if options.takes_packets:
            receiver = PacketShape.of(Content.WORDS, self.input, options, 0)
        if options.sends_packets:
            echoes = Content.SPARSE_ECHOES if self.output.indexed else Content.ECHOES
            content = Content.sent_by(self.design) if self.block == "front-end" else echoes
            usual = 2 * max(block.nominal_cycles for block in self.blocks) + _LEAST_WAIT
            wait = usual if options.packet_wait is None else options.packet_wait
            sender = PacketShape.of(content, self.output, options, wait)
        return receiver, sender

    @property
    def worst_case_cycles(self) -> int:
        """Clocks from one frame to the next, with no stalls."""
        cycles = max(block.worst_case_cycles for block in self.blocks) + self._packet_waits
        return max(cycles, self.output_cycles if self._paced_output else 0)

    @property
    def _paced_output(self) -> bool:
        return bool(self.sender or self.options.output_clock_mhz)

    @property
    def output_cycles(self) -> int:
        """The most that a pulse takes to leave, in clocks of `clk`."""
        beats = self.sender.cycles if self.sender else self.output.beats * (self.codes or 1)
        return ceil(beats * self._output_period)

    @property
    def link_bytes(self) -> float:
        """What a typical pulse takes on the output. Sparse output has the design's usual echoes."""
        design, wire, channels = self.design, self.output, self.options.channels
        beats = float(wire.beats)
        if design.codec:
            beats = max(channels * design.codec.mean_bits / 8, 1)
        elif wire.indexed:
            beats = min(channels * design.require_core().most_echoes + 1, beats)
        size = beats * wire.beat_bytes
        return self.sender.link_bytes(size) if self.sender else size

    @property
    def most_link_bytes(self) -> int:
        if self.sender:
            return self.sender.largest_pulse + overhead(self.sender.stamped)
        return self.output.beats * self.output.beat_bytes * (self.codes or 1)

    @property
    def typical_port_cycles(self) -> float:
        """Clocks that a typical pulse takes to enter or leave, with packets or a second clock."""
        taken = self.receiver.link_bytes(self.receiver.most) if self.receiver else 0
        if not self._paced_output:
            return round(taken, 1)
        beats = self.link_bytes * 8 / self.widths.out_data
        return round(max(taken, beats * self._output_period), 1)

    @property
    def _output_period(self) -> float:
        """In clocks of `clk`, which also limits a faster output."""
        clock = self.options.clock_mhz or DEFAULT_CLOCK_MHZ
        return max(clock / (self.options.output_clock_mhz or clock), 1)

    @property
    def tags(self) -> int:
        """For how many pulses a number or a time is kept beside the blocks. None if 0."""
        options = self.options
        if not (self.receiver or (self.sender and (options.trigger or options.timestamp))):
            return 0
        return sum(-(-block.delay // block.worst_case_cycles) + 4 for block in self.blocks) + 8

    def _check_pulse_rate(self) -> None:
        rate, allowed = self.options.pulse_rate, self.options.clocks_per_pulse()
        if rate and allowed and self.shortest_interval > allowed:
            best = int(rate * allowed / self.shortest_interval)
            raise CheckError(
                f"the build takes {best:,} pulses a second for any input, not {rate:,g}; "
                "raise --clock-mhz, or lower --pulse-rate"
            )

    def _size(
        self, chain: Sequence[type[BlockPlan]], options: HardwareOptions, budget: int | None
    ) -> list[BlockPlan]:
        """Each block takes its multipliers in turn, knowing what that leaves for the rest."""
        if not chain:
            return []

        def later_cycles(left: int) -> int:
            later = self._size(chain[1:], options, left)
            return max((block.nominal_cycles for block in later), default=0)

        first = chain[0](self.design, options)
        first.fit(budget, later_cycles)
        left = None if budget is None else budget - first.multipliers
        return [first, *self._size(chain[1:], options, left)]

    @property
    def shortest_interval(self) -> int:
        """The fewest clocks between pulses at which none ever waits or is dropped."""
        wait = gate_start(self.design) + 1 if self.options.trigger else 0
        return max(self.worst_case_cycles, wait)

    def latency(self, blocks: int | None = None) -> int:
        """The most clocks from a lone frame's last input until it has left this many blocks."""
        options = self.options
        clocks = RangeGate.delay if options.trigger else Framer.delay
        clocks += RangeGate.synchroniser_delay * options.synchronises_trigger
        if self.receiver:
            clocks += PacketChecker.delay + self.receiver.cycles + PacketParser.delay
        clocks += sum(block.delay for block in self.blocks[:blocks])
        if blocks is None and self.sender:
            clocks += self.sender.delay
        if blocks is None and options.output_clock_mhz:
            clocks += ceil(ClockCrossing.delay * self._output_period) + self.output_cycles
        return clocks

    def _sizes(self, design: Design) -> dict[str, object]:
        """Whether the design has each block of this build, and the block's sizes."""
        sizes: dict[str, object] = {}
        for block in self.blocks:
            sizes[block.name] = block.is_in(design)
            if sizes[block.name]:
                sizes |= {f"{block.name}.{key}": size for key, size in block.sizes(design).items()}
        return sizes

    def regions(self, design: Design) -> dict[str, list[int]]:
        """The words that make this hardware run `design`: each block's, and then `settings`.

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
        if self.options.trigger and gate_start(design) >> SKIP_BITS:
            raise InputError(f"adc.gate must open within {2**SKIP_BITS} samples of the trigger")
        return regions | self.settings(design)

    def settings(self, design: Design) -> dict[str, list[int]]:
        """The regions of the build's two ends: the gate's start, and the packets' identities."""
        regions = {"gate_start": [gate_start(design)]} if self.options.trigger else {}
        if self.receiver:
            source = Source.of(design, self.options.channels, self.receiver.content)
            regions["link_input"] = [source.identity, crc32(source.prefix) ^ CRC_START]
        if self.sender:
            regions["link_output"] = [identity(design, self.sender.content)]
        return regions

    @cached_property
    def register_map(self) -> RegisterMap | None:
        if not self.options.reloadable:
            return None
        lengths = {name: len(words) for name, words in self.regions(self.design).items()}
        # Users' software checks this number, so what goes into it must not change.
        shape = self._sizes(self.design), lengths, self.blocks[0].layout, self.multipliers
        # Counters may move the windows of a very small build.
        text = repr(shape) + "counters" * self.options.counters
        counters = self.options.counters
        return RegisterMap(shape_id=crc32(text.encode()), regions=lengths, counters=counters)
