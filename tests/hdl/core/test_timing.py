"""The core's stated worst case, against clocks counted on frames that take the longest."""

from dataclasses import replace

import numpy as np
import pytest
from amaranth.sim import Simulator

from sparserx.hdl.core import Sl0Core, core_shape
from sparserx.model.design.arithmetic import limits
from tests.hdl.core.test_core import random_core


def slow_core(inputs, positions, form):
    """No word of an estimate is zero, and only a silent frame stops early."""
    core = random_core(1, inputs, positions, form=form)
    never = core.residual.replace(absolute=0, relative=-500)
    steps = [step.replace(times=2, patience=1) for step in core.steps[:2]]
    return core.replace(steps=steps, curves=np.full_like(core.curves, 40), residual=never)


def play(shape, loud, interval):
    """Offer a frame every `interval` clocks. Gives each one's latency, and the clocks held up."""
    block, core, rng = Sl0Core(shape), shape.core, np.random.default_rng(0)
    words = rng.integers(*limits(core.input_bits - 2), (len(loud), core.inputs))
    words *= np.array(loud)[:, np.newaxis]
    ends, held = [], []

    async def bench(ctx):
        ctx.set(block.o.ready, 1)
        for clock in range(len(loud) * interval + 2 * shape.worst_case_latency):
            frame, place = divmod(clock, interval)
            sends = frame < len(loud) and place < core.inputs
            ctx.set(block.i.valid, sends)
            if sends:
                last = place == core.inputs - 1
                ctx.set(block.i.p, {"data": [[int(words[frame, place])]], "last": last})
            _, _, ready, leaves = await ctx.tick().sample(
                block.i.ready, block.o.valid & block.o.p.last
            )
            if sends and not ready:
                held.append(clock)
            if leaves:
                ends.append(clock + 1)
            if len(ends) == len(loud):
                return

    simulator = Simulator(block)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return np.array(ends) - interval * np.arange(len(ends)), held


@pytest.mark.parametrize(
    ("inputs", "positions", "form", "multipliers", "cap"),
    [
        (8, 24, "G", None, None),
        (20, 24, "G", 10, 6),
        (6, 12, "Q", 11, 4),
        (3, 5, "G", 20, None),
        (8, 12, "Q", 5, None),
        (6, 18, "toeplitz", 10, None),
        (20, 24, "banded", 20, None),
    ],
)
def test_frames_at_the_stated_interval_never_wait_and_are_never_late(
    inputs, positions, form, multipliers, cap
):
    shape = core_shape(slow_core(inputs, positions, form).replace(most_nonzeros=cap), multipliers)
    inside = shape.slots * shape.engines
    # Silent frames among the loud ones leave early, which shuffles the turns.
    loud = [1] * (inside + 2) + [0, 1, 1, 0] + [1] * inside
    latencies, held = play(shape, loud, shape.worst_case_cycles)
    assert len(latencies) == len(loud)
    assert not held
    assert latencies.max() <= shape.worst_case_latency


@pytest.mark.parametrize("lanes", [1, 7, 12])
def test_the_bound_is_close_for_a_frame_that_has_the_engine_to_itself(lanes):
    shape = replace(core_shape(slow_core(12, 24, "Q"), 0), lanes=lanes)
    vars(shape)["slots"] = 1
    (latency,), _ = play(shape, [1], shape.worst_case_cycles)
    assert 0.85 * shape.worst_case_latency <= latency <= shape.worst_case_latency
