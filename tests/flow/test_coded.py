"""Coded designs through `compress`, `recover` and `compare`, with damaged streams too."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparserx
from sparserx.model import link
from sparserx.model.arrays import join_parts
from sparserx.model.status import Status
from tests.coded import random_coded
from tests.untrained import random_design

FRAMES = 60


def traces_for(design, frames=FRAMES):
    codes = design.signal.draw(frames, np.random.default_rng(4))[0]
    codes = np.clip(codes.real, -128, 127) + 1j * np.clip(codes.imag, -128, 127)
    return np.round(codes if design.signal.parts == 2 else codes.real)


def recovered(design, path, folder, **keys):
    waveform, flags = folder / "waveform.npy", folder / "flags.npy"
    result = sparserx.recover_file(design, path, waveform=waveform, flags=flags, **keys)
    return np.load(waveform), np.load(flags), result.notes


@pytest.fixture(scope="module")
def stream():
    """A design, each frame's code, and the waveforms that they give."""
    design = random_coded(samples=60, baseline=(8, -1, 6))
    traces = traces_for(design)
    codes = link.send(design, traces.astype(int)[..., None], "bytes").values
    return design, codes, sparserx.recover(design, sparserx.compress(design, traces)).waveform


@pytest.mark.parametrize(
    "make",
    [
        random_coded,
        lambda: random_coded(parts=2, stride=3, most_bytes=24, baseline=(8, 0, 6), padding=2),
        lambda: random_design(input_bits=8, output_bits=11, parts=2),
    ],
)
def test_bytes_and_words_give_the_same_waveforms(make, cli, tmp_path):
    design = make()
    design.save(tmp_path / "design.json")
    np.save(tmp_path / "traces.npy", traces_for(design))
    for name in "z.npy", "z.bin":
        paths = [tmp_path / "design.json", tmp_path / "traces.npy", "-o", tmp_path / name]
        result = cli("compress", *paths, "--json").json
    assert result["bits_per_frame"] == 8 * (tmp_path / "z.bin").stat().st_size / FRAMES
    from_words, flags, _ = recovered(design, tmp_path / "z.npy", tmp_path)
    from_bytes, _, notes = recovered(design, tmp_path / "z.bin", tmp_path)
    assert np.array_equal(from_words, from_bytes)
    assert (len(from_bytes), flags.any(), notes) == (FRAMES, False, [])


def test_the_host_sees_each_frames_step(cli, tmp_path):
    design = random_coded(most_bytes=12)
    noise = np.random.default_rng(0).integers(-128, 128, 26)
    words = sparserx.compress(design, np.array([0 * noise, noise // 8, noise]))
    steps = sparserx.recover(design, words).steps
    assert 0 == words[0, 0] < words[1, 0] < words[2, 0]
    assert np.allclose(steps / steps[0], design.codec.bank.steps[words[:, 0]])
    design.save(tmp_path / "design.json")
    np.save(tmp_path / "z.npy", words)
    cli("recover", tmp_path / "design.json", tmp_path / "z.npy", "--steps", tmp_path / "steps.npy")
    assert np.allclose(np.load(tmp_path / "steps.npy"), steps)


def test_a_frame_does_not_depend_on_its_company(stream):
    design, codes, waveforms = stream
    for frame in 0, 7, FRAMES - 1:
        rows = link.receive(design, link.Stream([codes[frame]], np.zeros(1, int))).values
        assert np.array_equal(
            sparserx.recover(design, join_parts(rows)).waveform[0], waveforms[frame]
        )


def test_a_cut_stream_keeps_its_whole_frames(stream, tmp_path):
    design, codes, waveforms = stream
    for left in range(1, len(codes[-1])):
        (tmp_path / "z.bin").write_bytes(b"".join(codes[:-1]) + codes[-1][:left])
        found, flags, notes = recovered(design, tmp_path / "z.bin", tmp_path)
        assert np.array_equal(found[: FRAMES - 1], waveforms[:-1])
        assert not flags[: FRAMES - 1].any()
        assert "cut short" in notes[0]


def test_damage_is_flagged_and_the_stream_is_found_again(stream, tmp_path):
    design, codes, waveforms = stream
    rng, noticed, trials = np.random.default_rng(1), 0, 60
    first, last = (len(b"".join(codes[:frame])) for frame in (20, 30))
    for trial in range(trials):
        octets, at = bytearray(b"".join(codes)), rng.integers(first, last)
        flipped, doubled = [octets[at] ^ 1 << trial % 8], [octets[at], trial]
        octets[at : at + 1] = [flipped, doubled, []][trial % 3]
        (tmp_path / "z.bin").write_bytes(octets)
        found, flags, notes = recovered(design, tmp_path / "z.bin", tmp_path)
        assert np.array_equal(found[:16], waveforms[:16])
        assert np.array_equal(found[-20:], waveforms[-20:])
        if notes:
            noticed += 1
            assert (flags & Status.LOST).any()
            assert all((row == waveforms).all(axis=1).any() for row in found[flags == 0])
    assert noticed >= 0.9 * trials


def test_with_tlast_a_damaged_frame_keeps_its_row(stream, tmp_path):
    design, codes, waveforms = stream
    codes = [code[1:] if frame == 9 else code for frame, code in enumerate(codes)]
    lines = [f"{byte:02x},{int(n == len(c) - 1)},0" for c in codes for n, byte in enumerate(c)]
    (tmp_path / "ila.csv").write_text("\n".join(["m_axis_tdata,m_axis_tlast,m_axis_tuser", *lines]))
    found, flags, _ = recovered(design, tmp_path / "ila.csv", tmp_path)
    assert flags.tolist() == [Status.LOST * (frame == 9) for frame in range(FRAMES)]
    assert np.array_equal(np.delete(found, 9, axis=0), np.delete(waveforms, 9, axis=0))


def test_another_designs_stream_is_refused(stream, tmp_path):
    (tmp_path / "z.bin").write_bytes(b"".join(stream[1]))
    with pytest.raises(sparserx.InputError, match="no codes of this design"):
        recovered(random_coded(1, samples=60), tmp_path / "z.bin", tmp_path)


@given(st.binary(max_size=300))
def test_any_bytes_give_a_result_or_a_message(stream, tmp_path_factory, junk):
    folder = tmp_path_factory.mktemp("junk")
    (folder / "z.bin").write_bytes(junk)
    try:
        found, flags, _ = recovered(stream[0], folder / "z.bin", folder)
    except sparserx.InputError:
        return
    assert np.isfinite(found).all()
    assert len(found) == len(flags) <= len(junk)


def test_a_level_out_of_range_is_refused():
    design = random_coded(most_bytes=12)
    words = sparserx.compress(design, traces_for(design, 2))
    words[1, 0] = 8
    with pytest.raises(sparserx.InputError, match="level, from 0 to 7"):
        sparserx.recover(design, words)


@pytest.mark.parametrize("decoder", ["core", "float", "fista"])
def test_only_the_host_decodes(decoder):
    design = random_coded()
    with pytest.raises(sparserx.InputError, match="host"):
        sparserx.recover(design, sparserx.compress(design, traces_for(design, 2)), decoder)
