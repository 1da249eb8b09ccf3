"""The ports as a user's own bench meets them, with none of our packing code."""

import json
import subprocess

import numpy as np
from cocotb_tools import config

from sparserx.flow.export import verilog
from sparserx.model.link.front_end import run_front_end
from sparserx.sim.runner import cocotb_environment
from sparserx.sim.toolchain import find_tool
from tests.untrained import random_design


def beats(frame):
    """16-bit fields from the lowest: channel 0's I and Q, then channel 1's."""
    return [sum(int(w) % 2**16 << 16 * n for n, w in enumerate(beat.ravel())) for beat in frame]


def test_stock_axi_drivers_get_the_models_words_in_the_stated_places(tmp_path):
    design, tool = random_design(parts=2, offset=-7), find_tool("icarus")
    verilog(design, tmp_path, channels=2)
    codes = np.random.default_rng(0).integers(-512, 512, (6, 12, 2, 2))
    (tmp_path / "sent.json").write_text(json.dumps([beats(frame) for frame in codes]))
    tool.run(tmp_path, "iverilog", "-g2005", "-o", "compiled", "probe.v")
    command = ["vvp", "-m", config.lib_entry("vpi", "icarus"), "compiled"]
    environment = cocotb_environment(tool, "probe", "tests.sim.axi_bench")
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    words, status = zip(
        *(run_front_end(design.front_end, codes[:, :, n]) for n in (0, 1)), strict=True
    )
    expected = zip(np.stack(words, axis=2), (status[0] | status[1]).tolist(), strict=True)
    received = json.loads((tmp_path / "received.json").read_text())
    assert received == [[beats(frame), flags] for frame, flags in expected]
