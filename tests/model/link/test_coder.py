"""The entropy coder and the filter bank before it, on random designs."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparserx.model import link
from sparserx.model.design import Design
from sparserx.model.design.arithmetic import limits, overflows
from sparserx.model.design.storage import record_text
from sparserx.model.link.coder import frame_costs, read_frames
from sparserx.model.status import Status
from tests.coded import random_coded

MANUAL = {}
PAGE = (Path(__file__).parents[3] / "docs" / "code.md").read_text(encoding="utf-8")
exec(re.search(r"(?s)```python\n(.*?)```", PAGE)[1], MANUAL)


@st.composite
def designs(draw, budgets=(None, 14, 30)):
    bits = draw(st.sampled_from([4, 8, 12, 16]))
    return random_coded(
        draw(st.integers(0, 999)),
        samples=draw(st.integers(20, 40)),
        stride=draw(st.integers(1, 4)),
        span=draw(st.sampled_from([1, 3, 5])),
        parts=draw(st.integers(1, 2)),
        input_bits=bits,
        tap_bits=draw(st.integers(2, 12)),
        step=draw(st.sampled_from([0.3, 4, 40])),
        lags=draw(st.integers(1, 12)),
        history_bits=draw(st.integers(2, 16)),
        offset=draw(st.integers(*limits(bits))),
        padding=draw(st.sampled_from([0, 3])),
        baseline=draw(st.sampled_from([None, (8, -3, 6), (4, 1, 4), (16, 0, 3)])),
        most_bytes=(most := draw(st.sampled_from(budgets))) and most + bits // 2,
    )


def frames_for(design, seed=0):
    """Silence, noise of every size, lone echoes, and full scale matched to a filter's signs."""
    rng, bank = np.random.default_rng(seed), design.codec.bank
    (low, high), shape = limits(design.adc.bits), (bank.samples, bank.parts)
    noise = [rng.integers(low, high + 1, shape) >> n for n in range(0, design.adc.bits, 2)]
    echoes = [frame * (rng.random(shape) < 0.1) + bank.offset for frame in noise]
    signs = np.resize(bank.taps[abs(bank.taps).sum(axis=1).argmax()], shape) >= 0
    extremes = [np.where(signs, high, low), np.where(signs, low, high), np.full(shape, low)]
    return np.clip([np.zeros(shape, int) + bank.offset, *noise, *echoes, *extremes], low, high)


def sent(design, codes):
    """The rows and the codes of frames that enter with every kind of flag."""
    bank, coder = link.stages(design)
    rows = bank.encode(link.Stream(codes, np.arange(len(codes)) * 7 % 16))
    return rows, coder.encode(rows).values


@given(designs())
def test_decoding_inverts_coding(design):
    rows, codes = sent(design, frames_for(design))
    assert not overflows(rows.values, design.output_bits).any()
    back = link.receive(design, link.Stream(codes, np.zeros(len(codes), int)))
    assert np.array_equal(back.values, rows.values)
    assert np.array_equal(back.status, rows.status)


@given(designs())
def test_codes_delimit_themselves(design):
    rows, codes = sent(design, frames_for(design))
    octets = np.frombuffer(b"".join(codes), np.uint8)
    read = read_frames(design.codec, octets, np.full(len(codes), -1))
    assert read.whole.all()
    assert np.array_equal(read.rows, rows.values)
    assert read.ends.tolist() == np.cumsum([len(code) for code in codes]).tolist()


@given(designs(budgets=[14, 18, 30]))
def test_no_frame_passes_its_budget(design):
    _, codes = sent(design, frames_for(design))
    assert max(map(len, codes)) <= design.codec.coder.most_bytes


@given(designs())
def test_costs_bound_the_length_closely(design):
    rows, codes = sent(design, frames_for(design))
    lengths = np.array([len(code) for code in codes])
    bound = (frame_costs(design.codec, *rows) // 256 + 9) // 8
    assert (lengths <= bound).all()
    assert (lengths >= 0.85 * bound - 1).all()
    assert lengths.max() <= design.codec.longest_code


@given(designs())
def test_the_manuals_decoder_reads_the_code(design):
    rows, codes = sent(design, frames_for(design)[::2])
    codec, stream = json.loads(record_text(design))["codec"], b"".join(codes)
    for row, status, code in zip(*rows, codes, strict=True):
        wanted = status, row[0, 0], row[1].tolist(), row[2:].ravel().tolist(), len(code)
        assert MANUAL["decode"](codec, stream) == wanted
        stream = stream[len(code) :]


@given(designs(), st.binary(max_size=60))
def test_bytes_that_pass_are_exactly_a_code(design, junk):
    back = link.receive(design, link.Stream([junk], np.zeros(1, int)))
    if back.status[0] == Status.LOST:
        assert not back.values.any()
    else:
        assert link.stages(design, "bytes")[0].encode(back).values == [junk]


def test_a_frame_gives_up_precision_only_when_it_must():
    design = random_coded(most_bytes=20)
    levels = link.send(design, frames_for(design)).values[:, 0, 0]
    assert levels[0] == 0
    assert 0 < levels[1] < 7


def test_the_baseline_is_the_flattest_windows_mean():
    design = random_coded(samples=24, baseline=(8, -2, 8), offset=3)
    codes = np.array([90, 0] * 4 + [10, 11, 10, 10] * 2 + [-50, 9] * 4).reshape(1, 24, 1)
    assert link.send(design, codes).values[0, 1, 0] == 4 * (10.25 - 3)


def test_a_coded_design_is_format_2(tmp_path):
    design = random_coded(parts=2, most_bytes=30, baseline=(8, -3, 6))
    design.save(tmp_path / "design.json")
    assert json.loads((tmp_path / "design.json").read_text())["format"] == 2
    assert Design.load(tmp_path / "design.json") == design


def test_a_budget_that_silence_could_miss_is_refused():
    with pytest.raises(ValueError, match="even a silent frame"):
        random_coded(most_bytes=1)
