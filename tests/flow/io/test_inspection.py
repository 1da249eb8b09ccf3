import tomllib

import numpy as np
import pytest

import sparserx

HOSTILE = '=cmd "x" <script>alert(1)'


def test_the_public_ultrasound_file(cli, data_folder):
    found = cli("inspect", data_folder / "ultrasound/contact_notch_aluminium.mat", "--json").json
    assert (found["variable"], found["time_axis"]) == ("exp_data.time_data", 0)
    assert (found["adc_bits"], found["scale"], found["sample_rate"]) == (8, 1 / 128, 25e6)
    assert 130 <= found["gate"][0] <= 190
    assert found["noise_rms"] == pytest.approx(0.55, abs=0.1)
    assert found["band"][0] < 5e6 / 25e6 < found["band"][1] < 0.45


def test_the_public_radar_file(cli, data_folder):
    raw = ["--dtype", "uint16", "--frame-length", 512, "--header-bytes", 1024]
    found = cli("inspect", data_folder / "ground-radar/FILE____032.DZT", *raw, "--json").json
    assert (found["traces"], found["gate"], found["adc_bits"]) == (1040, [2, 512], 16)
    assert found["offset"] == pytest.approx(32768, abs=2)


@pytest.mark.parametrize(
    ("name", "traces", "samples", "bits"),
    [
        ("immersion/PlaneScan3D_PlexiAluFBH.mat", 4440, 564, 8),
        ("immersion/ArrayCuBlockStationary.mat", 1024, 1250, 14),
        ("radar/small_tank.h5", 5706, 77, 16),
        ("radar/uwb_responses.npz", 900, 256, 16),
        ("time-of-flight/spad_histograms.npz", 6656, 64, 12),
    ],
)
def test_other_instruments_files_need_no_option(name, traces, samples, bits, data_folder):
    found = sparserx.inspect(data_folder / name)
    assert (found.traces, found.samples, found.adc_bits) == (traces, samples, bits)


def test_the_proposed_spec_asks_for_nothing_and_says_what_that_means(codes, save):
    spec = sparserx.inspect(save(codes)).spec
    assert tomllib.loads(spec)["compression"] == {}
    assert all(words in spec for words in ("its own noise", "`error_db`", "`bits`"))


def test_a_bang_is_gated_out_of_the_spec_and_reported_without_a_gate(
    cli, codes, read, save, tmp_path
):
    path = save(np.hstack([np.tile(np.int16([120, -120]), (40, 6)), np.full((40, 12), -3), codes]))
    text = cli("inspect", path, "-o", tmp_path / "a/spec.toml", "--plot", tmp_path / "a.png").stdout
    assert "transmit bang or header fills the first 12 samples" in text
    assert sparserx.load_spec(tmp_path / "a/spec.toml").capture.gate == (12, 120)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "until sample 12" in read(path)[0].estimates["transmit bang"]


def test_an_existing_spec_is_never_replaced(cli, codes, save, tmp_path):
    (spec := tmp_path / "spec.toml").write_text("mine")
    assert "exists" in cli("inspect", save(codes), "-o", spec, status=2).stderr
    assert spec.read_text() == "mine"


def test_bad_options_get_one_message(cli, codes, save):
    assert "number type" in cli("inspect", save(codes), "--dtype", "long int", status=2).stderr
    assert "gate" in cli("inspect", save(codes), "--gate", 9, 3, status=2).stderr


def test_a_misspelt_key_is_refused_with_the_nearest(cli, codes, save, tmp_path):
    cli("inspect", save(codes), "-o", spec := tmp_path / "spec.toml")
    spec.write_text(spec.read_text().replace("time_axis", "time_axsi"))
    assert "time_axis" in cli("design", spec, "-o", tmp_path / "d.json", status=2).stderr


def test_hostile_names_stay_text_from_capture_to_report(cli, codes, tmp_path):
    np.savez(path := tmp_path / f"{HOSTILE}.npz", **{HOSTILE: codes, "gain": np.ones(3)})
    cli("inspect", path, "-o", spec := tmp_path / "spec.toml")
    assert sparserx.load_spec(spec).capture.variable == HOSTILE
    design = sparserx.design(
        sparserx.Spec(capture={"path": path}), ["compression.method=decimation"]
    )
    sparserx.report(sparserx.compare(design), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert" in page
    assert "<script>alert" not in page
    sparserx.verilog(design, tmp_path / "rtl")
    sparserx.compress_file(design, path, tmp_path / "z.npy")
    sparserx.recover_file(design, tmp_path / "z.npy", tmp_path / "echoes.csv")
    for written in [tmp_path / "echoes.csv", *(tmp_path / "rtl").rglob("*.*")]:
        assert written.suffix == ".json" or "=cmd" not in written.read_text(encoding="utf-8")
