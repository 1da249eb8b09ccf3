"""A coded design's receiver: the filter bank and a banded core, against the model."""

import pytest

from sparserx.flow.export import verilog
from sparserx.flow.export.folder import Build
from sparserx.flow.steps.cosim import cosim
from sparserx.hdl.options import HardwareOptions
from sparserx.hdl.plan import Plan
from sparserx.model.errors import InputError
from tests.coded import random_coded, with_random_core


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ({"baseline": (4, -1, 3), "padding": 1}, {"multipliers": 60, "sparse_output": True}),
        ({"parts": 2, "stride": 1, "baseline": (4, 2, 9)}, {"channels": 2, "link": True}),
        ({"gate_start": 3}, {"multipliers": 2, "trigger": True}),
    ],
)
def test_it_is_exact_and_keeps_its_stated_rate(sizes, options, tmp_path):
    design = with_random_core(random_coded(**{"samples": 11, "stride": 2} | sizes), seed=2)
    export = verilog(design, tmp_path, block="receiver", **options)
    result = cosim(tmp_path, frames=12, simulator="icarus")
    assert result.passed, result.failure
    assert result.hard_frames > 10
    assert (result.cycles_per_frame_max or 0) <= export.worst_case_cycles
    assert "link" in options or result.latency_cycles <= Build.open(tmp_path).plan.latency() + 11


def test_a_filter_bank_that_takes_a_word_a_clock_keeps_its_frames_apart(tmp_path):
    design = with_random_core(random_coded(samples=16, stride=2, baseline=(4, -1, 3)), seed=2)
    verilog(design, tmp_path, block="receiver", fold=1)
    assert Build.open(tmp_path).plan.blocks[0].shape.filter_clocks == 1
    assert cosim(tmp_path, frames=8, simulator="icarus").failure is None


def test_the_front_end_is_the_default_unless_echoes_are_asked_for():
    design = with_random_core(random_coded())
    assert Plan(design, HardwareOptions()).block == "front-end"
    assert Plan(design, HardwareOptions(sparse_output=True)).block == "receiver"


@pytest.mark.parametrize(
    ("design", "options", "cause"),
    [
        (random_coded(most_bytes=30), {"block": "receiver"}, "compression.bits"),
        (with_random_core(random_coded()), {"block": "core", "link": True}, "hold codes"),
        (with_random_core(random_coded()), {"block": "core", "reloadable": True}, "reloaded"),
    ],
)
def test_what_cannot_be_built_is_refused_by_name(design, options, cause):
    with pytest.raises(InputError, match=cause):
        Plan(design, HardwareOptions(**options))
