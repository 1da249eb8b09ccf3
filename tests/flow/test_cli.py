import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sparserx
from sparserx.flow.cli import COMMANDS
from sparserx.flow.steps import design as designing


def modules_after(*commands):
    """The top-level packages that a fresh interpreter has loaded after these commands."""
    script = f"""
import sys
from sparserx.flow.cli import main
assert not any(main(command) for command in {[list(map(str, c)) for c in commands]})
print(*{{name.partition(".")[0] for name in sys.modules}})"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    loaded = modules_after(["--help"], *([name, "--help"] for name in COMMANDS))
    assert not loaded & {"numpy", "rich"}


def test_decoding_loads_no_torch(design_file, tmp_path):
    design, y, z, x = design_file("sharp"), *(tmp_path / f"{name}.npy" for name in "yzx")
    np.save(y, np.eye(3, 198, 60, dtype=np.int16) * 1000)
    loaded = modules_after(
        ["compress", design, y, "-o", z],
        *(["recover", design, z, "-o", x, "--decoder", name] for name in ["host", "core"]),
    )
    assert not loaded & {"torch", "matplotlib", "amaranth"}


def test_every_public_name_resolves_and_is_documented():
    for name in sparserx.__all__:
        assert getattr(sparserx, name).__doc__, name


def test_type_checkers_see_every_public_name():
    source = Path(sparserx.__file__).read_text()
    assert sorted(re.findall(r"\b(\w+) as \1\b[,\n]", source)) == sparserx.__all__


def test_bad_input_is_one_message_and_overwrites_nothing(cli, tmp_path):
    earlier = tmp_path / "design.json"
    earlier.write_text("earlier")
    for command, output in [("design", earlier), ("run", tmp_path)]:
        outcome = cli(command, "sharp", "--set", "compression.outputs=199", "-o", output, status=2)
        assert outcome.stdout == ""
        assert outcome.stderr.splitlines() == [outcome.stderr.strip()]
        assert "compression.outputs is 199" in outcome.stderr
    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize("arguments", [["absent.json"], ["absent.json", "--frames", "0"], []])
def test_json_is_one_object_even_after_an_error(cli, arguments):
    assert cli("compare", "--json", *arguments, status=2).json.keys() == {"error"}


def test_an_output_that_cannot_be_written_is_refused_before_training(cli, tmp_path, monkeypatch):
    monkeypatch.delattr(designing, "gather")
    (tmp_path / "file").touch()
    for command in "design", "run", "sweep":
        outcome = cli(command, "sharp", "-o", tmp_path / "file" / "out", status=2)
        assert "is not a folder" in outcome.stderr


def test_ctrl_c_is_one_message(cli, tmp_path, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(designing, "gather", interrupt)
    outcome = cli("design", "sharp", "-o", tmp_path / "design.json", status=1)
    assert outcome.stderr == "Error: interrupted; earlier results are unchanged\n"
    assert not list(tmp_path.iterdir())


def test_bad_hardware_options_are_bad_input():
    with pytest.raises(sparserx.InputError, match=r"^channels is 0, but should be"):
        sparserx.HardwareOptions(channels=0)
    with pytest.raises(sparserx.InputError, match=r"did you mean hardware\.channels"):
        sparserx.Spec(simulate={}, hardware={"chanels": 2})
