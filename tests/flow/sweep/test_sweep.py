import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import sparserx
from sparserx.flow.steps import design as designing
from sparserx.flow.sweep import runner
from sparserx.flow.sweep.points import Planner, grid, parse_axis
from sparserx.flow.sweep.table import undominated
from sparserx.model.progress import silent

SMALL = Path(__file__).parent.parent / "small.toml"
AXES = {
    "compression.outputs": [12, 16],
    "simulate.adc_bits": [12, 16],
    "core.table_bits": [8, 12, 18],
    "hardware.multipliers": [8, 32],
}
FRAMES = 100


def wait_until(happened, seconds=300):
    deadline = time.monotonic() + seconds
    while not happened():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return sparserx.sweep(SMALL, tmp_path_factory.mktemp("local"), AXES, frames=FRAMES, jobs=2)


def test_each_point_has_its_own_figures_and_design(local):
    rows = list(csv.DictReader(local.table.read_text().splitlines()))
    assert (len(rows), local.failed, local.reused) == (24, 0, 0)
    short, _, _, _, long, faster = local.points[-6:]
    assert short["core_db"] > long["core_db"] + 10
    assert short["float_db"] == long["float_db"]
    assert short["stored_bits"] < long["stored_bits"]
    assert faster["core_db"] == long["core_db"]
    assert faster["frames_per_second"] > long["frames_per_second"]
    design = sparserx.Design.load(local.table.parent / rows[-1]["design"])
    assert (design.outputs, design.core.model.bits) == (16, 18)
    assert round(sparserx.compare(design, frames=FRAMES)["core"].pooled_db, 2) == faster["core_db"]
    assert 'class="front"' in local.page.read_text(encoding="utf-8")


def test_a_killed_sweep_resumes_to_the_same_table(cli, local, tmp_path):
    varied = [f"--vary={key}={','.join(map(str, values))}" for key, values in AXES.items()]
    arguments = ["sweep", SMALL, *varied, f"--frames={FRAMES}", "--jobs=1", "-o", tmp_path]
    with subprocess.Popen([sys.executable, "-m", "sparserx.flow.cli", *arguments]) as first:
        try:
            wait_until(lambda: len(list(tmp_path.glob("points/*.json"))) >= 8 or first.poll())
        finally:
            first.kill()
    assert 8 <= cli(*arguments, "--json").json["reused"] < 24
    assert (tmp_path / "sweep.csv").read_bytes() == local.table.read_bytes()


def test_a_cluster_that_loses_a_worker_gives_the_same_table(local, tmp_path):
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        cluster = LocalCluster(
            n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
        )
        address = stack.enter_context(cluster).scheduler_address
        workers = []
        for name in "ab":
            (home := tmp_path / name).mkdir()
            command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
            command += ["--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address=127.0.0.1:0"]
            folders = dict.fromkeys(["TMPDIR", "SPARSERX_CACHE"], str(home))
            workers.append(subprocess.Popen(command, cwd=home, env=os.environ | folders))
            stack.callback(workers[-1].wait)
            stack.callback(workers[-1].kill)
        with Client(address) as client:
            client.wait_for_workers(2, timeout=300)

        def kill_one(task, done, total):
            if task == "Sweeping" and done >= 3:
                workers[0].kill()

        result = sparserx.sweep(
            SMALL, tmp_path / "out", AXES, frames=FRAMES, scheduler=address, progress=kill_one
        )
        assert [worker.poll() for worker in workers] == [-signal.SIGKILL, None]
    assert result.table.read_bytes() == local.table.read_bytes()


def test_a_failed_point_does_not_stop_the_rest(cli, tmp_path):
    varied = "--vary=compression.outputs=500,12", "--vary=hardware.block==cmd,front-end"
    result = cli(
        "sweep", SMALL, *varied, "--frames=20", "--jobs=1", "-o", tmp_path, "--json", status=1
    )
    assert ["failure" in row for row in result.json["points"]] == [True, True, True, False]
    assert "compression.outputs is 500" in result.json["points"][1]["failure"]
    assert ",'=cmd," in (tmp_path / "sweep.csv").read_text()


def test_a_point_that_kills_its_process_fails_alone(designed, tmp_path, monkeypatch):
    design = designed(SMALL)

    def score(point, *arguments):
        if point.settings["core.word_bits"] == 12:
            os._exit(1)
        costs = ["bits_per_frame", "stored_bits", "multipliers", "frames_per_second"]
        return design, dict.fromkeys(costs, 1) | {"block": "core", "core_db": -60}

    monkeypatch.setattr(runner, "train_point", lambda point: design)
    monkeypatch.setattr(runner, "score_point", score)
    result = sparserx.sweep(SMALL, tmp_path, {"core.word_bits": [12, 14, 16]}, jobs=2)
    assert ["failure" in row for row in result.points] == [True, False, False]


def test_the_pulse_is_learned_once(monkeypatch):
    blind, learn = [], designing.learn_signal

    def spy(*arguments, pulse, **keywords):
        blind.append(pulse is None)
        return learn(*arguments, pulse=pulse, **keywords)

    monkeypatch.setattr(designing, "learn_signal", spy)
    planner = Planner(sparserx.load_spec(SMALL), silent)
    points = [planner.point(settings) for settings in grid(AXES | {"simulate.snr_db": [40]})]
    assert blind == [True, False, False]
    assert len({point.key(point.spec) for point in points}) == 24
    assert len({point.key(point.training) for point in points}) == 4


def test_a_misspelt_key_is_refused(tmp_path):
    with pytest.raises(sparserx.InputError, match=r"did you mean core\.word_bits"):
        sparserx.sweep(SMALL, tmp_path, {"core.wordbits": [12]})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k=1,2", [1, 2]),
        ("k=auto, 3", ["auto", 3]),
        ("k=[G,Q]", ["G", "Q"]),
        ("k=[[0, 9]]", [[0, 9]]),
    ],
)
def test_values_are_read_as_typed(text, values):
    assert parse_axis(text) == ("k", values)


def test_the_front_keeps_ties_and_drops_what_is_beaten():
    costs = np.array([[1, 3], [2, 2], [2, 2], [2, 3], [3, 2]])
    assert undominated(costs).tolist() == [True, True, True, False, False]
