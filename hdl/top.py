"""The top module, which puts the planned blocks in a row between the build's two ends."""

from typing import Any

from amaranth.hdl import Cat, ClockDomain, Const, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import data, fifo, stream, wiring

from sparserx.hdl.framing import Framer, RangeGate
from sparserx.hdl.link.crossing import OUTPUT_DOMAIN, ClockCrossing
from sparserx.hdl.link.receiver import PacketChecker, PacketParser
from sparserx.hdl.link.sender import PacketSender, Serialiser
from sparserx.hdl.link.shape import PacketShape, tag_layout
from sparserx.hdl.plan import SKIP_BITS, Plan, gate_start
from sparserx.hdl.ports import COUNTERS, RegisterMap, bus_ports, top_ports
from sparserx.hdl.primitives import count, held, registered
from sparserx.hdl.reload import LOAD, Registers, loaded, members
from sparserx.hdl.streams import any_channel, every_channel, tdata, words_of
from sparserx.model.link.packets import IDENTITY_BITS, PULSE_BITS, SYNC
from sparserx.model.status import TUSER_BITS

__all__ = ["Top"]

_TAGS_IN_FLIGHT = 3
"""Pulses that may still start once the queue of tags is judged full."""


class Top(wiring.Component):
    """Makes whole frames of the input, runs them through each block, and sends the results.

    Ports:
        s_axis_*, m_axis_*: streams of the widths in `plan.widths`. A lone frame's last word leaves
            at most `plan.latency()` clocks after its last input.
        s_axil_*: with the option `reloadable`, AXI4-Lite for the plan's `register_map`.
        The other options' ports are in `top_ports`.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        super().__init__(members(top_ports(plan.widths, plan.options, plan.register_map)))
        self._hold, self._load = Signal(name="hold"), LOAD.create(path=("load",))
        self._idle: list[Value] = []
        """All high once no frame is in either end of the build."""

    def _settings(self, m: Module, region: str, widths: list[int]) -> list[Any]:
        """The words of one of the plan's own regions: registers if it reloads, else constants."""
        plan = self._plan
        words = plan.settings(plan.design)[region]
        if plan.register_map is None:
            return [Const(word, width) for word, width in zip(words, widths, strict=True)]
        number = list(plan.register_map.regions).index(region)
        return loaded(m, self._load, number, widths, words, region)

    def _prefix(self, identity: Value) -> Value:
        sync = Const(int.from_bytes(SYNC, "little"), 8 * len(SYNC))
        return Cat(sync, identity, Const(self._plan.options.channels - 1, 8))

    def _accept(self, m: Module, port: Any) -> None:
        m.d.comb += port.valid.eq(self.s_axis_tvalid)
        m.d.comb += self.s_axis_tready.eq(port.ready & ~ResetSignal())

    def _framing(self, m: Module, first: Any) -> Framer | RangeGate:
        plan, layout, beats = self._plan, first.i.p.shape(), self._plan.input.beats
        if not plan.options.trigger:
            m.submodules.framer = framer = Framer(layout, beats)
            if "offset" in first.signature.members:
                m.d.comb += framer.fill.eq(Cat(first.offset).replicate(plan.input.channels))
            return framer
        start = gate_start(plan.design)
        bits = SKIP_BITS if plan.options.reloadable else max(start.bit_length(), 1)
        synchronise = plan.options.synchronises_trigger
        m.submodules.gate = gate = RangeGate(layout, beats, bits, synchronise=synchronise)
        m.d.comb += [
            gate.trigger.eq(self.trigger),
            gate.frame_ready.eq(first.frame_ready),
            gate.skip.eq(*self._settings(m, "gate_start", [bits])),
        ]
        return gate

    def _plain_input(self, m: Module, framing: Any, crowded: Value) -> tuple[Value, Value, Value]:
        """Frames from the port. Gives when one starts, its tag, and how many pulses are dropped."""
        plan, beat = self._plan, framing.i.p
        self._accept(m, framing.i)
        m.d.comb += [
            beat.data.eq(words_of(self.s_axis_tdata, plan.input)),
            beat.last.eq(self.s_axis_tlast),
            framing.hold.eq(self._hold | crowded),
        ]
        if plan.widths.in_user > TUSER_BITS:
            m.d.comb += beat.status.eq(self.s_axis_tuser[TUSER_BITS:])
        elif plan.widths.in_user:
            m.d.comb += beat.status.eq(every_channel(self.s_axis_tuser, beat.status))
        dropped = framing.dropped if plan.options.trigger else Const(0)
        if not plan.tags:
            return Const(0), Const(0), dropped
        pulses = Signal(PULSE_BITS)
        m.d.sync += pulses.eq(pulses + framing.pulse)
        now = Cat(pulses, self.timestamp) if plan.options.timestamp else pulses
        return framing.starts, held(m, now, framing.served, "tag"), dropped

    def _packet_input(
        self, m: Module, shape: PacketShape, framer: Any, crowded: Value
    ) -> tuple[Value, Value, Value]:
        """Like `_plain_input`, from packets."""
        m.submodules.packet_checker = checker = PacketChecker(shape)
        m.submodules.parser = parser = PacketParser(shape, self._plan.input, framer.i.p.shape())
        wiring.connect(m, checker.o, parser.i)
        wiring.connect(m, parser.o, framer.i)
        identity, seed = self._settings(m, "link_input", [IDENTITY_BITS, 32])
        self._accept(m, checker.i)
        m.d.comb += [
            checker.i.p.eq(self.s_axis_tdata),
            checker.prefix.eq(self._prefix(identity)),
            checker.seed.eq(seed),
            checker.hold.eq(self._hold),
            parser.hold.eq(crowded),
        ]
        self._idle += [checker.idle, parser.idle]
        return parser.starts, parser.tag, parser.lost

    def _input(self, m: Module, framing: Any) -> tuple[Any, Value]:
        """Gives a stream of each pulse's tag, and how many pulses are dropped in this clock."""
        plan, crowded = self._plan, Signal()
        if plan.receiver:
            starts, tag, dropped = self._packet_input(m, plan.receiver, framing, crowded)
        else:
            starts, tag, dropped = self._plain_input(m, framing, crowded)
        self._idle.append(~framing.busy)
        tags = stream.Signature(tag_layout(plan.options.timestamp)).create(path=("tags",))
        if plan.tags:
            depth = plan.tags + _TAGS_IN_FLIGHT
            m.submodules.tags = queue = fifo.SyncFIFOBuffered(width=len(Cat(tags.p)), depth=depth)
            m.d.comb += [queue.w_en.eq(starts), queue.w_data.eq(tag), queue.r_en.eq(tags.ready)]
            m.d.comb += [tags.valid.eq(queue.r_rdy), tags.p.eq(queue.r_data)]
            m.d.sync += crowded.eq(queue.level >= plan.tags)
        elif plan.sender:
            # No pulse can be missing, so they need only be counted as they leave.
            m.d.comb += tags.valid.eq(1)
            m.d.sync += tags.p.pulse.eq(tags.p.pulse + tags.ready)
        return tags, dropped

    def _packets(self, m: Module, shape: PacketShape, results: Any, tags: Any) -> Any:
        plan = self._plan
        serialiser = Serialiser(results.p.shape(), plan.output, plan.codes or 1)
        m.submodules.serialiser = serialiser
        m.submodules.sender = sender = PacketSender(shape)
        wiring.connect(m, results, serialiser.i)
        wiring.connect(m, serialiser.o, sender.i)
        wiring.connect(m, tags, sender.tag)
        identity = self._settings(m, "link_output", [IDENTITY_BITS])[0]
        m.d.comb += sender.prefix.eq(self._prefix(identity))
        self._idle += [~serialiser.o.valid, sender.idle]
        return sender.o

    def _output(self, m: Module, results: Any, tags: Any) -> None:
        plan, widths = self._plan, self._plan.widths
        if plan.sender:
            source = self._packets(m, plan.sender, results, tags)
            fields = [Cat(source.p.data), source.p.last, source.p.status]
        else:
            source, status = results, results.p.status
            user = [any_channel(status), status] if len(status) > TUSER_BITS else [status]
            if plan.tags:
                m.d.comb += tags.ready.eq(source.valid & source.ready & source.p.last)
                user.append(Mux(source.valid & source.p.last, tags.p, 0))
            fields = [tdata(source.p, plan.output), source.p.last, Cat(user)]
        if plan.options.output_clock_mhz:
            m.domains += (domain := ClockDomain(OUTPUT_DOMAIN, reset_less=True))
            beat = data.StructLayout({"data": widths.out_data, "last": 1, "user": widths.out_user})
            m.submodules.crossing = crossing = ClockCrossing(beat)
            m.d.comb += [domain.clk.eq(self.m_clk), crossing.i.p.eq(Cat(fields))]
            m.d.comb += [crossing.i.valid.eq(source.valid), source.ready.eq(crossing.i.ready)]
            source, fields = crossing.o, [crossing.o.p[name] for name in beat.members]
        ports = self.m_axis_tdata, self.m_axis_tlast, self.m_axis_tuser
        m.d.comb += [port.eq(field) for port, field in zip(ports, fields, strict=True)]
        m.d.comb += [self.m_axis_tvalid.eq(source.valid), source.ready.eq(self.m_axis_tready)]

    def _count(self, m: Module, results: Any, dropped: Value) -> None:
        ends = results.valid & results.ready & results.p.last
        _, last_code = count(m, self._plan.codes or 1, ends, "code")
        ends &= last_code
        steps = ends, dropped, ends & any_channel(results.p.status)[0]
        for name, step in zip(COUNTERS, steps, strict=True):
            counter = getattr(self, name)
            m.d.sync += counter.eq(counter + registered(m, step, f"{name}_step", reset=True))

    def _reload(
        self, m: Module, register_map: RegisterMap, frames: Any, parts: dict[str, Any], results: Any
    ) -> None:
        plan, load = self._plan, self._load
        m.submodules.registers = registers = Registers(register_map)
        for name, _, output in bus_ports(register_map):
            outer, inner = getattr(self, name), getattr(registers.bus, name.removeprefix("s_axil_"))
            if output and name.endswith("ready"):
                inner &= ~ResetSignal()
            m.d.comb += outer.eq(inner) if output else inner.eq(outer)
        for name in COUNTERS if register_map.counters else ():
            m.d.comb += getattr(registers, name).eq(getattr(self, name))

        # Every frame inside has a beat in some register or RAM, so 20 bits are plenty.
        inside = Signal(20)
        enters, leaves = (s.valid & s.ready & s.p.last for s in (frames, results))
        m.d.sync += inside.eq(inside + Mux(enters, plan.codes or 1, 0) - leaves)
        idle = [part.idle for part in parts.values() if "idle" in part.signature.members]
        m.d.comb += registers.idle.eq(Cat(*self._idle, *idle, inside == 0).all())
        m.d.comb += self._hold.eq(registers.hold)
        wiring.connect(m, registers.load, wiring.flipped(load))

        regions = range(0)
        for block in plan.blocks:
            port = parts[block.name].load
            regions = range(regions.stop, regions.stop + len(block.regions(plan.design)))
            m.d.sync += [
                port.region.eq(load.region - regions.start),
                port.address.eq(load.address),
                port.data.eq(load.data),
                port.en.eq(load.en & load.region.matches(*regions)),
            ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self._plan
        parts = {name: part for block in plan.blocks for name, part in block.components().items()}
        framing = self._framing(m, next(iter(parts.values())))
        tags, dropped = self._input(m, framing)
        results = framing.o
        for name, part in parts.items():
            m.submodules[name] = part
            wiring.connect(m, results, part.i)
            results = part.o
        self._output(m, results, tags)
        if plan.options.counters:
            self._count(m, results, dropped)
        if plan.register_map:
            self._reload(m, plan.register_map, framing.o, parts, results)
        return m
