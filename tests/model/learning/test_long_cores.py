"""Cores whose storage and time grow only with the frame's length: banded and Toeplitz."""

from functools import cache

import numpy as np
import pytest

import sparserx
from sparserx.flow.steps.pulse_rate import within_pulse_rate
from sparserx.hdl.plan import Plan
from sparserx.model.dataset import Dataset, Frames
from sparserx.model.design import Adc, Design, Prior, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.design.core import CoreOptions
from sparserx.model.goal import Trial
from sparserx.model.learning.calibration import calibrated
from sparserx.model.learning.coded import design_coded
from sparserx.model.learning.designer import Request, with_core
from sparserx.model.scores import error_db
from sparserx.model.status import Status

SAMPLES, NOISE = 120, 10


def gaussians(times, heights, rng, parts=1):
    """Frames of pulses with a standard deviation of 2, from (frames, echoes) times and heights."""
    shapes = np.exp(-((np.arange(SAMPLES) - times[..., np.newaxis]) ** 2) / 8)
    noise = rng.normal(0, NOISE / parts**0.5, (len(times), SAMPLES * parts))
    return np.round((heights[..., np.newaxis] * shapes).sum(axis=1) + noise.view(heights.dtype))


def request(effort, **core):
    return Request("probe", CompressionOptions(), CoreOptions(**core), effort=effort)


@cache
def banded(parts=1):
    rng, pulse = np.random.default_rng(0), np.exp(-(np.arange(-7, 8) ** 2) / 8)
    heights = rng.uniform(300, 1000, (200, 2))
    heights = heights * np.exp(2j * np.pi * rng.random(heights.shape)) if parts == 2 else heights
    frames = gaussians(rng.uniform(0, SAMPLES, (200, 2)), heights, rng, parts)
    prior = Prior(amplitudes="positive" if parts == 1 else "complex", echoes=4, rms=1300)
    signal = Signal(
        samples=SAMPLES, pulse=pulse / np.linalg.norm(pulse), prior=prior, noise_rms=NOISE
    ).replace(clutter_rms=5)
    data = Dataset(signal, Adc(bits=12), np.zeros(parts, int), frames, measured=True)
    design = design_coded(data, request(0.02), effort=0.02)
    return calibrated(with_core(data, request(0.5 if parts == 1 else 0.1), design), data), data


def listed(traces):
    """Each frame's echo times, from the core."""
    design, _ = banded()
    found = sparserx.recover(design, sparserx.compress(design, traces), decoder="core").listed()
    return [found.times[found.frames == frame] for frame in range(len(traces))]


def share_right(times, heights):
    found = listed(gaussians(times, heights, np.random.default_rng(1)))
    pairs = zip(found, times, strict=True)
    return np.mean([len(a) == len(b) and abs(a - b).max() <= 1.25 for a, b in pairs])


def test_the_core_parts_echoes_that_the_waveform_shows_as_one():
    times = np.random.default_rng(2).uniform(20, 90, (200, 1)) + np.array([0, 3.5])
    assert share_right(times, np.full(times.shape, 800.0)) > 0.9
    assert share_right(times[:, :1], np.full((200, 1), 1600.0)) > 0.95


def test_a_faint_echo_is_kept_and_an_echo_cut_by_the_gate_stays_at_its_end():
    times = np.random.default_rng(2).uniform(0, 1, (100, 1)) + np.array([1, 60])
    assert share_right(times, np.tile([1000.0, 80], (100, 1))) > 0.9


@pytest.mark.parametrize("parts", [1, 2])
def test_the_core_follows_its_float_network_and_flags_only_misfits(parts, tmp_path):
    design, data = banded(parts)
    design.save(tmp_path / "design.json")
    loaded = Design.load(tmp_path / "design.json")
    assert loaded == design
    trial = Trial(loaded, data.training_traces(100))
    core, network = trial.decode("core"), trial.decode("float")
    assert error_db(network.waveforms(design.signal), core.waveforms(design.signal)) < -25
    assert trial.score("core", core).pooled_db < trial.waveform_db() + 6
    assert np.count_nonzero(core.status) <= 2
    noise = np.random.default_rng(0).integers(-300, 300, (50, SAMPLES, parts))
    flags = Trial(design, Frames(noise, None, "")).decode("core").status
    assert np.mean(flags & Status.NOT_CONVERGED > 0) >= 0.9


@pytest.mark.parametrize("decoder", ["core", "float"])
def test_words_of_another_kind_are_refused(decoder):
    design, _ = banded()
    with pytest.raises(sparserx.InputError, match="its level"):
        sparserx.recover(design, np.ones((2, design.outputs), int), decoder=decoder)


def test_a_pulse_rate_that_needs_fewer_steps_has_them_learned_afresh():
    design, data = banded()
    hardware = sparserx.HardwareOptions(block="receiver", multipliers=28, pulse_rate=100_000)
    with pytest.raises(sparserx.CheckError, match="pulses a second"):
        Plan(design, hardware)
    faster, _ = within_pulse_rate(design, data, request(0.05), hardware)
    assert 2 < faster.core.iterations < design.core.iterations
    assert Plan(faster, hardware).worst_case_cycles <= 1000


def test_a_toeplitz_core_stores_one_period_and_succeeds(designed):
    design = designed("sharp", "core.form=toeplitz", "compression.outputs=35", "core.iterations=32")
    assert [table.values.shape for table in design.core.tables] == [(3, 35, 1), (3, 105, 1)]
    assert sparserx.compare(design, frames=500)["core"].success_share >= 0.99


def test_a_form_that_the_problem_does_not_have_is_refused():
    with pytest.raises(sparserx.InputError, match="stride x outputs"):
        sparserx.design("sharp", ["core.form=toeplitz", "compression.period=none"])
