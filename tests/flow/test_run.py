import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import sparserx
from sparserx.flow.steps import run as step
from sparserx.flow.synth import SynthResult

SMALL = Path(__file__).with_name("small.toml")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("My Captures") / "run 1"
    return sparserx.run(SMALL, folder, {"name": "<script>x", "hardware.name": "probe"}, frames=50)


def test_it_leaves_a_design_checked_verilog_and_a_report(result):
    folder = result.design.parent
    assert (result.failure, result.cosim.frames, result.cosim.mismatches) == (None, 50, 0)
    assert {path.name for path in folder.iterdir()} == {"design.json", "rtl", "report.html"}
    assert result.export.verilog == folder / "rtl" / "probe.v"
    assert (folder / "rtl" / "design.json").read_bytes() == result.design.read_bytes()
    assert sparserx.cosim(folder / "rtl", frames=5).passed


def test_the_report_stands_alone_and_keeps_text_as_text(result):
    page = result.report.read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}
    assert "<script" not in page
    assert "rtl/probe.v" in page
    assert "My Captures" not in page
    assert "&lt;script&gt;x" in page
    assert "50 frames, bit for bit" in page
    assert "Success against the guaranteed rate" in page
    assert f"{result.comparison['core'].pooled_db:.1f} dB" in page


def test_an_interruption_leaves_the_earlier_results_as_they_were(result, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    before = contents(result.design.parent)
    monkeypatch.setattr(step, "cosim", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sparserx.run(SMALL, result.design.parent, ["seed=1"])
    assert contents(result.design.parent) == before


@pytest.mark.parametrize("name", ["design.json", "report.html", "rtl/probe.v"])
def test_an_edited_file_stops_the_next_run(result, tmp_path, monkeypatch, name):
    monkeypatch.setattr(step, "design", lambda *_, **__: result.comparison.trial.design)
    folder = shutil.copytree(result.design.parent, tmp_path / "out")
    (folder / name).write_text((folder / name).read_text() + " ")
    before = contents(folder)
    with pytest.raises(sparserx.InputError, match="would be lost"):
        sparserx.run(SMALL, folder, {"hardware.name": "probe"})
    assert contents(folder) == before


def test_failed_checks_exit_1_and_are_reported(cli, result, tmp_path, monkeypatch):
    failed = replace(result.cosim, passed=False, mismatches=3, failure="3 frames differ")
    too_large = SynthResult("ice40-up5k", 9000, 1, 1, 1, {}, failure="it does not fit")
    monkeypatch.setattr(step, "design", lambda *_, **__: result.comparison.trial.design)
    monkeypatch.setattr(step, "cosim", lambda *_, **__: failed)
    monkeypatch.setattr(step, "synth", lambda *_, **__: too_large)
    outcome = cli("run", SMALL, "-o", tmp_path, "--synth", "ice40-up5k", "--json", status=1)
    assert (outcome.json["cosim"]["mismatches"], outcome.json["error"]) == (3, "3 frames differ")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>failed</b>3 frames differ" in page
    assert "<b>failed</b>it does not fit" in page
    assert "bit for bit" not in page
