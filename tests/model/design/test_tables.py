"""Tables that store one period, against the same tables written out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from sparserx.model.design import Filter
from sparserx.model.design.tables import Repeat, Table, toeplitz_stride
from sparserx.model.operators import Convolution
from tests.hdl.core.test_core import random_core


@given(
    period=st.integers(1, 5),
    width=st.integers(1, 7),
    first=st.integers(-9, 4),
    ring=st.sampled_from([None, (0, 70), (2, 68)]),
    parts=st.sampled_from([1, 2, 4]),
)
def test_a_band_gives_the_sums_that_its_definition_does(period, width, first, ring, parts):
    rng = np.random.default_rng(0)
    repeat = Repeat(rows=67, columns=70, period=period, width=width, first=first, ring=ring)
    table = Table(values=rng.integers(-99, 99, (period, width, parts)), shift=0, repeat=repeat)
    words = rng.integers(-(2**23), 2**23, (3, 70, table.parts))
    expected = np.zeros((3, 67, table.parts), int)
    for row, entry in np.ndindex(67, width):
        column, weight = row + first + entry, table.values[row % period, entry]
        column = ring[0] + column % ring[1] if ring else column
        if parts == 2:
            weight = np.array([weight[0], -weight[1], weight[1], weight[0]])
        if 0 <= column < 70:
            expected[:, row] += words[:, column] @ weight.reshape(table.parts, -1).T
    assert np.array_equal(table.times(words), expected)


@pytest.mark.parametrize(
    ("period", "edges", "stride"), [(40, "inside", 5), (41, "inside", None), (40, "cut", None)]
)
def test_a_problem_is_toeplitz_when_its_outputs_go_once_round_the_period(period, edges, stride):
    rng = np.random.default_rng(0)
    pulse = Convolution(rng.standard_normal(4), 40 if edges == "inside" else 34, edges)
    taps = Filter(taps=rng.standard_normal(period), stride=5, samples=pulse.shape[0], outputs=8)
    assert toeplitz_stride(taps.matrix @ pulse.dense) == stride


@pytest.mark.parametrize("form", ["toeplitz", "banded"])
def test_tables_that_the_hardware_could_not_follow_are_refused(form):
    core = random_core(0, 4, 9, form=form)
    moved = core.model.replace(repeat=core.model.repeat.replace(first=-40))
    with pytest.raises(ValidationError, match=f"those of the {form} form"):
        core.replace(model=moved)
