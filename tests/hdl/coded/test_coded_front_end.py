"""The emitted coded front end against its model, and against the rate that it states."""

import numpy as np
import pytest
from hypothesis import Phase, assume, example, given, settings
from hypothesis import strategies as st

from sparserx.flow.export import verilog
from sparserx.flow.export.folder import Build
from sparserx.flow.steps.cosim import _macros
from sparserx.hdl.coded.timing import queue_sizes
from sparserx.model import link
from sparserx.model.design.codec import FINE_BITS, HEADER, PROBABILITY_BITS
from sparserx.model.link.coder import read_frames
from sparserx.sim.runner import compile_bench, play
from sparserx.sim.scenes import Scene, differences
from sparserx.sim.script import Script
from sparserx.sim.toolchain import find_tool
from tests.coded import random_coded

SIZES = st.fixed_dictionaries(
    {
        "samples": st.integers(9, 21),
        "stride": st.integers(1, 3),
        "span": st.sampled_from([1, 3, 3]),
        "parts": st.integers(1, 2),
        "input_bits": st.integers(4, 20),
        "tap_bits": st.sampled_from([2, 5, 8, 18]),
        "step": st.sampled_from([1, 4, 64]),
        "lags": st.integers(1, 7),
        "history_bits": st.integers(2, 16),
        "offset": st.integers(-4, 3),
        "padding": st.integers(0, 1),
        "baseline": st.sampled_from([None, (8, -3, 6), (4, -1, 3), (4, 2, 9)]),
        "most_bytes": st.sampled_from([None, None, 20, 30]),
        "levels": st.sampled_from([2, 4]),
    }
)
OPTIONS = st.fixed_dictionaries(
    {"channels": st.sampled_from([1, 1, 2]), "multipliers": st.none() | st.integers(0, 12)}
)
SAMPLES = 48
SMALL = {"samples": 12, "stride": 2, "lags": 3}


def played(folder, scene_of):
    """When each code of a scene ends. It must be the model's."""
    build, tool = Build.open(folder), find_tool("icarus")
    script = Script(build.plan, build.design, build.manifest.typical_cycles)
    command = compile_bench(tool, [build.verilog], _macros(build.manifest))
    scene = scene_of(script)
    (beats,), broken = play(tool, command, [scene], build.manifest.widths, script.timeout)
    assert differences(scene, beats, 8) + broken == []
    return beats.clocks


@settings(max_examples=3, phases=[Phase.explicit, Phase.generate])
@given(SIZES, OPTIONS)
@example({"samples": 1, "stride": 1, "span": 1, "lags": 1}, {})
@example({"samples": 2, "stride": 1, "span": 1, "lags": 2, "most_bytes": 9, "levels": 2}, {})
@example(
    {"samples": 5, "stride": 1, "span": 1, "lags": 1, "input_bits": 13, "step": 16}, {"channels": 3}
)
@example(SMALL | {"input_bits": 24, "step": 4, "history_bits": 16, "tap_bits": 4}, {})
@example(SMALL | {"samples": 19, "parts": 2, "padding": 3, "baseline": (4, -2, 6)}, {})
def test_any_coded_front_end_is_exact_within_its_stated_rate_and_latency(check, sizes, options):
    try:
        design = random_coded(**sizes)
    except ValueError:
        assume(False)
    export, result = check(design, frames=5, **options)
    plan = Build.open(export.verilog.parent).plan
    assert export.multipliers <= (
        28 if options.get("multipliers") is None else options["multipliers"]
    )
    assert result.cycles_per_frame_max <= export.worst_case_cycles
    assert result.latency_cycles <= design.signal.samples + plan.latency()


def test_engines_and_stages_share_the_channels_and_flag_dropped_pulses(check):
    design = random_coded(**SMALL | {"span": 1, "lags": 1}, most_bytes=12, levels=4, gate_start=3)
    export, _ = check(design, frames=4, channels=3, trigger=True, pulse_rate=100e6 / 170)
    shape = Build.open(export.verilog.parent).plan.blocks[0].shape
    assert shape.engines == 2
    assert len(shape.stages) > 1


@pytest.mark.parametrize(
    ("sizes", "changes", "options"),
    [
        (
            {"baseline": (8, -1, 6), "padding": 2},
            {"baseline": (8, -3, 4), "offset": -5, "step": 1, "history_bits": 4},
            {"channels": 2},
        ),
        (
            {"most_bytes": 16, "levels": 2, "parts": 2, "stride": 1, "baseline": (4, 0, 6)},
            {"most_bytes": 24, "step": 32, "baseline": (4, 2, 7), "gate_start": 2},
            {"trigger": True},
        ),
    ],
)
def test_another_design_of_the_same_shape_loads(check, sizes, changes, options):
    built, other = random_coded(**SMALL | sizes), random_coded(1, **SMALL | sizes | changes)
    assert built.codec.bank.shift != other.codec.bank.shift
    check(built, frames=4, load=other, reloadable=True, **options)


def plain_design(**sizes):
    """Its words are its codes. All have one table, in which only small ones are likely."""
    design = random_coded(samples=SAMPLES, stride=1, span=1, lags=1, input_bits=7, **sizes)
    bank = design.codec.bank.replace(taps=np.array([[1 << FINE_BITS]]), shift=0)
    coder = design.codec.coder.resized(bank.word_bits)
    rare = np.maximum(2**coder.raw_bits // 2, 1)
    table = np.where(np.arange(len(rare)) < 7, 4096, rare)
    table[0] += 2**PROBABILITY_BITS - table.sum()
    none, tables = np.zeros((1, 1), int), np.vstack([coder.frequencies[:8], [table] * 120])
    coder = coder.replace(means=none, scales=none, frequencies=tables)
    return design.replace(codec=design.codec.replace(bank=bank, coder=coder))


def frame_for(design, code):
    """The (samples, 1) frame whose code starts as these bytes do."""
    rows = read_frames(design.codec, np.frombuffer(code, np.uint8), np.array([0])).rows
    return rows[0, HEADER:]


def worst_frames(design):
    """The longest code, codes that carries hold back to their ends, and the shortest."""
    runs = [
        frame_for(design, start + fill * 400)
        for start, fill in [(b"\x41", b"\0"), (b"\x40", b"\xff")]
    ]
    longest, silent = np.full((SAMPLES, 1), -64), np.zeros((SAMPLES, 1), int)
    return np.array([longest, longest, runs[0], longest, runs[1], silent, runs[0], longest])


def test_the_worst_frames_are_what_they_claim():
    design = plain_design()
    longest, _, carried, *_ = link.send(design, worst_frames(design), "bytes").values
    assert 2 * SAMPLES <= len(longest) <= design.codec.longest_code
    assert len(carried) > SAMPLES // 4
    assert set(carried[1:-1]) in ({0x00}, {0xFF})


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ({}, {}),
        ({}, {"channels": 3}),
        ({"most_bytes": 30, "levels": 4}, {}),
        ({"most_bytes": 30, "levels": 4}, {"channels": 3, "fold": 4}),
    ],
)
def test_no_pulse_is_lost_or_late_at_the_stated_interval(tmp_path, sizes, options):
    design = plain_design(**sizes)
    verilog(design, tmp_path, trigger=True, **options)
    plan = Build.open(tmp_path).plan

    def scene_of(script):
        frames = script.in_channels(worst_frames(design), 8)
        pulses = script.stimulus(frames).reshape(8, SAMPLES + 1, -1)
        spaced = np.pad(pulses, [(0, 0), (0, plan.shortest_interval - SAMPLES - 1), (0, 0)])
        return Scene("pulses", np.vstack(spaced), script.answers(frames), script.lasts)

    ends = played(tmp_path, scene_of)[plan.codes - 1 :: plan.codes]
    assert (ends - plan.shortest_interval * np.arange(8) <= SAMPLES + plan.latency()).all()
    if not sizes:
        assert plan.blocks[0].fold == 2 * plan.codes


@pytest.mark.parametrize("sizes", [{}, {"most_bytes": 110, "levels": 2}])
def test_a_sink_that_fills_the_queue_loses_nothing(tmp_path, sizes):
    design = plain_design(**sizes)
    verilog(design, tmp_path)
    frames = np.tile(worst_frames(design), (2, 1, 1))
    # The queue is the next power of two, so these codes cannot all be inside it.
    sent = sum(map(len, link.send(design, frames, "bytes").values))
    assert sent > 2 * sum(queue_sizes(Build.open(tmp_path).plan.blocks[0].shape))
    played(tmp_path, lambda script: script.scene("stalls", frames[:, :, np.newaxis], stall=0.95))
