"""The measurements behind each of the UBSSANN paper's figures, as rows."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TypeVar

import numpy as np

from sparserx.flow.reproduce.results import Row
from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.textbook import bell
from sparserx.model.design import Prior
from sparserx.model.progress import Progress, silent
from sparserx.model.separation.baselines import BETA, rasr
from sparserx.model.separation.mmse import Statistics, mmse
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation, sir_db
from sparserx.model.separation.solvers import PAPER_METHODS, make_solver
from sparserx.model.separation.ubssann import READINGS, SIGMA_MIN, Reading, ubssann

__all__ = [
    "SIZES",
    "Trials",
    "accuracy",
    "convergence",
    "cost",
    "estimates",
    "label",
    "parameters",
    "penalties",
    "radar",
    "scored",
]

Size = tuple[int, int]
T = TypeVar("T")

SIZES = ((3, 5), (6, 10))
SNRS_DB = (10, 15, 20, 25, 30)
SPARSITIES = (0.5, 0.6, 0.7, 0.8, 0.9)
_READING_NAMES: dict[str, Reading] = {
    "ubssann" if reading == "component" else f"ubssann-{reading}": reading for reading in READINGS
}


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

    def each(self, task: str, points: Sequence[T]) -> Iterator[T]:
        for done, point in enumerate(points):
            self.progress(task, done, len(points))
            yield point
        self.progress(task, len(points), len(points))


def label(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def estimates(scene: Scene, sparsity: float | None = None) -> dict[str, FloatArray]:
    """Each method's sources. Given the true `sparsity`, the MMSE ceiling is among them."""
    matrix, mixtures = scene.matrix, scene.mixtures
    found = {name: method(matrix, mixtures)[0] for name, method in PAPER_METHODS.items()}
    for name, reading in _READING_NAMES.items():
        if name not in found:
            found[name] = ubssann(matrix, mixtures, reading=reading)[0]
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
    return [
        {"method": name, **point, **dict(zip(names, _rounded(np.mean(rows, axis=0)), strict=True))}
        for name, rows in scores.items()
    ]


def _rounded(values: FloatArray) -> list[float]:
    return np.round(values, 4).tolist()


def _mean_correlation(scenes: list[Scene], found: list[FloatArray]) -> float:
    pairs = zip(scenes, found, strict=True)
    return round(float(np.mean([correlation(scene.sources, each) for scene, each in pairs])), 4)


def accuracy(trials: Trials) -> list[Row]:
    """Correlation against SNR, and against sparsity.

    The paper's text puts the sparsity sweep at 30 dB and its caption at 10 dB, so both are run.
    """
    settings = sorted({*product([0.8], SNRS_DB), *product(SPARSITIES, (10, 30))})
    rows = []
    for size, (sparsity, snr_db) in trials.each("Correlation", list(product(SIZES, settings))):
        point = {"size": label(size), "sparsity": sparsity, "snr_db": snr_db}
        scenes = trials.scenes(size, sparsity, snr_db)
        rows += scored(scenes, (estimates(scene, sparsity) for scene in scenes), point)
    return rows


def radar(trials: Trials) -> list[Row]:
    """Correlation and SIR of the five radar signals on three antennas, against SNR."""
    rows = []
    for snr_db in trials.each("Radar signals", SNRS_DB):
        scenes = [Scene.radar(snr_db, seed=seed) for seed in trials.seeds]
        rows += scored(scenes, map(estimates, scenes), {"size": "3x5", "snr_db": snr_db})
    return rows


def parameters(trials: Trials) -> list[Row]:
    """UBSSANN at 8 x 15, against the factor by which sigma falls and against the last sigma."""
    factors = [(tenths / 10, SIGMA_MIN) for tenths in range(1, 10)]
    settings = sorted({*factors, *product([0.6], (1.0, 0.3, 0.1, 1e-2, 1e-4, 1e-5))})
    rows = []
    for sparsity, snr_db in trials.each("Parameters", [(0.8, 10), (0.8, 20), (0.8, 30), (0.6, 20)]):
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
    for most in trials.each("Convergence", range(21)):
        found = {"rasr": [rasr(s.matrix, s.mixtures, most=most)[0] for s in scenes]}
        for name, reading in _READING_NAMES.items():
            found[name] = [
                ubssann(s.matrix, s.mixtures, reading=reading, most=most)[0] for s in scenes
            ]
        rows += [
            {"method": name, "iterations": most, "correlation": _mean_correlation(scenes, each)}
            for name, each in found.items()
        ]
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
    methods = dict(PAPER_METHODS)
    for name, reading in _READING_NAMES.items():
        methods[name] = partial(ubssann, reading=reading)
    rows = []
    for size, sparsity in trials.each("Run time", list(product(SIZES, SPARSITIES))):
        scenes = trials.scenes(size, sparsity, 20)
        for name, method in methods.items():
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
