"""Sweeps whose points ask for an error or a bit budget."""

import pytest

import sparserx
from sparserx.flow.steps.design import gather, request_of
from sparserx.flow.sweep.points import Planner, default_axes, score_point, train_point
from sparserx.model import link
from sparserx.model.learning import coded
from sparserx.model.progress import silent


def test_a_coded_point_has_its_real_mean_and_longest_bits(monkeypatch):
    train = coded.design_coded
    monkeypatch.setattr(coded, "design_coded", lambda *given, effort: train(*given, effort=0.02))
    planner = Planner(sparserx.load_spec("sharp", ["compression.method=coded"]), silent)
    point = planner.point({"compression.bits": 400})
    design, row = score_point(point, train_point(point), 50, None)
    assert row["kind"] == design.kind == "coded"
    codes = link.send(design, point.data.test_frames(50).codes, "bytes").values
    bits = [8 * len(code) for code in codes]
    assert row["bits_per_frame"] == pytest.approx(sum(bits) / 50, abs=0.05)
    assert row["longest_bits"] == max(bits) <= 400
    assert row["frames_per_second"] > 0


def test_a_point_with_keys_of_the_core_is_trained_with_a_core():
    planner = Planner(sparserx.load_spec("sharp", ["compression.bits=400"]), silent)
    assert request_of(planner.point({"core.table_bits": 12}).training).kinds == ["sparse"]


@pytest.mark.parametrize(
    ("key", "values"),
    [("compression.bits", [100, 200, 400]), ("compression.error_db", [-20, -30, -40])],
)
def test_by_default_the_specs_own_target_is_varied(key, values):
    spec = sparserx.load_spec("sharp", {key: values[-1]})
    assert default_axes(spec, gather(spec)) == {key: values}
