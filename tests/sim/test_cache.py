"""A cache entry that has been damaged is made again."""

import pytest

from sparserx.sim import toolchain
from sparserx.sim.cache import cached

DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-3]),
    "deleted": lambda path: path.unlink(),
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARSERX_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", ["bench", ".whole"])
@pytest.mark.parametrize("damage", [*DAMAGE.values(), lambda p: p.write_bytes(bytes(7))])
def test_a_damaged_entry_is_made_again_once(name, damage):
    made = []

    def make(folder):
        made.append((folder / "bench").write_bytes(b"program"))

    damage(cached("benches", "key", make) / name)
    for _ in range(2):
        assert (cached("benches", "key", make) / "bench").read_bytes() == b"program"
    assert len(made) == 2


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """The folders that a stand-in for conda-forge has installed a simulator in."""
    folders = []

    async def install(package, folder):
        folders.append(folder)
        (folder / "bin").mkdir()
        (folder / "bin" / "verilator").write_text("#!/bin/sh\necho Verilator 5.050\n")
        (folder / "bin" / "verilator").chmod(0o755)
        (folder / "verilated.h").write_text("// header")

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("SPARSERX_OFFLINE", raising=False)
    monkeypatch.setattr(toolchain, "_install", install)
    toolchain.find_tool("verilator")
    return folders


@pytest.mark.parametrize("name", ["bin/verilator", "verilated.h"])
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_simulator_is_downloaded_again_once(downloads, name, damage):
    damage(downloads[0] / name)
    assert [toolchain.find_tool("verilator").version for _ in range(2)] == ["5.050"] * 2
    assert len(downloads) == 2


def test_a_released_download_is_kept_while_it_works(downloads):
    (downloads[0] / ".whole").write_bytes(b"")
    toolchain.find_tool("verilator")
    assert len(downloads) == 1
    (downloads[0] / "bin/verilator").write_bytes(b"")
    assert (toolchain.find_tool("verilator").version, len(downloads)) == ("5.050", 2)


def test_builds_are_keyed_by_the_compilers_flags(downloads, monkeypatch):
    before = toolchain.find_tool("verilator").identity
    monkeypatch.setenv("CXXFLAGS", "-march=native")
    assert toolchain.find_tool("verilator").identity != before
