import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sparserx import InputError, Status
from sparserx.flow.io.dump import open_dump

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
    assert (words, status) == ([frames[0], frames[2]], [Status.NOT_CONVERGED, Status.DROPPED])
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


def test_sparse_output_that_lost_a_frames_end_is_refused(tmp_path):
    path = tmp_path / "dump.bin"
    path.write_bytes(sparse_beats((2, 1), (1, 1), (3, 0)))
    with pytest.raises(InputError, match=r"beat 1 .* has position 1"):
        open_dump(path, words=4, word_bits=12, parts=1, indexed=True)
