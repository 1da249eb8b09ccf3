import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import toeplitz

import sparserx
from sparserx.flow.frames import unseen_frames
from sparserx.flow.steps import compare as step
from sparserx.flow.steps.design import gather, requantise
from sparserx.model.dataset import Dataset
from sparserx.model.design import Adc, Prior, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.learning.decimation import design_decimation
from sparserx.model.learning.designer import Request
from sparserx.model.scores import error_db
from tests.untrained import random_design

RELEASED = Path(__file__).parents[1] / "released" / "designs"


def losses(comparison):
    return {stage.stage: stage.loss_db for stage in comparison.stages}


def test_sharp_meets_its_targets_from_its_file_alone(cli, design_file):
    result = cli("compare", design_file("sharp"), "--seed", 31, "--json").json
    core = result["decoders"][0]
    assert (result["frames"], core["decoder"], core["succeeds"]) == (2000, "core", True)
    assert core["pooled_db"] <= -70
    assert core["mean_iterations"] <= 12
    assert result["saturated_frames"] == {"adc": 0, "front_end": 0, "core": 0}


def test_smooth_succeeds_with_the_host_decoder(designed):
    assert sparserx.compare(designed("smooth").replace(core=None), seed=31)["host"].succeeds


def test_test_frames_are_not_the_training_frames(designed):
    design, training = designed("sharp"), gather(sparserx.load_spec("sharp")).frames
    for seed in range(3):
        frames = design.offset_free(unseen_frames(design, len(training), seed).codes)
        assert not (frames[:, np.newaxis] == training).all(axis=2).any()


@pytest.mark.parametrize(
    ("setting", "stage"),
    [("compression.output_bits=12", "output words"), ("core.table_bits=8", "core arithmetic")],
)
def test_a_short_word_is_blamed_on_its_own_stage(designed, setting, stage):
    spec = sparserx.load_spec("sharp", [setting])
    design = requantise(designed("sharp"), spec, gather(spec))
    if stage == "output words":
        design = design.replace(core=None)
    found = losses(sparserx.compare(design, frames=40))
    assert found.pop(stage) > 20
    assert found.pop("ADC") is None
    assert max(found.values()) < 10


def test_saturations_are_counted(designed, tmp_path):
    design = designed("sharp")
    loudest = np.where(design.front_end.table[0, :, 0] > 0, 32767, -32768)
    np.save(tmp_path / "loud.npy", np.stack([loudest, loudest // 1000, loudest - loudest // 2]))
    comparison = sparserx.compare(design.replace(core=None), capture=tmp_path / "loud.npy")
    assert comparison.saturated_frames == {"adc": 1, "front_end": 2}
    assert comparison.error_of == "waveform"


def test_a_decimators_stages_are_each_rebuilt_through_their_own_filter(tmp_path):
    rng, spectra = np.random.default_rng(0), np.zeros((300, 33), complex)
    spectra[:, 8:16] = rng.normal(0, 2e4, (300, 16)).view(complex)
    traces = np.rint(np.fft.irfft(spectra) + rng.normal(0, 10, (300, 64)))
    np.save(tmp_path / "traces.npy", traces[200:].astype(np.int16))
    signal = Signal(
        samples=64, pulse=[1.0], prior=Prior(amplitudes="signed", echoes=4, rms=2e3), noise_rms=10
    )
    data = Dataset(signal, Adc(bits=16), np.zeros(1, int), traces[:200])
    design = design_decimation(data, Request("band", CompressionOptions(outputs=16, tap_bits=2)))

    def wiener_db(matrix):
        cross = toeplitz(design.signal.autocovariance) @ matrix.T
        rebuilt = traces[200:] @ matrix.T @ np.linalg.solve(matrix @ cross, cross.T)
        return error_db(traces[200:], rebuilt)

    exact, short = wiener_db(design.front_end.filter.matrix), wiener_db(design.front_end.matrix)
    compression, taps, _ = sparserx.compare(design, capture=tmp_path / "traces.npy").stages
    assert exact < -40
    assert compression.pooled_db == pytest.approx(exact, abs=0.01)
    assert taps.loss_db == pytest.approx(short - exact, abs=0.02)
    assert taps.loss_db > 0


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(step, "TEST_FRAMES", 50)
    monkeypatch.setattr(step, "_CHUNK_WORDS", 0)


@pytest.mark.parametrize("name", ["real-g", "matrix"])
def test_chunks_score_as_all_their_frames_do_at_once(small_chunks, name):
    comparison = sparserx.compare(sparserx.Design.load(RELEASED / f"{name}.json"), frames=230)
    trial = comparison.trial
    assert len(np.unique(trial.frames.codes, axis=0)) > 200
    assert (comparison.frames, len(trial.frames.codes), comparison.stage_frames) == (230, 230, 50)
    for decoder, answer in comparison.decoded.items():
        found, whole = comparison[decoder], trial.score(decoder, answer)
        assert found.pooled_db == pytest.approx(whole.pooled_db, abs=0.2)
        assert found.success_share == pytest.approx(whole.success_share, abs=0.02)
        assert found.mean_iterations == pytest.approx(whole.mean_iterations)
        assert found.not_converged == whole.not_converged


def test_a_capture_is_scored_alike_in_chunks(small_chunks, tmp_path):
    design = random_design()
    codes = np.random.default_rng(0).integers(-512, 512, (230, 12)) // np.arange(1, 231)[:, None]
    np.save(path := tmp_path / "scan.npy", codes.astype(np.int16))
    chunked = sparserx.compare(design, capture=path)
    whole = chunked.trial.score("host", chunked.decoded["host"])
    assert chunked["host"].pooled_db == pytest.approx(whole.pooled_db, abs=0.02)
    assert chunked.saturated_frames["front_end"] == np.count_nonzero(chunked.trial.sent.status)
    assert np.array_equal(chunked.trial.frames.codes[..., 0], codes)


def test_memory_does_not_grow_with_the_frames(small_chunks):
    design, peaks = sparserx.Design.load(RELEASED / "real-g.json").replace(core=None), []
    for frames in 100, 200, 2000:
        tracemalloc.start()
        sparserx.compare(design, frames=frames)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
