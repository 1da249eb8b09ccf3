"""The measurements behind each of the UBSSANN paper's figures, as rows."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from sparserx.flow.reproduce.results import Row
from sparserx.flow.spec import Spec
from sparserx.flow.steps.compress import compress
from sparserx.flow.steps.design import design
from sparserx.flow.steps.recover import recover
from sparserx.model.arrays import FloatArray
from sparserx.model.atomic import scratch_folder
from sparserx.model.decoders.posterior import Statistics, mmse
from sparserx.model.decoders.textbook import bell, textbook_sl0
from sparserx.model.design import Prior
from sparserx.model.progress import Progress, silent, tracked
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation, sir_db
from sparserx.model.separation.solvers import PAPER_METHODS, make_solver
from sparserx.model.separation.ubssann import BETA, READINGS, SIGMA_MIN, ubssann

__all__ = ["Trials", "core_accuracy", "estimates", "measure"]

Size = tuple[int, int]

SIZES = ((3, 5), (6, 10))
SNRS_DB = (10, 15, 20, 25, 30)
SPARSITIES = (0.5, 0.6, 0.7, 0.8, 0.9)
CORE_POINTS = list(product(SIZES, (10, 20, 30)))
_CORE_SPARSITY = 0.8
_UBSSANN = {
    "ubssann" if reading == "component" else f"ubssann-{reading}": partial(ubssann, reading=reading)
    for reading in READINGS
}
_METHODS: dict[str, Callable[..., tuple[FloatArray, FloatArray]]] = {**PAPER_METHODS, **_UBSSANN}
"""The paper's methods, and the other readings of its update."""


@dataclass(frozen=True)
class Trials:
    """How many scenes stand behind each point. Every method sees the same ones."""

    matrices: int
    samples: int
    seed: int = 0
    progress: Progress = silent

    @property
    def seeds(self) -> range:
        return range(self.seed * self.matrices, (self.seed + 1) * self.matrices)

    def scenes(self, size: Size, sparsity: float, snr_db: float) -> list[Scene]:
        return [
            Scene.random(size, sparsity, snr_db, samples=self.samples, seed=seed)
            for seed in self.seeds
        ]


def measure(trials: Trials, core_trials: Trials) -> dict[str, list[Row]]:
    """Every table. A core is trained for each matrix and SNR, so it has trials of its own."""
    return {
        "results": accuracy(trials),
        "parameters": parameters(trials),
        "convergence": convergence(trials),
        "cost": cost(trials),
        "radar": radar(trials),
        "penalties": penalties(trials),
        "core": core_accuracy(core_trials),
    }


def label(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def estimates(scene: Scene, sparsity: float | None = None) -> dict[str, FloatArray]:
    """Each method's sources. Given the true `sparsity`, the MMSE ceiling is among them."""
    matrix, mixtures = scene.matrix, scene.mixtures
    found = {name: method(matrix, mixtures)[0] for name, method in _METHODS.items()}
    found["host"] = make_solver("mmse", matrix, mixtures)(mixtures)
    if sparsity is not None:
        truth = Statistics.shared(matrix.shape[1], sparsity, 1, scene.noise_rms)
        found["mmse"] = mmse(matrix, mixtures, truth)
    return found


def scored(scenes: list[Scene], answers: Iterable[dict[str, FloatArray]], point: Row) -> list[Row]:
    """A row for each method, with its mean scores over the scenes."""
    scores: dict[str, list[list[float]]] = {}
    for scene, answer in zip(scenes, answers, strict=True):
        for name, found in answer.items():
            pair = scene.sources, found
            row = [correlation(*pair), correlation(*pair, pooled=True), sir_db(*pair)]
            scores.setdefault(name, []).append(row)
    names = "correlation", "pooled_correlation", "sir_db"
    means = {name: np.mean(rows, axis=0).round(4).tolist() for name, rows in scores.items()}
    return [
        {"method": name, **point, **dict(zip(names, means[name], strict=True))} for name in scores
    ]


def _mean_correlation(scenes: list[Scene], found: list[FloatArray]) -> float:
    pairs = zip(scenes, found, strict=True)
    return round(float(np.mean([correlation(scene.sources, each) for scene, each in pairs])), 4)


def accuracy(trials: Trials) -> list[Row]:
    """Correlation against SNR, and against sparsity.

    The paper's text puts the sparsity sweep at 30 dB and its caption at 10 dB, so both are run.
    """
    settings = sorted({*product([0.8], SNRS_DB), *product(SPARSITIES, (10, 30))})
    rows = []
    for size, (sparsity, snr_db) in tracked(
        trials.progress, "Correlation", list(product(SIZES, settings))
    ):
        point = {"size": label(size), "sparsity": sparsity, "snr_db": snr_db}
        scenes = trials.scenes(size, sparsity, snr_db)
        rows += scored(scenes, (estimates(scene, sparsity) for scene in scenes), point)
    return rows


def radar(trials: Trials) -> list[Row]:
    """Correlation and SIR of the five radar signals on three antennas, against SNR."""
    rows = []
    for snr_db in tracked(trials.progress, "Radar signals", SNRS_DB):
        scenes = [Scene.radar(snr_db, seed=seed) for seed in trials.seeds]
        rows += scored(scenes, map(estimates, scenes), {"size": "3x5", "snr_db": snr_db})
    return rows


def parameters(trials: Trials) -> list[Row]:
    """UBSSANN at 8 x 15, against the factor by which sigma falls and against the last sigma."""
    factors = [(tenths / 10, SIGMA_MIN) for tenths in range(1, 10)]
    settings = sorted({*factors, *product([0.6], (1.0, 0.3, 0.1, 1e-2, 1e-4, 1e-5))})
    rows = []
    for sparsity, snr_db in tracked(
        trials.progress, "Parameters", [(0.8, 10), (0.8, 20), (0.8, 30), (0.6, 20)]
    ):
        scenes = trials.scenes((8, 15), sparsity, snr_db)
        for factor, sigma_min in settings:
            runs = [
                ubssann(s.matrix, s.mixtures, factor=factor, sigma_min=sigma_min) for s in scenes
            ]
            rows.append(
                {
                    "size": "8x15",
                    "sparsity": sparsity,
                    "snr_db": snr_db,
                    "factor": factor,
                    "sigma_min": sigma_min,
                    "correlation": _mean_correlation(scenes, [run[0] for run in runs]),
                    "iterations": round(float(np.mean([run[1] for run in runs])), 1),
                }
            )
    return rows


def convergence(trials: Trials) -> list[Row]:
    """Correlation after each number of sigmas, at 3 x 5, p = 0.9 and 20 dB."""
    scenes = trials.scenes((3, 5), 0.9, 20)
    rows = []
    for most in tracked(trials.progress, "Convergence", range(21)):
        for name in "rasr", *_UBSSANN:
            found = [_METHODS[name](s.matrix, s.mixtures, most=most)[0] for s in scenes]
            score = _mean_correlation(scenes, found)
            rows.append({"method": name, "iterations": most, "correlation": score})
    return rows


_PRODUCTS: dict[str, Callable[[int, int], int]] = {
    "sl0": lambda m, n: 2 * m * n + 4 * n,
    "csann": lambda m, n: 2 * m * n + 4 * n,
    "rasr": lambda m, n: 2 * m * n + 3 * n,
    "ubssann": lambda m, n: 3 * m * n + 5 * n,
    "ubssann-vector": lambda m, n: 3 * m * n + 8 * n + m,
    "ubssann-row": lambda m, n: m * (11 * n + 1),
    "ubssann-repeated": lambda m, n: n * (3 * m * n + 8 * n + m),
}
"""Multiplications and divisions in one iteration at M x N, with the constants folded."""


def cost(trials: Trials) -> list[Row]:
    """Processor time, iterations and multiplications for a sample, against sparsity at 20 dB."""
    rows = []
    for size, sparsity in tracked(trials.progress, "Run time", list(product(SIZES, SPARSITIES))):
        scenes = trials.scenes(size, sparsity, 20)
        for name, method in _METHODS.items():
            began = time.thread_time()
            iterations = float(np.mean([method(s.matrix, s.mixtures)[1] for s in scenes]))
            seconds = time.thread_time() - began
            # Every method starts from the least-norm solution.
            products = size[0] * size[1] + iterations * _PRODUCTS[name](*size)
            rows.append(
                {
                    "method": name,
                    "size": label(size),
                    "sparsity": sparsity,
                    "microseconds": round(1e6 * seconds / (len(scenes) * trials.samples), 3),
                    "iterations": round(iterations, 1),
                    "multiplications": round(products),
                }
            )
    return rows


def penalties(trials: Trials) -> list[Row]:
    """How far each penalty is from the true count of active sources, of 12 at p = 0.75.

    The paper does not give its sigma here, so this uses the largest last sigma that it allows.
    """
    prior = Prior(amplitudes="signed", echoes=1, sparsity=0.75, rms=1)
    s = prior.draw(trials.samples, 12, np.random.default_rng(trials.seed))
    silence = {"gaussian": bell(s, np.sqrt(2) * 0.01), "exponential": np.exp(-BETA * abs(s))}
    return [
        {"penalty": name, "mean_error": round(float((each - (s == 0)).sum(axis=1).mean()), 4)}
        for name, each in silence.items()
    ]


def core_accuracy(trials: Trials) -> list[Row]:
    """Every method beside our bit-true core, which is trained for each matrix and SNR."""
    rows = []
    for size, snr_db in tracked(trials.progress, "Training cores", CORE_POINTS):
        scenes = trials.scenes(size, _CORE_SPARSITY, snr_db)
        point = {"size": label(size), "sparsity": _CORE_SPARSITY, "snr_db": snr_db}
        rows += scored(scenes, (_with_core(scene, snr_db) for scene in scenes), point)
    return rows


def _with_core(scene: Scene, snr_db: float) -> dict[str, FloatArray]:
    """The usual estimates, the core's, and textbook SL0's at the best of its usual stops."""
    with scratch_folder() as folder:
        path = Path(folder, "mixing.npy")
        np.save(path, scene.matrix)
        section = {"path": path, "sparsity": _CORE_SPARSITY, "snr_db": snr_db}
        built = design(Spec.model_validate({"matrix": section}))
    core = recover(built, compress(built, scene.mixtures), "core").echoes
    inverse = np.linalg.pinv(scene.matrix)
    noise = scene.noise_rms * np.linalg.norm(inverse) / np.sqrt(len(inverse))
    stopped = (textbook_sl0(scene.matrix, scene.mixtures, k * noise) for k in (0.01, 2, 3, 4))
    best = max(stopped, key=lambda found: correlation(scene.sources, found))
    return estimates(scene, _CORE_SPARSITY) | {"sl0-tuned": best, "core": core}
