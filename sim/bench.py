"""The cocotb test. It runs inside the simulator, on `bench.v` and the runner's `script.json`."""

import json
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, Timer

_PERIOD_NS = 10


async def _reset(dut: Any) -> None:
    """One clock of reset, which must be enough."""
    await FallingEdge(dut.clk)
    dut.rst.value = 1
    await FallingEdge(dut.clk)
    dut.rst.value = 0


async def _load(dut: Any, bus: Any, load: dict[str, Any]) -> None:
    """Reload as the generated C header does, and check that the guards refuse what they should."""

    async def write(address: int, words: list[int]) -> bool:
        payload = b"".join(word.to_bytes(4, "little") for word in words)
        return (await bus.write(address, payload)).resp == 0

    assert await bus.read_dword(load["shape"]) == load["shape_id"], "SHAPE reads wrongly"
    first, words = load["regions"][0]
    assert not await write(first, [0]), "a table took a word while frames could run"
    assert await write(load["control"], [1]), "CONTROL refused a write"
    for _ in range(load["polls"]):
        if await bus.read_dword(load["status"]):
            break
        await Timer(100 * _PERIOD_NS, "ns")
    else:
        raise AssertionError("STATUS never showed that the build was held")
    for address, words in load["regions"]:
        assert await write(address, words), f"the region at {address:#x} refused its words"
    assert (await bus.write(first, b"\0")).resp != 0, "a table took part of a word"
    assert await write(load["control"], [0]), "CONTROL refused a write"


async def _play(dut: Any, bus: Any, number: int, scene: dict[str, Any]) -> None:
    await FallingEdge(dut.clk)
    dut.scene.value = number
    for name, value in scene["settings"].items():
        dut[name].value = value
    dut.playing.value = 1
    if scene["load"]:
        await Timer(scene["load"]["after"] * _PERIOD_NS, "ns")
        await _load(dut, bus, scene["load"])
    ended = dut.enough if scene["reset_after"] else dut.done
    if not ended.value:
        await RisingEdge(ended)
    if scene["reset_after"]:
        await Timer(scene["reset_after"] * _PERIOD_NS, "ns")
    await FallingEdge(dut.clk)
    dut.playing.value = 0
    if scene["reset_after"]:
        await _reset(dut)
    await ClockCycles(dut.clk, 2)


@cocotb.test()
async def play_script(dut: Any) -> None:
    scenes = json.loads(Path("script.json").read_text(encoding="utf-8"))
    Clock(dut.clk, _PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    await RisingEdge(dut.clk)
    await _reset(dut)
    bus = None
    if any(scene["load"] for scene in scenes):
        from cocotbext.axi import AxiLiteBus, AxiLiteMaster

        bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk)
    for number, scene in enumerate(scenes):
        await _play(dut, bus, number, scene)
    faults = {name: int(dut[name].value) for name in ("unstable", "unknown", "refused", "eager")}
    Path("faults.json").write_text(json.dumps(faults), encoding="utf-8")
