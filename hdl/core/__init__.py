"""The fixed-point SL0 core: engines between a loader and an unloader."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.block import BlockPlan, Modelled
from sparserx.hdl.channels import JoinChannels, SkipZeros, SplitChannels
from sparserx.hdl.core.band import BandProduct
from sparserx.hdl.core.band_shape import BandShape
from sparserx.hdl.core.control import Control
from sparserx.hdl.core.ports import Loader, Unloader
from sparserx.hdl.core.product import Product
from sparserx.hdl.core.shape import TABLES, TYPICAL_ITERATIONS, CoreShape
from sparserx.hdl.core.stores import Stores
from sparserx.hdl.core.update import Update
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import kept_copy, registered
from sparserx.hdl.reload import LOAD
from sparserx.hdl.streams import Queue, beat_layout, stream_ports
from sparserx.model.arrays import IntArray
from sparserx.model.decoders.core import run_core
from sparserx.model.design import Core, Design
from sparserx.model.errors import InputError

__all__ = ["CorePlan", "Sl0Core", "core_shape"]


class Sl0Core(wiring.Component):
    """Recovers sparse echoes from frames of words, bit for bit as `run_core` does.

    An engine is a ring: `Product` makes a pass over a table, `Update` takes the step, and
    `Control` queues the frame's next pass. Several frames share the ring, so that its latency is
    hidden, and where more lanes would not help, the engine is copied. Frames leave in order.

    Ports:
        i (in, parts x `input_bits`): whole frames of `core.inputs` words. Their status is kept.
        o (out, parts x `word_bits`): `core.positions` words a frame, within `worst_case_latency`.
            With `sparse_output`, only the non-zero words and the last, each with its index.
        idle (out, 1): no whole frame is inside.
        load (in, `LOAD`): if the shape is reloadable, takes `Stores.regions` while idle.
    """

    def __init__(self, shape: CoreShape, *, sparse_output: bool = False) -> None:
        self.shape, core = shape, shape.core
        index_bits = shape.index_bits if sparse_output else 0
        output = beat_layout(core.word_bits, core.parts, index_bits=index_bits)
        members = stream_ports(beat_layout(core.input_bits, core.parts), output, idle=Out(1))
        super().__init__(members | ({"load": In(LOAD)} if shape.reloadable else {}))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape = self.shape
        stores = Stores(shape, shape.core, self.load if shape.reloadable else None)
        multipliers = Multipliers(shape.budget)
        loader = Loader(shape, self.i.p.shape())
        unloader = Unloader(shape, self.o.p.shape(), stores, multipliers)
        kind: Any = BandProduct if isinstance(shape, BandShape) else Product
        for number in range(shape.engines):
            m.submodules[f"product_{number}"] = product = kind(shape, stores, multipliers)
            m.submodules[f"update_{number}"] = update = Update(shape, stores, multipliers)
            m.submodules[f"control_{number}"] = control = Control(shape, stores)
            wiring.connect(m, control.job, product.job)
            start, far = loader.start[number], partial(_far, m, shape.distance, number)
            finished = registered(m, control.finished, f"finished_{number}", reset=True)
            address = far(unloader.address, "address")
            m.d.comb += [
                control.start.valid.eq(far(start.valid, "starts", reset=True)),
                control.start.p.eq(far(start.p, "start")),
                product.input.eq(far(loader.input[number], "input")),
                product.entry.eq(update.entry),
                update.element.eq(product.element),
                update.setup.eq(control.setup),
                control.summary.eq(update.summary),
                update.result_address.eq(address),
                control.result_slot.eq(address[shape.index_bits :]),
                unloader.result[number].eq(far(update.result, "result")),
                unloader.status[number].eq(far(control.status, "status")),
                unloader.finished[number].eq(far(finished, "finishes", reset=True)),
            ]
        m.submodules.loader, m.submodules.unloader = loader, unloader
        wiring.connect(m, wiring.flipped(self.i), loader.i)
        wiring.connect(m, unloader.o, wiring.flipped(self.o))
        m.d.comb += [loader.freed.eq(unloader.freed), self.idle.eq(loader.empty & unloader.empty)]
        return m


def _far(m: Module, clocks: int, engine: int, value: Any, name: str, reset: bool = False) -> Any:
    """A value on its way to or from one engine, in registers of that engine's own."""
    for clock in range(clocks):
        label = f"{name}_{engine}_{clock}"
        value = registered(m, value, label, reset=True) if reset else kept_copy(m, value, label)
    return value


def core_shape(
    core: Core,
    multipliers: int | None = None,
    reloadable: bool = False,
    clocks: float | None = None,
) -> CoreShape:
    """The fastest shape within this many multipliers, or by default within 24 for each part.

    With `clocks`, it is one that takes any frame in that many, if there is such a shape.
    """
    # Every core is sized for the longest pipelines. These delays decide the lanes, and so the
    # layout of a reloadable build's tables.
    ring = Product.delay(2, reloadable=True, toeplitz=True) + Update.delay(2) + Control.delay
    ends = Loader.delay + Queue.delay + Control.delay + Unloader.delay(weighted=True, indexed=True)
    shape = CoreShape(core, ring, ends, reloadable=reloadable)
    if core.form == "banded":
        if reloadable:
            raise InputError(
                "a banded core's filters are built in, so it cannot be reloaded; leave out "
                "--reloadable, or use --block front-end"
            )
        shape = BandShape(core, Update.delay(core.parts) + Control.delay, ends)
    return shape.fastest(multipliers) if clocks is None else shape.within(clocks, multipliers)


class CorePlan(BlockPlan):
    """One core, on which the channels take turns."""

    name = "core"

    def fit(self, budget: int | None, later_cycles: Callable[[int], int]) -> None:
        core, options = self.design.require_core(), self.options
        allowed = options.clocks_per_pulse()
        self._clocks = allowed and allowed / options.channels
        self.shape = shape = core_shape(core, budget, options.reloadable, self._clocks)
        self.input = self._format(core.inputs, core.input_bits)
        self.output = self._format(core.positions, core.word_bits, options.sparse_output)
        self.multipliers, self.slots = shape.multipliers, shape.slots * shape.engines
        # A default budget is shared for typical frames, which stop long before the last step.
        usual = options.multipliers is None and not options.reloadable
        steps = min(len(core.steps), TYPICAL_ITERATIONS) if usual else len(core.steps)
        self.nominal_cycles = options.channels * shape.cycles(steps)
        self.worst_case_cycles = options.channels * shape.worst_case_cycles
        if allowed:
            # Of the ways to share the multipliers, those that miss the rate must look the slowest.
            worst = self.worst_case_cycles
            self.nominal_cycles = worst if worst > allowed else min(self.nominal_cycles, worst)
        turns = SplitChannels.delay + JoinChannels.delay
        self.delay = options.channels * (shape.worst_case_latency + turns)

    def components(self) -> dict[str, Any]:
        i, o, own_flags = self.input, self.output, self.options.own_flags
        if i.channels == 1:
            return {self.name: Sl0Core(self.shape, sparse_output=o.indexed)}
        split = SplitChannels(i.bits, i.parts, i.channels, i.beats, own_flags)
        join = JoinChannels(o.bits, o.parts, o.channels, o.beats, own_flags)
        parts = {"split": split, self.name: Sl0Core(self.shape), "join": join}
        return parts | ({"skip": SkipZeros(join.o.p.shape(), o.beats)} if o.indexed else {})

    def model(self, design: Design, words: IntArray, status: IntArray) -> Modelled:
        result = run_core(core := design.require_core(), words, status)
        effort = np.asarray(result.iterations) / core.iterations
        return Modelled(np.asarray(result.words), result.status, effort)

    def table(self, design: Design) -> IntArray:
        core = design.require_core()
        rows = core.transform.values[..., : core.parts]
        return np.array([np.resize(row, (core.inputs, core.parts)) for row in rows])

    def typical_cycles(self, words: Callable[[], IntArray]) -> float:
        iterations = np.asarray(run_core(self.shape.core, words()).iterations).tolist()
        return round(self.options.channels * fmean(map(self.shape.cycles, iterations)), 1)

    def sizes(self, design: Design) -> dict[str, object]:
        core = design.require_core()
        names = "form", "inputs", "positions", "parts", "input_bits", "word_bits"
        bits = zip(TABLES, self.shape.table_bits(core), strict=False)
        sizes: dict[str, object] = {name: getattr(core, name) for name in names}
        sizes |= {f"{table}_bits": length for table, length in bits}
        if repeat := core.model.repeat:
            sizes["stride"] = repeat.period
        if core.is_bounded:
            # It is part of the form, so that the SHAPE of a core with no bounds does not hold it.
            most = core.most_nonzeros or core.positions
            sizes["form"] = f"{core.form} with at most {most} non-zeros"
        return sizes

    def regions(self, design: Design) -> dict[str, list[int]]:
        core = design.require_core()
        if self._clocks and replace(self.shape, core=core).worst_case_cycles > self._clocks:
            raise InputError(
                f"this design's {core.iterations} iterations are too slow for the build's pulse "
                "rate; design it with the same [hardware] keys"
            )
        regions = Stores(self.shape, core).regions()
        return {f"core_{name}": words for name, words in regions.items()}
