"""Echo lists, misfit flags and later captures, through whole designs."""

import numpy as np
import pytest
from scipy.io import savemat, wavfile

import sparserx
from benchmarks import public
from benchmarks.echoes import (
    PULSES,
    copper_figures,
    flagged,
    leaky,
    misfits,
    near,
    quick_design,
    through,
)
from benchmarks.instruments import echo_train
from sparserx import InputError, Status
from sparserx.flow.steps.design import gather
from sparserx.model.arrays import join_parts
from sparserx.model.design import Adc, Design, Prior, Signal
from sparserx.model.echoes.finder import EchoFinder

RATE = 1_000_000
KINDS = ["coded", "sparse", "decimation"]


def probe(count, seed, baselines=0):
    """Two echoes of a tone burst in each frame, and their times."""
    rng = np.random.default_rng(seed)
    times = np.c_[rng.uniform(20, 70, count), rng.uniform(100, 180, count)]
    frames = echo_train(PULSES["tone burst"], times, rng.uniform(300, 1500, times.shape), 200)
    frames += rng.normal(0, 4, frames.shape) + rng.uniform(-baselines, baselines, (count, 1))
    return np.rint(frames).astype(np.int16), times


@pytest.fixture(scope="module")
def of_kind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("designs")

    def design(kind, baselines=0):
        frames, _ = probe(260, 0, baselines)
        return quick_design(folder / str(baselines), frames[:220], frames[220:], kind, effort=0.03)

    return design


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A design from a PCM recording with a pulse every 200 samples."""
    path = tmp_path_factory.mktemp("recorded") / "first.wav"
    wavfile.write(path, RATE, probe(120, 1)[0].ravel())
    keys = {"capture": {"path": path, "period": 200}, "compression": {"method": "decimation"}}
    return sparserx.design(sparserx.Spec.model_validate(keys), {"compression.outputs": 100})


@pytest.mark.parametrize("kind", KINDS)
def test_misfits_are_flagged_and_good_frames_are_not(kind, of_kind):
    design, (good, _) = of_kind(kind), probe(200, 2)
    assert flagged(design, good) < 0.02
    for name, frames in misfits(design, good[:50], np.random.default_rng(0)).items():
        if name == "a shifted baseline" and kind != "coded":
            # Words that hardly hear a constant cannot show it, and then it must change nothing.
            level = frames - np.median(frames).astype(np.int16)
            counts = [len(through(design, rows).listed().times) for rows in (frames, level)]
            assert counts[0] == pytest.approx(counts[1], rel=0.05)
        else:
            assert flagged(design, frames) >= 0.9, name


def test_the_estimate_of_few_sources_and_fista_test_their_residuals():
    matrix, prior = (
        np.random.default_rng(0).normal(size=(8, 3)),
        Prior(amplitudes="signed", echoes=2, rms=500),
    )
    signal = Signal(samples=8, matrix=matrix, prior=prior, noise_rms=2)
    adc = Adc(bits=16)
    design = Design(name="few", adc=adc, signal=signal, front_end=None, core=None)
    frames = np.rint(signal.draw(50, rng := np.random.default_rng(1))[0])
    for decoder in ("host", "fista"):
        assert not sparserx.recover(design, frames, decoder).flags.any()
        outside = np.rint(rng.normal(0, frames.std(), frames.shape))
        assert (sparserx.recover(design, outside, decoder).flags == 4).mean() >= 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_own_baselines_are_removed_and_come_back(kind, of_kind):
    design, (frames, times) = of_kind(kind, 8000), probe(100, 3, 8000)
    recovered = through(design, frames)
    assert near(recovered.listed(), np.arange(100).repeat(2), times.ravel(), 1).mean() >= 0.98
    assert len(recovered.listed().times) <= 210
    assert np.std((recovered.waveform - frames).mean(axis=1)) < 0.1 * frames.std()
    if kind == "sparse":
        moved = sparserx.compress(design, frames + 500) - sparserx.compress(design, frames)
        assert abs(moved[:, 1:]).max() < abs(moved[:, 0]).min() / 20


def test_compare_leads_with_the_weakest_echo_and_reports_one_that_is_lost(tmp_path):
    frames, _ = leaky("tone burst", 260, np.random.default_rng(4), baselines=300)
    designs = [quick_design(tmp_path, frames[:220], frames[220:], k, 0.03) for k in KINDS[::2]]
    kept, lost = (sparserx.compare(design, capture=tmp_path / "test.npy") for design in designs)
    assert (kept.echo_scores[0]["missed"], lost.echo_scores[0]["missed"]) == (0, 0.5)
    assert kept.weakest_surviving_echo < 50 < 1000 < lost.weakest_surviving_echo
    sparserx.report(lost, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("Weakest echo that survives") < page.index("Host decoder")
    assert all(words in page for words in ("B-scans", "By depth", "Echoes alone"))


def test_design_gives_the_error_without_baselines_too(recorded, tmp_path):
    np.save(path := tmp_path / "own.npy", probe(60, 9, baselines=8000)[0])
    keys = {"capture": {"path": path}, "compression": {"method": "decimation", "outputs": 50}}
    provenance = sparserx.design(sparserx.Spec.model_validate(keys)).provenance
    alone = float(provenance["estimates"]["error of the echoes alone"].split()[0])
    assert provenance["verdict"]["design"]["waveform_db"] + 15 < alone < 0
    assert "error of the echoes alone" not in recorded.provenance["estimates"]


def test_another_sample_rate_is_refused_by_name(recorded, tmp_path):
    wavfile.write(tmp_path / "later.wav", 2 * RATE, probe(9, 5)[0].ravel())
    with pytest.raises(InputError, match=r"sample rate of 2000000 Hz.*had 1000000 Hz"):
        sparserx.compress_file(recorded, tmp_path / "later.wav", tmp_path / "z.npy")


@pytest.mark.parametrize("unit", [2.0**-15, 1e-3, 16])
def test_the_same_codes_in_other_units_are_converted(unit, recorded, tmp_path):
    frames = probe(30, 5)[0]
    wavfile.write(tmp_path / "later.wav", RATE, np.float32(frames * unit).ravel())
    with pytest.warns(UserWarning, match="other units"):
        sparserx.compress_file(recorded, tmp_path / "later.wav", tmp_path / "z.npy")
    assert np.array_equal(np.load(tmp_path / "z.npy"), sparserx.compress(recorded, frames))


def test_other_units_or_word_lengths_are_refused_where_they_are_not_certain(recorded):
    frames = probe(30, 5)[0]
    blurred = frames + np.random.default_rng(0).uniform(-0.5, 0.5, frames.shape)
    for later in (blurred / 100, frames >> 4):
        with pytest.raises(InputError, match=r"far too small.*units and word length"):
            sparserx.compress(recorded, later)


def test_clipping_is_counted_and_flagged(of_kind, tmp_path):
    design, frames = of_kind("coded"), probe(60, 6)[0]
    frames[::2] = (3 * frames[::2]).clip(-2048, 2047)
    np.save(tmp_path / "loud.npy", frames)
    at_limit = (frames == -2048) | (frames == 2047)
    result = sparserx.compress_file(design, tmp_path / "loud.npy", tmp_path / "z.npy")
    assert result.clipped_samples == at_limit.sum() > 0
    marked = through(design, frames).flags & Status.CLIPPED > 0
    assert marked[at_limit.any(axis=1)].all()
    assert not marked[1::2].any()


def test_the_list_has_the_file_s_time_the_range_and_the_indices(recorded, cli, tmp_path):
    frames, times = probe(12, 7)
    scan = {"scan": frames.reshape(3, 4, 200), "t": 5e-5 + np.arange(200) / RATE}
    savemat(path := tmp_path / "scan.mat", scan)
    sparserx.compress_file(recorded, path, words := tmp_path / "z.npy")
    recorded.save(design := tmp_path / "design.json")
    options = ["--velocity", 1500, "--capture", path, "--plot", tmp_path / "scan.png"]
    cli("recover", design, words, "-o", tmp_path / "echoes.csv", *options)
    rows = np.genfromtxt(tmp_path / "echoes.csv", delimiter=",", names=True)
    assert rows["time"] * RATE == pytest.approx(times.ravel(), abs=0.3)
    assert rows["file_time"] == pytest.approx(rows["time"] + 5e-5)
    assert rows["range"] == pytest.approx(750 * rows["file_time"])
    assert np.array_equal(4 * rows["index_0"] + rows["index_1"], rows["frame"])
    assert (tmp_path / "scan.png").read_bytes().startswith(b"\x89PNG")
    cli("recover", design, words, "-o", tmp_path / "none.csv", "--threshold", 1e5)
    assert len((tmp_path / "none.csv").read_text().splitlines()) == 1


def test_nans_that_end_a_trace_are_padding(tmp_path):
    frames = probe(60, 8)[0] + 2000.0
    frames[np.arange(200) >= np.random.default_rng(0).integers(90, 160, (60, 1))] = np.nan
    np.save(tmp_path / "ragged.npy", frames)
    found = sparserx.inspect(tmp_path / "ragged.npy")
    assert found.offset == pytest.approx(2000, abs=1)
    assert found.noise_rms == pytest.approx(4, rel=0.2)
    assert "padding" in found.inferred


@pytest.mark.parametrize("late", [4800, 7000])
def test_a_proposed_gate_holds_an_echo_that_only_one_trace_has(late, tmp_path):
    time, burst = np.arange(8000), PULSES["tone burst"]
    frames = 3000 * burst(time - 1500) + np.random.default_rng(0).normal(0, 4, (200, 8000))
    frames[170] += 60 * burst(time - late)
    np.save(path := tmp_path / "long.npy", np.rint(frames).astype(np.int16))
    if late - 1500 > 4096:
        with pytest.raises(InputError, match=r"from sample 14\d\d to 70\d\d"):
            sparserx.inspect(path)
    else:
        first, last = sparserx.inspect(path).gate
        assert first < 1480 < late + 20 < last


def test_a_proposed_gate_holds_an_echo_in_the_bang_s_tail(tmp_path):
    time = np.arange(400)
    frames = 9000 * np.exp(-time / 10) * np.sin(time + 1) + np.zeros((300, 1))
    frames[7] += 1500 * PULSES["tone burst"](time - 55)
    frames += np.random.default_rng(0).normal(0, 4, frames.shape)
    np.save(tmp_path / "bang.npy", np.rint(frames).astype(np.int16))
    assert 20 < sparserx.inspect(tmp_path / "bang.npy", time_axis=1).gate[0] < 48


def full_rate_list(name, folder):
    """A function that lists the echoes of any traces, as learned from a capture's own."""
    data = gather(sparserx.load_spec(public.write_spec(folder, *public.load(name))))
    finder = EchoFinder(data.signal)
    offset = join_parts(data.offset)
    return lambda traces: finder.in_traces(join_parts(data.adc.quantise(traces)) - offset)


def test_the_tank_s_target_is_listed_past_the_leakage(data_folder, tmp_path):
    listed, (train, test) = full_rate_list("tank", tmp_path), public.load("tank")
    times = 20 + abs(test[:, 20:70]).argmax(axis=1)
    frames = np.flatnonzero((abs(test[:, 20:70]).max(axis=1) > 600) & (times > 20))
    assert len(frames) > 50
    assert near(listed(test), frames, times[frames], 2).mean() >= 0.98
    assert (listed(train[-456:]).times > 25).sum() < 0.05 * 456


def test_photon_counts_are_never_negative(data_folder, tmp_path):
    counts = public.load("spad")[1]
    found = full_rate_list("spad", tmp_path)(counts)
    assert (found.amplitudes > 0).all()
    assert near(found, range(len(counts)), counts.argmax(axis=1), 1.5).mean() >= 0.95


def test_the_holes_in_the_copper_are_listed(data_folder, tmp_path):
    train, test = public.load("copper")
    design = quick_design(tmp_path, train, test, effort=0.03)
    assert copper_figures(design, test[::17], 380)[0] >= 0.9
