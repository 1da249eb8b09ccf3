"""How options become lanes and multipliers."""

from pathlib import Path
from zlib import crc32

import pytest

from sparserx.hdl.options import HardwareOptions, module_name
from sparserx.hdl.plan import Plan
from sparserx.model.design import Design
from sparserx.model.errors import CheckError, InputError
from tests.untrained import random_design

SIZES = {"samples": 40, "outputs": 11}


def plan(design=None, **options):
    return Plan(design or random_design(**SIZES, form="G"), HardwareOptions(**options))


@pytest.mark.parametrize("budget", [0, 1, 2, 5, 10, 11, 12, 30])
def test_a_receiver_keeps_to_its_budget_and_serves_the_front_end_first(budget):
    made = plan(multipliers=budget)
    assert made.multipliers <= budget
    assert (made.blocks[0].fold == 1) == (budget >= 11)


@pytest.mark.parametrize(("budget", "lanes"), [(1, 1), (3, 3), (5, 4), (10, 6), (99, 11)])
def test_a_front_end_takes_the_fewest_lanes_for_the_fewest_passes(budget, lanes):
    assert plan(block="front-end", multipliers=budget).multipliers == lanes


@pytest.mark.parametrize(("rate", "passes"), [(100e6, 1), (50.1e6, 1), (25e6, 4), (1e6, 11)])
def test_a_clock_and_a_sample_rate_set_the_fold(rate, passes):
    assert plan(clock_mhz=100, sample_rate=rate).blocks[0].fold == passes


def test_a_capture_gives_its_own_sample_rate():
    design = random_design(**SIZES)
    design = design.replace(adc=design.adc.replace(sample_rate=25e6))
    assert plan(design, clock_mhz=100).blocks[0].fold == 4


@pytest.mark.parametrize("tap_bits", [1, 2])
def test_short_taps_use_no_multipliers(tap_bits):
    made = plan(random_design(tap_bits=tap_bits), multipliers=0)
    assert (made.multipliers, made.blocks[0].fold) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clock_mhz": 20, "sample_rate": 25e6}, "20 MHz cannot take 25 million"),
        ({"sample_rate": 25e6}, "add --clock-mhz"),
        ({"fold": 2, "multipliers": 5}, "needs 6 multipliers, not 5"),
        ({"block": "core", "trigger": True}, "need a front end"),
        ({"sparse_output": True, "block": "front-end"}, "needs a core"),
        ({"timestamp": True}, "add --link"),
        ({"link": True, "link_side": "input"}, "only a core alone"),
        ({"input_flags": True, "trigger": True}, "end with tlast"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        plan(**options)


def test_a_front_end_past_any_fpga_is_refused_at_once():
    with pytest.raises(InputError, match="16,640 lanes"):
        plan(random_design(samples=70, outputs=65), channels=256)


def test_asking_decimation_for_a_core_explains_why_it_has_none():
    with pytest.raises(InputError, match="would not help"):
        plan(random_design(), block="core")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("sharp", "sharp"),
        ("My probe #2", "My_probe_2"),
        ("5 MHz", "rx_5_MHz"),
        ("design", "rx_design"),
        ("*/ <script>\n", "script"),
        ("", "rx_"),
    ],
)
def test_any_name_becomes_a_legal_module_name(text, name):
    assert module_name(text) == HardwareOptions(name=name).name


@pytest.mark.parametrize(
    ("name", "options", "shape_id", "words_crc"),
    [
        ("real-g", {}, 0x1777A965, 0xED8CE48F),
        ("real-q", {"multipliers": 12, "trigger": True}, 0xB1D26DA5, 0xB079AC9A),
        ("iq-q", {"multipliers": 60, "channels": 2}, 0xCF0A8803, 0xF945CC59),
        ("decimation", {"fold": 3}, 0xCE61EB7C, 0xE5815506),
        ("matrix", {"multipliers": 40}, 0x73C3A7C2, 0x350A07B9),
    ],
)
def test_a_reloadable_build_takes_the_words_of_the_first_release(
    name, options, shape_id, words_crc
):
    design = Design.load(Path(__file__).parents[1] / "released" / "designs" / f"{name}.json")
    made = plan(design, reloadable=True, **options)
    assert made.register_map.shape_id == shape_id
    assert crc32(repr(made.regions(design)).encode()) == words_crc


@pytest.mark.parametrize(("channels", "most"), [(1, 28), (4, 28), (32, 72)])
def test_a_default_build_keeps_to_the_smallest_part_that_can_hold_it(channels, most):
    design = random_design(samples=60, outputs=40, form="Q")
    assert plan(design, channels=channels, fold=1).multipliers > most
    made = plan(design, channels=channels)
    assert most / 2 < made.multipliers <= most
    assert made.blocks[1].multipliers == made.blocks[1].shape.wanted_multipliers


@pytest.mark.parametrize(
    ("rate", "link", "lanes"),
    [(1e3, False, 1), (6e5, False, 3), (6e5, True, 4), (2.5e6, False, 11)],
)
def test_a_pulse_rate_gives_a_front_end_the_fewest_lanes_that_keep_up(rate, link, lanes):
    made = plan(block="front-end", pulse_rate=rate, link=link)
    assert (made.multipliers, made.shortest_interval <= 1e8 / rate) == (lanes, True)


def test_a_pulse_rate_past_the_multipliers_is_refused_with_the_best_one():
    with pytest.raises(CheckError, match="takes 416,666 pulses"):
        plan(block="front-end", pulse_rate=1e6, multipliers=2)
