"""The core's memories: what each holds for a design, and how a new design is written into them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Module, Signal, Value, signed
from amaranth.lib import data
from amaranth.utils import ceil_log2

from sparserx.hdl.core.shape import TABLES, CoreShape
from sparserx.hdl.primitives import add_ram
from sparserx.hdl.reload import loaded, loads
from sparserx.model.arrays import IntArray
from sparserx.model.design import Core
from sparserx.model.design.arithmetic import LOG_BITS
from sparserx.model.design.core import CURVE_ENTRIES, GAIN_BITS, MAX_CURVES, WEIGHT_SHIFT
from sparserx.model.design.schedule import MAX_STEPS

_STEP_FIELDS = "rate", "decay", "carry", "width", "floor", "curve", "from_peak", "patience", "times"
"""Of a `FixedStep`, lowest first. Users load words in this order, so it must not change."""
STEP = data.StructLayout(dict.fromkeys(_STEP_FIELDS, signed(LOG_BITS + 1)))


@dataclass(frozen=True)
class _Contents:
    rows: IntArray
    """(depth, entries) signed words."""
    bits: int

    def packed(self) -> list[int]:
        """Each row as one number, first entry lowest."""
        bits = np.stack([(self.rows >> n & 1).astype(np.uint8) for n in range(self.bits)], axis=-1)
        rows = np.packbits(bits.reshape(len(bits), -1), axis=1, bitorder="little")
        return [int.from_bytes(row.tobytes(), "little") for row in rows]

    def words(self) -> list[int]:
        """A bus word for each entry, with rows padded to a power of two."""
        entries = self.rows.shape[1]
        padded = np.pad(self.rows, [(0, 0), (0, (1 << ceil_log2(entries)) - entries)])
        return (padded.ravel() % 2**32).tolist()


def _contents(shape: CoreShape, core: Core) -> dict[str, _Contents]:
    contents = {name: _Contents(*table) for name, table in shape.stored_tables(core).items()}
    steps = np.array(
        [[getattr(step, name) for name in _STEP_FIELDS] for step in core.steps], np.int64
    )
    curves = core.curves.reshape(-1, 1)
    if shape.reloadable:
        steps = np.pad(steps, [(0, MAX_STEPS - len(steps)), (0, 0)])
        curves = np.pad(curves, [(0, MAX_CURVES * CURVE_ENTRIES - len(curves)), (0, 0)])
    contents["steps"] = _Contents(steps, LOG_BITS + 1)
    contents["curves"] = _Contents(curves, GAIN_BITS)
    if shape.weighted:
        weights = np.full(core.positions, 2**WEIGHT_SHIFT) if core.weights is None else core.weights
        contents["weights"] = _Contents(weights.reshape(-1, 1), WEIGHT_SHIFT + 2)
    return contents


def _settings(core: Core) -> dict[str, tuple[Any, int]]:
    """Each single number's shape and value."""
    logarithm = signed(LOG_BITS + 1)
    shifts = zip(TABLES, core.tables, strict=False)
    settings = {
        "positive": (1, int(core.positive)),
        "last_step": (range(MAX_STEPS), len(core.steps) - 1),
        "most_echoes": (range(core.positions + 1), core.most_echoes),
        "residual_absolute": (logarithm, core.residual.absolute),
        "residual_relative": (logarithm, core.residual.relative),
        "movement_absolute": (logarithm, core.movement.absolute),
        "movement_relative": (logarithm, core.movement.relative),
    } | {f"{name}_shift": (5, table.shift) for name, table in shifts}
    if core.is_bounded:
        # No frame is judged after no steps, so zero stands for never.
        after, relative = (core.give_up.after, core.give_up.relative) if core.give_up else (0, 0)
        settings["give_up_after"] = range(MAX_STEPS), after
        settings["give_up_relative"] = logarithm, relative
    return settings


class Stores:
    """Hands the design's numbers to the blocks: as constants and ROMs, or as loadable ones."""

    def __init__(self, shape: CoreShape, core: Core, load: Any = None) -> None:
        self._load = load
        self._contents = _contents(shape, core)
        self._settings = _settings(core)

    def regions(self) -> dict[str, list[int]]:
        """The bus words that load these numbers."""
        regions = {name: contents.words() for name, contents in self._contents.items()}
        return regions | {"settings": [value % 2**32 for _, value in self._settings.values()]}

    def settings(self, m: Module) -> dict[str, Value]:
        shapes, values = zip(*self._settings.values(), strict=True)
        if self._load is None:
            return {name: Const(value) for name, value in zip(self._settings, values, strict=True)}
        registers = loaded(m, self._load, len(self._contents), shapes, values, "setting")
        return dict(zip(self._settings, registers, strict=True))

    def read(self, m: Module, name: str, address: Value) -> list[Value]:
        """The entries of a row, one clock later."""
        contents = self._contents[name]
        (depth, entries), bits = contents.rows.shape, contents.bits
        store = add_ram(
            m, name, entries * bits, max(depth, 2), contents.packed(), constant=self._load is None
        )
        port = store.read_port()
        m.d.comb += port.addr.eq(address)
        if self._load is not None:
            write, entry_bits = store.write_port(granularity=bits), ceil_log2(entries)
            selected = loads(self._load, list(self._contents).index(name))
            entry = self._load.address[:entry_bits]
            m.d.sync += [
                write.addr.eq(self._load.address[entry_bits:]),
                write.data.eq(self._load.data[:bits].replicate(entries)),
                write.en.eq(Cat(selected & (entry == n) for n in range(entries))),
            ]
        return [port.data.word_select(n, bits).as_signed() for n in range(entries)]


class Ram:
    """Working memory. No block reads a word in the clock that writes it, or in the one before.

    A word has a field of each of the `shapes`. With a `depth` of 1 it is a register.
    """

    def __init__(self, m: Module, name: str, shapes: list[Any], depth: int) -> None:
        self._m = m
        self._layout = data.StructLayout({f"field_{n}": shape for n, shape in enumerate(shapes)})
        self._word = Signal(self._layout.size, name=name, reset_less=True)
        self._memory = add_ram(m, name, self._layout.size, depth) if depth > 1 else None

    def write(self, address: Any, values: list[Any], enable: Any) -> None:
        m, port = self._m, self._memory and self._memory.write_port()
        fields = self._fields(port.data if port else self._word)
        assignments = [field.eq(value) for field, value in zip(fields, values, strict=True)]
        if port:
            m.d.comb += [port.addr.eq(address), port.en.eq(enable), *assignments]
        else:
            with m.If(enable):
                m.d.sync += assignments

    def read(self, address: Any) -> list[Any]:
        """The fields at an address, one clock later."""
        if self._memory is None:
            return self._fields(self._word)
        port = self._memory.read_port()
        self._m.d.comb += port.addr.eq(address)
        return self._fields(port.data)

    def _fields(self, word: Signal) -> list[Any]:
        view = data.View(self._layout, word)
        return [view[name] for name, _ in self._layout]
