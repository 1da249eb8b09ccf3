"""Whole builds: receivers, channels, the trigger and reloading."""

import numpy as np
import pytest

from sparserx.model.errors import InputError
from tests.untrained import random_design

SMALL = {"samples": 6, "outputs": 3}


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ({"form": "G"}, {}),
        ({"form": "Q", "parts": 2}, {"channels": 2, "multipliers": 11}),
        ({"form": "G"}, {"block": "core", "channels": 3}),
        ({"form": "Q", "tap_bits": 1}, {"sparse_output": True, "fold": 2}),
    ],
)
def test_the_blocks_are_exact_together(check, sizes, options):
    export, result = check(random_design(**SMALL, **sizes), **options)
    assert result.cycles_per_frame_mean <= export.worst_case_cycles


@pytest.mark.parametrize("options", [{"block": "core"}, {"fold": 3, "channels": 2}])
def test_frames_of_noise_never_take_longer_than_the_worst_case(check, options):
    design = random_design(**SMALL, form="G")
    codes = np.random.default_rng(0).integers(-512, 512, (80, 6, 1))
    export, result = check(design, codes=codes, **options)
    assert result.cycles_per_frame_mean <= 1.1 * result.cycles_per_frame_max
    assert result.cycles_per_frame_max <= export.worst_case_cycles


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ({}, {}),
        ({"gate_start": 1}, {"fold": 3, "channels": 2}),
        ({"gate_start": 9, "form": "G"}, {}),
    ],
)
def test_a_trigger_opens_the_gate_and_flags_dropped_frames(check, sizes, options):
    check(random_design(**SMALL, **sizes), trigger=True, **options)


@pytest.mark.parametrize(
    ("sizes", "changes", "options"),
    [
        ({}, {"stride": 4, "period": 5, "offset": -9}, {}),
        ({"tap_bits": 1, "parts": 2, "stride": 2}, {"stride": 1}, {"fold": 2, "channels": 2}),
        ({"gate_start": 2}, {"gate_start": 7}, {"trigger": True, "multipliers": 1}),
        ({"form": "G"}, {"offset": 3}, {}),
        ({"form": "Q"}, {}, {"block": "core"}),
    ],
)
def test_another_design_of_the_same_shape_loads(check, sizes, changes, options):
    built, other = random_design(**SMALL, **sizes), random_design(1, **SMALL, **sizes | changes)
    other = other.replace(front_end=other.front_end.replace(shift=built.front_end.shift + 1))
    check(built, load=other, reloadable=True, **options)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"outputs": 4}, "front_end.outputs = 4, not 3"),
        ({"tap_bits": 9}, "front_end.tap_bits = 9, not 8"),
        ({"form": "Q"}, "core.form = Q, not G"),
        ({"form": None}, "no core"),
        ({"stride": 6}, "stride and period need 18 rows"),
    ],
)
def test_an_incompatible_design_is_refused_by_name(check, changes, named):
    sizes = SMALL | {"form": "G"}
    with pytest.raises(InputError, match=named):
        check(
            random_design(**sizes), load=random_design(**sizes | changes), reloadable=True, fold=3
        )
