"""The products of a table with a list of non-zero words."""

import operator
from functools import reduce
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from sparserx.hdl.core.pipeline import Pipeline, fields_of
from sparserx.hdl.core.shape import BACK, MODEL, TABLES, TRANSFORM, CoreShape, Messages
from sparserx.hdl.core.stores import Ram, Stores
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count, kept_copy
from sparserx.model.design.arithmetic import signed_bits
from sparserx.model.design.tables import MAX_TABLE_SHIFT

_LANES_A_COPY = 2


def _for_table(table: Value, choices: list[Any]) -> Value:
    chosen = choices[0]
    for number, choice in enumerate(choices[1:]):
        chosen = Mux(table[number], choice, chosen)
    return chosen


def _times(value: Value, constant: int) -> Value:
    """By shifts and adds, so that no tool spends a multiplier on it."""
    terms = (value << bit for bit in range(constant.bit_length()) if constant >> bit & 1)
    return reduce(operator.add, terms)


def product_ports(shape: CoreShape) -> dict[str, wiring.Member]:
    messages = Messages(shape)
    return {
        "job": In(stream.Signature(messages.job)),
        "input": In(messages.input),
        "entry": In(messages.entry),
        "element": Out(messages.element),
    }


class Product(wiring.Component):
    """Multiplies a table by a list, one block of `lanes` rows at a time, with no gap between jobs.

        element[row] = saturate(round(sum over the list of table[row][index] * word / 2**shift))

    A block takes a clock for each listed word, and at least `lanes` clocks, in which the block
    before it leaves row by row. A `transform` pass stores its result, and a `model` pass gives
    what is left of that.

    Ports:
        job (in, `Messages`): the passes to make.
        input (in, `Messages`): writes a slot's input words, the list of its `transform` pass.
        entry (in, `Messages`): writes the lists of the other passes.
        element (out, `Messages`): rows of parts x `word_bits`, one a clock, after `delay`.
    """

    def __init__(self, shape: CoreShape, stores: Stores, multipliers: Multipliers) -> None:
        self._shape, self._stores, self._multipliers = shape, stores, multipliers
        super().__init__(product_ports(shape))

    @staticmethod
    def delay(parts: int, reloadable: bool, toeplitz: bool = False) -> int:
        """Clocks from a block's last listed word to its first row."""
        fetch, multiply, drain, shift, finish = 7, 1 + parts, 1, 3 if reloadable else 1, 4
        return fetch + toeplitz + multiply + drain + shift + finish

    def elaborate(self, platform: object) -> Module:
        m = Module()
        p = self._scan(m)
        self._fetch(m, p)
        sums = self._accumulate(m, p)
        rows = self._drain(m, p, sums)
        shape, toeplitz = self._shape, self._shape.core.form == "toeplitz"
        finish_rows(m, rows, shape, self._stores, [table.shift for table in shape.core.tables])
        assert p.delay + 1 + rows.delay == self.delay(shape.core.parts, shape.reloadable, toeplitz)
        rows.send(self.element)
        return m

    def _scan(self, m: Module) -> Pipeline:
        """Walks the list once for each block."""
        shape, offered = self._shape, self.job.p
        job = Signal(offered.shape(), reset_less=True)
        place = Signal.like(job.clocks, reset_less=True)
        next_place = Signal.like(place)
        base = Signal(range(max(shape.stored_blocks) * max(shape.columns)), reset_less=True)
        blocks_left = Signal(range(max(shape.blocks) + 1), reset_less=True)
        first_block, last_block = Signal(reset_less=True), Signal(reset_less=True)
        busy, block_ends = Signal(), Signal(reset_less=True)

        strides = [*shape.columns[:BACK], 1] if shape.shares_table else shape.columns

        m.d.comb += self.job.ready.eq(~busy | block_ends & last_block)
        m.d.sync += [place.eq(next_place), next_place.eq(next_place + 1)]
        m.d.sync += block_ends.eq(next_place + 1 == job.clocks)
        with m.If(~busy | block_ends):
            m.d.sync += [place.eq(0), next_place.eq(1), block_ends.eq(job.clocks == 1)]
            m.d.sync += [first_block.eq(0), last_block.eq(blocks_left == 2)]
            m.d.sync += blocks_left.eq(blocks_left - 1)
            m.d.sync += base.eq(base + _for_table(job.table, strides))
        with m.If(self.job.ready):
            blocks = _for_table(offered.table, shape.blocks)
            m.d.sync += [job.eq(offered), busy.eq(self.job.valid), base.eq(0)]
            m.d.sync += [first_block.eq(1), blocks_left.eq(blocks), last_block.eq(blocks == 1)]
            m.d.sync += block_ends.eq(offered.clocks == 1)
        moved = self._moved(m, job.table, base, block_ends) if shape.core.model.repeat else 0
        return Pipeline(
            m,
            **fields_of(job),
            moved=moved,
            valid=busy,
            place=place[: shape.index_bits],
            listed=busy & (place < job.count),
            base=base,
            first_block=first_block,
            block_ends=block_ends,
        )

    def _moved(self, m: Module, table: Value, base: Signal, block_ends: Value) -> Value:
        """How far round its ring a Toeplitz table has moved. After each period, `base` restarts."""
        shape, restarts = self._shape, self.job.ready
        _, repeats = count(
            m, shape.stored_blocks[MODEL], block_ends | restarts, "turn", restart=restarts
        )
        rows = shape.stored_blocks[MODEL] * shape.lanes
        moves = [rows // table.repeat.slope for table in shape.core.tables if table.repeat]
        moved = Signal(range(max(shape.columns)), reset_less=True)
        with m.If(restarts):
            m.d.sync += moved.eq(0)
        with m.Elif(block_ends & repeats):
            m.d.sync += [base.eq(0), moved.eq(moved + _for_table(table, moves))]
        return moved

    def _fetch(self, m: Module, p: Pipeline) -> None:
        """Reads each listed word, and its column of the block."""
        shape, new, entry = self._shape, self.input, self.entry
        word = [signed(shape.core.word_bits)] * shape.core.parts
        inputs = Ram(m, "inputs", word, shape.depth)
        inputs.write(Cat(new.index, new.slot), list(new.word), new.valid)
        lists = Ram(m, "lists", [shape.index_bits, *word], 2 << shape.address_bits)
        address = Cat(entry.place, entry.half, entry.slot)
        lists.write(address, [entry.index, *entry.word], entry.valid)

        place, half, slot = p.values("place", "half", "slot")
        p.put(1, input=inputs.read(Cat(place, slot)), entry=lists.read(Cat(place, half, slot)))
        p.wait(2)
        listed, table = p.values("listed", "table")
        sources = zip([p.now("place"), *p.now("input")], p.now("entry"), strict=True)
        column, *word = (Mux(listed, Mux(table == TRANSFORM, *pair), 0) for pair in sources)
        p.step(column=column, word=[part[: shape.core.word_bits].as_signed() for part in word])
        if shape.core.model.repeat:
            around = p.now("base") + _for_table(p.now("table"), shape.columns)
            p.step(column=p.now("column") - p.now("moved"), around=around)
            base = Mux(p.now("column") < 0, *p.values("around", "base"))
            p.put(base=base[: len(p.now("base"))])
        offset = p.now("column")
        if shape.shares_table:
            offset = Mux(p.now("table") == BACK, _times(offset, shape.core.positions), offset)
        p.step(address=(p.now("base") + offset)[: len(p.now("base"))])
        names = TABLES[: BACK if shape.shares_table else len(shape.rows)]
        p.put(1, columns=[self._stores.read(m, name, p.now("address")) for name in names])
        p.wait(2)
        columns = p.now("columns")
        if shape.shares_table:
            real, *imaginary = columns[MODEL]
            columns = [*columns, [real, *((-part)[: len(part)].as_signed() for part in imaginary)]]
        # This stage is only for the distance between the RAMs and the multipliers.
        rows = zip(*columns, strict=True)
        p.step(factors=[_for_table(p.now("table"), list(row)) for row in rows])

    def _for_lanes(self, m: Module, flag: Value, name: str) -> list[Value]:
        """`flag` a clock later, for each lane. One register could not reach them all in time."""
        lanes = range(self._shape.lanes)
        copies = [kept_copy(m, flag, f"{name}_{lane}") for lane in lanes[::_LANES_A_COPY]]
        return [copies[lane // _LANES_A_COPY] for lane in lanes]

    def _accumulate(self, m: Module, p: Pipeline) -> list[list[Value]]:
        """Each lane's exact sum so far."""
        shape, core = self._shape, self._shape.core
        products = []
        for lane in range(shape.lanes):
            factor = p.now("factors")[lane * core.parts : (lane + 1) * core.parts]
            pairs = enumerate((a, b) for a in p.now("word") for b in factor)
            products.append(
                [self._multipliers.product(m, *ab, f"lane_{lane}_{n}") for n, ab in pairs]
            )
        p.put(2, products=products)
        p.wait(core.parts)
        ends, clears = p.now("valid") & p.now("block_ends"), p.now("block_ends") | ~p.now("valid")
        p.put(1, ends=self._for_lanes(m, ends, "ends"), clears=self._for_lanes(m, clears, "clears"))
        if core.parts == 2:
            p.step(products=[[ii - qq, iq + qi] for ii, iq, qi, qq in p.now("products")])
        else:
            p.wait(1)

        if shape.reloadable:
            row_sum = max(shape.columns) * core.parts << max(shape.table_bits()) - 1
        else:
            row_sum = max(int(abs(table.values).sum(axis=(1, 2)).max()) for table in core.tables)
        bits = signed_bits(row_sum << core.word_bits - 1)
        sums = []
        for lane, (parts, clear) in enumerate(zip(*p.values("products", "clears"), strict=True)):
            totals = [Signal(signed(bits), reset_less=True, name=f"sum_{lane}") for _ in parts]
            sums.append(
                [(t + part)[:bits].as_signed() for t, part in zip(totals, parts, strict=True)]
            )
            for total, following in zip(totals, sums[-1], strict=True):
                m.d.sync += total.eq(Mux(clear, 0, following))
        return sums

    def _drain(self, m: Module, p: Pipeline, sums: list[list[Value]]) -> Pipeline:
        """Shifts a finished block out, one row a clock."""
        shape = self._shape
        chain = [
            [Signal(part.shape(), reset_less=True, name="row") for part in lane] for lane in sums
        ]
        context, first_block = p.values("slot", "table", "half"), p.now("first_block")
        slot, table, half = (Signal.like(field, reset_less=True) for field in context)
        index = Signal(shape.index_bits, reset_less=True)
        left = Signal(range(shape.lanes + 1))
        valid = left != 0
        last = index == _for_table(table, [rows - 1 for rows in shape.rows])

        m.d.sync += Cat(chain[:-1]).eq(Cat(chain[1:]))
        for row, lane, ends in zip(chain, sums, p.now("ends"), strict=True):
            with m.If(ends):
                m.d.sync += Cat(row).eq(Cat(lane))
        with m.If(valid):
            m.d.sync += [left.eq(Mux(last, 0, left - 1)), index.eq(index + 1)]
        with m.If(p.now("valid") & p.now("block_ends")):
            m.d.sync += [left.eq(shape.lanes), Cat(slot, table, half).eq(Cat(context))]
            with m.If(first_block):
                m.d.sync += index.eq(0)
        return Pipeline(
            m, valid=valid, slot=slot, table=table, half=half, index=index, last=last, word=chain[0]
        )


def finish_rows(
    m: Module, p: Pipeline, shape: CoreShape, stores: Stores, shifts: list[int]
) -> None:
    """Rounds each row at its table's shift, and takes a `model` pass from the target."""
    bits = shape.core.word_bits
    # Shifting left first lets one rounder serve every table.
    if shape.reloadable:
        settings, longest = stores.settings(m), MAX_TABLE_SHIFT
        loaded = [settings[f"{name}_shift"] for name in TABLES[: len(shifts)]]
        p.step(left_shift=~_for_table(p.now("table"), loaded))
        p.step(word=[part << p.now("left_shift")[:3] for part in p.now("word")])
        eights = Cat(Const(0, 3), p.now("left_shift")[3:])
        p.step(word=[part << eights for part in p.now("word")])
    else:
        longest = max(shifts)
        shifted = [[part << longest - shift for shift in shifts] for part in p.now("word")]
        p.step(word=[_for_table(p.now("table"), choices) for choices in shifted])

    targets = Ram(m, "targets", [signed(bits)] * shape.core.parts, shape.depth)
    p.put(address=Cat(p.now("index") | Const(0, shape.index_bits), p.now("slot")))
    p.put(1, target=targets.read(p.now("address")))
    p.round("word", longest)
    p.saturate("word", bits)
    valid, table, word = p.values("valid", "table", "word")
    targets.write(p.now("address"), word, valid & (table == TRANSFORM))
    pairs = zip(p.now("target"), word, strict=True)
    p.step(word=[Mux(table == MODEL, target - part, part) for target, part in pairs])
    p.saturate("word", bits)
