"""A sweep reuses a point only if nothing behind it has changed."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sparserx
from sparserx.flow.sweep import points
from sparserx.flow.sweep.store import Store
from sparserx.flow.sweep.table import write_tables
from sparserx.model.dataset import Dataset
from sparserx.model.progress import silent
from tests.untrained import random_design

DESIGN = random_design()


def point_in(project, **changes):
    spec = sparserx.Spec(capture={"path": project / "scan.npy"})
    data = Dataset(DESIGN.signal, DESIGN.adc, DESIGN.offset, np.ones((4, 12)))
    return points.Point({}, spec, spec, replace(data, **changes))


def store_in(project, progress=silent):
    return Store(project / "sweep", 100, None, progress)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    store_in(folder).keep(point_in(folder), DESIGN, {"host_db": -20.5})
    return folder


def test_a_point_is_reused_after_the_project_has_moved(project, tmp_path):
    moved = Path(shutil.move(project, tmp_path / "a" / "b"))
    assert store_in(moved).row(point_in(moved))["host_db"] == -20.5


@pytest.mark.parametrize(
    "change",
    [
        {"adc": DESIGN.adc.replace(sample_rate=1e6)},
        {"adc": DESIGN.adc.replace(step=1000)},
        {"offset": DESIGN.offset + 1},
        {"frames": np.ones((2, 24))},
        {"held_out": np.ones((1, 12, 1), int)},
        {"truth": DESIGN.signal},
    ],
)
def test_other_data_are_another_point(project, change):
    store, point = store_in(project), point_in(project, **change)
    assert store.row(point) is None
    assert store.training_file(point) != store.training_file(point_in(project))


def test_other_code_is_another_point(project, monkeypatch):
    monkeypatch.setattr(points, "code_digest", lambda: "edited")
    assert store_in(project).row(point_in(project)) is None


@pytest.mark.parametrize("kind", ["points", "designs"])
@pytest.mark.parametrize(
    "damage",
    [*(lambda _, t=t: t for t in ["", "{}", "[1]", "null"]), lambda t: t.replace("5", "6")],
)
def test_a_damaged_point_is_run_again_with_a_message(project, kind, damage):
    (path,) = (project / "sweep" / kind).iterdir()
    path.write_text(damage(path.read_text()))
    said = []
    assert store_in(project, lambda task, *_: said.append(task)).row(point_in(project)) is None
    assert "damaged" in said[0]


def test_the_tables_name_files_from_their_own_folder(project):
    path = project / "my data" / "b.npy"
    row = {"point": 1, "capture.path": str(path), "failure": f"spec: {path} does not exist"}
    for file in write_tables(project / "sweep", "probe", [row]):
        assert file.read_text().count("../my data/b.npy") == 2
        assert str(project) not in file.read_text()
