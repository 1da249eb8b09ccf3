"""The ADC, the gate and the held-out traces of a capture, and later captures read like it."""

import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from benchmarks.instruments import lidar
from sparserx import InputError, load_spec
from sparserx.flow.io import CaptureOptions, open_codes, read_capture
from sparserx.model.design import Adc


def later(capture, adc, samples=96, parts=1, **keys):
    reader = open_codes(capture, adc, samples=samples, parts=parts, **keys)
    return np.concatenate(list(reader.chunks())).squeeze()


def test_the_offset_is_the_baseline_and_not_the_mean(read, save):
    values = lidar(50, np.random.default_rng(0)).astype(np.uint16)
    capture, found = read(save(values), adc_bits=12)
    assert values.mean() > 218
    assert (capture.adc.zero, capture.offset.tolist()) == (2048, [210 - 2048])
    assert_array_equal(capture.adc.levels(found), values)


@given(step=st.floats(1e-6, 50), zero=st.floats(-2, 2), single=st.booleans())
def test_any_scale_gives_the_codes_back(step, zero, single, codes, tmp_path_factory):
    values = (step * (codes + zero)).astype(np.float32 if single else np.float64)
    np.save(path := tmp_path_factory.getbasetemp() / "scaled.npy", values)
    capture = read_capture(CaptureOptions(path=path))
    assert_array_equal((capture.train - capture.offset)[..., 0], codes[:32] + 3)


def test_unrounded_values_get_a_converter_with_headroom(codes, read, save):
    values = codes + np.random.default_rng(0).uniform(-0.5, 0.5, codes.shape)
    capture, found = read(save(values), adc_bits=12)
    assert abs(found).max() in (1023, 1024)
    assert_allclose(found * capture.adc.step, values, atol=capture.adc.step / 2)
    reader = open_codes(3 * values, capture.adc, samples=96, parts=1)
    assert abs(next(reader.chunks())).max() >= 2047
    assert reader.clipped > 0


def test_clipping_and_a_bang_are_reported(codes, read, save):
    values = codes.astype(int) * 3 + codes[::-1] % 2
    values[:, :10] = 200 * (-1) ** np.arange(10)
    capture, _ = read(save(values.clip(-128, 127)))
    assert capture.adc.bits == 8
    assert "100% of traces" in capture.estimates["clipping"]


@pytest.mark.parametrize(
    ("saved", "keys", "bits"),
    [
        (lambda codes: codes, {}, 8),
        (lambda codes: codes / 1000, {}, 8),
        (lambda codes: codes + 100.0, {}, 8),
        (lambda codes: codes + 2048, {}, 12),
        (lambda codes: codes * 30 + codes[::-1] % 2, {}, 12),
        (lambda codes: np.hstack([codes, codes * 7]), {"gate": (0, 96)}, 10),
    ],
)
def test_the_adc_has_the_bits_that_its_values_show(saved, keys, bits, codes, read, save):
    assert read(save(saved(codes.clip(-60, 60))), **keys)[0].adc.bits == bits


def test_a_stronger_later_capture_clips_as_the_adc_would_and_says_so(codes, read, save):
    reader = open_codes(3 * codes, read(save(codes))[0].adc, samples=96, parts=1)
    with pytest.warns(UserWarning, match="beyond the design's 8-bit ADC"):
        assert_array_equal(next(reader.chunks())[..., 0], (3 * codes).clip(-128, 127))
    assert reader.clipped == np.count_nonzero((3 * codes < -128) | (3 * codes > 127)) > 0


def test_only_a_bare_name_is_looked_up_and_only_if_it_is_unique(codes, read, tmp_path, monkeypatch):
    def saved(folder):
        (tmp_path / "data" / folder).mkdir(parents=True)
        np.save(tmp_path / "data" / folder / "scan.npy", codes)

    def from_spec(path):
        (tmp_path / "spec.toml").write_text(f"[capture]\npath = '{path}'")
        return read_capture(load_spec(tmp_path / "spec.toml").capture)

    monkeypatch.setenv("SPARSERX_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    saved("a")
    for reader in from_spec, lambda path: read(path)[0]:
        assert reader("scan.npy").estimates["file"] == "a/scan.npy, in SPARSERX_DATA"
        for missing in "site2/scan.npy", tmp_path / "scan.npy":
            with pytest.raises(InputError, match="does not exist"):
                reader(missing)
    saved("b")
    with pytest.raises(InputError, match=r"2 files of that name \(a/scan.npy, b/scan.npy\)"):
        from_spec("scan.npy")


def test_too_few_adc_bits_are_refused(codes, read, save):
    with pytest.raises(InputError, match="more than 5 bits hold"):
        read(save(codes), adc_bits=5)


@pytest.mark.parametrize(
    ("keys", "train", "held_out"),
    [
        ({}, range(32), range(32, 40)),
        ({"held_out": 0.5}, range(20), range(20, 40)),
        ({"held_out": "odd"}, range(0, 40, 2), range(1, 40, 2)),
        ({"held_out": [0, 39]}, range(1, 39), [0, 39]),
        ({"train": "10:"}, range(10, 40), range(10)),
        ({"held_out": {"tx": [4]}}, range(32), range(32, 40)),
        (
            {"train": {"tx": "even", "rx": "even"}, "held_out": {"scan.tx": "odd", "rx": "odd"}},
            [0, 2, 4, 6, 16, 18, 20, 22, 32, 34, 36, 38],
            [9, 11, 13, 15, 25, 27, 29, 31],
        ),
    ],
)
def test_the_user_says_which_traces_are_held_out(keys, train, held_out, codes, read, tmp_path):
    tx, rx = np.divmod(np.arange(40), 8)
    savemat(path := tmp_path / "scan.mat", {"scan": {"data": codes, "tx": tx, "rx": rx}})
    capture, _ = read(path, **keys)
    assert_array_equal(capture.train[..., 0], codes[list(train)])
    assert_array_equal(capture.held_out[..., 0], codes[list(held_out)])


def test_a_second_file_is_held_out(codes, read, save):
    capture, found = read(save(codes[:30]), held_out_path=save(codes[30:], "b.npy"), gate=(5, 90))
    assert len(capture.train) == 30
    assert_array_equal(found, codes[:, 5:90])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"train": ":30", "held_out": "25:"}, "share 5 traces"),
        ({"train": ":"}, "leave some out"),
        ({"held_out": "2:"}, "only 2 of the 40"),
        ({"held_out": [40]}, "names trace 40"),
        ({"held_out": "last"}, 'give "even"'),
        ({"held_out": {"tx": "odd"}}, 'variable "tx"'),
        ({"gate": (10, 97)}, "gate ends at sample 97"),
        ({"time_axis": 2}, "time_axis is 2"),
    ],
)
def test_impossible_choices_are_refused(keys, cause, codes, read, save):
    with pytest.raises(InputError, match=cause):
        read(save(codes), **keys)


def test_frames_past_the_limit_are_refused_before_they_are_read(read, tmp_path):
    np.lib.format.open_memmap(path := tmp_path / "long.npy", "w+", np.int16, (2000, 50_000))
    tracemalloc.start()
    started = time.process_time()
    with pytest.raises(InputError, match="limits are 8 and 4096"):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert time.process_time() - started < 3


def test_later_captures_get_the_same_gate_and_scale(codes, read, save, tmp_path):
    savemat(path := tmp_path / "first.mat", {"scan": codes.T / 128})
    adc = read(path, gate=(6, 86), adc_bits=8)[0].adc
    savemat(tmp_path / "square.mat", {"scan": np.vstack([codes] * 3)[:96].T / 128})
    for capture in [path, tmp_path / "square.mat", save(codes / 128), codes, codes[:, 6:86] / 128]:
        assert_array_equal(later(capture, adc, 80)[:40], codes[:, 6:86])
    # A quieter capture must not get a finer scale of its own.
    assert_array_equal(later(codes // 4 * 2 / 128, adc, 80), codes[:, 6:86] // 4 * 2)


def test_later_captures_that_do_not_fit_are_refused(codes, read, save):
    adc = read(save(codes), adc_bits=8)[0].adc
    for capture, cause in [
        (codes[:, :90], "takes 96 samples"),
        (codes * 16, "outside the design's 8-bit ADC"),
        (codes / 128, "less than two of the design's ADC steps"),
        (codes * 1j, "complex"),
    ]:
        with pytest.raises(InputError, match=cause):
            later(capture, adc)


def test_a_simulated_design_takes_integers_as_codes_and_floats_as_signal(codes):
    adc, pairs = Adc(bits=12, step=0.01), np.stack([codes, -codes], axis=-1)
    assert_array_equal(later(codes, adc), codes)
    assert_array_equal(later(codes * 0.01, adc), codes)
    assert_array_equal(later(pairs, adc, parts=2), pairs)
    assert_array_equal(later(pairs @ [0.01, 0.01j], adc, parts=2), pairs)
    assert_array_equal(later(codes // 8, adc, measurements=True), codes // 8 * 100)
