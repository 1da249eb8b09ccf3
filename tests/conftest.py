"""What every test may use: the measured data, the command line and the standard designs."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

# The workers already fill the cores, and idle threads would spin against each other.
for library in ["OMP", "OPENBLAS", "MKL", "NUMBA"]:
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

settings.register_profile(
    "sparserx",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("sparserx")


@pytest.fixture(scope="session")
def data_folder():
    """The public measured captures."""
    folder = os.environ.get("SPARSERX_DATA")
    if not folder:
        pytest.skip("set SPARSERX_DATA to a folder of the public captures to run this test")
    assert Path(folder).is_dir(), f"SPARSERX_DATA names {folder}, which is not a folder"
    return Path(folder).resolve()


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli(capfd):
    """Run `sparserx` with these arguments in this process, and check its exit status."""
    from sparserx.flow.cli import main

    def run(*arguments, status=0):
        capfd.readouterr()
        outcome = Outcome(main([str(argument) for argument in arguments]), *capfd.readouterr())
        assert outcome.status == status, outcome.stderr
        return outcome

    return run


@pytest.fixture(scope="session")
def design_file(tmp_path_factory):
    """The saved design for a spec and its `--set` overrides, built once for all the workers.

    SPARSERX_TEST_DESIGNS names a folder that keeps the designs from one test run to the next.
    """
    from hashlib import sha256

    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = Path(os.environ.get("SPARSERX_TEST_DESIGNS", shared / "designs"))
    folder.mkdir(parents=True, exist_ok=True)

    def build(spec, *overrides):
        from sparserx.flow.spec import load_spec
        from sparserx.flow.steps.design import design

        key = sha256(repr((str(spec), sorted(overrides))).encode()).hexdigest()[:12]
        path = folder / f"{Path(spec).stem}-{key}.json"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                design(load_spec(spec, overrides)).save(path)
        return path

    return build


@pytest.fixture(scope="session")
def designed(design_file):
    """Like `design_file`, but gives the Design: `designed("sharp", "compression.tap_bits=1")`."""
    from sparserx.model.design import Design

    return lambda spec, *overrides: Design.load(design_file(spec, *overrides))


@pytest.fixture
def sharp(designed, monkeypatch):
    """The `sharp` design, which `sparserx.design("sharp")` then gives without training again."""
    from sparserx.flow.spec import load_spec
    from sparserx.flow.steps import design as designing

    design, train = designed("sharp"), designing.train

    def train_once(spec, *arguments, **keywords):
        return design if spec == load_spec("sharp") else train(spec, *arguments, **keywords)

    monkeypatch.setattr(designing, "train", train_once)
    return design
