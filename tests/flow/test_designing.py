import numpy as np
import pytest

import sparserx
from sparserx.flow.steps.design import gather
from sparserx.model.cases import CASES, digitise
from sparserx.model.scores import error_db

QUICK = ["core.schedule=textbook"]
"""The textbook schedule needs no training."""


@pytest.fixture
def matrix_spec(tmp_path):
    def write(matrix, keys="[signal]\nechoes = 2"):
        np.save(tmp_path / "A.npy", matrix)
        (tmp_path / "core.toml").write_text(f'[matrix]\npath = "A.npy"\n{keys}')
        return tmp_path / "core.toml"

    return write


def test_the_same_spec_gives_the_same_bytes_and_prints_its_estimates(cli, design_file, tmp_path):
    settings = (
        "simulate.positions=30",
        "signal.echoes=2",
        "compression.outputs=14",
        "core.iterations=4",
    )
    options = [part for setting in settings for part in ("--set", setting)]
    outcome = cli("design", "sharp", *options, "-o", tmp_path / "design.json")
    assert (tmp_path / "design.json").read_bytes() == design_file("sharp", *settings).read_bytes()
    assert "learned blindly" in outcome.stdout


def test_the_simulation_follows_the_spec():
    settings = ["simulate.adc_bits=10", "simulate.snr_db=30", "signal.echoes=3"]
    data = gather(sparserx.load_spec("ultrasound", settings))
    assert (data.adc.bits, data.truth.prior.echoes) == (10, 3)
    noise = np.hypot(data.truth.noise_rms, 12**-0.5)
    assert data.signal.noise_rms == pytest.approx(noise, rel=0.15)


def test_a_matrix_design_answers_in_the_users_units(matrix_spec):
    rng = np.random.default_rng(3)
    matrix = 1e-3 * rng.standard_normal((16, 30))
    design = sparserx.design(matrix_spec(matrix, "input_peak = 0.02\n[signal]\nechoes = 2"), QUICK)
    sources = np.zeros((50, 30))
    sources[:, [4, 20]] = rng.uniform(0.5, 2, (50, 2))
    words = sparserx.compress(design, sources @ matrix.T)
    assert np.array_equal(words, np.rint(sources @ matrix.T / 0.02 * 32767))
    for decoder in "host", "core":
        recovered = sparserx.recover(design, words, decoder)
        assert error_db(sources, recovered.echoes) < -40
        assert error_db(sources @ matrix.T, recovered.waveform) < -40


def test_sources_follow_a_peak_that_unit_ones_cannot_have(matrix_spec):
    spec = matrix_spec(np.eye(3, 5) + 0.3, "input_peak = 5000\nsparsity = 0.8")
    assert 8000 < abs(gather(sparserx.load_spec(spec)).frames).max() < 32767


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((3, 5)), "rank-deficient"),
        (np.eye(5, 3) + 1, "transpose"),
        (np.eye(3, 5), "A.npy: column 4 .* all zero"),
        (np.full((3, 5), np.nan), "NaN"),
        (np.ones(5), "shape"),
    ],
)
def test_a_bad_matrix_is_refused(matrix_spec, matrix, message):
    with pytest.raises(sparserx.InputError, match=message):
        sparserx.design(matrix_spec(matrix))


def test_a_captures_design_is_scored_on_its_own_held_out_traces(cli, tmp_path):
    codes, _ = digitise(CASES["ultrasound"].signal(), 200, 14, np.random.default_rng(4))
    capture, design = tmp_path / "scan.npy", tmp_path / "elsewhere" / "design.json"
    np.save(capture, codes[:150, :, 0] + 40)
    (tmp_path / "probe.toml").write_text(
        '[capture]\npath = "scan.npy"\ntime_axis = 1\nheld_out = 0.2\n'
        '[compression]\nmethod = "sparse"\n[core]\nschedule = "textbook"'
    )
    cli("design", tmp_path / "probe.toml", "-o", design)
    result = cli("compare", design, "--json").json
    assert (result["frames"], result["source"]) == (30, "held-out traces")
    assert result["decoders"][-1]["pooled_db"] < -40

    np.save(capture, codes[50:, :, 0] + 40)
    assert "has changed" in cli("compare", design, status=2).stderr
    moved = capture.rename(tmp_path / "moved.npy")
    assert "--capture" in cli("compare", design, status=2).stderr
    assert cli("compare", design, "--capture", moved, "--frames", 9, "--json").json["frames"] == 9


def test_the_plate_is_designed_and_scored_as_a_capture():
    keys = {"seed": 3, "simulate.frames": 60, "simulate.adc_bits": 8}
    keys |= {"compression.method": "decimation", "compression.outputs": 160}
    design = sparserx.design("plate", keys)
    comparison = sparserx.compare(design, frames=50)
    assert (design.adc.bits, comparison.source) == (8, "held-out traces")
    assert comparison["host"].pooled_db < -15
    with pytest.raises(sparserx.InputError, match="not snr_db"):
        sparserx.load_spec("plate", {"simulate.snr_db": 20})
