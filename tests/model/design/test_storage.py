import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparserx import Design, InputError, compress, recover
from sparserx.model.design.storage import FORMAT
from tests.coded import random_coded

RELEASED = Path(__file__).parents[2] / "released" / "designs"


@pytest.mark.parametrize("case", ["sharp", "radar"])
def test_a_design_saves_again_as_the_same_bytes(design_file, tmp_path, case):
    Design.load(design_file(case)).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == design_file(case).read_bytes()


def test_an_editors_line_ends_and_byte_order_mark_change_nothing(design_file, tmp_path):
    path = tmp_path / "edited.json"
    path.write_text(design_file("sharp").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Design.load(path) == Design.load(design_file("sharp"))


def changed(source, path, keys, change):
    fields = inner = json.loads(source.read_text())
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = change(inner[keys[-1]])
    path.write_text(json.dumps(fields))
    return path


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("format", lambda _: FORMAT + 1, f"format {FORMAT + 1}.*upgrade sparserx"),
        ("format", lambda _: None, "not a design file"),
        ("adc.bits", lambda _: 12, "front_end.input_bits"),
        ("front_end", lambda _: None, "one of a front end, a codec and a matrix"),
        ("front_end.taps", lambda taps: taps[1:], "do not match the filter"),
        ("front_end.taps", lambda taps: [[2**20], *taps[1:]], "does not fit"),
        ("front_end.taps", lambda taps: [[0.5], *taps[1:]], "front_end.taps"),
        ("front_end.filter.outputs", lambda _: 46, "core.inputs"),
        ("signal.pulse", lambda pulse: pulse[1:], "core.positions"),
        ("signal.pulse", lambda pulse: [None, *pulse[1:]], "signal.pulse"),
        ("signal.samples", lambda _: 10**9, "samples"),
        ("core.model.values.flat", lambda words: words[1:], "array is malformed"),
        ("core.model.values.shape", lambda _: [50, 200, 1], "shapes do not agree"),
    ],
)
def test_a_damaged_design_is_refused_by_name(design_file, tmp_path, key, change, message):
    path = changed(design_file("sharp"), tmp_path / "bad.json", key.split("."), change)
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        Design.load(path)


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "na', b"[1]", b"\x93NUMPY\xff"])
def test_another_kind_of_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.json"):
        Design.load(tmp_path / "bad.json")


def paths_of(fields):
    for key, value in fields.items():
        yield (key,)
        if isinstance(value, dict) and key != "provenance":
            yield from ((key, *rest) for rest in paths_of(value))


@given(st.data(), st.sampled_from([None, -1, 1e300, "x", [], [[]], [[1], [1, 2]], {}, [[[1]]]]))
def test_no_wrong_field_raises_anything_else(design_file, tmp_path_factory, data, value):
    source = design_file("sharp")
    keys = data.draw(st.sampled_from(list(paths_of(json.loads(source.read_text())))))
    path = changed(source, tmp_path_factory.mktemp("wrong") / "bad.json", keys, lambda _: value)
    try:
        outcome = Design.load(path).name
    except InputError as error:
        outcome = str(error)
    assert outcome in ("sharp", "x") or "bad.json" in outcome


def numbers_of(value, keys=()):
    """Where each number lies, taking the first of each array."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            yield from numbers_of(value[key], (*keys, key))
    elif type(value) in (int, float):
        yield keys


@pytest.mark.parametrize("value", [0, 1e-300, 10**9, -(2**63), 10**30, 1e308])
@pytest.mark.parametrize("kind", ["coded", "decimation"])
def test_an_absurd_number_is_refused_or_harmless(tmp_path, kind, value):
    source = RELEASED / "decimation.json"
    if kind == "coded":
        random_coded(baseline=(4, 0, 6), most_bytes=40).save(source := tmp_path / "coded.json")
    original, refusals = Design.load(source), []
    words = compress(original, np.full((1, original.signal.samples), original.adc.zero))
    for keys in numbers_of(json.loads(source.read_text())):
        try:
            design = Design.load(changed(source, tmp_path / "bad.json", keys, lambda _: value))
            assert np.isfinite(recover(design, words).waveform).all(), keys
        except InputError as error:
            refusals.append(str(error))
    assert any("bad.json is damaged" in refusal for refusal in refusals)
