"""The choice for an error or a bit budget, and the verdict on it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import sparserx
from sparserx import CheckError, InputError
from sparserx.flow.steps.design import request_of
from sparserx.model import link
from sparserx.model.cases import CASES
from sparserx.model.dataset import Dataset, Provenance, to_codes
from sparserx.model.design import Adc, Prior, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.design.core import CoreOptions
from sparserx.model.goal import Trial
from sparserx.model.learning import coded
from sparserx.model.learning.choice import choose_design
from sparserx.model.learning.designer import Request
from sparserx.model.learning.judging import judge
from sparserx.model.learning.target import design_for_target
from sparserx.model.verdict import Curve, Point

ZERO = np.zeros(1, int)
ALL, FIXED = ["sparse", "decimation", "coded"], ["sparse", "decimation"]
CORED = ["sparse", "coded"]


@cache
def measured():
    """A few echoes over clutter, which no long filter recovers exactly."""
    time, rng = np.arange(-6, 7), np.random.default_rng(0)
    pulse = np.exp(-(time**2) / 8) * np.cos(1.2 * time)
    prior = Prior(amplitudes="signed", echoes=3, rms=200)
    signal = Signal(samples=96, pulse=pulse / np.linalg.norm(pulse), prior=prior, noise_rms=1)
    clutter = signal.operator.apply(rng.normal(0, 2, (400, signal.positions)))
    frames = np.rint(signal.draw(400, rng)[0] + clutter)
    signal = signal.replace(clutter_rms=2)
    return Dataset(signal, Adc(bits=12), ZERO, frames[:300], True, to_codes(frames[300:], ZERO))


def asking(effort=0.02, **keys):
    return Request("probe", CompressionOptions(**keys), effort=effort)


@cache
def chosen(**keys):
    return choose_design(measured(), asking(**keys))


@pytest.fixture
def no_coded_training(monkeypatch):
    monkeypatch.setattr(coded, "design_coded", lambda *_, **__: pytest.fail("it cannot win"))


@pytest.mark.parametrize(
    ("settings", "kinds", "is_open"),
    [
        ({}, ALL, True),
        ({"compression.tap_bits": 8, "hardware.block": "front-end"}, ALL, True),
        ({"compression.outputs": 20}, FIXED, False),
        ({"compression.output_bits": 16}, FIXED, False),
        ({"compression.tap_bits": 1}, FIXED, False),
        ({"compression.period": "none", "compression.bits": 400}, FIXED, True),
        ({"compression.method": "sparse"}, ["sparse"], False),
        ({"core.form": "Q"}, ["sparse"], False),
        ({"hardware.sparse_output": True, "compression.error_db": -20}, CORED, True),
        ({"hardware.block": "receiver", "core.iterations": 6}, CORED, True),
        ({"hardware.block": "receiver", "compression.bits": 400}, ["sparse"], True),
        ({"hardware.block": "receiver", "hardware.reloadable": True}, ["sparse"], False),
        ({"core.form": "banded"}, ["coded"], True),
    ],
)
def test_the_keys_say_which_kinds_a_capture_may_get(settings, kinds, is_open):
    request = request_of(sparserx.Spec(capture={"path": "scan.npy"}).override(settings))
    assert (request.kinds, request.is_open) == (kinds, is_open)


def test_a_simulation_keeps_its_outputs_unless_it_has_a_target():
    plain, asked = (request_of(sparserx.load_spec("sharp", s)) for s in ([], "compression.bits=99"))
    assert (plain.compression.outputs, plain.is_open) == (47, False)
    assert (asked.compression.outputs, asked.kinds) == (None, ALL)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"matrix": {"path": "A.npy"}}, "has no front end"),
        ({"simulate": {}, "core": {"form": "Q"}}, 'rules out core.form = "Q"'),
        (
            {"simulate": {}, "hardware": {"block": "core", "reloadable": True}},
            "with hardware.reloadable",
        ),
    ],
)
def test_a_coded_design_is_refused_where_it_cannot_serve(tables, message):
    with pytest.raises(InputError, match=message):
        sparserx.Spec(compression={"method": "coded"}, **tables)


def test_with_no_request_a_measured_capture_is_coded_down_to_its_noise():
    design, verdict = chosen()
    trial = Trial(design, measured().test_frames(100))
    sent = [8 * len(code) for code in link.send(design, trial.frames.codes, "bytes").values]
    assert design.kind == verdict.chosen == "coded"
    assert verdict.asked_db == pytest.approx(-20 * np.log10(trial.traces.std()), abs=0.05)
    assert verdict.design.waveform_db == pytest.approx(verdict.asked_db, abs=0.4)
    assert (verdict.design.bits, verdict.longest_bits) == (round(np.mean(sent), 1), max(sent))
    assert len(verdict.curves) == 7
    assert "conventional codec wins" not in verdict.summary


def test_no_frame_passes_a_budget():
    design, verdict = chosen(bits=160)
    assert design.kind == "coded"
    assert verdict.longest_bits <= 160
    fixed = [curve for curve in verdict.curves if curve.method in FIXED]
    assert all(verdict.design.waveform_db < curve.error_at(160) for curve in fixed)


def test_a_summary_and_a_report_show_a_coded_design(tmp_path):
    design, verdict = chosen(bits=160)
    np.save(tmp_path / "traces.npy", measured().held_out[:30, :, 0])
    design = Provenance(verdict=verdict).stamp(design)
    comparison = sparserx.compare(design, capture=tmp_path / "traces.npy")
    sparserx.report(comparison, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 6
    assert all(text in page for text in ["MDCT with Rice", "<h2>Codes</h2>", "budget bits"])


def test_the_verdict_says_when_held_out_traces_miss_the_request():
    quiet = replace(measured(), held_out=measured().held_out[:20] // 3)
    verdict = judge(quiet, asking(error_db=-29), chosen()[0])
    assert "The error misses the -29 dB that the spec asks for, by" in verdict.summary


def test_held_out_traces_have_no_say():
    blind = replace(measured(), held_out=None)
    assert design_for_target(blind, asking()) == chosen()[0]


def test_the_verdict_on_fixed_words_does_not_depend_on_their_length():
    sizes = {"outputs": 40, "output_bits": 6}, {"outputs": 15, "output_bits": 16}
    short, long = (chosen(effort=0, **size)[1] for size in sizes)
    assert (short.design.bits, long.design.bits) == (320, 240)
    for verdict in short, long:
        assert "In 240 bits, at the best split" in verdict.summary
        assert "A conventional codec wins" in verdict.summary
        assert "try compression.error_db" in verdict.summary
    assert 'set only bits = 240 and method = "sparse"' in long.summary
    for one, other in zip(short.curves[:2], long.curves[:2], strict=True):
        assert one.nearest(240).words == other.nearest(240).words == "30 words of 8 bits"
        assert one.error_at(240) == pytest.approx(other.error_at(240), abs=0.1)


def test_fixed_words_take_their_best_split(no_coded_training):
    data = measured()
    budget = design_for_target(data, asking(bits=250, method="sparse"))
    assert (budget.outputs, budget.output_bits) == (31, 8)
    fewest = design_for_target(data, asking(error_db=-20, method="sparse"))
    assert fewest.output_bits == 8
    assert -23 < Trial(fewest, data.test_frames(100)).waveform_db() < -19
    with pytest.raises(CheckError, match="no number of fixed words reaches -90 dB"):
        design_for_target(data, asking(error_db=-90, output_bits=8))
    with pytest.raises(InputError, match="holds no word"):
        design_for_target(data, asking(bits=7, method="decimation"))


def test_a_sparse_winner_gets_its_core_and_keeps_its_words(no_coded_training):
    request = replace(asking(error_db=-15), needs_core=True, may_band=False)
    draft = design_for_target(measured(), request)
    design = design_for_target(measured(), replace(request, core=CoreOptions(schedule="textbook")))
    assert design.core.inputs == design.outputs
    assert design.front_end == draft.front_end


def test_the_long_filter_wins_on_a_standard_cases_frames(no_coded_training):
    simulated = Dataset.simulate(CASES["smooth"].signal(), Adc(bits=16), 100, 0)
    design = design_for_target(replace(simulated, truth=None), asking())
    trial = Trial(design, simulated.test_frames(500))
    assert design.kind == "sparse"
    assert design.bits_per_frame < 47 * 16
    assert trial.score("host", trial.decode("host")).pooled_db < -50


def test_a_curve_is_read_only_within_its_points():
    points = [Point(bits=bits, waveform_db=db) for bits, db in [(99, -10), (399, -20), (800, -19)]]
    curve = Curve(method="Rice", points=points)
    assert curve.bits_for(-15) == pytest.approx(199)
    assert (curve.error_at(199), curve.error_at(800)) == pytest.approx((-15, -20))
    assert curve.bits_for(-21) is curve.error_at(98) is curve.error_at(900) is None
