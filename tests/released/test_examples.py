"""Programs that follow the manual of release 0.1.0 keep working.

Each file in `examples/` holds the Python blocks of one page of that manual, and may not change.
"""

import inspect
import runpy
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import sparserx

EXAMPLES = sorted(Path(__file__).parent.glob("examples/*.py"))

# The names in the manual's tables, each with the first arguments that it shows.
DOCUMENTED = {
    "model.learning.filter:choose_filter": "signal",
    "model.learning.designer:learn_design": "signal frames measured compression core seed",
    "model.learning.designer:quantise_design": "name signal adc learned offset frames",
    "model.learning.designer:build_design": "name signal adc offset frames measured",
    "model.learning.designer:Learned.of": "design",
    "model.lsmbd.settings:Unfolding": "",
    "model.lsmbd.fista:fista": "matrix z unfolding",
    "model.lsmbd.encoder:Encoder": "",
    "model.lsmbd.pulse:learn_pulse": "frames length",
    "model.lsmbd.compression:learn_filters": "starts unfoldings examples validation",
    "model.lsmbd.examples:tune": "receiver validation",
    "model.lsmbd.lista:Lista": "",
    "flow.reproduce.ls_mbd:run_budgets": "folder",
    "flow.reproduce.ls_mbd:Budget": "",
}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_example_runs_unchanged(path, sharp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames, truth = sharp.signal.draw(20, np.random.default_rng(0))
    if path.stem == "host-decoder":
        sharp.save("design.json")
        np.save("z.npy", sparserx.compress(sharp, frames.round().astype(np.int16)))
    names = runpy.run_path(str(path))
    if path.stem == "host-decoder":
        assert names["converged"].all()
        assert np.allclose(names["echoes"], truth, atol=20)


@pytest.mark.parametrize(("name", "arguments"), DOCUMENTED.items(), ids=list(DOCUMENTED))
def test_a_documented_name_is_where_it_was(name, arguments):
    parameters = list(inspect.signature(resolve_name(f"sparserx.{name}")).parameters)
    assert parameters[: len(arguments.split())] == arguments.split()


def test_the_papers_baselines_are_where_they_were():
    assert resolve_name("sparserx.model.lsmbd.baselines").__all__
