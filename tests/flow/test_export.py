"""The exported folder: the same everywhere, usable without us, and safe for the user's files."""

import re
import subprocess

import numpy as np
import pytest

from sparserx.flow.export import tables, verilog
from sparserx.flow.export.folder import Build
from sparserx.model import link
from sparserx.model.design import Design
from sparserx.model.errors import InputError
from sparserx.sim.toolchain import find_tool
from tests.coded import random_coded
from tests.untrained import random_design, with_taps

RECEIVER = {"samples": 6, "outputs": 3, "form": "G"}


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def call(simulator, folder, *command):
    environment = find_tool(simulator).environment
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def run_plain_bench(folder, name):
    sources = [f"{name}_tb.v", f"{name}_self_test.v", f"../{name}.v"]
    call("icarus", folder / "bench", "iverilog", "-g2005", "-o", "tb", *sources)
    return call("icarus", folder / "bench", "vvp", "tb")


def test_the_same_design_gives_the_same_bytes_in_any_folder(cli, tmp_path):
    design = random_design(**RECEIVER).replace(name="<script>*/ =cmd")
    design.save(tmp_path / "design.json")
    first, second = tmp_path / "a", tmp_path / "My Captures" / "run 1"
    cli("verilog", tmp_path / "design.json", "-o", first)
    cli("verilog", first / "design.json", "-o", second)
    files = contents(second)
    assert files == contents(first)
    assert [name for name in files if re.fullmatch(r"[^/]*\.v", name)] == ["script_cmd.v"]
    assert Design.load(second / "design.json") == design
    del files["design.json"]
    assert not any(
        re.search(rb"<script>|=cmd|\.py\b|" + bytes(tmp_path), t) for t in files.values()
    )
    assert cli("cosim", second, "--simulator", "icarus", "--frames", 2, "--json").json["passed"]


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (random_design(**RECEIVER), {"channels": 2, "reloadable": True, "trigger": True}),
        (
            random_design(**RECEIVER | {"form": "Q", "parts": 2, "tap_bits": 1}),
            {"sparse_output": True, "fold": 2},
        ),
        (random_design(samples=70, outputs=20, tap_bits=1), {}),
        (random_design(**RECEIVER), {"block": "core", "link": True, "counters": True}),
        (random_design(), {"link": True, "timestamp": True, "output_clock_mhz": 50}),
        (random_coded(stride=1, parts=2, lags=2, baseline=(8, -1, 6)), {"trigger": True}),
        (
            random_coded(stride=1, lags=2, most_bytes=16, levels=2),
            {"channels": 2, "reloadable": True, "fold": 4},
        ),
    ],
)
def test_it_passes_its_plain_bench_and_verilators_lint(tmp_path, design, options):
    verilog(design, tmp_path, **options)
    assert run_plain_bench(tmp_path, "probe").startswith("PASS")
    lint = call("verilator", tmp_path, "verilator", "--lint-only", "-Wall", "probe.vlt", "probe.v")
    assert "%Warning" not in lint


SOURCES = "probe_tb.v probe_self_test.v ../probe.v"
PLAIN_BENCHES = {
    "icarus-2005": f"iverilog -g2005 -o tb {SOURCES} && vvp tb",
    "icarus-2012": f"iverilog -g2012 -o tb {SOURCES} && vvp tb",
    "verilator": f"verilator --binary --timescale 1ns/1ps {SOURCES}"
    " -MAKEFLAGS OPT_GLOBAL=-O0 && obj_dir/Vprobe_tb",
}


@pytest.mark.parametrize("simulator", PLAIN_BENCHES)
def test_the_plain_bench_passes_and_exits_with_an_error_on_a_fault(tmp_path, simulator):
    path = verilog(with_taps(random_design(), [77, -128, 1, -1, 30]), tmp_path).verilog
    environment = find_tool(simulator.partition("-")[0]).environment

    def run(command):
        settings = {"cwd": tmp_path / "bench", "env": environment, "timeout": 600}
        done = subprocess.run(command, shell=True, capture_output=True, text=True, **settings)
        return done.returncode == 0, re.findall(r"PASS|FAIL: \S+ \S+", done.stdout)

    command = PLAIN_BENCHES[simulator]
    assert run(command) == (True, ["PASS"])
    path.write_text(path.read_text().replace("8'h4d", "8'h6d"))
    assert run(command) == (False, ["FAIL: a word"])
    (tmp_path / "bench/probe_input.hex").unlink()
    assert run(command.partition("&&")[2]) == (False, ["FAIL: probe_input.hex and"])


def test_the_verilog_has_plain_names_and_says_what_each_module_does(tmp_path):
    text = verilog(random_design(**RECEIVER), tmp_path, link=True).verilog.read_text()
    assert not re.search(r"\\|always @\*|sparserx_", text)
    assert len(re.findall(r"(?m)^//.*\nmodule \w+ \(", text)) == text.count("endmodule") > 9
    assert '(* keep = "true", syn_preserve = 1, preserve = 1 *)' in text


def test_the_coe_file_gives_the_front_ends_words_in_a_plain_fir(tmp_path):
    design = random_design(stride=3, period=7)
    verilog(design, tmp_path)
    taps = (tmp_path / "taps/probe.coe").read_text().partition("coefdata =")[2]
    codes = np.random.default_rng(0).integers(-99, 99, 12)
    filtered = np.convolve(codes, [int(tap) for tap in re.findall(r"-?\d+", taps)])
    words = np.rint(filtered[11::3][:5] / 2**design.front_end.shift)
    assert words.tolist() == link.send(design, codes[None, :, None]).values.ravel().tolist()


def test_two_designs_go_into_one_project_by_their_templates(tmp_path):
    project = ""
    for seed, name in enumerate(["left", "right"]):
        verilog(random_design(seed, **RECEIVER), tmp_path / name, name=name)
        ports = Build.open(tmp_path / name).manifest.ports
        wires = "".join(f"wire {port.range} {port.name};\n" for port in ports)
        instance = (tmp_path / name / f"{name}.veo").read_text()
        project += f"module uses_{name};\n{wires}{instance}endmodule\n"
    (tmp_path / "project.v").write_text(project)
    sources = ["project.v", "left/left.v", "right/right.v"]
    assert call("icarus", tmp_path, "iverilog", "-g2005", "-o", "project", *sources) == ""


def test_taps_constraints_and_the_core_file_say_what_was_built(tmp_path):
    verilog(with_taps(random_design(tap_bits=5), [7, -16, 1, -1]), tmp_path, clock_mhz=125)
    assert (tmp_path / "taps/probe.hex").read_text().split() == ["07", "10", "01", "1f"]
    assert (
        "=\n" + "7,\n-16,\n1,\n-1,\n" * 3 + "7,\n-16,\n1,\n-1;"
        in (tmp_path / "taps/probe.coe").read_text()
    )
    for kind, clock in {"xdc": "-period 8.000", "sdc": "-period 8.000", "lpf": "125 MHZ"}.items():
        assert clock in (tmp_path / f"constraints/probe.{kind}").read_text()
    listed = re.findall(r'"([\w/]+\.\w+)"[\]:\n]', (tmp_path / "probe.core").read_text())
    assert len(listed) == 6
    assert all((tmp_path / name).is_file() for name in listed)


def test_a_new_export_replaces_the_old_one_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    verilog(random_design(), tmp_path, name="old", reloadable=True)
    verilog(random_design(1), tmp_path, name="fresh")
    assert "notes.txt" in contents(tmp_path)
    assert not any("old" in name for name in contents(tmp_path))


def test_a_users_own_design_file_is_never_overwritten(tmp_path):
    random_design(0).save(tmp_path / "design.json")
    verilog(Design.load(tmp_path / "design.json"), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"design\.json is not from an earlier export"):
        verilog(random_design(1), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--name", "module"], "reserved word"),
        (["--name", "../x; rm"], "must be a letter"),
        (["--channels", "0"], "channels is 0"),
        (["--multipliers", "-1"], "multipliers is -1"),
        (["--block", "filter"], "front-end"),
        (["--block", "core"], "would not help"),
    ],
)
def test_bad_options_write_nothing(cli, tmp_path, options, message):
    random_design().save(tmp_path / "design.json")
    outcome = cli("verilog", tmp_path / "design.json", "-o", tmp_path / "rtl", *options, status=2)
    assert message in outcome.stderr
    assert not (tmp_path / "rtl").exists()


DRIVER = """
#include <stdio.h>
#include "second_tables.h"
static uint32_t bus[1 << 16];
int main(void) {
  printf("%d ", probe_load(bus, &second_tables, 5));
  bus[PROBE_SHAPE / 4] = PROBE_SHAPE_ID;
  printf("%d ", probe_load(bus, &second_tables, 5));
  bus[PROBE_STATUS / 4] = PROBE_HELD;
  printf("%d ", probe_load(bus, &second_tables, 5));
  for (unsigned word = 0; word < 1 << 16; word++) printf("%u ", (unsigned)bus[word]);
}
"""


def test_the_c_header_writes_each_region_where_the_hardware_has_it(tmp_path):
    other, software = random_design(1, **RECEIVER), tmp_path / "software"
    verilog(random_design(**RECEIVER), tmp_path, reloadable=True)
    assert tables(other, tmp_path, software / "second_tables.h").name == "second_tables"
    (software / "driver.c").write_text(DRIVER)
    call(
        "icarus", software, "cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "driver.c", "-odriver"
    )
    *results, bus = call("icarus", software, "./driver").split(maxsplit=3)
    assert results == ["1", "2", "0"]
    bus, build = list(map(int, bus.split())), Build.open(tmp_path)
    for name, words in build.plan.regions(other).items():
        first = build.manifest.register_map.address(name) // 4
        assert bus[first : first + len(words)] == words


def test_tables_need_a_reloadable_build(cli, tmp_path):
    verilog(random_design(), tmp_path)
    outcome = cli("tables", tmp_path / "design.json", tmp_path, "-o", tmp_path / "t.h", status=2)
    assert "--reloadable" in outcome.stderr


def test_the_datasheet_gives_the_area_and_the_links_rate_and_says_what_will_not_fit(tmp_path):
    small = verilog(random_design(), tmp_path / "small", link=True, pulse_rate=1000)
    sheet = (tmp_path / "small/datasheet.md").read_text()
    assert small.note is None
    assert f"| LUTs | {small.estimated_luts:,} |" in sheet
    assert "| At most | 28.0 | 0.224 Mbit/s |" in sheet
    large = verilog(random_design(), tmp_path / "large", channels=6, fold=1)
    assert "30 multipliers of 28; it should fit an ecp5-45k" in large.note


def test_channels_share_one_module_and_are_each_counted(tmp_path):
    one, three = (verilog(random_design(), tmp_path / f"{n}", channels=n, fold=1) for n in (1, 3))
    text = three.verilog.read_text()
    assert len(re.findall(r"module \w*lanes", text)) == 1
    assert text.count("probe__lanes lanes_") == 3
    assert 2 * one.estimated_luts < three.estimated_luts < 3 * one.estimated_luts
