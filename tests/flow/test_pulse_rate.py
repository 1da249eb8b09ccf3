"""Designs for a guaranteed pulse rate, and cores that cannot decode their words."""

import json

import numpy as np
import pytest

import sparserx
from sparserx.flow.frames import unseen_frames
from sparserx.flow.steps import design as designing
from sparserx.flow.steps.design import gather, requantise
from sparserx.flow.steps.pulse_rate import rate_scores
from sparserx.hdl.options import HardwareOptions
from sparserx.hdl.plan import Plan
from sparserx.model.decoders.core import run_core
from sparserx.model.errors import CheckError, InputError
from sparserx.model.goal import Trial
from sparserx.model.learning.core_check import core_failure
from sparserx.model.scores import error_db
from sparserx.model.status import Status

HARDWARE = HardwareOptions(block="core", multipliers=28, clock_mhz=120, pulse_rate=50_000)
SMALL = "simulate.positions=24", "signal.echoes=2"


@pytest.fixture(scope="module")
def sized(designed):
    """`sharp`, with its schedule sized for some hardware."""
    data = gather(sparserx.load_spec("sharp"))

    def size(hardware):
        keys = {f"hardware.{key}": value for key, value in hardware if value}
        return requantise(designed("sharp"), sparserx.load_spec("sharp", keys), data)

    return size


@pytest.fixture(scope="module")
def bounded(sized):
    return sized(HARDWARE)


def test_sharp_succeeds_at_50000_pulses_a_second(bounded):
    trial = Trial(bounded, unseen_frames(bounded, 2000, seed=7))
    core = trial.decode("core")
    assert Plan(bounded, HARDWARE).worst_case_cycles <= 2400
    assert trial.score("core", core).succeeds
    assert error_db(trial.decode("float").echoes, core.echoes) < -70
    assert "fit the pulse rate" in bounded.provenance["estimates"]["core"]


def test_noise_is_given_up_after_the_learned_steps(bounded):
    noise = np.random.default_rng(0).integers(-2000, 2000, (100, 47, 1))
    result = run_core(bounded.core, noise)
    assert (result.status == Status.NOT_CONVERGED).all()
    assert np.median(result.iterations) == 12 < bounded.core.iterations


def test_only_a_bounded_core_needs_format_2(bounded, designed, tmp_path):
    for design, version in (bounded, 2), (designed("sharp"), 1):
        design.save(path := tmp_path / f"{version}.json")
        assert json.loads(path.read_text())["format"] == version
        assert ("most_nonzeros" in path.read_text()) == (version == 2)
        assert sparserx.Design.load(path) == design


def test_shorter_schedules_trade_success_for_rate(bounded):
    plan = Plan(bounded, HARDWARE)
    rows = rate_scores(Trial(bounded, unseen_frames(bounded, 300)), plan)
    assert rows[-1].worst_case_cycles == plan.worst_case_cycles
    assert rows[0].pulses_a_second > 2 * rows[-1].pulses_a_second >= 100_000
    assert rows[0].success_share < 0.5 < 0.99 < rows[-1].success_share


def test_the_report_shows_the_rate_without_a_build(bounded, tmp_path):
    sparserx.report(sparserx.compare(bounded, frames=100), tmp_path / "report.html")
    rate = 120e6 // Plan(bounded, HARDWARE).worst_case_cycles
    assert f">{rate:,.0f}<" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_rate_out_of_reach_is_refused_with_the_best_one(sized, designed):
    with pytest.raises(CheckError, match=r"takes [\d,]+ pulses a second for any input, not 5e\+06"):
        sized(HARDWARE.replace(pulse_rate=5e6))
    with pytest.raises(CheckError, match=r"set hardware\.multipliers"):
        sized(HARDWARE.replace(pulse_rate=5e5, multipliers=None))
    with pytest.raises(CheckError, match="pulses a second for any input"):
        Plan(designed("sharp"), HARDWARE)


def test_a_build_grows_only_as_far_as_its_rate_needs(designed):
    usual, modest, fast = (
        Plan(designed("sharp"), HardwareOptions(block="core", pulse_rate=rate))
        for rate in (None, 500, 3000)
    )
    assert usual.multipliers == modest.multipliers < fast.multipliers < 100
    assert usual.worst_case_cycles > 100e6 / 3000 >= fast.worst_case_cycles


def test_a_reloadable_build_refuses_designs_that_would_miss_its_rate(bounded, designed):
    core, options = bounded.core, HARDWARE.replace(reloadable=True, pulse_rate=30_000)
    plan = Plan(bounded, options)
    assert plan.regions(bounded.replace(core=core.shortened(8)))
    with pytest.raises(InputError, match="non-zeros"):
        plan.regions(designed("sharp"))
    with pytest.raises(InputError, match="too slow"):
        plan.regions(bounded.replace(core=core.with_times([8] * len(core.steps))))


def test_a_short_schedule_is_learned_afresh(designed):
    hardware = "hardware.block=core", "hardware.multipliers=12", "hardware.pulse_rate=500000"
    design = designed("sharp", *SMALL, "compression.outputs=14", *hardware)
    options = HardwareOptions(block="core", multipliers=12, pulse_rate=500_000)
    assert 2 <= design.core.iterations < 12
    assert Plan(design, options).worst_case_cycles <= 200


@pytest.mark.parametrize("keys", [[], ["hardware.block=receiver"]])
def test_a_core_that_fails_at_the_hosts_outputs_is_not_built(designed, monkeypatch, keys):
    """Stored designs stand in for the two searches, which take minutes."""
    few = designed("sharp", *SMALL, "compression.outputs=6", "core.iterations=200")
    enough = few.replace(name="judged by the core")

    def search(data, request):
        return enough if request.compression.decoder == "core" else few

    monkeypatch.setattr(designing, "design_sparse", search)
    design = sparserx.design("sharp", [*SMALL, 'compression.outputs="auto"', *keys])
    note = design.provenance["estimates"]["core"]
    assert note.startswith("at 6 outputs the core does not converge")
    if keys:
        assert design.name == enough.name
    else:
        assert "so it is left out" in note
        assert Plan(design, HardwareOptions()).block == "front-end"


def test_a_core_that_succeeds_is_kept(designed):
    spec = sparserx.load_spec("sharp", ['compression.outputs="auto"'])
    assert core_failure(designed("sharp"), gather(spec), designing.request_of(spec)) is None
