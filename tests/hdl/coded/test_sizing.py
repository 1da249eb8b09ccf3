"""How a coded front end is sized, and what it refuses."""

import numpy as np
import pytest

from sparserx.hdl.coded import timing
from sparserx.hdl.options import HardwareOptions
from sparserx.hdl.plan import Plan
from sparserx.model.errors import CheckError, InputError
from tests.coded import random_coded

PROBE = {"samples": 600, "stride": 4, "span": 5, "baseline": (512, -3, 6)}
BUDGETED = PROBE | {"most_bytes": 75, "levels": 32}


def planned(sizes, **options):
    return Plan(random_coded(**sizes), HardwareOptions(**options))


@pytest.mark.parametrize(
    "sizes",
    [
        PROBE,
        BUDGETED,
        {"samples": 4096, "stride": 16, "parts": 2, "span": 7, "lags": 64, "input_bits": 16},
        {"samples": 64, "input_bits": 24, "step": 1024, "tap_bits": 18},
    ],
)
def test_the_default_build_fits_the_default_parts_multipliers(sizes):
    assert 3 < planned(sizes).multipliers <= 28


@pytest.mark.parametrize("sizes", [PROBE, BUDGETED])
def test_more_multipliers_are_never_slower(sizes):
    plans = [planned(sizes, multipliers=count) for count in range(30)]
    assert all(plan.multipliers <= count for count, plan in enumerate(plans))
    cycles = [plan.worst_case_cycles for plan in plans]
    assert (np.diff(cycles) <= 0).all()
    assert cycles[-1] < cycles[0] / 4


@pytest.mark.parametrize(("channels", "rate"), [(1, 100), (1, 50e3), (7, 9e3), (64, 2000)])
def test_a_pulse_rate_is_met_and_half_of_it_takes_no_more(channels, rate):
    fast, slow = (planned(BUDGETED, channels=channels, pulse_rate=r) for r in (rate, rate / 2))
    assert fast.shortest_interval <= 100e6 / rate
    assert slow.multipliers <= fast.multipliers <= 72
    assert not timing.output_bound(fast.blocks[0].shape)


def test_a_large_build_leaves_the_parts_spare_multipliers_unless_asked():
    default, asked = (
        planned(BUDGETED, channels=64, pulse_rate=2000, multipliers=count) for count in (None, 72)
    )
    assert default.multipliers == timing.long_products(default.blocks[0].shape) < 48
    assert asked.multipliers == 72


def test_the_clock_and_the_sample_rate_set_the_fold():
    plan = planned(PROBE, clock_mhz=100, sample_rate=20e6)
    assert plan.blocks[0].fold == 5
    assert 5 * 600 < plan.worst_case_cycles < 5 * 600 + 40


def test_a_rate_out_of_reach_is_refused_with_the_best():
    best = int(100e6 / planned(PROBE).shortest_interval)
    with pytest.raises(CheckError, match=f"takes {best:,} pulses a second"):
        planned(PROBE, pulse_rate=1e6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold": 1}, "clocks a sample, not 1"),
        ({"fold": 4, "multipliers": 5}, "needs 8 multipliers, not 5"),
        ({"block": "core"}, "coded design has no core"),
        ({"sparse_output": True}, "needs a core"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        planned(PROBE, **options)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"span": 3}, "codec.span = 3, not 5"),
        ({"baseline": None}, "codec.baseline_window = None, not 512"),
        ({"most_bytes": None}, "codec.levels = 1, not 32"),
        ({"most_bytes": 400}, "longest_code = 400"),
        ({"step": 0.25}, "word_bits"),
    ],
)
def test_a_design_that_does_not_load_is_refused_by_name(changes, named):
    plan = planned(BUDGETED, reloadable=True)
    with pytest.raises(InputError, match=named):
        plan.regions(random_coded(1, **BUDGETED | changes))


def test_the_datasheet_gives_the_longest_code_and_the_safe_rate(cli, tmp_path):
    random_coded(most_bytes=16).save(tmp_path / "design.json")
    options = "--channels", 2, "--pulse-rate", 1e4, "--clock-mhz", 50, "--json"
    built = cli("verilog", tmp_path / "design.json", "-o", tmp_path / "rtl", *options).json
    sheet = (tmp_path / "rtl" / "datasheet.md").read_text()
    assert "| At most, for any input | 16 |" in sheet
    assert f"That is {int(50e6 / built['worst_case_cycles']):,} pulses a second" in sheet
    assert built["worst_case_cycles"] <= 5000
