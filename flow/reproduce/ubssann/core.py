"""Our bit-true core and host decoder on the UBSSANN paper's scenes, each trained for its matrix."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sparserx.flow.reproduce.results import Row
from sparserx.flow.reproduce.ubssann.experiments import SIZES, Trials, estimates, label, scored
from sparserx.flow.spec import Spec
from sparserx.flow.steps.compress import compress
from sparserx.flow.steps.design import design
from sparserx.flow.steps.recover import recover
from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.textbook import textbook_sl0
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation

__all__ = ["core_accuracy"]

SPARSITY = 0.8
POINTS = list(product(SIZES, (10, 20, 30)))


def core_accuracy(trials: Trials) -> list[Row]:
    """Every method's scores at 10, 20 and 30 dB."""
    rows = []
    for size, snr_db in trials.each("Training cores", POINTS):
        scenes = trials.scenes(size, SPARSITY, snr_db)
        point = {"size": label(size), "sparsity": SPARSITY, "snr_db": snr_db}
        rows += scored(scenes, (_with_core(scene, snr_db) for scene in scenes), point)
    return rows


def _with_core(scene: Scene, snr_db: float) -> dict[str, FloatArray]:
    """The usual estimates, the core's, and textbook SL0's at the best of its usual stops."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "mixing.npy")
        np.save(path, scene.matrix)
        section = {"path": path, "sparsity": SPARSITY, "snr_db": snr_db}
        built = design(Spec.model_validate({"matrix": section}))
    core = recover(built, compress(built, scene.mixtures), "core").echoes
    inverse = np.linalg.pinv(scene.matrix)
    noise = scene.noise_rms * np.linalg.norm(inverse) / np.sqrt(len(inverse))
    stopped = (textbook_sl0(scene.matrix, scene.mixtures, k * noise) for k in (0.01, 2, 3, 4))
    best = max(stopped, key=lambda found: correlation(scene.sources, found))
    return estimates(scene, SPARSITY) | {"sl0-tuned": best, "core": core}
