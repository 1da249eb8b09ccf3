"""`cosim` under Verilator on trained designs, and every way in which it must fail."""

import re

import numpy as np
import pytest

from sparserx.flow.export import verilog
from sparserx.flow.steps.cosim import cosim
from sparserx.model import link
from sparserx.model.decoders.core import run_core
from sparserx.model.errors import InputError
from sparserx.model.status import Status
from sparserx.sim import toolchain
from tests.untrained import random_design, with_taps

ICARUS = ("--simulator", "icarus", "--frames", 4)


@pytest.fixture(scope="module")
def sharp(designed, tmp_path_factory):
    return verilog(designed("sharp"), tmp_path_factory.mktemp("My Captures") / "run 1")


@pytest.fixture
def small(tmp_path):
    return verilog(with_taps(random_design(), [77, -128, 1, -1, 30]), tmp_path / "rtl").verilog


def edit(path, pattern, replacement):
    text, found = re.subn(pattern, replacement, path.read_text(), count=1)
    assert found
    path.write_text(text)


def test_the_sharp_receiver_is_exact_and_is_compiled_once(cli, sharp):
    result = cli("cosim", sharp.verilog.parent, "--frames", 300, "--json").json
    assert (result["frames"], result["mismatches"], result["source"]) == (
        300,
        0,
        "simulated frames",
    )
    assert result["simulator"].startswith("verilator")
    assert result["cycles_per_frame_mean"] == pytest.approx(sharp.typical_cycles, rel=0.3)
    assert "Compiling" not in cli("cosim", sharp.verilog.parent, "--frames", 1).stderr


def test_silence_gives_zeros_and_noise_is_flagged(designed, sharp):
    design = designed("sharp")
    noise = np.random.default_rng(0).integers(-4000, 4000, (1, 198, 1))
    codes = np.concatenate([0 * noise + design.front_end.offset, noise])
    result = run_core(design.core, *link.send(design, codes))
    assert not result.words[0].any()
    assert (result.status & Status.NOT_CONVERGED).tolist() == [0, Status.NOT_CONVERGED]
    assert cosim(sharp.verilog.parent, codes=codes).passed


def test_the_radar_receiver_is_exact(designed, tmp_path):
    verilog(designed("radar"), tmp_path, multipliers=48)
    assert cosim(tmp_path, frames=20).failure is None


def test_reloading_works_under_verilator(cli, tmp_path):
    verilog(random_design(0, form="Q"), tmp_path, reloadable=True)
    random_design(1, form="Q", offset=5).save(other := tmp_path / "other.json")
    assert cli("cosim", tmp_path, "--frames", 20, "--load", other, "--json").json["passed"]


def test_an_altered_tap_fails_and_names_the_word(cli, small):
    edit(small, r"8'h4d\b", "8'h6d")
    result = cli("cosim", small.parent, *ICARUS, "--json", status=1).json
    assert result["mismatches"] > 0
    assert re.search(r"frame \d+ has 0x\w+ in word \d+.*probe\.v has been altered", result["error"])


def test_an_alteration_that_no_frame_shows_still_fails(small):
    edit(small, "endmodule", "wire spare; endmodule")
    result = cosim(small.parent, simulator="icarus", frames=4)
    assert (result.mismatches, result.passed) == (0, False)


def test_comments_and_line_ends_may_change(small):
    for path, comment in {small: b"/* Ours. */\n", small.with_name("design.json"): b""}.items():
        path.write_bytes((comment + path.read_bytes()).replace(b"\n", b"\r\n"))
    assert cosim(small.parent, simulator="icarus", frames=4).passed


@pytest.mark.parametrize(
    ("port", "value", "message"),
    [
        ("m_axis_tuser", "4'h0", "has status 0b0000"),
        ("m_axis_tuser", "4'hx", "X or Z"),
        ("m_axis_tlast", "1'b0", "never came"),
        ("m_axis_tuser", "{4{!m_axis_tready}}", "changed while it was stalled"),
        ("m_axis_tuser", "(", "could not compile"),
    ],
)
def test_broken_hardware_fails_with_the_reason(cli, small, port, value, message):
    edit(small, rf"assign {port} = .*;", f"assign {port} = {value};")
    assert message in cli("cosim", small.parent, *ICARUS, status=1).stderr


@pytest.mark.parametrize(
    ("options", "muted", "scene"),
    [
        ({}, "resets == 4", "reset while working"),
        ({"trigger": True}, "sparserx_bench.window == 0", "too many pulses"),
    ],
)
def test_hardware_that_falls_silent_in_one_scene_fails(tmp_path, options, muted, scene):
    path = verilog(random_design(), tmp_path, **options).verilog
    counter = "integer resets = 0; always @(posedge clk) resets <= resets + rst;"
    planted = f"{counter} wire sending; assign m_axis_tvalid = sending && !({muted});"
    edit(path, "assign m_axis_tvalid =", f"{planted} assign sending =")
    assert f"frame 0 never came ({scene})" in cosim(tmp_path, simulator="icarus", frames=4).failure


def test_a_stale_build_fails(cli, small):
    random_design(1).save(small.with_name("design.json"))
    assert "stale" in cli("cosim", small.parent, status=1).stderr


def test_zero_frames_and_a_wrong_folder_are_refused(cli, small):
    assert "zero frames" in cli("cosim", small.parent, "--frames", 0, status=2).stderr
    assert "at most" in cli("cosim", small.parent, "--frames", 10**9, status=2).stderr
    assert "build.json" in cli("cosim", small.parent / "bench", status=2).stderr
    with pytest.raises(InputError, match="codes of 10 bits"):
        cosim(small.parent, codes=np.full((1, 12), 512))


def test_no_simulator_fails_and_says_what_to_install(cli, small, tmp_path, monkeypatch):
    async def no_network(package, folder):
        raise OSError("no route")

    (old := tmp_path / "verilator").write_text("#!/bin/sh\necho Verilator 5.006 2023-01-22\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SPARSERX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(toolchain, "_install", no_network)
    message = cli("cosim", small.parent, status=1).stderr
    assert re.search("no simulator: verilator 5.036 or newer .* failed .no route", message)
    monkeypatch.setenv("SPARSERX_OFFLINE", "1")
    assert "unset SPARSERX_OFFLINE" in cli("cosim", small.parent, status=1).stderr


def test_waves_show_the_ports(cli, small):
    cli("cosim", small.parent, *ICARUS, "--waves")
    assert "m_axis_tdata" in small.with_name("waves.vcd").read_text()
