import json
import tracemalloc

import numpy as np
import pytest
import sigmf
import soundfile
from scipy.signal import fftconvolve

from sparserx.flow.separate import separate
from sparserx.model.scores import error_db
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation, sir_db
from sparserx.model.separation.solvers import METHODS, make_solver
from sparserx.model.separation.stft import Stft

ANGLES = np.radians([15, 45, 75])
PAN = np.array([np.cos(ANGLES), np.sin(ANGLES)])


def voices(samples):
    """Three warbling tones, at a level that fits a WAV file."""
    t = np.arange(samples)[:, np.newaxis]
    return 0.3 * np.cos(t * [0.4, 1.1, 2.0] + 30 * np.sin(t / [900, 700, 500]))


def read_sources(files):
    read = np.load if str(files[0]).endswith(".npy") else lambda path: soundfile.read(path)[0]
    return np.stack([read(path) for path in files], axis=1)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("mix.wav", voices(12_000) @ PAN.T, 16_000)
    np.savetxt("pan.csv", PAN, delimiter=",")
    return tmp_path


@pytest.fixture(scope="module")
def talkers(data_folder):
    clips = [soundfile.read(path)[0] for path in sorted(data_folder.glob("speech/*.wav"))[:3]]
    length = min(map(len, clips))
    return np.stack([0.04 * clip[:length] / clip[:length].std() for clip in clips], axis=1)


def record(sources, responses, snr_db):
    """Write talk.wav through (microphones, sources, taps) impulse responses."""
    heard = fftconvolve(sources.T[np.newaxis], responses, axes=-1).sum(axis=1).T
    noise = np.random.default_rng(0).normal(0, heard.std() * 10 ** (-snr_db / 20), heard.shape)
    soundfile.write("talk.wav", heard + noise, 16_000)


def delays(*samples):
    return PAN[..., np.newaxis] * (np.arange(41) == np.outer([0, 1], samples)[..., np.newaxis] + 20)


def room(seconds):
    """Coincident microphones, with a tail half as strong as the direct sound."""
    taps = round(16_000 * seconds)
    tail = np.random.default_rng(1).normal(size=(2, 3, taps)) * 1e-3 ** (np.arange(taps) / taps)
    tail *= 0.5 / np.linalg.norm(tail, axis=-1, keepdims=True)
    tail[..., 0] = PAN
    return tail


@pytest.mark.parametrize("snr_db", [60, 10])
@pytest.mark.parametrize(
    "responses",
    [delays(2, 2, 2), delays(2, 0, -2), delays(0, 0, 2), delays(5, -8, 20), room(0.15), room(0.6)],
)
def test_delay_and_reverberation_are_refused(responses, snr_db, talkers, here, cli):
    record(talkers, responses, snr_db)
    for known in ["--sources", 3], ["--mixing", "pan.csv"]:
        stderr = cli("separate", "talk.wav", *known, "-o", "out", status=2).stderr
        assert "delay between the channels or reverberation" in stderr
    assert not (here / "out").exists()


def test_the_user_may_insist(talkers, here, cli):
    record(talkers, delays(2, 0, -2), 60)
    cli("separate", "talk.wav", "--mixing", "pan.csv", "--assume-instantaneous", "-o", "out")
    assert len(list(here.glob("out/*.wav"))) == 3


@pytest.mark.parametrize("snr_db", [60, 20, 10])
@pytest.mark.parametrize("loops", [1, 4])
def test_an_instantaneous_mixture_is_never_refused(loops, snr_db, talkers, here):
    hum = 0.01 * np.cos(np.arange(loops * len(talkers))[:, np.newaxis] * 0.02 + [0, 1, 2])
    record(np.tile(talkers, (loops, 1)) + hum, delays(0, 0, 0), snr_db)
    assert len(separate("talk.wav", "out", mixing=PAN).files) == 3


@pytest.mark.parametrize("method", METHODS)
def test_a_columns_scale_only_scales_its_source(here, method):
    gains = np.array([0.1, 1, 10])
    plain = read_sources(separate("mix.wav", "plain", mixing=PAN, method=method).files)
    scaled = read_sources(separate("mix.wav", "scaled", mixing=PAN * gains, method=method).files)
    assert error_db(plain, scaled * gains) < -80


def test_speech_is_separated_blindly(here, cli, talkers):
    sources = talkers
    soundfile.write("speech.wav", sources @ PAN.T, 16_000)
    blind = cli("separate", "speech.wav", "--sources", 3, "-o", "out", "--json").json
    assert blind["directions_deg"] == pytest.approx([15, 45, 75], abs=1)
    assert [path[-12:] for path in blind["files"]] == [f"source-{n}.wav" for n in (1, 2, 3)]
    textbook = separate("speech.wav", "sl0", mixing=PAN, method="sl0")
    gain = sir_db(sources, read_sources(blind["files"])) - sir_db(
        sources, read_sources(textbook.files)
    )
    assert gain > 1


@pytest.mark.parametrize("method", METHODS)
def test_every_method_can_be_chosen(here, cli, method):
    cli("separate", "mix.wav", "--mixing", "pan.csv", "--method", method, "-o", "my out")
    files = sorted(here.glob("my out/*"))
    assert soundfile.info(files[0]).samplerate == 16_000
    assert correlation(voices(12_000), read_sources(files)) > 0.8


def test_the_estimated_matrix_can_be_given_back(here):
    blind = separate("mix.wav", "blind", sources=3)
    again = separate("mix.wav", "again", mixing=blind.mixing_file)
    assert error_db(read_sources(blind.files), read_sources(again.files)) < -80


def test_loud_sources_are_not_clipped(here, cli):
    np.savetxt("weak.csv", PAN / 100, delimiter=",")
    outcome = cli("separate", "mix.wav", "--mixing", "weak.csv", "-o", "out")
    assert "times full scale" in outcome.stderr
    assert sir_db(100 * voices(12_000), read_sources(sorted(here.glob("out/*")))) > 20


@pytest.mark.parametrize("method", ["wiener", "rasr"])
def test_pieces_join_without_seams(here, monkeypatch, method):
    mixtures = np.random.default_rng(0).standard_normal((9001, 2))
    np.save("noise.npy", mixtures)
    monkeypatch.setattr("sparserx.flow.separate._PIECE_WORDS", 7000)
    result = separate("noise.npy", "out", mixing=PAN, method=method, window=64)
    whole = make_solver(method, PAN, mixtures, Stft(64, False))(mixtures)
    assert error_db(whole, read_sources(result.files)) < -80


def test_memory_does_not_grow_with_length(here):
    def peak(samples):
        soundfile.write("long.wav", voices(samples) @ PAN.T, 16_000)
        tracemalloc.start()
        separate("long.wav", "out", sources=3)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2_000_000) < 1.1 * peak(700_000)


def test_sparse_samples_in_an_array_get_the_mmse_estimate(here):
    scene = Scene.random((3, 5), 0.8, 30, samples=4000, seed=12)
    np.save("rows.npy", np.rint(1000 * scene.mixtures.T + 32768).astype(np.uint16))
    result = separate("rows.npy", "out", mixing=scene.matrix)
    assert (result.domain, result.method) == ("time", "mmse")
    assert result.estimates["noise_rms"] == pytest.approx(1000 * scene.noise_rms, rel=0.1)
    assert result.estimates["offset_removed"] == pytest.approx([32768] * 3, abs=3)
    best = make_solver("mmse", scene.matrix, scene.mixtures)(scene.mixtures)
    assert error_db(1000 * best, read_sources(result.files)) < -25


def test_radar_pulses_are_separated_blindly(here):
    scene = Scene.radar(30, seed=30)
    np.save("radar.npy", scene.mixtures)
    result = separate("radar.npy", "out", sources=5)
    found = read_sources(result.files)
    assert result.domain == "time"
    assert abs(np.corrcoef(scene.sources.T, found.T)[:5, 5:]).max(axis=1).mean() > 0.99


def test_iq_sigmf_comes_back_as_sigmf(here):
    scene = Scene.random((3, 5), 0.8, 35, samples=4000, seed=12, iq=True)
    np.rint(2048 * scene.mixtures.view(float)).astype("<i2").tofile("iq.sigmf-data")
    fields = {"datatype": "ci16_le", "num_channels": 3, "sample_rate": 2e6, "version": "1.2.0"}
    captures = [{"core:sample_start": 0, "core:frequency": 9.4e9}]
    meta = {"global": {f"core:{key}": value for key, value in fields.items()}}
    (here / "iq.sigmf-meta").write_text(
        json.dumps(meta | {"captures": captures, "annotations": []})
    )
    files = [
        sigmf.fromfile(str(path))
        for path in separate("iq.sigmf-meta", "out", mixing=scene.matrix).files
    ]
    files[0].validate()
    assert files[0].get_global_field("core:sample_rate") == 2e6
    assert files[0].get_captures() == captures
    assert (
        sir_db(scene.sources / 16, np.stack([file.read_samples() for file in files], axis=1)) > 12
    )
    assert np.load(separate("iq.sigmf-data", "blind", sources=5).mixing_file).dtype == complex


def test_close_columns_and_leftover_files_are_warned_of(here, cli):
    np.savetxt("close.csv", [[1, 1, 0], [0.5, 0.55, 1]], delimiter=",")
    cli("separate", "mix.wav", "--sources", 4, "-o", "out")
    stderr = cli("separate", "mix.wav", "--mixing", "close.csv", "-o", "out").stderr
    assert "Warning: columns 1 and 2 of the mixing matrix are close" in stderr
    assert "source-4.wav: left over" in stderr


def test_noise_is_not_passed_off_as_sources(here):
    np.save("noise.npy", np.random.default_rng(0).standard_normal((20_000, 2)) @ [[1, 2], [0, 1]])
    assert "no sparser than noise" in separate("noise.npy", "noise", sources=3).warnings[-1]
    assert not separate("mix.wav", "out", sources=3).warnings


def write_bad_inputs():
    tone = voices(4000)[:, :1]
    soundfile.write("mono.wav", tone, 16_000)
    soundfile.write("twice.wav", tone * [1, 0.4], 16_000)
    soundfile.write("one-sided.wav", tone * [1, 0], 16_000)
    soundfile.write("silent.wav", np.zeros((4000, 2)), 16_000)
    soundfile.write("empty.wav", np.zeros((0, 2)), 16_000)
    np.save("flat.npy", np.full((4000, 2), 2048))
    np.save("short.npy", voices(20) @ PAN.T)
    np.save("wide.npy", np.eye(40))
    np.save("nan.npy", np.where(np.arange(200).reshape(-1, 2) == 15, np.nan, 1))
    np.save("complex.npy", PAN * 1j)
    np.savetxt("turned.csv", PAN.T, delimiter=",")
    np.savetxt("low.csv", [[1, 2, 3], [2, 4, 6]], delimiter=",")
    for name in "text.wav", "text.sigmf-meta":
        np.savetxt(name, PAN)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mono.wav --sources 3", "is mono"),
        ("twice.wav --sources 3", "rank-deficient"),
        ("one-sided.wav --sources 2", "rank-deficient"),
        ("silent.wav --sources 3", "is silent"),
        ("silent.wav --mixing pan.csv", "is silent"),
        ("empty.wav --sources 3", "is silent"),
        ("flat.npy --sources 3", "is silent"),
        ("short.npy --sources 3", "too few"),
        ("wide.npy --sources 3", "limit is 32 channels"),
        ("nan.npy --sources 3", "sample 7 of channel 2"),
        ("text.wav --sources 3", "cannot be read as audio"),
        ("text.sigmf-meta --sources 3", "cannot be read as SigMF"),
        ("absent.wav --sources 3", "does not exist"),
        ("mix.wav", "--sources"),
        ("mix.wav --sources 0", "from 1 to 64"),
        ("mix.wav --sources 20 --method mmse", "at most 16"),
        ("mix.wav --mixing low.csv", "rank-deficient"),
        ("mix.wav --mixing turned.csv --sources 3", "transpose it"),
        ("mix.wav --mixing pan.csv --sources 4", "shape 2 x 3"),
        ("mix.wav --mixing complex.npy", "is complex"),
        ("mix.wav --sources 3 --method ica", "choose from auto, mmse"),
        ("mix.wav --sources 3 --domain wavelet", "choose from auto, time"),
        ("mix.wav --sources 3 --window 33", "even number"),
        ("mix.wav --sources 3 --method wiener --domain time", "stft domain"),
    ],
)
def test_bad_input_gets_one_message_and_no_files(here, cli, arguments, message):
    write_bad_inputs()
    assert message in cli("separate", *arguments.split(), "-o", "out", status=2).stderr
    assert not (here / "out").exists()


def test_an_input_is_never_overwritten(here, cli):
    (here / "mix.wav").rename("source-2.wav")
    assert (
        "also an input"
        in cli("separate", "source-2.wav", "--sources", 3, "-o", ".", status=2).stderr
    )


def test_an_interruption_leaves_the_earlier_sources(here):
    files = separate("mix.wav", "out", sources=3).files
    before = [path.read_bytes() for path in files]

    def interrupt(task, done, total):
        if task == "Separating" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        separate("mix.wav", "out", mixing=2 * PAN, progress=interrupt)
    assert [path.read_bytes() for path in files] == before
    assert len(list(here.glob("out/*"))) == 4
