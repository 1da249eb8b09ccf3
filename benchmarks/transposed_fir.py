"""The baseline for the front end: a stock transposed FIR, whose other outputs are thrown away."""

import numpy as np
from amaranth.hdl import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.sim import Simulator

from sparserx.hdl.primitives import count, delay_line, registered
from sparserx.hdl.reload import members
from sparserx.hdl.verilog import Netlist, to_verilog
from sparserx.model.design.arithmetic import overflows, round_shift, saturate, signed_bits

FANOUT = 8


class TransposedFir(wiring.Component):
    """One adder for each tap of +1 or -1, at stride 1, with zeros fed in between frames.

    Each adder is only as wide as its own worst case, and a tree of registers carries the sample.
    It has the front end's ports, but takes no stalls and checks no lengths, which favours it.
    """

    def __init__(self, front_end, ports):
        self.front_end = front_end
        self.cycles = front_end.filter.samples + front_end.filter.outputs - 1
        super().__init__(members(ports))

    def _copies(self, m, sample, wanted):
        """`wanted` registers that hold the sample three clocks later."""
        copies = [sample]
        for level in (2, 1, 0):
            parents, copies = copies, []
            for number in range(-(-wanted // FANOUT**level)):
                copies.append(Signal(sample.shape(), reset_less=True))
                m.submodules[f"copy_{level}_{number}"] = copy = Module()
                copy.d.sync += copies[-1].eq(parents[number // FANOUT])
        return copies

    def elaborate(self, platform):
        m = Module()
        design = self.front_end
        taps, samples = np.resize(design.taps, self.cycles).tolist(), design.filter.samples
        taking = Signal(init=1)
        takes = taking & self.s_axis_tvalid
        _, ends = count(m, self.cycles, takes | ~taking, "phase")
        m.d.sync += taking.eq(Mux(taking, ~(takes & self.s_axis_tlast), ends))
        m.d.comb += self.s_axis_tready.eq(taking)

        code = self.s_axis_tdata[: design.input_bits].as_signed()
        sample = registered(m, Mux(takes, code, 0).as_signed(), "sample")
        copies = self._copies(m, sample, -(-len(taps) // FANOUT))
        total = 0
        for terms, tap in enumerate(reversed(taps), start=1):
            bits = signed_bits(min(terms, samples) << (design.input_bits - 1))
            term, earlier = copies[(terms - 1) // FANOUT], total
            total = Signal(signed(bits), reset_less=True)
            m.d.sync += total.eq(earlier + term if tap > 0 else earlier - term)

        word = registered(m, round_shift(total, design.shift), "rounded")
        valid = delay_line(m, ~taking | (takes & self.s_axis_tlast), 6, "valid", reset=True)[-1]
        last = delay_line(m, ~taking & ends, 6, "last")[-1]
        saturated = valid & overflows(word, design.output_bits)
        m.d.sync += [
            self.m_axis_tdata.eq(saturate(word, design.output_bits, Mux)),
            self.m_axis_tvalid.eq(valid),
            self.m_axis_tlast.eq(last),
            self.m_axis_tuser.eq(saturated | (self.m_axis_tuser[0] & ~self.m_axis_tlast)),
        ]
        return m

    def verilog(self, name):
        """Each copy of the sample stays a module, so that Yosys cannot merge them again."""
        text = to_verilog(Netlist(self, name))
        return text.replace(f"module {name}__copy", f"(* keep_hierarchy *) module {name}__copy")

    def simulate(self, codes):
        """The words for (frames, samples, 1) codes, played back to back."""
        words = []

        async def send(ctx):
            ctx.set(self.s_axis_tvalid, 1)
            for frame in codes[..., 0].tolist():
                for number, code in enumerate(frame, start=1):
                    ctx.set(self.s_axis_tdata, code)
                    ctx.set(self.s_axis_tlast, number == len(frame))
                    await ctx.tick().until(self.s_axis_tready)
            ctx.set(self.s_axis_tvalid, 0)

        async def receive(ctx):
            for _ in range(len(codes) * self.cycles + 10):
                *_, valid, word = await ctx.tick().sample(
                    self.m_axis_tvalid, self.m_axis_tdata.as_signed()
                )
                words.extend([word] * valid)

        simulator = Simulator(self)
        simulator.add_clock(1e-8)
        simulator.add_testbench(send)
        simulator.add_testbench(receive)
        simulator.run()
        return np.reshape(words, (len(codes), -1, 1))
