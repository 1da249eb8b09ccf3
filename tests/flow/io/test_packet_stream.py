"""Whatever a link does to packets, each frame is exact and in its own row, or flagged as lost."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sparserx import Design, InputError, Status
from sparserx.flow.io.packet_stream import open_packets
from sparserx.flow.steps.compress import compress_file
from sparserx.model import link
from sparserx.model.link.packets import (
    Content,
    Packet,
    Pulse,
    Source,
    find_packets,
    gather,
    identity,
)
from tests.coded import random_coded
from tests.untrained import random_design

PULSES, CHANNELS = 24, 2
WORDS, CODED = random_design(form="Q"), random_coded()


def traces(design, count):
    high = 2 ** (design.adc.bits - 1)
    rng = np.random.default_rng(0)
    return rng.integers(-high, high, (count, design.signal.samples)) >> rng.integers(
        0, 4, (count, 1)
    )


def made(content):
    """A design, the words and the flags of its frames, and their pulses."""
    design, rng = CODED if content == Content.CODES else WORDS, np.random.default_rng(1)
    source = Source.of(design, CHANNELS, content)
    flags = rng.integers(-32, 16, PULSES * CHANNELS).clip(0)
    if content == Content.CODES:
        words = link.send(design, traces(design, len(flags))[..., None]).values
        codes = link.pack(design, link.Stream(words, flags)).values
        payloads = [b"".join(codes[n : n + CHANNELS]) for n in range(0, len(codes), CHANNELS)]
    else:
        wire = source.wire(design)
        words = rng.integers(-300, 99, (len(flags), wire.beats, 1)).clip(0)
        frames = words.reshape(PULSES, CHANNELS, -1, 1).swapaxes(1, 2)
        payloads = [wire.pack_frame(frame).tobytes() for frame in frames]
    rows = flags.reshape(PULSES, CHANNELS).tolist()
    return design, source, words, flags, [Pulse(n, payloads[n], rows[n]) for n in range(PULSES)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def run(design, octets):
        (path := tmp_path_factory.mktemp("link") / "z.bin").write_bytes(octets)
        stream = open_packets(path, design)
        words, status = map(np.concatenate, zip(*stream.chunks(), strict=True))
        return words, status, " ".join(stream.notes)

    return run


faults = st.tuples(
    st.sampled_from(["lose", "insert", "flip", "lose packet", "repeat packet"]),
    st.integers(0, 99),
    st.integers(0, 999),
    st.binary(min_size=1, max_size=9),
)


@pytest.mark.parametrize("content", Content)
@settings(max_examples=40)
@given(st.sampled_from([1, 120]), st.lists(faults, max_size=4))
def test_every_frame_is_exact_and_in_its_row_or_flagged_as_lost(read, content, limit, faults):
    design, source, words, flags, pulses = made(content)
    packets = list(gather(source, pulses, limit))
    sound = [packet.encode() for packet in packets]
    sent = [bytearray(octets) for octets in sound]
    for kind, number, place, junk in faults:
        octets = sent[number % len(sent)]
        place %= len(octets) + 1
        if kind == "lose":
            del octets[place : place + len(junk)]
        elif kind == "insert":
            octets[place:place] = junk
        elif kind == "flip" and place < len(octets):
            octets[place] ^= junk[0]
        elif kind.endswith("packet"):
            octets *= 2 * (kind == "repeat packet")
    stream = b"".join(sent)
    counts = np.diff([*(packet.pulse for packet in packets), PULSES]) * CHANNELS
    intact = np.repeat([octets in stream for octets in sound], counts)

    found, status, _ = read(design, stream)
    assert np.flatnonzero(intact)[-1] < len(found) <= len(words)
    intact = intact[: len(found)]
    assert_array_equal(status, np.where(intact, flags[: len(found)], Status.LOST))
    assert_array_equal(found, words[: len(found)] * intact[:, None, None])


@pytest.mark.parametrize(
    ("numbers", "status", "note"),
    [
        ([2**24 - 1, 0, 2], [0, 0, 16, 0], "row 0 is pulse 16,777,215"),
        ([0, 1, 2, 0, 1], [0, 0, 0, 8, 0], "started again"),
        ([0, 2, 1, 3], [0, 16, 0, 0], "out of order"),
    ],
)
def test_a_counter_that_wraps_starts_again_or_steps_back(read, numbers, status, note):
    source = Source.of(WORDS, 1, Content.WORDS)
    packets = [Packet(source, n, {}, bytes(10), time) for time, n in enumerate(numbers)]
    _, found, notes = read(WORDS, b"".join(packet.encode() for packet in packets))
    assert found.tolist() == status
    assert note in notes


def test_a_good_crc_around_half_a_pulse_is_refused(read):
    with pytest.raises(InputError, match="no whole pulses"):
        read(WORDS, Packet(Source.of(WORDS, 1, Content.WORDS), 0, {}, bytes(4)).encode())


@given(st.lists(st.integers(0, 15), min_size=1, max_size=9), st.none() | st.integers(0, 2**32 - 1))
def test_a_packet_costs_16_bytes_4_for_a_time_and_2_for_each_flagged_channel(flags, time):
    packet = Packet.of(Source(7, len(flags), Content.CODES), [Pulse(5, b"payload", flags, time)])
    assert len(packet.encode()) == 7 + 16 + 4 * (time is not None) + 2 * np.count_nonzero(flags)
    assert [found.packet for found in find_packets(b"\xb5\x9d" + packet.encode())] == [packet]


@pytest.mark.parametrize("design", [WORDS, CODED], ids=["words", "coded"])
def test_the_commands_keep_rows_through_a_loss(cli, design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design.save("design.json")
    decoder = "--decoder", "core" if design.core else "host"
    np.save("traces.npy", traces(design, 300))
    cli("compress", "design.json", "traces.npy", "-o", "plain.bin")
    cli("compress", "design.json", "traces.npy", "-o", "z.bin", "--link", "--channels", 3)
    cli("recover", "design.json", "plain.bin", "--waveform", "plain.npy", *decoder)
    assert "add --link" in cli("recover", "design.json", "z.bin", "-o", "x.npy", status=2).stderr
    octets = (tmp_path / "z.bin").read_bytes()
    assert all(900 < found.end - found.start <= 1024 for found in list(find_packets(octets))[:-1])
    (tmp_path / "z.bin").write_bytes(octets[:1500] + octets[1501:])
    outputs = "--waveform", "w.npy", "--flags", "f.npy", "--times", "t.npy", *decoder
    result = cli("recover", "design.json", "z.bin", "--link", *outputs, "--json").json
    lost, waveforms = np.load("f.npy") == Status.LOST, np.load("w.npy")
    assert 0 < result["flagged_frames"]["lost"] == lost.sum() < 110
    assert np.allclose(waveforms[~lost], np.load("plain.npy")[~lost], atol=0.01)
    assert not waveforms[lost].any()
    assert np.load("t.npy").tolist() == [-1] * 300


def test_another_designs_stream_is_refused_by_name(read, tmp_path):
    np.save(tmp_path / "traces.npy", traces(WORDS, 5))
    compress_file(WORDS, tmp_path / "traces.npy", tmp_path / "z.bin", link=True)
    with pytest.raises(InputError, match=r"from another design.*'second' has"):
        read(random_design(1).replace(name="second"), (tmp_path / "z.bin").read_bytes())
    with pytest.raises(InputError, match="no intact packet"):
        read(WORDS, bytes(range(200)))
    with pytest.raises(InputError, match="no whole number of pulses"):
        compress_file(WORDS, tmp_path / "traces.npy", tmp_path / "z.bin", link=True, channels=2)


def test_an_identity_never_changes_and_leaves_the_decoder_out():
    assert Source.of(WORDS, 1, Content.WORDS) == Source.of(
        WORDS.replace(core=None), 1, Content.WORDS
    )
    released = Design.load(Path(__file__).parents[2] / "released/designs/real-q.json")
    assert [identity(released, content) for content in (Content.WORDS, Content.ECHOES)] == [
        0x4C6850,
        0xC4D786,
    ]
