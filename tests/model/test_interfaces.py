"""Kinds, stages and decoders. A new stage or decoder is one class and one registering line."""

import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from amaranth.lib import wiring

import sparserx
from sparserx.model import link
from sparserx.model.arrays import join_parts
from sparserx.model.decoders import DECODERS, Decoded, make_decoder
from tests.untrained import random_design

RELEASED = Path(__file__).parents[1] / "released" / "designs"

NEW_DECODER = """
import numpy as np
from sparserx.model.decoders import Decoded, Decoder

class LeastNorm(Decoder):
    def solve(self, z):
        return Decoded.of(z @ np.linalg.pinv(self.problem.matrix).T)
"""
NEW_STAGES = """
import numpy as np
from sparserx.model.link import Stage

class Differences(Stage):
    def encode(self, stream):
        return stream._replace(values=np.diff(stream.values, axis=1, prepend=0))

    def decode(self, stream):
        return stream._replace(values=stream.values.cumsum(axis=1))

class Text(Stage):
    gives = "bytes"

    def encode(self, stream):
        return stream._replace(values=[" ".join(map(str, f.flat)).encode() for f in stream.values])

    def decode(self, stream):
        return stream._replace(values=np.array([f.split() for f in stream.values], int)[..., None])
"""


@pytest.fixture
def new_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name, text: (tmp_path / f"{name}.py").write_text(text)


def codes_for(design, frames=20):
    return np.random.default_rng(0).integers(-40, 40, (frames, design.signal.samples, 1))


def test_a_new_decoder_is_one_file_and_one_line(new_file, monkeypatch):
    new_file("least_norm", NEW_DECODER)
    monkeypatch.setitem(DECODERS, "least-norm", "least_norm:LeastNorm")
    design = random_design()
    words = sparserx.compress(design, codes_for(design)[..., 0])
    echoes = sparserx.recover(design, words, "least-norm").echoes
    assert np.allclose(echoes @ design.problem.matrix.T, words, atol=1e-3)


def test_a_new_stage_is_one_file_and_one_line(new_file, monkeypatch):
    design = random_design(form="G")
    codes = codes_for(design)
    before = link.send(design, codes).values
    echoes = make_decoder(design, "core").decode(before).echoes

    new_file("more", NEW_STAGES)
    added = [link.STAGES["sparse"][0], "more:Differences", "more:Text"]
    monkeypatch.setitem(link.STAGES, "sparse", added)
    words, sent = sparserx.compress(design, codes[..., 0]), link.send(design, codes, to="bytes")
    assert np.array_equal(words.cumsum(axis=1), before[..., 0])
    assert np.array_equal(sparserx.recover(design, words, "core").echoes, np.float32(echoes))
    assert isinstance(sent.values[0], bytes)
    assert np.array_equal(link.receive(design, sent).values[..., 0], words)


def test_every_stage_names_its_block():
    for name in {name for names in link.STAGES.values() for name in names}:
        assert issubclass(resolve_name(resolve_name(name).block), wiring.Component)


@pytest.mark.parametrize("parts", [1, 2])
def test_the_filter_adds_the_noise_that_it_states(parts):
    design = random_design(parts=parts, offset=3)
    codes = np.random.default_rng(0).integers(-40, 40, (2000, 12, parts))
    exact = design.offset_free(codes) @ design.front_end.matrix.T
    (stage,) = link.stages(design, "words")
    error = join_parts(link.send(design, codes).values) - exact
    assert error.var() == pytest.approx(stage.noise, rel=0.05)
    assert design.problem.word_noise == stage.noise


def test_codes_beyond_the_adc_saturate_before_the_filter():
    design = random_design(input_bits=10, output_bits=20)
    codes = 100 * codes_for(design)
    assert np.array_equal(
        link.send(design, codes).values, link.send(design, codes.clip(-512, 511)).values
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [("iq-g", "sparse"), ("measured", "sparse"), ("decimation",) * 2, ("matrix",) * 2],
)
def test_a_design_has_a_kind_a_short_repr_and_one_type_of_result(name, kind):
    design = sparserx.Design.load(RELEASED / f"{name}.json")
    assert design.kind == kind
    assert design.signal.measured or name != "measured"
    assert kind in repr(design)
    assert len(repr(design)) < 200
    assert len(repr([design.signal, design.front_end, design.core, design.problem])) < 2500
    silence = np.zeros((2, design.outputs, design.signal.parts), int)
    for decoder in ["host", "core", "float"] if design.core else ["host"]:
        decoded = make_decoder(design, decoder).decode(silence)
        assert isinstance(decoded, Decoded)
        assert np.array_equal(
            decoded.waveforms(design.signal), np.zeros((2, design.signal.samples))
        )


def test_an_unknown_decoder_or_a_missing_core_is_refused():
    with pytest.raises(sparserx.InputError, match="use host, core, float, fista"):
        make_decoder(random_design(), "best")
    with pytest.raises(sparserx.InputError, match="no core"):
        make_decoder(random_design(), "core")


def test_the_registry_loads_no_heavy_library():
    script = (
        "import sys, sparserx.model.decoders;"
        "sys.exit(bool({'torch', 'numba', 'scipy', 'amaranth'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
