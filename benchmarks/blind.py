"""Blind designs of the standard cases, and unseen frames for them."""

from sparserx.flow.frames import output_words, unseen_frames
from sparserx.flow.spec import load_spec
from sparserx.flow.steps.design import compression_of, gather, train
from sparserx.model.arrays import FloatArray, join_parts
from sparserx.model.design import Design
from sparserx.model.learning.designer import build_design
from sparserx.model.scores import Score, aligned

TEST_SEED = 41
"""Nothing was tuned on these frames."""


def blind_design(case: str, *overrides: str, core: bool = True) -> Design:
    """What `sparserx design` gives, or with `core=False`, its first filter without the core."""
    spec = load_spec(case, overrides)
    material = gather(spec)
    if core:
        return train(spec, material)
    return build_design(
        case,
        material.learned.signal,
        material.adc,
        offset=material.offset,
        frames=material.frames,
        compression=compression_of(spec),
        core=None,
        seed=spec.seed,
    ).replace(provenance={"truth": material.truth.model_dump()})


def unseen_words(design: Design, frames: int) -> tuple[FloatArray, FloatArray]:
    """The front end's words for new frames, and their true echoes."""
    unseen = unseen_frames(design, frames, TEST_SEED)
    return join_parts(output_words(design, unseen.codes)[0]), unseen.echoes


def score(truth: FloatArray, found: FloatArray) -> Score:
    return Score.of(*aligned(truth, found))
