"""The same codes, however they were saved, give the same ADC integers."""

import json
import tomllib

import h5py
import numpy as np
import pytest
import sigmf
import soundfile
from numpy.testing import assert_array_equal
from scipy.io import savemat

import sparserx
from sparserx import InputError
from sparserx.flow.io import read_array, read_pulse
from sparserx.flow.io.formats import open_recording
from sparserx.flow.steps.inspect import inspect


def _hdf5(path, codes):
    with h5py.File(path, "w") as file:
        file["run/traces"], file["run/gain"] = codes, 3.0


def _cells(path, codes):
    cells = np.empty(len(codes), object)
    cells[:] = list(codes)
    savemat(path, {"scan": {"traces": cells, "operator": "A. N. Other"}})


def _wav(subtype, shift):
    return lambda p, c: soundfile.write(p, c.ravel().astype(np.int32) << shift, 48_000, subtype)


def _raw(path, codes):
    path.write_bytes(b"header" + codes.astype(">i2").tobytes())


WAYS = {
    "int16.npy": (np.save, {}),
    "int8.npy": (lambda p, c: np.save(p, c.astype(np.int8)), {}),
    "offset.npy": (lambda p, c: np.save(p, (c.astype(int) + 32768).astype(np.uint16)), {}),
    "binary.npy": (lambda p, c: np.save(p, (c + 128).astype(np.uint8)), {}),
    "left.npy": (lambda p, c: np.save(p, (256 * c.astype(int) + 32768).astype(np.uint16)), {}),
    "float.npy": (lambda p, c: np.save(p, c / 128), {}),
    "volts.npy": (lambda p, c: np.save(p, np.float32(c * 0.0123)), {}),
    "cube.npy": (lambda p, c: np.save(p, c.reshape(5, 8, 96)), {}),
    "archive.npz": (lambda p, c: np.savez(p, traces=c, gain=np.arange(40)), {}),
    "columns.mat": (lambda p, c: savemat(p, {"scan": {"data": c.T / 128}}), {}),
    "cells.mat": (_cells, {}),
    "group.h5": (_hdf5, {}),
    "whole.csv": (lambda p, c: np.savetxt(p, c, "%d", ","), {}),
    "rounded.csv": (lambda p, c: np.savetxt(p, c / 128, "%.4f", ","), {}),
    "unsigned.csv": (lambda p, c: np.savetxt(p, c.astype(int) + 2048, "%d", ","), {}),
    "low.wav": (_wav("PCM_24", 8), {"period": 96}),
    "top.wav": (_wav("PCM_24", 24), {"period": 96}),
    "short.wav": (_wav("PCM_16", 16), {"period": 96}),
    "dump.bin": (_raw, {"dtype": ">i2", "frame_length": 96, "header_bytes": 6}),
}


@pytest.mark.parametrize("name", WAYS)
def test_the_spec_that_inspect_proposes_gives_the_codes(name, codes, read, tmp_path):
    write, keys = WAYS[name]
    write(tmp_path / name, codes)
    capture, found = read(**tomllib.loads(inspect(tmp_path / name, **keys).spec)["capture"])
    assert_array_equal(found, codes)
    assert capture.offset.tolist() == [-3]
    assert_array_equal(read(tmp_path / name, **keys)[1], codes)


def test_matlab_v7_and_v73_give_the_same_design(data_folder):
    keys = {"capture.gate": [180, 280], "capture.train": "::30", "capture.held_out": "1::100"}
    keys |= {"compression.outputs": 25, "core.schedule": "textbook"}
    designs = []
    for version in ("7", "73"):
        path = data_folder / "ultrasound" / f"exp_data.mat{version}.mat"
        spec = sparserx.Spec(capture={"path": path})
        designs.append(sparserx.design(spec, keys).replace(provenance={}))
    assert designs[0] == designs[1]
    assert designs[0].adc.sample_rate == 25e6


def test_iq_keeps_its_imaginary_part(codes, read, save, tmp_path):
    pairs = np.stack([codes, codes[::-1] + 8], axis=-1)
    pairs.tofile(tmp_path / "radar.sigmf-data")
    meta = {"core:datatype": "ci16_le", "core:version": "1.0.0", "core:sample_rate": 2e6}
    described = {"global": meta, "captures": [{"core:sample_start": 0}], "annotations": []}
    (tmp_path / "radar.sigmf-meta").write_text(json.dumps(described))
    for path, keys in [
        (save(pairs @ np.array([1, 1j]) / 128, "complex.npy"), {}),
        (save(pairs, "pairs.npy"), {"iq": True}),
        (tmp_path / "radar.sigmf-data", {"dtype": "int16", "frame_length": 96, "iq": True}),
        (tmp_path / "radar.sigmf-meta", {"period": 96}),
    ]:
        capture, found = read(path, **keys)
        assert_array_equal(found, pairs)
        assert capture.offset.tolist() == [-3, 5]
    assert capture.adc.sample_rate == 2e6


def test_a_recording_is_cut_by_a_period_that_need_not_be_whole(codes, read, save):
    recording = np.full((4000, 2), -3, np.int16)
    for i, trace in enumerate(codes):
        recording[7 + round(96.4 * i) :][:96, 1] = trace
    _, found = read(save(recording), period=96.4, start=7, channel=1)
    assert_array_equal(found[:40], codes)


def test_a_recording_without_a_period_is_told_its_own(codes, read, save):
    with pytest.raises(InputError, match=r"set period .* looks like 96"):
        read(save(np.tile(codes[0], 60)))


def test_a_square_array_asks_for_the_time_axis(codes, read, save):
    square = np.vstack([codes] * 3)[:96]
    with pytest.raises(InputError, match=r"time_axis to 0 \(96 samples a trace\) or 1"):
        read(save(square))
    assert_array_equal(read(save(square.T), time_axis=0)[1], square)


def test_a_transposed_numpy_array_asks_too(codes, read, save):
    with pytest.raises(InputError, match="time_axis"):
        read(save(codes.T))


def test_several_candidates_ask_for_the_variable(codes, read, tmp_path):
    np.savez(path := tmp_path / "two.npz", before=codes[:20], after=codes, gain=np.arange(40))
    with pytest.raises(
        InputError, match=r"variable to one of after \(40 x 96\), before \(20 x 96\)$"
    ):
        read(path)
    with pytest.raises(InputError, match='no variable "afte"; it has after'):
        read(path, variable="afte")
    assert_array_equal(read(path, variable="after")[1], codes)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_nan_or_infinity_is_refused_by_frame_and_sample(bad, codes, read, save):
    values = codes / 128
    values[37, 50] = bad
    with pytest.raises(InputError, match="frame 37, sample 50"):
        read(save(values), gate=(10, 90))


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".h5", ".wav", ".sigmf-meta", ".csv"])
@pytest.mark.parametrize("content", [b"", b"\x93NUMPY not really" * 20], ids=["empty", "junk"])
def test_a_damaged_file_is_refused_by_name(suffix, content, read, tmp_path):
    (path := tmp_path / f"broken{suffix}").write_bytes(content)
    with pytest.raises(InputError, match="broken"):
        read(path)


def test_a_pickled_array_is_never_loaded(read, save):
    with pytest.raises(InputError, match="cannot be read"):
        read(save(np.array([{}, {}])))


def test_raw_binary_that_does_not_divide_into_frames_is_refused(codes, read, tmp_path):
    _raw(path := tmp_path / "dump.bin", codes)
    with pytest.raises(InputError, match="give dtype, frame_length and header_bytes"):
        read(path)
    with pytest.raises(InputError, match="6 bytes more"):
        read(path, dtype=">i2", frame_length=96)


def test_matrices_pulses_and_recordings(codes, save, tmp_path):
    assert read_array(save(codes)).dtype == np.float64
    assert_array_equal(read_pulse(save(codes[:1].T)), codes[0])
    with pytest.raises(InputError, match="one row or one column"):
        read_pulse(save(codes))
    soundfile.write(tmp_path / "pair.wav", codes[:2].T, 8000)
    recording = open_recording(tmp_path / "pair.wav")
    assert (recording.stored(slice(0, 96)).tolist(), recording.rate) == (codes[:2].T.tolist(), 8000)
    assert_array_equal(recording.read(slice(90, 200)), codes[:2, 90:].T / 32768)


@pytest.mark.parametrize(
    ("datatype", "dtype"),
    [("cu8", "u1"), ("ri16_be", ">i2"), ("ru16_le", "<u2"), ("cf32_le", "<f4")],
)
def test_a_sigmf_recording_has_the_librarys_full_scale(datatype, dtype, codes, tmp_path):
    (codes + 128).astype(dtype).tofile(tmp_path / "pair.sigmf-data")
    meta = {"core:datatype": datatype, "core:version": "1.0.0", "core:num_channels": 2}
    described = {"global": meta, "captures": [{"core:sample_start": 0}], "annotations": []}
    (path := tmp_path / "pair.sigmf-meta").write_text(json.dumps(described))
    assert_array_equal(open_recording(path).read(slice(5, 50)), sigmf.fromfile(str(path))[5:50])
