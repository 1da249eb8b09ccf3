import csv
import tracemalloc

import numpy as np
import pytest
from scipy.io import savemat

import sparserx
from sparserx.flow.frames import unseen_frames
from sparserx.flow.io import words as recover_words
from sparserx.model.arrays import join_parts
from sparserx.model.scores import error_db


@pytest.fixture
def sharp(cli, design_file, designed, tmp_path, monkeypatch):
    """Frames and their words, in the working folder with the design."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.json").write_bytes(design_file("sharp").read_bytes())
    frames = unseen_frames(designed("sharp"), 300, seed=5)
    np.save("y.npy", frames.codes[..., 0].astype(np.int16))
    assert cli("compress", "design.json", "y.npy", "-o", "z.npy", "--json").json["frames"] == 300
    return frames


def test_the_words_are_the_filters_rounded_outputs(sharp, designed):
    front_end, words = designed("sharp").front_end, np.load("z.npy")
    taps, stride = front_end.taps[:, 0], front_end.filter.stride
    unrolled = np.resize(taps, 198 + 46 * stride)
    sums = [np.convolve(unrolled, frame, "valid")[::stride] for frame in sharp.codes[:20, :, 0]]
    assert words.dtype == np.int32
    assert np.array_equal(words[:20], np.rint(np.array(sums) / 2**front_end.shift))
    assert np.array_equal(words, sparserx.compress(designed("sharp"), np.load("y.npy")))


@pytest.mark.parametrize("decoder", ["host", "core", "float"])
def test_echoes_come_back_in_adc_codes(cli, sharp, designed, decoder):
    cli(
        "recover",
        "design.json",
        "z.npy",
        "-o",
        "x.npy",
        "--waveform",
        "w.npy",
        "--decoder",
        decoder,
    )
    echoes = np.load("x.npy")
    assert (echoes.dtype, echoes.shape) == (np.float32, (300, 100))
    assert error_db(sharp.echoes, echoes) < -60
    assert error_db(sharp.codes[..., 0], np.load("w.npy")) < -60
    again = sparserx.recover(designed("sharp"), np.load("z.npy"), decoder)
    assert np.array_equal(echoes, again.echoes)


def test_the_waveform_has_the_offset_back(designed):
    design = designed("sharp")
    design = design.replace(front_end=design.front_end.replace(offset=[-500]))
    traces = unseen_frames(design, 20).codes[..., 0]
    assert np.median(traces) == -500
    assert (
        abs(sparserx.recover(design, sparserx.compress(design, traces)).waveform - traces).max() < 5
    )


def test_iq_goes_through_as_complex_numbers(designed):
    design = designed("radar")
    traces = join_parts(unseen_frames(design, 20).codes)
    recovered = sparserx.recover(design, sparserx.compress(design, traces))
    assert recovered.echoes.dtype == np.complex64
    assert error_db(traces, recovered.waveform) < -27


def test_a_dump_gives_the_arrays_echoes_and_a_list_of_them(cli, sharp, tmp_path):
    (tmp_path / "stream.bin").write_bytes(np.load("z.npy").astype("<i2").tobytes())
    cli("recover", "design.json", "z.npy", "-o", "x.npy")
    cli("recover", "design.json", "stream.bin", "-o", "dumped.npy")
    assert np.array_equal(np.load("x.npy"), np.load("dumped.npy"))
    cli("recover", "design.json", "stream.bin", "-o", "echoes.csv")
    rows = list(csv.DictReader((tmp_path / "echoes.csv").read_text().splitlines()))
    strongest = max(float(row["amplitude"]) for row in rows if row["frame"] == "299")
    assert strongest == pytest.approx(sharp.echoes[299].max(), rel=1e-3)


def test_words_in_other_array_files_are_not_taken_for_raw_bytes(cli, sharp):
    words = np.load("z.npy")
    savemat("z.mat", {"z": words.astype(float), "fs": 1e6})
    np.savez("z.npz", traces=np.load("y.npy"), words=words)
    for name in "z.npy", "z.mat", "z.npz":
        cli("recover", "design.json", name, "-o", f"{name}.npy")
        assert np.array_equal(np.load(f"{name}.npy"), np.load("z.npy.npy"))


def test_saturated_and_dense_frames_are_flagged(cli, sharp):
    words = np.load("z.npy")[:3]
    words[1, 4] = -32768
    words[2] = np.random.default_rng(0).integers(-9000, 9000, 47)
    np.save("z.npy", words)
    outcome = cli(
        "recover", "design.json", "z.npy", "--flags", "f.npy", "--decoder", "core", "--json"
    )
    flags = np.load("f.npy")
    assert flags[0] == 0
    assert flags[1] & sparserx.Status.SATURATED
    assert flags[2] & sparserx.Status.NOT_CONVERGED
    assert outcome.json["flagged_frames"]["not_converged"] == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda z: z[:, 1:], "(frames, 47)"),
        (lambda z: z[:0], "no frames"),
        (lambda z: z * 1j, "complex words"),
        (lambda z: np.where(np.arange(300)[:, None] == 299, np.nan, z), "frame 299, word 0"),
        (lambda z: z + 0.5, "not a signed 16-bit word"),
        (lambda z: z.astype(np.uint16), "not a signed 16-bit word"),
    ],
)
def test_wrong_words_are_refused_and_overwrite_nothing(
    cli, sharp, tmp_path, monkeypatch, spoil, message
):
    monkeypatch.setattr(recover_words, "_CHUNK_VALUES", 1)
    np.save("z.npy", spoil(np.load("z.npy")))
    (tmp_path / "x.npy").write_text("earlier")
    assert message in cli("recover", "design.json", "z.npy", "-o", "x.npy", status=2).stderr
    assert (tmp_path / "x.npy").read_text() == "earlier"


def test_inputs_are_never_overwritten(cli, sharp):
    for command in ["compress", "design.json", "y.npy"], ["recover", "design.json", "z.npy"]:
        assert "also an input" in cli(*command, "-o", command[-1], status=2).stderr


def test_memory_does_not_grow_with_the_frames(sharp, designed, monkeypatch):
    monkeypatch.setattr(recover_words, "_CHUNK_VALUES", 1)
    design, words, peaks = designed("sharp"), np.load("z.npy"), []
    for copies in 1, 2, 60:
        np.save("many.npy", np.tile(words, (copies, 1)))
        tracemalloc.start()
        sparserx.recover_file(design, "many.npy", "x.npy", waveform="w.npy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
    assert np.array_equal(np.load("x.npy")[-300:], np.load("x.npy")[:300])
