"""A design from the first release. Every later one must open it and give the same bits."""

import json
from pathlib import Path

import numpy as np

import sparserx

HERE = Path(__file__).parent


def test_it_gives_the_bits_that_it_gave():
    design = sparserx.Design.load(HERE / "format-1.json")
    frames = json.loads((HERE / "format-1-bits.json").read_text())
    codes, words, echoes, flags = (
        np.array([frame[key] for frame in frames]) for key in ["codes", "words", "echoes", "flags"]
    )
    assert np.array_equal(sparserx.compress(design, codes), words)
    recovered = sparserx.recover(design, words, "core")
    assert np.array_equal(np.rint(recovered.echoes / design.core.scale), echoes)
    assert np.array_equal(recovered.flags, flags)


def test_its_provenance_still_gives_a_spec_and_test_frames():
    design = sparserx.Design.load(HERE / "format-1.json")
    assert sparserx.Spec.model_validate(design.provenance["spec"]).compression.outputs == 14
    assert sparserx.compare(design, frames=50)["host"].pooled_db < -50
