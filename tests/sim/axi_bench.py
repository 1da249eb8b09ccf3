"""Runs inside the simulator: cocotbext-axi's drivers, as a second opinion on the handshakes."""

import json
import random
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource


def pauses(seed):
    rng = random.Random(seed)
    while True:
        yield rng.random() < 0.4


@cocotb.test(timeout_time=100_000, timeout_unit="step")
async def exchange_frames(dut):
    Clock(dut.clk, 2).start()
    source, sink = (
        kind(AxiStreamBus.from_prefix(dut, prefix), dut.clk, dut.rst, byte_lanes=1)
        for kind, prefix in [(AxiStreamSource, "s_axis"), (AxiStreamSink, "m_axis")]
    )
    source.set_pause_generator(pauses(0))
    sink.set_pause_generator(pauses(1))
    dut.rst.value = 1
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    frames = json.loads(Path("sent.json").read_text())
    for frame in frames:
        await source.send(frame)
    received = [await sink.recv(compact=False) for _ in frames]
    await ClockCycles(dut.clk, 100)
    assert sink.empty()
    Path("received.json").write_text(json.dumps([[f.tdata, f.tuser[-1]] for f in received]))
