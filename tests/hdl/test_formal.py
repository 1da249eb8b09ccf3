"""Proofs of the stream rules on small blocks, for every pattern of gaps, stalls and resets.

A source numbers its beats, so a beat that is lost, repeated or out of order has the wrong number.
ABC's model checker proves the rules for all time, and reaches a cover, so that no proof is empty.
"""

from amaranth.back import rtlil
from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring

from sparserx.flow.synth.tools import run_yosys
from sparserx.hdl.channels import JoinChannels, SplitChannels
from sparserx.hdl.framing import Framer, RangeGate
from sparserx.hdl.front_end import Compressor, FrontEndShape
from sparserx.hdl.primitives import registered
from sparserx.hdl.streams import FrameBuffer, Queue, beat_layout
from sparserx.model.status import Status
from tests.untrained import random_design, with_taps

PROVED = (True, True)
SCRIPT = """
read_rtlil proof.il; prep -flatten -top top; memory_map; techmap; opt -fast; dffunmap
setundef -zero; aigmap; opt_clean; design -save whole
delete -output top/covered; write_aiger -zinit broken.aig; design -load whole
delete -output top/broken; write_aiger -zinit covered.aig
abc -script pdr.abc
"""
# The ABC inside Yosys runs our script in place of a mapping, so it is given its network back.
PDR = """
strash; &get -n
read_aiger broken.aig; pdr; write_status broken
read_aiger covered.aig; pdr; write_status covered
&put; map
"""


class Proof:
    def __init__(self):
        self.m, self.inputs, self.rules = Module(), [], []

    def free(self):
        """A bit that the prover chooses in every clock."""
        self.inputs.append(Signal(name=f"free_{len(self.inputs)}"))
        return self.inputs[-1]

    def before(self, value):
        return registered(self.m, value, "before", reset=True)

    def ever(self, condition):
        seen = Signal()
        self.m.d.sync += seen.eq(seen | condition)
        return seen

    def counter(self, bits, step):
        value = Signal(bits)
        self.m.d.sync += value.eq(value + step)
        return value

    def source(self, stream):
        """Offer beats at any time, and keep each until it is taken. Gives that moment."""
        self.m.d.comb += stream.valid.eq(self.free() | self.before(stream.valid & ~stream.ready))
        return stream.valid & stream.ready

    def sink(self, stream):
        """Stall at any time, during which the offer must not change. Gives when a beat moves."""
        self.m.d.comb += stream.ready.eq(self.free())
        self.stalled = self.before(stream.valid & ~stream.ready)
        same = stream.valid & (Cat(stream.p) == self.before(Cat(stream.p)))
        self.require(self.stalled, same)
        return stream.valid & stream.ready

    def require(self, when, *rules):
        self.rules += [~when | rule for rule in rules]

    def run(self, cover):
        """Whether the rules always hold, and whether the cover can be reached."""
        broken, covered = Signal(name="broken"), Signal(name="covered")
        self.m.d.comb += [broken.eq(~Cat(self.rules).all()), covered.eq(cover)]
        text = rtlil.convert(self.m, ports=[*self.inputs, broken, covered], emit_src=False)
        folder = run_yosys({"proof.il": text.encode(), "pdr.abc": PDR.encode()}, SCRIPT)
        holds, reached = ((folder / name).read_text().split()[0] for name in ["broken", "covered"])
        return holds == "snl_UNSAT", reached == "snl_SAT"


def prove_queue(capacity, promised):
    proof = Proof()
    proof.m.submodules.queue = queue = Queue(3, capacity)
    leaves = proof.sink(queue.o)
    sent, received = proof.counter(3, queue.i.valid), proof.counter(3, leaves)
    inside = (sent - received)[:3]
    proof.m.d.comb += [queue.i.valid.eq(proof.free() & (inside < promised)), queue.i.p.eq(sent)]
    proof.require(queue.o.valid, queue.o.p == received, inside != 0)
    # Nothing is left behind: a beat that is inside shows within the latency.
    hidden = (inside != 0) & ~queue.o.valid
    proof.require(hidden & proof.before(hidden), ~proof.before(proof.before(hidden)))
    return proof.run(cover=proof.ever(proof.stalled & (inside == promised)) & (received == 7))


def test_the_queue_keeps_every_beat():
    assert prove_queue(capacity=4, promised=4) == PROVED


def test_the_prover_finds_a_queue_that_is_too_short():
    assert prove_queue(capacity=2, promised=6) == (False, True)


def test_the_framer_gives_one_whole_frame_for_each_last():
    proof = Proof()
    m = proof.m
    m.submodules.framer = framer = Framer(beat_layout(4, 1), 3)
    i, o = framer.i, framer.o
    enters, leaves = proof.source(i), proof.sink(o)
    beat_in, beat_out, short = Signal(2), Signal(2), Signal()
    frame_in, frame_out = proof.counter(1, enters & i.p.last), proof.counter(1, leaves & o.p.last)
    waited = proof.before(i.valid & ~i.ready)
    m.d.comb += [
        i.p.last.eq(Mux(waited, proof.before(i.p.last), proof.free())),
        i.p.data.eq(Cat(i.p.last, frame_in, beat_in)),
        framer.fill.eq(0b1111),
        framer.hold.eq(proof.free()),
    ]
    word = Cat(o.p.data)
    with m.If(enters):
        m.d.sync += beat_in.eq(Mux(i.p.last, 0, beat_in + (beat_in != 3)))
    with m.If(leaves):
        m.d.sync += [beat_out.eq(Mux(o.p.last, 0, beat_out + 1)), short.eq(word[0] & ~o.p.last)]
    proof.require(
        o.valid,
        Mux(short, word == 0b1111, word[1:] == Cat(frame_out, beat_out)),
        o.p.last == (beat_out == 2),
        o.p.status == Mux(o.p.last & (short | ~word[0]), Status.BAD_LENGTH.value, 0),
    )
    ends = leaves & o.p.last
    both = proof.ever(ends & short) & proof.ever(ends & ~word[0]) & proof.ever(proof.stalled)
    assert proof.run(cover=both & ends & (o.p.status == 0)) == PROVED


def number_frames(proof, stream, bits):
    """Feed numbered beats in frames of two, with the frame's parity as its status."""
    sent = proof.counter(bits, proof.source(stream))
    proof.m.d.comb += [stream.p.last.eq(sent[0]), stream.p.status.eq(sent[:2] == 3)]
    return sent


def test_the_frame_buffer_plays_each_frame_once_a_pass():
    proof = Proof()
    proof.m.submodules.buffer = buffer = FrameBuffer(beat_layout(3, 1), 2, passes=2)
    proof.m.d.comb += buffer.i.p.data.eq(number_frames(proof, buffer.i, 3))
    o = buffer.o
    received = proof.counter(4, proof.sink(o))
    proof.require(
        o.valid,
        Cat(o.p.data) == Cat(received[0], received[2:]),
        o.p.last == received[0],
        o.p.status == (received[0] & received[2]),
    )
    assert proof.run(cover=proof.ever(proof.stalled & ~buffer.i.ready) & (received == 9)) == PROVED


def test_split_channels_join_again():
    proof = Proof()
    m = proof.m
    m.submodules.split = split = SplitChannels(3, 1, channels=2, length=2)
    m.submodules.join = join = JoinChannels(3, 1, channels=2, length=2)
    wiring.connect(m, split.o, join.i)
    sent, o = number_frames(proof, split.i, 3), join.o
    m.d.comb += split.i.p.data.eq(Cat(sent, ~sent))
    received = proof.counter(3, proof.sink(o))
    proof.require(
        o.valid,
        Cat(o.p.data) == Cat(received, ~received),
        o.p.last == received[0],
        o.p.status == (received[:2] == 3),
    )
    assert proof.run(cover=proof.ever(proof.stalled) & (received == 4)) == PROVED


def test_a_gated_frame_is_whole_and_never_meets_a_full_buffer():
    proof = Proof()
    m, layout = proof.m, beat_layout(2, 1)
    m.submodules.gate = gate = RangeGate(layout, 3, skip_bits=1)
    m.submodules.buffer = buffer = FrameBuffer(layout, 3, passes=2)
    wiring.connect(m, gate.o, buffer.i)
    m.d.comb += [gate.i.p.data.eq(proof.counter(2, proof.source(gate.i))), gate.skip.eq(1)]
    m.d.comb += [gate.trigger.eq(proof.free()), gate.hold.eq(proof.free())]
    m.d.comb += [gate.frame_ready.eq(buffer.frame_ready), buffer.o.ready.eq(proof.free())]
    o, beat, following = gate.o, Signal(2), Signal(2)
    with m.If(o.valid):
        m.d.sync += [beat.eq(Mux(o.p.last, 0, beat + 1)), following.eq(Cat(o.p.data) + 1)]
    proof.require(
        o.valid, o.ready, o.p.last == (beat == 2), (beat == 0) | (Cat(o.p.data) == following)
    )
    assert (
        proof.run(cover=proof.ever(~buffer.frame_ready) & o.valid & (o.p.status == Status.DROPPED))
        == PROVED
    )


def test_the_front_end_loses_no_word_to_a_stall():
    design = random_design(samples=16, outputs=2, input_bits=2, tap_bits=2, output_bits=2)
    last_two_samples = with_taps(design, [0, 1] + [0] * 15, shift=0).front_end
    proof = Proof()
    proof.m.submodules.front_end = front_end = Compressor(FrontEndShape(last_two_samples))
    i, o = front_end.i, front_end.o
    sent, received = proof.counter(5, proof.source(i)), proof.counter(2, proof.sink(o))
    proof.m.d.comb += [i.p.data.eq(Cat(sent[0], sent[4])), i.p.last.eq(sent[:4].all())]
    proof.require(o.valid, Cat(o.p.data) == received, o.p.last == received[0], o.p.status == 0)
    assert proof.run(cover=proof.ever(proof.stalled & ~i.ready) & (received == 3)) == PROVED
