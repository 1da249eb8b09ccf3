import json
import shutil
from dataclasses import replace

import pytest

from sparserx.flow.reproduce import ls_mbd
from sparserx.flow.reproduce.ls_mbd import study
from sparserx.flow.reproduce.ls_mbd.study import Budget, Study
from sparserx.flow.reproduce.results import select
from sparserx.model.lsmbd.settings import filter_training

SMALL = Budget(
    outputs=(47,),
    training=replace(filter_training(2), frames=3000),
    lista_epochs=2,
    pulse_epochs=2,
    printed_pulse_epochs=1,
    trials=2,
    test_sets=4,
    validation_sets=1,
    our_outputs=(47,),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, design_file):
    """It starts with the suite's own design among its checkpoints, to save building another."""
    folder = tmp_path_factory.mktemp("run 1")
    checkpoints = Study("smooth", SMALL, folder).folder
    checkpoints.mkdir(parents=True)
    shutil.copy(design_file("smooth"), checkpoints / "sparserx-47.json")
    return folder


def test_reproduction(folder, cli, monkeypatch):
    monkeypatch.setattr(ls_mbd, "QUICK", {"smooth": SMALL})
    summary = cli("reproduce", "ls-mbd", "--quick", "-o", folder, "--json").json

    rows = select(summary["results"], pulse="smooth", outputs=47)
    errors = {row["method"]: row["error_db"] for row in rows}
    assert errors["sparserx"] < -70
    assert errors["LS-MBD"] < errors["GS-MBD"] - 5
    assert errors["G-MBD"] < errors["GS-MBD"] < errors["LS-MBD-L"] < 0
    assert -30 < errors["FS-MBD"] < -10
    assert errors["GS-MBD"] > -50

    held = {row["claim"]: row["held"] for row in summary["claims"]}
    assert held["Stage one finds the pulse (with warm-up)"] is True
    assert held["Stage one finds the pulse (as printed)"] is False
    assert held["FS-MBD fails even with 72 outputs or more"] is None
    assert "2 epochs of 3,000 frames" in summary["budget"]
    assert json.loads((folder / "results.json").read_text()) == summary
    assert len(summary["figures"]) == 6
    for name in summary["figures"]:
        assert (folder / name).read_bytes().startswith(b"\x89PNG")

    # The pulse comes from its checkpoint, and a smaller size starts from the filter for 47.
    tasks = set()
    still = replace(SMALL.training, frames=100, rate=0, epochs=1)
    budget = replace(SMALL, outputs=(47, 40), training=still)
    filters = Study("smooth", budget, folder, progress=lambda task, *_: tasks.add(task)).filters
    assert tasks == {"Training LS-MBD (smooth)"}
    start = filters[47].filter.taps[:237]
    assert filters[40].filter.taps == pytest.approx(start / (start @ start) ** 0.5, abs=1e-6)


def test_a_damaged_checkpoint_is_trained_again(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "WARM_UP", ())
    pulse, _ = Study("smooth", SMALL, tmp_path).pulse
    (checkpoint,) = tmp_path.rglob("pulse-*.pt")
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    assert Study("smooth", SMALL, tmp_path).pulse[0] == pytest.approx(pulse, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ls_mbd"], "ls-mbd"),
        (["ls-mbd", "--epochs", "0"], "--epochs"),
        (["ubssann", "--epochs", "3"], "--epochs is for ls-mbd"),
    ],
)
def test_bad_options_are_refused(cli, tmp_path, arguments, cause):
    assert cause in cli("reproduce", *arguments, "-o", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()
