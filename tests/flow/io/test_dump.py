import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sparserx import InputError, Status
from sparserx.flow.io.dump import open_dump, read_beats

WORDS = [-2048, -1, 0, 2047]


@pytest.fixture
def decode(tmp_path):
    def read(content, name="dump.bin", **shape):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        dump = open_dump(tmp_path / name, **{"words": 4, "word_bits": 12, "parts": 1} | shape)
        words, status = map(np.concatenate, zip(*dump.chunks(), strict=True))
        return words[..., 0].tolist(), status.tolist(), " ".join(dump.notes)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dump.bin", np.array(WORDS, "<i2").tobytes()),
        ("dump.bin", (np.array(WORDS, "<i2") & 0xFFF).tobytes()),
        ("dump.hex", "f800\nFFFF\n0x0000\n07ff\n"),
        ("dump.txt", "// masked\n800\nfff\n\n0\n7ff"),
        ("dump.txt", "-2048\n-1\n0\n2047\n"),
    ],
)
def test_words_keep_their_signs(name, content, decode):
    assert decode(content, name) == ([WORDS], [Status.SATURATED], "")


@given(bits=st.integers(2, 32), parts=st.integers(1, 2), channels=st.integers(1, 3))
def test_any_width_with_i_low_and_channel_0_lowest(bits, parts, channels, tmp_path_factory):
    words = np.random.default_rng(0).integers(
        -(2 ** (bits - 1)), 2 ** (bits - 1), (2, 5, channels, parts)
    )
    path = tmp_path_factory.getbasetemp() / "any.bin"
    path.write_bytes(
        b"".join(int(w).to_bytes(-(-bits // 8), "little", signed=True) for w in words.flat)
    )
    dump = open_dump(path, words=5, word_bits=bits, parts=parts, channels=channels)
    assert_array_equal(next(dump.chunks())[0], words.swapaxes(1, 2).reshape(dump.frames, 5, parts))


def test_a_dump_cut_short_keeps_its_whole_frames(decode):
    words, _, notes = decode(np.arange(11, dtype="<i2").tobytes() + b"\0")
    assert words == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert "last 7 bytes" in notes


def test_tlast_finds_the_frames_again_after_a_bad_one(decode):
    frames = [[1, 2, 3, 4], [5, 6], [7, 8, 9, 10]]
    lines = [f"{w:x} {int(w == frame[-1])} {4 * (w == 4)}" for frame in frames for w in frame]
    words, status, notes = decode("\n".join([*lines, "b 0 0"]), "dump.txt")
    assert words == [frames[0], [0] * 4, frames[2]]
    assert status == [Status.NOT_CONVERGED, Status.LOST, 0]
    assert "the first is frame 1, with 2" in notes
    assert "cut short" in notes


def test_a_logic_analysers_columns_are_found_by_name(decode):
    text = (
        "Sample,u/m_axis_tvalid,u/m_axis_tdata[15:0],u/m_axis_tlast\nRadix - UNSIGNED,HEX,HEX,HEX\n"
    )
    text += "0,1,0001,0\n1,0,0bad,1\n2,1,fffe,0\n3,1,0003,0\n4,1,0004,1\n"
    assert decode(text, "ila.csv") == ([[1, -2, 3, 4]], [0], "")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("dump.bin", b"", "no whole frame"),
        ("dump.bin", np.array([1, 100, 3, 4], ">i2").tobytes(), "word 1 of frame 0 .* no 12-bit"),
        ("dump.txt", "1 0\n2 0\n3 1\n" * 3, "frames of 3 beats, but this design sends 4"),
        ("dump.txt", "1\n2\nxxxx\n4\n", "line 3"),
    ],
)
def test_framing_that_does_not_fit_is_refused(name, content, cause, decode):
    with pytest.raises(InputError, match=cause):
        decode(content, name)


def sparse_beats(*pairs):
    return b"".join(
        word.to_bytes(2, "little", signed=True) + index.to_bytes(2, "little")
        for index, word in pairs
    )


def test_sparse_output_gets_its_zeros_back(tmp_path):
    path = tmp_path / "dump.bin"
    path.write_bytes(sparse_beats((1, -2048), (3, 0), (3, 0), (0, 7), (3, -1), (2, 5)))
    dump = open_dump(path, words=4, word_bits=12, parts=1, indexed=True)
    ((words, _),) = dump.chunks()
    assert words[..., 0].tolist() == [[0, -2048, 0, 0], [0, 0, 0, 0], [7, 0, 0, -1]]
    assert dump.notes == ["the dump is cut short: its last 4 bytes were left out"]


def test_a_lost_tlast_leaves_both_rows(decode):
    lines = [f"{n} {int(n in (3, 11, 15))}" for n in range(16)]
    words, status, _ = decode("\n".join(lines), "dump.txt", radix="decimal")
    assert (words[3], status) == ([12, 13, 14, 15], [0, Status.LOST, Status.LOST, 0])


def test_each_channel_gets_its_own_flags_where_tuser_has_them(decode):
    text = "00010001 1 415\n00010001 1 5\n00010001 1 505\n"
    status = decode(text, "dump.txt", words=1, channels=2, radix="hex")[1]
    assert status == [1, 4, 5, 5, 0, 5]


def test_sparse_output_that_lost_a_frames_end_keeps_its_row(decode):
    content = sparse_beats((3, 9), (0, 5), (2, 1), (1, 1), (3, 0))
    words, status, _ = decode(content, indexed=True)
    assert (words, status) == ([[0, 0, 0, 9], [0] * 4, [0, 1, 0, 0]], [0, Status.LOST, 0])


def test_positions_that_hardly_ever_end_a_frame_are_refused(tmp_path):
    path = tmp_path / "dump.bin"
    path.write_bytes(sparse_beats((2, 1), (1, 1), (0, 1), (3, 0)))
    with pytest.raises(InputError, match=r"beat 1 .* has position 1"):
        open_dump(path, words=4, word_bits=12, parts=1, indexed=True)


FRAMES = np.random.default_rng(1).integers(-2000, 2000, (6, 4))
SPELLINGS = {
    "HEX": lambda word: f"{word & 0xFFFF:04x}",
    "UNSIGNED": lambda word: str(word & 0xFFFF),
    "SIGNED": str,
    "BINARY": lambda word: f"{word & 0xFFFF:016b}",
    "OCTAL": lambda word: f"{word & 0xFFFF:06o}",
}


def analyser_table(rng):
    """FRAMES as Vivado's ILA or SignalTap might export them, and the flags that it holds."""
    cycles = []
    for n, word in enumerate(FRAMES.ravel().tolist()):
        idle = [(0x7BAD, 1, 0, *[(0, 1), (1, 0)][rng.integers(2)])] * rng.integers(3)
        cycles += [*idle, (word, int(n % 4 == 3), 4 * (n == 7), 1, 1)]
    data, last, user, valid, ready = zip(*cycles, strict=True)
    vivado, radix = rng.random() < 0.6, rng.choice(list(SPELLINGS))
    stream = "design_1_i/rx_0/m_axis_" if vivado else "top:u|rx:r|m_axis_"
    columns = {f"{stream}tvalid": ("HEX", valid), f"{stream}tready": ("HEX", ready)}
    if rng.random() < 0.7:
        columns[f"{stream}tlast"] = "HEX", last
    if flagged := rng.random() < 0.7:
        columns[stream + ("tuser[3:0]" if vivado else "tuser[3..0]")] = "HEX", user
    if rng.random() < 0.5:
        columns["u/s_axis_tdata[15:0]"] = "HEX", range(len(data))
        columns["u/s_axis_tvalid"] = "HEX", [0] * len(data)
    if rng.random() < 0.3:
        columns["u/state[1:0]"] = "HEX", ["IDLE"] * len(data)
    if vivado and rng.random() < 0.3:
        columns[f"{stream}tdata[15:8]"] = "UNSIGNED", [word >> 8 & 255 for word in data]
        columns[f"{stream}tdata_1[7:0]"] = "UNSIGNED", [word & 255 for word in data]
    elif vivado or rng.random() < 0.5:
        name = stream + ("tdata[15:0]" if vivado else "tdata[15..0]")
        columns[name] = radix, [SPELLINGS[radix](word) for word in data]
    if not vivado:
        for bit in range(16):
            columns[f"{stream}tdata[{bit}]"] = "", [word >> bit & 1 for word in data]
    names = rng.permutation(list(columns)).tolist()
    rows = [[n, *(columns[name][1][n] for name in names)] for n in range(len(data))]
    if vivado:
        radixes = ["Radix - UNSIGNED", "UNSIGNED", *(columns[name][0] for name in names)]
        rows = [["Sample in Buffer", "Sample in Window", *names], radixes] + [
            [row[0], *row] for row in rows
        ]
    else:
        if rng.random() < 0.5:  # With its clock, SignalTap writes a row for each edge.
            names, rows = [*names, "top:u|clk"], [[*row, edge] for row in rows for edge in (0, 1)]
        preamble = [["Groups:"], [f"{stream}tdata[15..0] =", f"{stream}tdata[15]"], [], ["Data:"]]
        unknown = [[-1, *"X" * len(names), ""]]
        rows = [*preamble * rng.integers(2), ["time unit: ns", *names, ""], *unknown, *rows]
    text = "\n".join(("," if vivado else ", ").join(map(str, row)) for row in rows)
    return text, [0, 4 * flagged, 0, 0, 0, 0]


@pytest.mark.parametrize("seed", range(40))
def test_analysers_tables_in_random_layouts(seed, decode):
    text, flags = analyser_table(np.random.default_rng(seed))
    assert decode(text, "wave.csv") == (FRAMES.tolist(), flags, "")


def test_the_radix_row_decides_and_otherwise_an_option(decode):
    digits = "12\n345\n67\n100\n"
    assert decode("m_axis_tdata[15:0]\nRadix - SIGNED\n" + digits, "a.csv")[0] == [
        [12, 345, 67, 100]
    ]
    with pytest.raises(InputError, match="--radix hex or --radix decimal"):
        decode(digits, "a.txt")
    assert decode(digits, "a.txt", radix="decimal")[0] == [[12, 345, 67, 100]]
    assert decode(digits, "a.txt", radix="hex")[0] == [[0x12, 0x345, 0x67, 0x100]]


@pytest.mark.parametrize("spelling", ["{:.18e}", "16'sd{}", "{:08x}", "{:04X}h", "{:016b}"])
def test_other_spellings_of_words(spelling, decode):
    mask = 0xFFFFFFFF if "08x" in spelling else -1 if spelling.endswith("e}") else 0xFFFF
    text = "".join(spelling.format(word & mask) + "\n" for word in FRAMES.ravel().tolist())
    assert decode(text, "words.dat")[0] == FRAMES.tolist()


def test_the_stream_is_asked_for_where_it_is_not_clear(decode):
    text = "a/m_axis_tdata,b/m_axis_tdata\n" + "000a,000b\n" * 4
    with pytest.raises(InputError, match="--signal to one of a/m_axis_tdata, b/m_axis_tdata"):
        decode(text, "ila.csv")
    assert decode(text, "ila.csv", signal="b/")[0] == [[11] * 4]
    with pytest.raises(InputError, match="--signal to one of s_axis_tdata"):
        decode("s_axis_tdata\n" + "000a\n" * 4, "ila.csv")


def test_no_frame_spans_two_trigger_windows(decode):
    beats = [(n, n % 6, 10 + n, int(n % 4 == 3)) for n in range(12)]
    text = "Sample in Buffer,Sample in Window,m_axis_tdata,m_axis_tlast\n"
    text += "".join(f"{a},{b},{word:x},{last}\n" for a, b, word, last in beats)
    assert decode(text, "ila.csv")[:2] == (
        [[10, 11, 12, 13], [0] * 4, [18, 19, 20, 21]],
        [0, Status.LOST, 0],
    )


@pytest.mark.parametrize("bits", [12, 24])
@pytest.mark.parametrize("dtype", ["<i4", "<i8"])
def test_padded_words_do_not_give_more_frames(dtype, bits, decode):
    words, _, notes = decode(FRAMES.astype(dtype).tobytes(), word_bits=bits)
    assert (words, notes) == (FRAMES.tolist(), f"each beat is padded to {dtype[2]} bytes")


def test_padding_with_zeros_could_be_words_so_it_is_asked_for(decode):
    content = FRAMES.astype("<u2").astype("<u4").tobytes()
    with pytest.raises(InputError, match="--beat-bytes 4 if so, or --beat-bytes 2"):
        decode(content)
    assert decode(content, beat_bytes=4)[0] == FRAMES.tolist()
    assert len(decode(content, beat_bytes=2)[0]) == 2 * len(FRAMES)
    with pytest.raises(InputError, match="hold more than"):
        decode(FRAMES.astype("<i2").tobytes(), beat_bytes=4)


@pytest.mark.parametrize(
    ("name", "content", "keys", "cause"),
    [
        ("a.bin", np.tile(FRAMES, 4).astype("<f4").tobytes(), {}, "float32 values"),
        ("a.bin", np.tile(FRAMES, 4).astype("<f8").tobytes(), {}, "float64 values"),
        ("a.bin", b"\x93NUMPY" + bytes(90), {}, "NumPy array"),
        ("a.hex", "0a01 0002 0003 0004\n" * 4, {}, "a beat on each line"),
        ("a.hex", "0a01 0002\n" * 4, {}, "must be 0 or 1"),
        ("a.hex", "0a01\n" * 8, {"channels": 2}, "has 16 bits, but this design sends 32"),
        ("a.csv", "tdata[1],tdata[2]\n" + "0,1\n" * 4, {}, "lacks bit 0"),
        ("a.csv", "tdata\nRadix - ASCII\n" + "ab\n" * 4, {}, "radix ascii"),
    ],
    ids=range(8),
)
def test_what_is_not_this_designs_stream_is_refused(name, content, keys, cause, decode):
    with pytest.raises(InputError, match=cause):
        decode(content, name, **keys)


def test_any_dump_gives_its_beats_without_frames(tmp_path):
    (tmp_path / "a.csv").write_text("tvalid,tdata,tlast\n1,0a,0\n0,ff,0\n1,1b,1\n1,2c,1\n")
    (tmp_path / "a.bin").write_bytes(b"\x0a\x1b\x2c")
    listed, raw = read_beats(tmp_path / "a.csv", 1), read_beats(tmp_path / "a.bin", 2)
    assert (listed.data.tobytes(), listed.last.tolist()) == (b"\x0a\x1b\x2c", [False, True, True])
    assert (raw.data.tolist(), raw.last, raw.user, raw.spare) == ([[10, 27]], None, None, 1)
