"""Proofs for the packet blocks and the core's two ends, in the manner of `test_formal`."""

from amaranth.hdl import Array, Cat, Const, Mux, Signal

from sparserx.hdl.channels import SkipZeros
from sparserx.hdl.core import core_shape
from sparserx.hdl.core.ports import Loader, Unloader
from sparserx.hdl.core.stores import Stores
from sparserx.hdl.link.receiver import PacketChecker, PacketParser
from sparserx.hdl.link.sender import PacketSender, Serialiser
from sparserx.hdl.link.shape import PacketShape, crc_step
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count
from sparserx.hdl.streams import beat_layout
from sparserx.model.link.packets import Content, Packet, Source
from sparserx.model.link.wire import StreamFormat
from tests.hdl.core.test_core import random_core
from tests.hdl.test_formal import PROVED, Proof

SOURCE = Source(0x123456, 1, Content.WORDS)
ALONE = PacketShape(Content.WORDS, channels=1, least=2, most=2, limit=1)
PACKET = Packet(SOURCE, 0, {0: 5}, b"\x01\x02").encode()


def constant(octets):
    return int.from_bytes(octets, "little")


def test_the_serialiser_sends_every_byte_and_each_channels_flags():
    proof = Proof()
    wire = StreamFormat(beats=2, bits=3, parts=1, channels=2)
    layout = beat_layout(3, 1, channels=2, own_flags=True)
    proof.m.submodules.serialiser = serialiser = Serialiser(layout, wire)
    i, o = serialiser.i, serialiser.o
    sent, received = proof.counter(1, proof.source(i)), proof.counter(2, proof.sink(o))
    words = Cat(Const(0, 1), sent, Const(0, 1), Const(1, 1), sent, Const(0, 1))
    proof.m.d.comb += [i.p.data.eq(words), i.p.last.eq(sent), i.p.status.eq(0x32)]
    proof.require(
        o.valid,
        o.p.byte == received,
        o.p.last == (received == 3),
        o.p.counted == received[1],
        o.p.flags == Mux(received[1], received, 0),
    )
    assert proof.run(cover=proof.ever(proof.stalled & o.p.last) & (received == 1)) == PROVED


def test_the_sender_puts_a_pulse_in_the_models_packet_and_sends_it_with_no_gap():
    proof = Proof()
    m = proof.m
    m.submodules.sender = sender = PacketSender(ALONE)
    i, o, leaves = sender.i, sender.o, proof.sink(sender.o)
    sent = proof.counter(2, i.valid & i.ready)
    proof.source(sender.tag)
    m.d.comb += [i.valid.eq(proof.free() & ~sent[1]), i.p.byte.eq(sent + 1), i.p.last.eq(sent)]
    m.d.comb += [i.p.counted.eq(sent), i.p.flags.eq(Mux(sent[0], 5, 0))]
    m.d.comb += sender.prefix.eq(constant(SOURCE.prefix))
    place, ends = count(m, len(PACKET), leaves, "place")
    done = proof.ever(leaves & ends)
    proof.require(o.valid, o.p.last == ends, ~done)
    proof.require(o.valid & (place < len(PACKET) - 4), Cat(o.p.data) == Array(PACKET)[place])
    proof.require(place != 0, o.valid)
    assert proof.run(cover=proof.ever(proof.stalled) & done) == PROVED


def test_the_parser_gives_each_packets_words_and_flags():
    proof = Proof()
    m, wire = proof.m, StreamFormat(beats=2, bits=3, parts=1, channels=1)
    m.submodules.parser = parser = PacketParser(ALONE, wire, beat_layout(3, 1))
    place, _ = count(m, len(PACKET) - 6, proof.source(parser.i), "place")
    m.d.comb += [parser.i.p.eq(Array(PACKET[6:])[place]), parser.hold.eq(proof.free())]
    o, leaves = parser.o, proof.sink(parser.o)
    received, again = proof.counter(1, leaves), proof.ever(leaves & o.p.last)
    # Each packet has the number 0, so all but the first follow a gap.
    flags = Mux(received, Mux(again, 13, 5), 0)
    proof.require(o.valid, Cat(o.p.data) == received + 1, o.p.last == received, o.p.status == flags)
    assert proof.run(cover=proof.ever(proof.stalled) & again & o.valid) == PROVED


def test_only_zeros_are_skipped():
    proof = Proof()
    m = proof.m
    m.submodules.skip = skip = SkipZeros(beat_layout(2, 1), 4)
    sent, received = proof.counter(2, proof.source(skip.i)), proof.counter(1, proof.sink(skip.o))
    m.d.comb += [skip.i.p.data.eq(sent == 1), skip.i.p.last.eq(sent == 3)]
    o = skip.o.p
    proof.require(skip.o.valid, o.index == Cat(1, received), Cat(o.data) == ~received)
    assert proof.run(cover=proof.ever(proof.stalled & o.last) & ~received) == PROVED


def test_the_checker_lets_nothing_out_until_a_packet_has_passed(monkeypatch):
    # The prover cannot follow 32 bits of CRC, so the parity of each byte's bit 2 stands in.
    monkeypatch.setattr("sparserx.hdl.link.receiver.crc_step", lambda crc, byte: crc ^ byte[2])
    monkeypatch.setattr("sparserx.hdl.link.receiver.CRC_RESIDUE", 0xFFFFFFFF)
    packet, proof = [2, *[0] * 8, 17, 0, 0, 1, 0, 0, 0, 0], Proof()
    m = proof.m
    m.submodules.check = check = PacketChecker(ALONE)
    i, o = check.i, check.o
    proof.sink(o)
    enters = i.valid & i.ready
    place = proof.counter(5, enters)
    whole, flips = place == len(packet), proof.free() & (place == 12)
    flipped = proof.ever(enters & flips)
    m.d.comb += [i.valid.eq(proof.free() & ~whole), i.p.eq(Array(packet)[place] ^ flips << 2)]
    m.d.comb += check.prefix.eq(constant(packet[:6]))
    proof.require(o.valid, whole, ~flipped)
    assert proof.run(cover=o.valid) == PROVED


def test_the_crc_step_is_eight_shifts_of_ethernets_polynomial():
    proof = Proof()
    crc, byte = (Cat(proof.free() for _ in range(bits)) for bits in (32, 8))
    shifted = crc ^ byte
    for _ in range(8):
        register = Signal(32)
        proof.m.d.comb += register.eq(shifted[1:] ^ Mux(shifted[0], 0xEDB88320, 0))
        shifted = register
    proof.require(proof.before(1), proof.before(crc_step(crc, byte) == shifted))
    assert proof.run(cover=proof.before(shifted == 1)) == PROVED


def small_core():
    shape = core_shape(random_core(0, 2, 2, 1, "Q", input_bits=4).replace(weights=None), 0)
    vars(shape)["slots"] = 2
    return shape


def test_the_cores_input_never_overwrites_a_frame():
    proof, shape = Proof(), small_core()
    m = proof.m
    m.submodules.loader = loader = Loader(shape, beat_layout(4, 1))
    sent = proof.counter(3, proof.source(loader.i))
    port, start = loader.input[0], loader.start[0]
    written, started = proof.counter(3, port.valid), proof.counter(2, start.valid)
    freed = proof.counter(2, loader.freed)
    m.d.comb += loader.freed.eq(proof.free() & (started != freed))
    proof.require(port.valid, Cat(port.index, port.slot) == written[:2])
    proof.require(port.valid, (written[1:] - freed)[:2] < 2)
    proof.require(start.valid, start.p.slot == started[0], written[1:] != started)
    proof.require(loader.empty, sent[1:] == freed)
    assert proof.run(cover=proof.ever(loader.i.valid & ~loader.i.ready) & (freed == 3)) == PROVED


def test_the_cores_output_keeps_every_word_in_order_under_any_stall(monkeypatch):
    monkeypatch.setattr("sparserx.hdl.core.ports._QUEUED_WORDS", 4)
    proof, shape = Proof(), small_core()
    m, layout = proof.m, beat_layout(shape.core.word_bits, 1)
    unloader = Unloader(shape, layout, Stores(shape, shape.core), Multipliers(0))
    m.submodules.unloader, o = unloader, unloader.o
    finished, freed = proof.counter(2, unloader.finished), proof.counter(2, unloader.freed)
    m.d.comb += unloader.finished.eq(proof.free() & ((finished - freed)[:2] < 2))
    m.d.comb += unloader.result[0].eq(proof.before(unloader.address))
    received = proof.counter(2, proof.sink(o))
    proof.require(o.valid, Cat(o.p.data) == received, o.p.last == received[0])
    proof.require(unloader.freed, finished != freed)
    assert proof.run(cover=proof.ever(proof.stalled) & (received == 3)) == PROVED
