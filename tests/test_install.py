"""The wheel, as a user who has no checkout gets it."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ["constraints", "flow", "hdl", "model", "sim"]


def call(*command, folder):
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, since a checkout's old build files would hide a missing package."""
    copy = tmp_path_factory.mktemp("source")
    leftovers = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in [*PACKAGES, "src"]:
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=leftovers)
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, copy)
    call(sys.executable, "-m", "build", "--wheel", folder=copy)
    return next((copy / "dist").glob("*.whl"))


def test_the_wheel_holds_every_source_and_data_file(wheel):
    files = (path for name in PACKAGES for path in (ROOT / name).rglob("*") if path.is_file())
    wanted = {
        path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts
    }
    held = {
        name.removeprefix("sparserx/")
        for name in ZipFile(wheel).namelist()
        if "dist-info" not in name
    }
    assert held == wanted | {"__init__.py", "py.typed"}


def test_run_completes_in_a_clean_environment(wheel, tmp_path):
    environment = tmp_path / "My Tools" / "env"
    venv.create(environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python"]
    call(*pip, "install", "--no-compile", "-c", ROOT / "requirements.txt", wheel, folder=tmp_path)
    spec = ROOT / "tests" / "flow" / "small.toml"
    command = [environment / "bin" / "sparserx", "run", spec, "--frames", "50", "--json"]
    cosim = json.loads(call(*command, folder=tmp_path))["cosim"]
    shutil.rmtree(environment)
    assert (cosim["frames"], cosim["mismatches"]) == (50, 0)
    assert (tmp_path / "out" / "report.html").exists()
