"""The core's RTL against its integer model, on random cores that no training would give."""

import numpy as np
import pytest
from amaranth.back import rtlil
from amaranth.hdl import Module, Signal, signed
from amaranth.sim import Simulator
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from sparserx.hdl.core import Sl0Core, core_shape
from sparserx.hdl.core.pipeline import Pipeline
from sparserx.hdl.core.stores import Stores
from sparserx.hdl.multipliers import Multipliers
from sparserx.model.decoders.core import run_core
from sparserx.model.design.arithmetic import limits, log_scale
from sparserx.model.design.core import (
    CURVE_ENTRIES,
    Core,
    FixedGiveUp,
    FixedStep,
    FixedTolerance,
)
from sparserx.model.design.schedule import Schedule, Step
from sparserx.model.design.tables import Repeat, Table
from sparserx.model.status import Status


def random_bands(draw, inputs, header, samples, positions):
    """Any widths and offsets in which the way back overlaps the model and covers the samples."""
    ring, width, first = (header, inputs - header), draw(1, 5), draw(-4, 4)
    back_first = draw(-4, 0)
    least = max(2 - first - width - back_first, samples - positions - back_first + 1, 1)
    words = {"period": draw(1, 3), "width": draw(1, ring[1]), "first": draw(-3, 1), "ring": ring}
    return [
        Repeat(rows=samples, columns=inputs, **words),
        Repeat(rows=samples, columns=positions, period=1, width=width, first=first),
        Repeat(
            rows=positions, columns=samples, period=1, width=least + draw(0, 2), first=back_first
        ),
    ]


def random_core(seed, inputs=3, positions=5, parts=1, form="G", word_bits=10, input_bits=11):
    rng = np.random.default_rng(seed)

    def draw(low, high):
        return int(rng.integers(low, high + 1))

    def table(rows, columns, repeat=None, parts=parts):
        bits, shape = draw(3, 12), (repeat.period, repeat.width) if repeat else (rows, columns)
        values = rng.integers(*limits(bits), (*shape, parts), endpoint=True)
        return Table(values=values, shift=draw(bits - 2, bits), repeat=repeat)

    steps = [
        FixedStep(
            rate=draw(20, 90),
            decay=draw(-20, 64),
            carry=draw(-30, 50),
            width=draw(-30, 0),
            floor=draw(0, 30),
            curve=number % 2,
            from_peak=draw(0, 3) == 0,
            patience=draw(0, 2),
            times=draw(1, 2),
        )
        for number in range(draw(2, 4))
    ]
    curves = np.sort(rng.integers(-20, 80, (2, CURVE_ENTRIES))) * (np.arange(CURVE_ENTRIES) > 9)
    rows, repeats = inputs if form == "Q" else positions, [None] * 3
    if form == "banded":
        rows, header = draw(1, positions + 2), draw(0, min(inputs - 1, 2))
        repeats = random_bands(draw, inputs, header, rows, positions)
    if form == "toeplitz":
        repeats = Repeat.toeplitz(inputs, positions, -(-positions // inputs) + seed % 2)
    return Core(
        schedule=Schedule(steps=[Step(floor=1)], positive=0, most_echoes=1, ridge=0),
        input_bits=input_bits,
        word_bits=word_bits,
        scale=1,
        transform=table(rows, inputs, repeats[0], parts**2 if form == "banded" else parts),
        model=table(rows, positions, repeats[1]),
        back=table(positions, rows, repeats[-1]) if form in ("Q", "banded") else None,
        weights=rng.integers(64, 257, positions) if seed % 2 else None,
        steps=steps,
        curves=curves,
        positive=parts == 1 and seed % 3 == 0,
        most_echoes=draw(positions // 2 + 1, positions),
        residual=FixedTolerance(absolute=draw(30, 50), relative=draw(0, 16)),
        movement=FixedTolerance(absolute=draw(30, 50), relative=draw(0, 16)),
    )


def random_frames(core, count, seed):
    """From silence to full scale, with a frame of the most negative word."""
    rng = np.random.default_rng(seed)
    low, high = limits(core.input_bits)
    words = rng.integers(low, high + 1, (count, core.inputs, core.parts))
    words >>= rng.integers(0, core.input_bits - 2, (count, 1, 1))
    words[0], words[1], words[2] = 0, low, high
    return words, rng.choice([0, 0, Status.BAD_LENGTH, Status.DROPPED], count)


def simulate(block, words, status, *, stalls=0.0, load=None):
    """Each frame's (index, parts) beats, its status, and the clock at which it ended."""
    frames, rng, load = [], np.random.default_rng(0), load or {}
    patience = sum(map(len, load.values())) + 3 * len(words) * block.shape.worst_case_cycles
    patience += 3 * block.shape.worst_case_latency

    async def send(ctx):
        for region, contents in enumerate(load.values()):
            for address, word in enumerate(contents):
                for name, value in {
                    "region": region,
                    "address": address,
                    "data": word,
                    "en": 1,
                }.items():
                    ctx.set(getattr(block.load, name), value)
                await ctx.tick()
            ctx.set(block.load.en, 0)
        for frame, flags in zip(words.tolist(), status.tolist(), strict=True):
            for number, word in enumerate(frame, start=1):
                while rng.random() < stalls:
                    await ctx.tick()
                last = number == len(frame)
                ctx.set(block.i.p, {"data": [word], "last": last, "status": flags * last})
                ctx.set(block.i.valid, 1)
                await ctx.tick().until(block.i.ready)
                ctx.set(block.i.valid, 0)

    async def receive(ctx):
        beats = []
        for clock in range(patience):
            ready = rng.random() >= stalls
            ctx.set(block.o.ready, ready)
            _, _, valid, beat = await ctx.tick().sample(block.o.valid, block.o.p)
            if valid and ready:
                beats.append((beat.index, list(beat.data[0])))
                if beat.last:
                    frames.append((beats, beat.status, clock))
                    beats = []
            if len(frames) == len(words):
                await ctx.tick().repeat(3)
                assert ctx.get(block.idle)
                return

    simulator = Simulator(block)
    simulator.add_clock(1e-8)
    simulator.add_testbench(send, background=True)
    simulator.add_testbench(receive)
    simulator.run()
    return frames


def assert_equal_to_model(frames, core, words, status):
    expected = run_core(core, words, status)
    assert [[word for _, word in beats] for beats, *_ in frames] == expected.words.tolist()
    assert [flags for _, flags, _ in frames] == expected.status.tolist()


@settings(max_examples=14, phases=[Phase.explicit, Phase.generate])
@given(
    seed=st.integers(0, 1000),
    inputs=st.integers(1, 6),
    positions=st.integers(1, 9),
    parts=st.sampled_from([1, 1, 2]),
    form=st.sampled_from(["G", "Q", "toeplitz", "banded"]),
    word_bits=st.sampled_from([8, 10, 18, 24]),
    input_bits=st.sampled_from([6, 12, 32]),
    multipliers=st.integers(0, 20),
    stalls=st.sampled_from([0, 0.5]),
)
@example(1, 4, 7, 2, "Q", 10, 10, 16, 0.3)
@example(3, 3, 5, 1, "G", 10, 12, 24, 0.0)
@example(4, 6, 60, 1, "banded", 10, 8, 20, 0.0)
@example(5, 5, 8, 2, "banded", 12, 12, 14, 0.3)
@example(2, 5, 19, 1, "toeplitz", 10, 12, 7, 0.0)
@example(2, 6, 18, 1, "toeplitz", 10, 12, 11, 0.0)
def test_any_size_and_multiplier_count_gives_the_models_bits(
    seed, inputs, positions, parts, form, word_bits, input_bits, multipliers, stalls
):
    core = random_core(seed, inputs, positions, parts, form, word_bits, input_bits)
    block = Sl0Core(core_shape(core, multipliers))
    words, status = random_frames(core, 20, seed)
    frames = simulate(block, words, status, stalls=stalls)
    assert_equal_to_model(frames, core, words, status)
    assert block.shape.multipliers <= multipliers
    assert stalls or frames[0][2] <= block.shape.worst_case_latency


def test_random_cores_reach_every_ending():
    """Otherwise the comparison above could pass with the stopping rule or a flag broken."""
    core = random_core(3)
    result = run_core(core, *random_frames(core, 20, 3))
    assert len(set(result.iterations)) > 1
    for flag in Status.SATURATED, Status.NOT_CONVERGED:
        assert 0 < np.count_nonzero(result.status & flag) < 20


def test_frames_beyond_the_slots_wait_and_keep_their_order():
    core = random_core(3)
    block = Sl0Core(core_shape(core, 20))
    assert block.shape.engines > 1
    words, status = random_frames(core, 3 * block.shape.engines * block.shape.slots, 0)
    assert_equal_to_model(simulate(block, words, status, stalls=0.2), core, words, status)


def test_a_slow_core_holds_one_frame_at_a_time():
    core = random_core(4, inputs=30, positions=40, form="Q")
    core = core.replace(steps=[step.replace(times=1) for step in core.steps[:2]])
    block = Sl0Core(core_shape(core, 5))
    assert block.shape.slots == 1
    words, status = random_frames(core, 3, 0)
    assert_equal_to_model(simulate(block, words[::-1], status), core, words[::-1], status)


@pytest.mark.parametrize("stalls", [0, 0.6])
def test_sparse_output_sends_the_non_zeros_and_ends_every_frame(stalls):
    core = random_core(6, positions=7)
    words, status = random_frames(core, 20, 0)
    frames = simulate(
        Sl0Core(core_shape(core, 6), sparse_output=True), words, status, stalls=stalls
    )
    expected = run_core(core, words, status)
    listed = [
        [(index, word) for index, word in enumerate(frame) if any(word) or index == 6]
        for frame in expected.words.tolist()
    ]
    assert [beats for beats, *_ in frames] == listed
    assert [flags for _, flags, _ in frames] == expected.status.tolist()


@pytest.mark.parametrize(("form", "parts"), [("G", 1), ("Q", 2), ("toeplitz", 1)])
def test_a_reloaded_core_runs_the_new_design(form, parts):
    built, new = (
        random_core(seed, form=form, parts=parts) for seed in (2, 9 + (form == "toeplitz"))
    )
    block = Sl0Core(core_shape(built, 8 * parts**2, reloadable=True))
    assert block.shape.table_bits(new) == block.shape.table_bits(built)
    words, status = random_frames(new, 10, 0)
    assert_equal_to_model(
        simulate(block, words, status, load=Stores(block.shape, new).regions()), new, words, status
    )


@pytest.mark.parametrize("parts", [1, 2])
def test_one_lane_stores_a_shared_table_once(parts):
    apart = random_core(4, positions=7, parts=parts, form="Q")
    model = apart.model
    back = model.replace(values=model.values.swapaxes(0, 1) * [1, -1][:parts])
    core = apart.replace(model=model, back=back)
    words, status = random_frames(core, 8, 0)
    assert_equal_to_model(
        simulate(Sl0Core(core_shape(core, 0)), words, status), core, words, status
    )
    shared, stored_apart = (rtlil.convert(Sl0Core(core_shape(c, 0))) for c in (core, apart))
    assert shared.count("$meminit") == stored_apart.count("$meminit") - 1


def bounded_core(seed, most_nonzeros=3, **sizes):
    rule = FixedGiveUp(after=1, relative=6)
    return random_core(seed, positions=7, **sizes).replace(
        most_nonzeros=most_nonzeros, give_up=rule
    )


@pytest.mark.parametrize(
    ("seed", "most", "form", "parts"), [(3, 3, "G", 1), (5, 1, "Q", 1), (2, 2, "Q", 2)]
)
def test_a_cap_and_giving_up_give_the_models_bits(seed, most, form, parts):
    core = bounded_core(seed, most, form=form, parts=parts)
    words, status = random_frames(core, 20, seed)
    frames = simulate(Sl0Core(core_shape(core, 6 * parts)), words, status, stalls=0.2)
    assert_equal_to_model(frames, core, words, status)
    result = run_core(core, words)
    assert result.words.any(axis=2).sum(axis=1).max() == most
    assert (result.words != run_core(core.replace(most_nonzeros=None), words).words).any()
    patient = run_core(core.replace(give_up=None), words)
    assert 0 < np.count_nonzero(result.iterations < patient.iterations) < len(words)


@pytest.mark.parametrize("rule", [FixedGiveUp(after=1, relative=8), None])
def test_the_rule_for_giving_up_is_reloaded(rule):
    built, new = bounded_core(2), bounded_core(3).replace(give_up=rule)
    block = Sl0Core(core_shape(built, 8, reloadable=True))
    words, status = random_frames(new, 10, 0)
    frames = simulate(block, words, status, load=Stores(block.shape, new).regions())
    assert_equal_to_model(frames, new, words, status)


def test_logarithms_and_products_of_logic_are_exact():
    m, value, factor = Module(), Signal(30), Signal(signed(7))
    p = Pipeline(m, valid=1)
    p.logarithm("size", value)
    p.wait(2)
    size = p.now("size")
    product = Multipliers(0).product(m, value[:6].as_signed(), factor, "product")
    at_once = Multipliers(0).combinational(value[:6].as_signed(), factor)
    values = [*range(128), *(n << shift for n in range(15, 33) for shift in range(3, 25, 3))]

    async def bench(ctx):
        for number in values:
            word, other = (number + 32) % 64 - 32, number * 37 % 128 - 64
            ctx.set(value, number)
            ctx.set(factor, other)
            await ctx.tick().repeat(2)
            assert ctx.get(size) == log_scale(np.array(number))
            assert ctx.get(product) == ctx.get(at_once) == word * other

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
