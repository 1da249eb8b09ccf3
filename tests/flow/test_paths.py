"""A project can move, names no place on this machine, and keeps its inputs."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import sparserx
from sparserx import Design, InputError
from sparserx.flow.frames import unseen_frames
from sparserx.flow.io import read_capture
from sparserx.flow.spec import KEYS, SECTIONS
from sparserx.model.dataset import fingerprint
from sparserx.model.design.paths import PATH_KEYS
from tests.untrained import random_design


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A capture in `data`, its spec, a pulse, words, and a design in `out`. It is the cwd."""
    folder = tmp_path / "my project"
    (folder / "data").mkdir(parents=True)
    monkeypatch.chdir(folder)
    traces = np.random.default_rng(0).integers(-400, 400, (40, 12)).astype(np.int16)
    for name in "scan", "unseen", "other":
        np.save(f"data/{name}.npy", traces)
    np.save("data/pulse.npy", np.ones(1))
    Path("spec.toml").write_text(
        '[capture]\npath = "data/scan.npy"\nheld_out_path = "data/unseen.npy"\n'
        'time_axis = 1\nadc_bits = 10\n[signal]\npulse = "data/pulse.npy"\n'
    )
    spec = sparserx.load_spec("spec.toml")
    provenance = {
        "spec": spec.model_dump(mode="json", exclude_unset=True),
        "held_out_sha256": fingerprint(read_capture(spec.capture).held_out),
    }
    design = random_design().replace(provenance=provenance)
    design.save("out/design.json")
    np.save("z.npy", sparserx.compress(design, traces))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_key_that_names_a_file_is_known():
    fields = {k: SECTIONS[k.split(".")[0]].model_fields[k.split(".")[1]] for k in KEYS if "." in k}
    assert set(PATH_KEYS) == {key for key, f in fields.items() if "Path" in str(f.annotation)}


def test_copies_find_the_capture_after_the_project_has_moved(project, tmp_path, monkeypatch):
    design = Design.load("out/design.json")
    design.save("a/b/copy.json")
    sparserx.verilog(design, "out/rtl")
    monkeypatch.chdir(tmp_path)
    moved = Path(shutil.move(project, tmp_path / "elsewhere" / "deeper"))
    for name in "out/design.json", "a/b/copy.json", "out/rtl/design.json":
        assert unseen_frames(Design.load(moved / name), 5).source == "held-out traces"
    assert not any(bytes(tmp_path) in text for text in contents(moved).values())


def test_a_project_whose_data_are_linked_in_can_move(project, tmp_path):
    Path("data").rename(tmp_path / "store")
    Path("data").symlink_to(tmp_path / "store")
    spec = sparserx.load_spec(sparserx.Spec(capture={"path": "data/scan.npy"}))
    design = random_design().replace(provenance={"spec": spec.model_dump(mode="json")})
    design.save("out/linked.json")
    moved = Path(shutil.move(project, tmp_path / "a" / "b"))
    assert Design.load(moved / "out/linked.json").sources == [moved / "data/scan.npy"]


def test_the_verilog_is_the_same_wherever_it_is_written(project):
    design = Design.load("out/design.json")
    first, second = (sparserx.verilog(design, folder).verilog for folder in ["a", "b/c"])
    assert first.read_bytes() == second.read_bytes()


def test_a_released_designs_absolute_paths_work_and_are_not_passed_on(project):
    fields = json.loads(Path("out/design.json").read_text())
    fields["provenance"]["spec"]["capture"]["path"] = str(project / "data/scan.npy")
    fields["provenance"]["spec"]["signal"]["pulse"] = r"C:\Users\me\pulse.npy"
    Path("out/old.json").write_text(json.dumps(fields))
    old = Design.load("out/old.json")
    assert unseen_frames(old, 5).source == "held-out traces"
    old.save("new.json")
    spec = json.loads(Path("new.json").read_text())["provenance"]["spec"]
    assert (spec["capture"]["path"], spec["signal"]["pulse"]) == ("data/scan.npy", "pulse.npy")


SOURCES = ["data/scan.npy", "data/unseen.npy", "data/pulse.npy"]
COMMANDS = [
    ("design spec.toml -o", "new.json", "spec.toml"),
    ("run spec.toml -o new", "new/report.html", "spec.toml"),
    ("run spec.toml -o new", "new/design.json", "spec.toml"),
    ("sweep spec.toml -o new", "new/sweep.csv", "spec.toml"),
    ("sweep spec.toml -o new", "new/sweep.html", "spec.toml"),
    ("sweep spec.toml --error-db -9 -o new", "new/design.json", "spec.toml"),
    ("compare out/design.json --capture data/other.npy --report", "new.html", "data/other.npy"),
    ("compress out/design.json data/other.npy -o", "new.npy", "out/design.json"),
    ("recover out/design.json z.npy --waveform", "new.npy", "out/design.json"),
]


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(("command", "output", "own"), COMMANDS)
def test_no_command_writes_over_an_input(cli, project, command, output, own, link):
    arguments = command.split() + [output] * command.split()[-1].startswith("-")
    (path := Path(output)).parent.mkdir(exist_ok=True)
    for name in own, *SOURCES:
        path.unlink(missing_ok=True)
        link(path, project / name)
        before = contents(project)
        assert "is also an input" in cli(*arguments, status=2).stderr
        assert contents(project) == before


def test_no_function_writes_over_a_designs_sources(project):
    design = Design.load("out/design.json")
    sparserx.verilog(design, "rtl", reloadable=True)
    before = contents(project)
    comparison = sparserx.compare(design)
    for write in (
        design.save,
        partial(sparserx.tables, design, "rtl"),
        partial(sparserx.report, comparison),
    ):
        with pytest.raises(InputError, match="is also an input"):
            write("data/scan.npy")
    assert contents(project) == before
