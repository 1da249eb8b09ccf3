"""Blind designs of the standard cases, and unseen frames for them."""

from sparserx.flow.frames import unseen_frames
from sparserx.flow.spec import load_spec
from sparserx.flow.steps.design import compression_of, gather, train
from sparserx.model import link
from sparserx.model.arrays import FloatArray, join_parts
from sparserx.model.dataset import Provenance
from sparserx.model.design import Design
from sparserx.model.learning.designer import Request, design_sparse
from sparserx.model.scores import Score, aligned

TEST_SEED = 41
"""Nothing was tuned on these frames."""


def blind_design(case: str, *overrides: str, core: bool = True) -> Design:
    """What `sparserx design` gives, or with `core=False`, its first filter without the core."""
    spec = load_spec(case, overrides)
    data = gather(spec)
    if core:
        return train(spec, data)
    design = design_sparse(data, Request(case, compression_of(spec), seed=spec.seed))
    return Provenance(truth=data.truth).stamp(design)


def unseen_words(design: Design, frames: int) -> tuple[FloatArray, FloatArray]:
    """The front end's words for new frames, and their true echoes."""
    unseen = unseen_frames(design, frames, TEST_SEED)
    return join_parts(link.send(design, unseen.codes)[0]), unseen.echoes


def score(truth: FloatArray, found: FloatArray) -> Score:
    return Score.of(*aligned(truth, found))
