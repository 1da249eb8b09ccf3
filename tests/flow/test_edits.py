"""A file that the user has edited is never overwritten or deleted."""

import os
from zipfile import ZipFile

import pytest

from sparserx import Design, InputError, cosim, tables, verilog
from sparserx.flow.export.folder import Build
from sparserx.flow.io.written import Written
from tests.untrained import random_design

SMALL = {"samples": 4, "outputs": 2}
PINS = "constraints/probe.lpf"


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def edit(path):
    path.write_text(path.read_text() + " // mine\n")
    return path.read_text()


@pytest.fixture
def rtl(tmp_path):
    verilog(random_design(**SMALL), tmp_path / "rtl")
    return tmp_path / "rtl"


@pytest.fixture
def released(rtl):
    """A folder as release 0.1.0 left it: with no checksums."""
    (rtl / ".written.json").unlink()
    for name in contents(rtl):
        os.utime(rtl / name, (1e9, 1e9))
    return rtl


def test_added_pins_outlast_new_designs_until_the_clock_changes(rtl):
    mine = edit(rtl / PINS)
    for seed in 1, 2:
        verilog(random_design(seed, **SMALL), rtl)
    assert Build.open(rtl).design == random_design(2, **SMALL)
    with pytest.raises(InputError, match=r"probe\.lpf has been edited"):
        verilog(random_design(**SMALL), rtl, clock_mhz=50)
    verilog(random_design(**SMALL), rtl, name="other")
    assert (rtl / PINS).read_text() == mine
    assert not (rtl / "constraints/probe.xdc").exists()


@pytest.mark.parametrize("name", ["probe.v", "design.json", "taps/probe.hex"])
def test_an_edit_that_would_be_lost_stops_the_whole_export(rtl, name):
    edit(rtl / name)
    before = contents(rtl)
    with pytest.raises(InputError, match=f"{name} has been edited"):
        verilog(random_design(1, **SMALL), rtl)
    assert contents(rtl) == before


def test_a_design_edited_in_place_is_built_and_stays_the_users(rtl):
    path = rtl / "design.json"
    path.write_text(mine := path.read_text().replace('"noise_rms": 0.5', '"noise_rms":   0.6'))
    verilog(Design.load(path), rtl)
    assert Build.open(rtl).design.signal.noise_rms == 0.6
    with pytest.raises(InputError, match="would be lost"):
        verilog(random_design(1, **SMALL), rtl)
    assert path.read_text() == mine


def test_new_line_ends_are_no_edit(rtl):
    for name, text in contents(rtl).items():
        (rtl / name).write_bytes(text.replace(b"\n", b"\r\n"))
    verilog(random_design(1, **SMALL), rtl, clock_mhz=50)
    assert "50 MHZ" in (rtl / PINS).read_text()


def test_a_released_folder_is_updated_with_a_copy_of_what_it_held(released):
    before = contents(released)
    verilog(random_design(1, **SMALL), released)
    with ZipFile(released / "replaced-1.zip") as archive:
        saved = {name: archive.read(name) for name in archive.namelist()}
    del before["build.json"]
    assert before.items() <= (contents(released) | saved).items()


@pytest.mark.parametrize(("name", "copied"), [(PINS, True), ("taps/probe.hex", False)])
def test_edits_in_a_released_folder_are_found_too(released, name, copied):
    mine = edit(released / name)
    if copied:
        os.utime(released / name, (1e9, 1e9))
    with pytest.raises(InputError, match="has been edited"):
        verilog(random_design(1, **SMALL), released, clock_mhz=50)
    assert (released / name).read_text() == mine


def test_pins_added_in_a_released_folder_outlast_new_designs(released):
    mine = edit(released / PINS)
    for seed in 1, 2:
        verilog(random_design(seed, **SMALL), released)
    assert (released / PINS).read_text() == mine


def test_an_edited_header_of_tables_stays(tmp_path):
    verilog(random_design(**SMALL), tmp_path / "rtl", reloadable=True)
    for seed in 1, 2:
        tables(random_design(seed, **SMALL), tmp_path / "rtl", tmp_path / "t.h")
    mine = edit(tmp_path / "t.h")
    with pytest.raises(InputError, match="edits would be lost"):
        tables(random_design(**SMALL), tmp_path / "rtl", tmp_path / "t.h")
    assert (tmp_path / "t.h").read_text() == mine


def test_edited_waves_stay(rtl):
    mine = edit(cosim(rtl, frames=1, simulator="icarus", waves=True).waves)
    with pytest.raises(InputError, match="edits would be lost"):
        cosim(rtl, frames=1, simulator="icarus", waves=True)
    assert (rtl / "waves.vcd").read_text() == mine


@pytest.mark.parametrize("damage", ["", "[1]", '{"a'])
def test_a_damaged_record_is_begun_again(tmp_path, damage):
    (tmp_path / ".written.json").write_text(damage)
    Written(tmp_path).write_text(tmp_path / "log", "text")
    edit(tmp_path / "log")
    assert Written(tmp_path).edited(tmp_path / "log")
