"""Reloading: the AXI4-Lite port, and the write port that it drives into each block."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Array, Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.ports import CONTROL, COUNTERS, SHAPE, STATUS, Port, RegisterMap, bus_ports
from sparserx.hdl.primitives import registered

LOAD = wiring.Signature({"region": Out(8), "address": Out(24), "data": Out(32), "en": Out(1)})
"""While `en` is high, `data` is word `address` of the block's region number `region`."""


def loads(load: Any, region: int) -> Value:
    return load.en & (load.region == region)


def loaded(
    m: Module, load: Any, region: int, shapes: Sequence[ShapeLike], init: Sequence[int], name: str
) -> list[Any]:
    """A register for each word of a region. A reset keeps them, as it keeps the tables in RAM."""
    registers = []
    for address, (shape, value) in enumerate(zip(shapes, init, strict=True)):
        register = Signal(shape, init=value, name=f"{name}_{address}", reset_less=True)
        with m.If(loads(load, region) & (load.address == address)):
            m.d.sync += register.eq(load.data)
        registers.append(register)
    return registers


_OKAY, _SLVERR = 0, 2


def members(ports: list[Port], prefix: str = "") -> dict[str, wiring.Member]:
    """Ports as the members of a signature, less a prefix of their names."""
    return {p.name.removeprefix(prefix): (Out if p.output else In)(p.width) for p in ports}


class Registers(wiring.Component):
    """Serves a `RegisterMap`. A write takes five clocks.

    A region takes only whole words, and only while the build is held, so no frame ever meets two
    designs. Anything else answers SLVERR and changes nothing.

    Ports:
        bus: AXI4-Lite, with 32 bits of data and the map's `address_bits`.
        hold (out, 1): the bit of `CONTROL`. It outlives a reset, as a half-loaded table does.
        idle (in, 1): no frame is inside. `STATUS` shows it one clock later.
        load (out, `LOAD`): a write, two clocks after the bus took it. `region` is the map's.
        `COUNTERS` (in, 32 each): if the map has them.
    """

    def __init__(self, register_map: RegisterMap) -> None:
        self._map = register_map
        bus = wiring.Signature(members(bus_ports(register_map), "s_axil_"))
        self._counters = COUNTERS if register_map.counters else {}
        own = {"bus": Out(bus), "hold": Out(1), "idle": In(1), "load": Out(LOAD)}
        super().__init__(own | dict.fromkeys(self._counters, In(32)))

    def _write(self, m: Module, hold: Signal, held: Signal) -> None:
        bus, load, bits = self.bus, self.load, self._map.window_bits
        word = Signal(len(bus.awaddr) - 2, reset_less=True)
        whole = Signal()
        low_byte = Signal()
        checking = registered(m, bus.awready, "checking", reset=True)
        answering = registered(m, checking, "answering", reset=True)
        window, address = word[bits:], word[:bits]
        lengths = [0, *self._map.regions.values()]
        lengths += [0] * (2 ** len(window) - len(lengths))
        controls = registered(m, checking & (word == CONTROL // 4) & low_byte, "controls")
        busy = bus.awready | checking | answering | bus.bvalid

        m.d.comb += [bus.wready.eq(bus.awready), load.address.eq(address)]
        m.d.sync += [
            bus.awready.eq(bus.awvalid & bus.wvalid & ~busy),
            bus.bvalid.eq(answering | (bus.bvalid & ~bus.bready)),
            load.region.eq(window - 1),
            load.en.eq(checking & held & whole & (address < Array(lengths)[window])),
        ]
        with m.If(bus.awready):
            m.d.sync += [word.eq(bus.awaddr[2:]), load.data.eq(bus.wdata)]
            m.d.sync += [whole.eq(bus.wstrb.all()), low_byte.eq(bus.wstrb[0])]
        with m.If(answering):
            m.d.sync += bus.bresp.eq(Mux(load.en | controls, _OKAY, _SLVERR))
            with m.If(controls):
                m.d.sync += hold.eq(load.data[0])

    def _read(self, m: Module, hold: Signal, held: Signal) -> None:
        bus = self.bus
        values = {SHAPE: self._map.shape_id, CONTROL: hold, STATUS: held}
        values |= {address: getattr(self, name) for name, address in self._counters.items()}
        m.d.comb += bus.arready.eq(~bus.rvalid)
        m.d.sync += bus.rvalid.eq(Mux(bus.rvalid, ~bus.rready, bus.arvalid))
        with m.If(bus.arready & bus.arvalid):
            m.d.sync += [bus.rdata.eq(0), bus.rresp.eq(_SLVERR)]
            for address, value in values.items():
                with m.If(bus.araddr[2:] == address // 4):
                    m.d.sync += [bus.rdata.eq(value), bus.rresp.eq(_OKAY)]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        hold = Signal(reset_less=True)
        held = registered(m, hold & self.idle, "held", reset=True)
        m.d.comb += self.hold.eq(hold)
        self._write(m, hold, held)
        self._read(m, hold, held)
        return m
