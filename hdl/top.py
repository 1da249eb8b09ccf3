"""The top module: the planned blocks in a row, between AXI-stream ports."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring

from sparserx.hdl.beats import beat_layout
from sparserx.hdl.channels import JoinChannels, SplitChannels
from sparserx.hdl.framer import Framer
from sparserx.hdl.front_end import Compressor
from sparserx.hdl.load import loaded
from sparserx.hdl.plan import SKIP_BITS, Plan, gate_start
from sparserx.hdl.ports import bus_ports, top_ports
from sparserx.hdl.registers import Registers, members
from sparserx.hdl.trigger import RangeGate

__all__ = ["Top"]


class Top(wiring.Component):
    """A framer or a range gate, then the front end, the core or both.

    Ports:
        s_axis_*, m_axis_*: streams in the plan's `input` and `output` formats.
        trigger: with that option, marks a pulse.
        s_axil_*: with the option `reloadable`, the plan's `register_map`.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        ports = top_ports(plan.input, plan.output, plan.options.trigger, plan.register_map)
        super().__init__(members(ports))

    def _entrance(self, m: Module, front_end: Compressor | None) -> Framer | RangeGate:
        plan, port = self._plan, self._plan.input
        layout = beat_layout(port.bits, port.parts, channels=port.channels)
        entrance: Framer | RangeGate
        if plan.options.trigger and front_end:
            start = gate_start(plan.design)
            bits = SKIP_BITS if plan.options.reloadable else max(start.bit_length(), 1)
            m.submodules.gate = entrance = RangeGate(layout, port.beats, bits)
            m.d.comb += [entrance.trigger.eq(self.trigger), entrance.room.eq(front_end.room)]
            if not plan.options.reloadable:
                m.d.comb += entrance.skip.eq(start)
        else:
            m.submodules.framer = entrance = Framer(layout, port.beats)
            if front_end:
                m.d.comb += [channel.eq(front_end.offset) for channel in entrance.fill]

        starts = range(0, port.width, 8 * port.word_bytes)
        m.d.comb += [
            entrance.i.p.data.eq(Cat(self.s_axis_tdata[n : n + port.bits] for n in starts)),
            entrance.i.p.last.eq(self.s_axis_tlast),
            entrance.i.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(entrance.i.ready),
        ]
        return entrance

    def _core_blocks(self) -> dict[str, Any]:
        """The core, on which the channels take turns."""
        plan, port = self._plan, self._plan.output
        if port.channels == 1:
            return {"core": plan.core}
        bits, beats = plan.design.output_bits, plan.design.outputs
        return {
            "split": SplitChannels(bits, port.parts, port.channels, beats),
            "core": plan.core,
            "join": JoinChannels(port.bits, port.parts, port.channels, port.beats),
        }

    def _exit(self, m: Module, stream: Any) -> None:
        port = self._plan.output
        fields = [part for channel in stream.p.data for part in channel]
        for number, word in enumerate(fields):
            m.d.comb += self.m_axis_tdata.word_select(number, 8 * port.word_bytes).eq(word)
        if port.indexed:
            m.d.comb += self.m_axis_tdata[-8 * port.index_bytes :].eq(stream.p.index)
        m.d.comb += [
            self.m_axis_tvalid.eq(stream.valid),
            self.m_axis_tlast.eq(stream.p.last),
            self.m_axis_tuser.eq(stream.p.status),
            stream.ready.eq(self.m_axis_tready),
        ]

    def _reload(self, m: Module, entrance: Framer | RangeGate, blocks: dict[str, Any]) -> None:
        plan, register_map = self._plan, self._plan.register_map
        assert register_map is not None
        m.submodules.registers = registers = Registers(register_map)
        for name, _, output in bus_ports(register_map):
            outer, inner = getattr(self, name), getattr(registers.bus, name.removeprefix("s_axil_"))
            m.d.comb += outer.eq(inner) if output else inner.eq(outer)

        # Every frame inside has a beat in some register or RAM, so 16 bits are plenty.
        inside = Signal(16)
        enters = entrance.o.valid & entrance.o.ready & entrance.o.p.last
        leaves = self.m_axis_tvalid & self.m_axis_tready & self.m_axis_tlast
        m.d.sync += inside.eq(inside + enters - leaves)
        idle = ~entrance.busy & (inside == 0) & (plan.core.idle if plan.core else 1)
        m.d.comb += [entrance.hold.eq(registers.hold), registers.idle.eq(idle)]

        load, names = registers.load, list(register_map.regions)
        in_core = [name.startswith("core_") for name in names]
        first = in_core.index(True) if plan.core else len(names)
        owned = {"front_end": range(first), "core": range(first, first + sum(in_core))}
        for name in filter(blocks.__contains__, owned):
            port, regions = blocks[name].load, owned[name]
            m.d.sync += [
                port.region.eq(load.region - regions.start),
                port.address.eq(load.address),
                port.data.eq(load.data),
                port.en.eq(load.en & load.region.matches(*regions)),
            ]
        if isinstance(entrance, RangeGate):
            start = [gate_start(plan.design)]
            skip = loaded(m, load, names.index("gate_start"), [SKIP_BITS], start, "gate_start")
            m.d.comb += entrance.skip.eq(*skip)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self._plan
        blocks: dict[str, Any] = {}
        if plan.front_end:
            blocks["front_end"] = Compressor(
                plan.front_end, buffered=plan.options.trigger, alone=plan.core is None
            )
        if plan.core:
            blocks |= self._core_blocks()
        entrance = self._entrance(m, blocks.get("front_end"))
        stream = entrance.o
        for name, block in blocks.items():
            m.submodules[name] = block
            wiring.connect(m, stream, block.i)
            stream = block.o
        self._exit(m, stream)
        if plan.options.reloadable:
            self._reload(m, entrance, blocks)
        return m
