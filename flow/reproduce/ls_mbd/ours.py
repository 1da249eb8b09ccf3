"""Our usual design and host decoder, on a study's test frames."""

import numpy as np

from sparserx import __version__
from sparserx.flow.reproduce.ls_mbd.study import Study
from sparserx.flow.steps.design import design
from sparserx.model.arrays import FloatArray, join_parts, split_parts
from sparserx.model.design import Design
from sparserx.model.design.arithmetic import saturate
from sparserx.model.link.front_end import run_front_end
from sparserx.model.lsmbd.fista import peak_amplitude

__all__ = ["our_design", "our_words"]


def our_design(study: Study, outputs: int) -> Design:
    """What `sparserx design` gives for the case. It is kept with the study's checkpoints."""
    path = study.folder / f"sparserx-{__version__}-{outputs}.json"
    if not path.exists():
        overrides = {"seed": study.seed, "compression.outputs": outputs}
        design(study.name, overrides, progress=study.progress).save(path)
    return Design.load(path)


def our_words(study: Study, ours: Design) -> FloatArray:
    """The test frames after the ADC and the integer front end, which the paper's never pass."""
    assert ours.front_end is not None
    analogue = split_parts(study.test[0] * peak_amplitude(study.truth.prior))
    codes = saturate(np.rint(analogue).astype(np.int64), ours.adc.bits)
    return join_parts(run_front_end(ours.front_end, codes)[0])
