# amaranth: UnusedElaboratable=no
"""The SL0 core: engines between a loader and an unloader."""

from amaranth.hdl import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.beats import beat_layout
from sparserx.hdl.core.control import Control
from sparserx.hdl.core.pipeline import Multipliers
from sparserx.hdl.core.ports import Loader, Unloader
from sparserx.hdl.core.product import Product
from sparserx.hdl.core.shape import CoreShape
from sparserx.hdl.core.stores import TABLES, Stores
from sparserx.hdl.core.update import Update
from sparserx.hdl.load import LOAD
from sparserx.hdl.timing import registered
from sparserx.model.design import Core

__all__ = ["Sl0Core"]


class Sl0Core(wiring.Component):
    """Recovers sparse echoes from frames of words, bit for bit as `run_core` does.

    An engine is a ring: `Product` makes a pass over a table, `Update` takes the step, and
    `Control` queues the frame's next pass. Several frames share the ring, so that its latency is
    hidden, and where more lanes would not help, the engine is copied. Frames leave in order.

    Parameters:
        core: the design's integers.
        multipliers: the most 18 x 18 multipliers to use. Any number works, since products past
            it are built from logic. By default there is one engine, of at most 24 for each part.
        sparse_output: send indices, and only the non-zero words and the last position.
        reloadable: keep the design in RAM and registers, which `load` writes.

    Ports:
        i: whole frames of `core.inputs` words. Their status is passed on.
        o: `core.positions` words a frame.
        idle: no whole frame is inside.
        load: with `reloadable`, takes the words of `regions` while the core is idle.
    """

    def __init__(
        self,
        core: Core,
        *,
        multipliers: int | None = None,
        sparse_output: bool = False,
        reloadable: bool = False,
    ) -> None:
        self.plan = plan = CoreShape.fastest(core, multipliers, reloadable=reloadable)
        index_bits = plan.index_bits if sparse_output else 0
        output = beat_layout(core.word_bits, core.parts, index_bits=index_bits)
        members = {
            "i": In(stream.Signature(beat_layout(core.input_bits, core.parts))),
            "o": Out(stream.Signature(output)),
            "idle": Out(1),
        }
        super().__init__(members | ({"load": In(LOAD)} if reloadable else {}))

    @property
    def multipliers(self) -> int:
        return self.plan.multipliers

    def cycles(self, iterations: int) -> int:
        """About the clocks a frame, sustained, for sparse frames of this many iterations."""
        return self.plan.cycles(iterations)

    @property
    def worst_case_latency(self) -> int:
        """The most clocks from a frame's first word in to its last word out, with no stalls."""
        return self.plan.latency(self.plan.core.iterations, self.plan.core.positions)

    @property
    def worst_case_cycles(self) -> int:
        """Frames this many clocks apart are never held up, however hard they are."""
        core, frames = self.plan.core, self.plan.slots * self.plan.engines
        return max(-(-self.worst_case_latency // frames), core.inputs, core.positions)

    def shape(self, core: Core) -> dict[str, int | str]:
        """What a reloaded core must share with the built one."""
        names = "form", "inputs", "positions", "parts", "input_bits", "word_bits"
        bits = zip(TABLES, self.plan.table_bits(core), strict=False)
        return {name: getattr(core, name) for name in names} | {f"{t}_bits": b for t, b in bits}

    def regions(self, core: Core) -> dict[str, list[int]]:
        """The 32-bit words that make this hardware run `core`, by region, in order."""
        return Stores.regions(self.plan, core)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self.plan
        stores = Stores(plan, self.load if plan.reloadable else None)
        multipliers = Multipliers(plan.budget)
        loader = Loader(plan, self.i.p.shape())
        unloader = Unloader(plan, self.o.p.shape(), stores, multipliers)
        for number in range(plan.engines):
            self._engine(m, number, stores, multipliers, loader, unloader)
        m.submodules.loader, m.submodules.unloader = loader, unloader
        wiring.connect(m, wiring.flipped(self.i), loader.i)
        m.d.comb += loader.freed.eq(unloader.freed)

        wiring.connect(m, unloader.o, wiring.flipped(self.o))
        m.d.comb += self.idle.eq(loader.empty & unloader.empty)
        return m

    def _engine(
        self,
        m: Module,
        number: int,
        stores: Stores,
        multipliers: Multipliers,
        loader: Loader,
        unloader: Unloader,
    ) -> None:
        plan = self.plan
        m.submodules[f"product_{number}"] = product = Product(plan, stores, multipliers)
        m.submodules[f"update_{number}"] = update = Update(plan, stores, multipliers)
        m.submodules[f"control_{number}"] = control = Control(plan, stores)
        wiring.connect(m, control.job, product.job)
        wiring.connect(m, loader.start[number], control.start)
        m.d.comb += [
            product.input.eq(loader.input[number]),
            product.entry.eq(update.entry),
            update.element.eq(product.element),
            update.setup.eq(control.setup),
            control.summary.eq(update.summary),
            update.result_address.eq(unloader.address),
            control.result_slot.eq(unloader.address[plan.index_bits :]),
            unloader.result[number].eq(update.result),
            unloader.status[number].eq(control.status),
            unloader.finished[number].eq(
                registered(m, control.finished, f"finished_{number}", reset=True)
            ),
        ]
