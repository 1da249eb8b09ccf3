"""The same codes, however they were saved, give the same ADC integers."""

import json
import tarfile
import tomllib
import tracemalloc

import h5py
import numpy as np
import pytest
import sigmf
import soundfile
from numpy.testing import assert_array_equal
from scipy.io import savemat

import sparserx
from sparserx import InputError
from sparserx.flow.io import CaptureOptions, read_array, read_capture, read_pulse
from sparserx.flow.io.formats import open_recording
from sparserx.flow.steps.inspect import inspect


def _hdf5(path, codes):
    with h5py.File(path, "w") as file:
        file["run/traces"], file["run/gain"] = codes, 3.0


def _cells(path, codes):
    cells = np.empty(len(codes), object)
    cells[:] = list(codes)
    savemat(path, {"scan": {"traces": cells, "operator": "A. N. Other"}})


def _matrix_cells(*splits):
    def write(path, codes):
        cells = np.empty(len(splits) + 1, object)
        for n, part in enumerate(np.split(codes, splits)):
            cells[n] = part.T
        savemat(path, {"data": cells, "last": cells[-1]} if len(splits) > 2 else {"data": cells})

    return write


def _linked(path, codes):
    _hdf5(path.with_name("samples.h5"), codes)
    with h5py.File(path, "w") as file:
        file["scan"], file["loop"] = h5py.ExternalLink("samples.h5", "run"), file["/"]


def _records(path, codes):
    records = np.zeros(len(codes), [("tick", "u8"), ("samples", "i2", 96)])
    records["samples"] = codes
    with h5py.File(path, "w") as file:
        file["log"] = records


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
    "matrices.mat": (_matrix_cells(8, 16, 24, 32), {}),
    "unequal.mat": (_matrix_cells(7, 20), {}),
    "group.h5": (_hdf5, {}),
    "linked.h5": (_linked, {}),
    "records.h5": (_records, {}),
    "cube.h5": (lambda p, c: _hdf5(p, c.reshape(5, 8, 96).swapaxes(1, 2)), {}),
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


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 9.9e37])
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


@pytest.mark.parametrize("names", [("r", "i"), ("re", "im"), ("Real", "Imag"), ("I", "Q")])
@pytest.mark.parametrize("dtype", ["i1", ">i2", "<i4", "<f4"])
def test_compound_samples_are_iq(names, dtype, codes, read, tmp_path):
    records = np.zeros(codes.shape, [(name, dtype) for name in reversed(names)])
    records[names[0]], records[names[1]] = codes, codes[::-1]
    with h5py.File(path := tmp_path / "iq.h5", "w") as file:
        file["iq"], file["rssi"] = records, np.ones((8, 16))
    assert_array_equal(read(path)[1], np.stack([codes, codes[::-1]], axis=-1))


def test_matlab_v73_complex_integers_in_cells(codes, read, tmp_path):
    records = np.zeros(codes.shape, [("real", "<i2"), ("imag", "<i2")])
    records["real"], records["imag"] = codes, codes[::-1]
    with h5py.File(path := tmp_path / "iq.mat", "w", userblock_size=512) as file:
        cells = [
            file.create_dataset(f"#refs#/{n}", data=records[n : n + 8]) for n in range(0, 40, 8)
        ]
        file.create_dataset("scans", data=[[cell.ref for cell in cells]], dtype=h5py.ref_dtype)
        file["fs"], file["note"] = [[2e6]], np.ones((4000, 1), "u2")
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
    capture, found = read(path)
    assert_array_equal(found, np.stack([codes, codes[::-1]], axis=-1))
    assert capture.adc.sample_rate == 2e6
    assert_array_equal(read(path, variable="scans[1]")[1], found[8:16])


@pytest.mark.parametrize(
    ("owner", "key", "value", "rate"),
    [
        ("run/traces", "sample_rate", 2.5e7, 2.5e7),
        ("run", "XInc", [4e-8], 2.5e7),
        ("/", "SamplingFrequency", "25 MHz", 2.5e7),
        ("/", "fs_MHz", 25, 2.5e7),
        ("run/traces", "dt_ns", 40, 2.5e7),
        ("run/traces", "fs", 25, None),
        ("run/traces", "dt", 0.04, None),
        ("run/traces", "frame_rate", 2000, None),
    ],
)
def test_the_rate_in_an_hdf5_attribute(owner, key, value, rate, codes, read, tmp_path):
    _hdf5(path := tmp_path / "scan.h5", codes)
    with h5py.File(path, "a") as file:
        file[owner].attrs[key] = value
    assert read(path)[0].adc.sample_rate == rate


def test_a_broken_link_is_named_and_no_other_array_takes_its_place(codes, read, tmp_path):
    _hdf5(path := tmp_path / "scan.h5", codes)
    with h5py.File(path, "a") as file:
        file["full"] = h5py.ExternalLink("gone.h5", "traces")
    with pytest.raises(InputError, match=r"full in .* is a link into gone.h5"):
        read(path)
    assert_array_equal(read(path, variable="run/traces")[1], codes)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_a_smooth_scan_does_not_pass_for_time(order, read, tmp_path):
    x, y, t = np.ogrid[:30, :20, :90]
    late = t - 40 - np.sin(x / 9) - y / 10
    scan = np.rint(100 * np.exp(-(late**2) / 20) * np.cos(1.3 * late)).astype(np.int8)
    scan += np.random.default_rng(0).integers(-1, 2, scan.shape, np.int8)
    savemat(tmp_path / "scan.mat", {"scan": scan.transpose(order)})
    assert read(tmp_path / "scan.mat")[0].adc.source.layout.time_axis == order.index(2)


@pytest.mark.parametrize("name", ["iq.bin", "stream.bin", "cube.h5", "long.wav"])
def test_large_captures_are_read_in_chunks(name, codes, tmp_path, monkeypatch):
    monkeypatch.setattr("sparserx.flow.io.traces._CHUNK_SAMPLES", 1 << 14)
    monkeypatch.setattr("sparserx.flow.io.capture.MOST_TRACES", 50)
    monkeypatch.setattr("sparserx.flow.io.converter._UNGATED_SAMPLES", 1 << 14)
    values, path = np.tile(codes, (1000, 1)), tmp_path / name
    keys = {"period": 96} if name in ("stream.bin", "long.wav") else {}
    if name == "cube.h5":
        _hdf5(path, values.reshape(2, -1, 96))
        keys = {"time_axis": 2}
    elif name == "long.wav":
        soundfile.write(path, values.ravel(), 48_000)
    else:
        values.repeat(2, axis=1).tofile(path)
        keys = (keys or {"frame_length": 96}) | {"dtype": "int16", "iq": True}
    tracemalloc.start()
    capture = read_capture(CaptureOptions(path=path, train=":40", held_out="-40:", **keys))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(capture.held_out[..., -1], codes)
    assert peak < values.nbytes / 2


@pytest.mark.parametrize("stored", ["float32", "float64"])
@pytest.mark.parametrize("scale", [1, 0.0123])
def test_floats_read_as_integers_are_refused(stored, scale, codes, read, tmp_path):
    (codes * scale).astype(stored).tofile(path := tmp_path / "scan.bin")
    with pytest.raises(InputError, match=f'set dtype to "{stored}"'):
        read(path, dtype="int16", frame_length=96)


def test_integers_are_not_taken_for_floats_and_a_wrong_byte_order_is_noted(codes, read, tmp_path):
    (codes + 16384).tofile(path := tmp_path / "scan.bin")
    assert "byte order" not in read(path, dtype="<i2", frame_length=96)[0].estimates
    assert '"<i2"' in read(path, dtype=">i2", frame_length=96)[0].estimates["byte order"]


@pytest.mark.parametrize("length", [0, 1920])
def test_a_wav_with_a_short_length_field_is_not_believed(length, codes, read, tmp_path):
    soundfile.write(path := tmp_path / "cut.wav", codes.ravel(), 48_000)
    whole = path.read_bytes()
    path.write_bytes(whole + b"LIST\4\0\0\0INFO")
    assert_array_equal(read(path, period=96)[1], codes)
    path.write_bytes(whole[:40] + length.to_bytes(4, "little") + whole[44:])
    capture, found = read(path, period=96)
    assert_array_equal(found, codes)
    assert f"gives {length} bytes of samples, but 7680" in capture.estimates["length"]


def write_sigmf(path, codes, captures, header=b""):
    meta = {"core:datatype": "ri16_le", "core:version": "1.2.0", "core:sample_rate": 2e6}
    captures = [{f"core:{key}": value for key, value in each.items()} for each in captures]
    path.write_text(json.dumps({"global": meta, "captures": captures, "annotations": []}))
    path.with_suffix(".sigmf-data").write_bytes(b"".join(header + t.tobytes() for t in codes))
    return path


def test_sigmf_with_a_header_and_a_pause_before_each_pulse(codes, read, tmp_path):
    for spacing, keys in (96, {"period": 96}), (1000, {"period": 96}), (1000, {}):
        captures = [
            {"sample_start": 96 * n, "header_bytes": 6, "global_index": 5 + spacing * n}
            for n in range(40)
        ]
        path = write_sigmf(tmp_path / "a.sigmf-meta", codes, captures, b"header")
        assert_array_equal(read(path, **keys)[1], codes)


def test_a_gap_in_sigmf_is_never_read_across(codes, read, tmp_path):
    captures = [{"sample_start": 0}, {"sample_start": 1000, "global_index": 1007}]
    path = write_sigmf(tmp_path / "a.sigmf-meta", codes, captures)
    for reader in lambda: read(path, period=96), lambda: open_recording(path):
        with pytest.raises(InputError, match="gap before sample 1000"):
            reader()


@pytest.mark.parametrize("packing", ["", "gz", "xz"])
def test_a_sigmf_archive_must_hold_one_recording(packing, codes, read, tmp_path):
    def archive(*names):
        with tarfile.open(
            path := tmp_path / f"all.sigmf.{packing}".rstrip("."), f"w:{packing}"
        ) as tar:
            for name in names:
                meta = write_sigmf(tmp_path / f"{name}.sigmf-meta", codes, [{"sample_start": 0}])
                for file in meta, meta.with_suffix(".sigmf-data"):
                    tar.add(file, f"{name}/{file.name}")
        return path

    assert_array_equal(read(archive("a"), period=96)[1], codes)
    with pytest.raises(InputError, match="holds 2 recordings"):
        read(archive("a", "b"), period=96)
