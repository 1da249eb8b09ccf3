"""The AXI4-Lite port of a reloadable build."""

from amaranth.hdl import Array, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.load import LOAD
from sparserx.hdl.ports import CONTROL, SHAPE, STATUS, Port, RegisterMap, bus_ports
from sparserx.hdl.timing import registered

__all__ = ["Registers", "members"]

_OKAY, _SLVERR = 0, 2


def members(ports: list[Port], prefix: str = "") -> dict[str, wiring.Member]:
    """Ports as the members of a signature, less a prefix of their names."""
    return {p.name.removeprefix(prefix): (Out if p.output else In)(p.width) for p in ports}


class Registers(wiring.Component):
    """Serves a `RegisterMap`. A write takes five clocks.

    A region takes only whole words, and only while the build is held, so no frame ever meets two
    designs. Anything else answers SLVERR and changes nothing.

    Ports:
        bus: AXI4-Lite.
        hold: the bit of `CONTROL`. It outlives a reset, as a half-loaded table does.
        idle: no frame is inside.
        load: `region` counts the map's regions.
    """

    def __init__(self, register_map: RegisterMap) -> None:
        self._map = register_map
        bus = wiring.Signature(members(bus_ports(register_map), "s_axil_"))
        super().__init__({"bus": Out(bus), "hold": Out(1), "idle": In(1), "load": Out(LOAD)})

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
