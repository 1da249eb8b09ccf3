"""Builds with packets, flags at the ports and a second clock, against the model."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparserx.flow.export import verilog
from sparserx.flow.io.packet_stream import open_packets
from sparserx.model import link
from sparserx.model.decoders.core import run_core
from sparserx.model.status import Status
from sparserx.sim.toolchain import find_tool
from tests.coded import random_coded
from tests.untrained import random_design

SMALL = {"samples": 6, "outputs": 3}
FILTER, RECEIVER = random_design(**SMALL), random_design(**SMALL, form="Q")


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (FILTER, {"channels": 3, "packet_bytes": 80, "input_flags": True}),
        (
            random_design(**SMALL, gate_start=3),
            {"trigger": True, "timestamp": True, "output_clock_mhz": 70, "counters": True},
        ),
        (random_coded(samples=8, stride=1, lags=2), {"channels": 2, "trigger": True}),
        (RECEIVER, {"block": "core", "channels": 2, "sparse_output": True, "packet_bytes": 60}),
        (RECEIVER, {"block": "core", "link_side": "input", "timestamp": True}),
    ],
)
def test_packets_equal_the_models(check, design, options):
    check(design, link=True, frames=6, **options)


@pytest.mark.parametrize(
    ("sizes", "options"), [({}, {"counters": True}), ({"form": "Q"}, {"block": "core"})]
)
def test_a_loaded_design_brings_its_own_identity(check, sizes, options):
    built, other = (random_design(seed, **SMALL, **sizes) for seed in (0, 1))
    check(built, load=other, frames=2, link=True, reloadable=True, **options)


@pytest.mark.parametrize(
    ("design", "options"),
    [(FILTER, {"fold": 2, "output_clock_mhz": 200}), (RECEIVER, {"block": "core"})],
)
def test_each_channels_flags_pass_through(check, design, options):
    check(design, frames=4, channels=2, input_flags=True, channel_flags=True, **options)


def test_a_front_end_and_a_core_on_two_clocks_agree_with_the_model_across_a_faulty_link(tmp_path):
    front_end = RECEIVER.front_end
    design = RECEIVER.replace(front_end=front_end.replace(shift=front_end.shift - 2))
    pulses, shared = 16, {"link": True, "channels": 2, "packet_bytes": 48}
    verilog(design, tmp_path / "a", block="front-end", name="sensor", output_clock_mhz=70, **shared)
    verilog(design, tmp_path / "b", block="core", name="solver", counters=True, **shared)
    codes = np.random.default_rng(0).integers(-99, 99, (pulses, 2, 6, 1))
    codes[::3, 1, :, 0] = 511 * np.sign(design.front_end.table[0, :, 0])
    codes[1, :, 4:] = 0
    lengths = [4 if pulse == 1 else 6 for pulse in range(pulses)]
    beats = [
        (n == length - 1) << 32 | int(frame[1, n, 0]) % 2**16 << 16 | int(frame[0, n, 0]) % 2**16
        for frame, length in zip(codes, lengths, strict=True)
        for n in range(length)
    ]
    faults = {70: 0x200, 150: 0x100, 230: 0x004}
    (tmp_path / "samples.hex").write_text("\n".join(f"{beat:x}" for beat in beats))
    (tmp_path / "faults.hex").write_text("\n".join(f"{faults.get(n, 0):x}" for n in range(4096)))

    words, status = link.send(design, codes.reshape(-1, 6, 1))
    status[2:4] |= Status.BAD_LENGTH
    tool, sources = (
        find_tool("icarus"),
        [Path(__file__).with_name("two_builds.v"), "a/sensor.v", "b/solver.v"],
    )
    for half_period in 3, 11:
        sizes = {"SAMPLES": len(beats), "SENSOR_HALF": half_period, "CLOCKS": 3000}
        settings = [f"-Ptwo_builds.{name}={value}" for name, value in sizes.items()]
        tool.run(tmp_path, "iverilog", "-g2005", "-o", "both", *settings, *map(str, sources))
        log = subprocess.check_output(
            ["vvp", "both"], cwd=tmp_path, env=tool.environment, text=True
        )
        streams = {}
        for name in "link", "out":
            octets = bytes.fromhex("".join(re.findall(rf"(?m)^{name} (..)", log)))
            (tmp_path / f"{name}.bin").write_bytes(octets)
            (streams[name],) = open_packets(tmp_path / f"{name}.bin", design).chunks()

        lost = streams["link"][1] == Status.LOST
        assert len(lost) == 2 * pulses
        assert 6 <= lost.sum() <= 12
        assert_array_equal(streams["link"][0][~lost], words[~lost])
        assert_array_equal(streams["link"][1][~lost], status[~lost])
        assert status[~lost].tolist().count(Status.SATURATED) > 1
        expected = run_core(design.core, words, status | np.roll(lost, 2) * Status.DROPPED)
        assert_array_equal(streams["out"][0], expected.words * ~lost[:, None, None])
        assert_array_equal(streams["out"][1], np.where(lost, Status.LOST, expected.status))
        saturated = (streams["out"][1] & Status.SATURATED).reshape(-1, 2).any(axis=1).sum()
        assert f"counts {(~lost).sum() // 2} {lost.sum() // 2} {saturated}\n" in log
