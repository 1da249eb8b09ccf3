"""Designs that release 0.1.0 wrote. Every later release must open them and give the same bits.

`<name>.toml` made `<name>.json`, from made-up captures. `<name>.bits.json` holds what that release
gave for five typical frames and then some hard ones. None of these files may change.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import sparserx

FOLDER = Path(__file__).parent / "designs"
NAMES = ["real-g", "real-q", "iq-g", "iq-q", "one-bit", "measured", "decimation", "matrix"]


def numbers(words):
    return words[..., 0] + 1j * words[..., 1] if words.shape[-1] == 2 else words[..., 0]


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def design(name):
    return sparserx.Design.load(FOLDER / f"{name}.json")


@pytest.fixture
def bits(name):
    rows = json.loads((FOLDER / f"{name}.bits.json").read_text())
    return {key: np.array(value) for key, value in rows.items()}


def test_it_is_saved_again_as_the_same_bytes(name, design, tmp_path):
    design.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (FOLDER / f"{name}.json").read_bytes()


def test_its_spec_still_loads(name, design):
    spec = sparserx.load_spec(FOLDER / f"{name}.toml")
    assert sparserx.Spec.model_validate(design.provenance["spec"]).compression == spec.compression


def test_the_front_end_gives_the_same_words(design, bits):
    values = design.adc.zero + design.adc.step * numbers(bits["codes"]).astype(complex)
    values = values if design.signal.parts == 2 else values.real
    assert np.array_equal(sparserx.compress(design, values), numbers(bits["words"]))


def test_the_host_gives_the_same_waveforms(design, bits):
    wanted = numbers(bits["waveform"])
    found = sparserx.recover(design, numbers(bits["words"][: len(wanted)])).waveform
    assert np.allclose(found, wanted, atol=1e-3 * abs(wanted).max())


@pytest.mark.parametrize("name", [name for name in NAMES if name != "decimation"])
def test_the_core_gives_the_same_echoes_and_flags(name, design, bits):
    recovered = sparserx.recover(design, numbers(bits["words"]), "core")
    unit = design.core.scale * (design.adc.step if name == "matrix" else 1)
    assert np.array_equal(np.round(recovered.echoes / unit), numbers(bits["echoes"]))
    assert np.array_equal(recovered.flags | bits["word_flags"], bits["flags"])
    assert np.array_equal(recovered.decoded.iterations, bits["iterations"])


def test_its_verilog_equals_the_model(design, bits, tmp_path):
    sparserx.verilog(design, tmp_path, multipliers=8)
    result = sparserx.cosim(tmp_path, codes=bits["codes"], simulator="icarus")
    assert (result.failure, result.frames) == (None, len(bits["codes"]))
