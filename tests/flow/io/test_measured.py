"""The two public captures, through their example specs."""

import runpy

import numpy as np
import pytest

import sparserx
from benchmarks import captures
from sparserx.flow.io import read_capture
from sparserx.model.arrays import join_parts
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.learning.choice import rebuild, rotated
from sparserx.model.learning.designer import build_design
from sparserx.model.scores import error_db

ULTRASOUND = (captures.EXAMPLES / "ultrasound.toml").resolve()
RADAR = (captures.EXAMPLES / "ground-radar.toml").resolve()


@pytest.fixture(scope="module")
def block(data_folder):
    return captures.block_traces(data_folder)


@pytest.fixture(scope="module")
def quarter(block, designed):
    return designed(ULTRASOUND)


@pytest.fixture(scope="module")
def eighth(quarter):
    capture = read_capture(sparserx.load_spec(ULTRASOUND).capture)
    return build_design(
        "eighth",
        quarter.signal,
        capture.adc,
        offset=capture.offset,
        frames=join_parts(capture.train - capture.offset),
        measured=True,
        compression=CompressionOptions(outputs=75, output_bits=8),
        core=None,
    )


@pytest.mark.parametrize("share", ["quarter", "eighth"])
def test_ultrasound_waveform_also_when_rotated(share, block, request):
    design, codes = request.getfixturevalue(share), block[0][::2]
    target = {150: -16, 75: -12}[design.outputs]
    assert design.bits_per_frame == 600 * 8 // {"quarter": 4, "eighth": 8}[share]
    assert captures.waveform_db(design, codes) <= target
    assert captures.waveform_db(design, rotated(codes, np.random.default_rng(0))) <= target


def test_ultrasound_thickness_on_every_pulse_echo_trace(quarter, block):
    codes = block[0][block[1]]
    truth = captures.full_rate_thickness(codes, 25e6)
    assert len(truth) == 32
    assert np.median(truth) == pytest.approx(39.3, abs=0.05)
    assert abs(captures.listed_thickness(quarter, codes) - truth).max() <= 0.13


def test_the_tutorials_script_prints_its_thickness(cli, design_file, data_folder, tmp_path):
    capture, design = (
        data_folder / "ultrasound/contact_notch_aluminium.mat",
        design_file(ULTRASOUND),
    )
    words, listed, traces = (tmp_path / name for name in ("z.npy", "echoes.csv", "traces.npy"))
    cli("compress", design, capture, "-o", words)
    cli("recover", design, words, "-o", listed, "--waveform", traces)
    main = runpy.run_path(captures.EXAMPLES / "thickness.py")["main"]
    printed = main(capture, listed, traces, tmp_path / "thickness.png")
    assert printed in (captures.EXAMPLES.parent / "docs/tutorial.md").read_text(encoding="utf-8")


def test_ultrasound_is_sparse_and_beats_its_rivals(quarter):
    verdict = quarter.provenance["verdict"]
    ours, random, decimation = (row["waveform_db"] for row in verdict["rows"])
    assert (verdict["sparse"], verdict["chosen"]) == (True, "sparse")
    assert ours < random < decimation
    assert "A conventional codec wins" in verdict["summary"]
    assert "A briefly trained coded design reaches" in verdict["summary"]


def test_ground_radar_is_not_sparse_and_gets_decimation(data_folder, designed):
    design = designed(RADAR, "compression.outputs=128")
    capture = read_capture(sparserx.load_spec(RADAR).capture)
    assert "not sparse" in design.provenance["verdict"]["summary"]
    train, held_out = (join_parts(c - capture.offset) for c in (capture.train, capture.held_out))
    assert error_db(held_out, rebuild(design, held_out)) <= captures.fourier_db(
        train, held_out, 128, 16
    )

    raw = np.fromfile(next(data_folder.rglob("*.DZT")), "<u2", offset=1024).reshape(-1, 512)[-50:]
    words = sparserx.compress(design, raw)
    waveform = sparserx.recover(design, words).waveform
    assert error_db(raw[:, 2:] - 32768.0, waveform - 32768) < -30
    with pytest.raises(sparserx.InputError, match="decimation design has no core"):
        sparserx.recover(design, words, "core")
