"""The experiments of the UBSSANN paper (Fu, Nong, Zhou, Liu, Li 2018)."""

from pathlib import Path

from sparserx.flow.reproduce.results import Reproduction
from sparserx.flow.reproduce.ubssann import experiments as experiments
from sparserx.flow.reproduce.ubssann.claims import judge
from sparserx.flow.reproduce.ubssann.core import core_accuracy
from sparserx.flow.reproduce.ubssann.figures import draw
from sparserx.model.progress import Progress, silent

__all__ = ["reproduce", "run"]


def run(
    folder: Path, *, quick: bool = False, seed: int = 0, progress: Progress = silent
) -> Reproduction:
    """Every experiment, and each of the paper's claims beside it. Nothing is kept in `folder`."""
    matrices, cores = (20, 3) if quick else (200, 16)
    return reproduce(
        experiments.Trials(matrices, 1000, seed, progress),
        experiments.Trials(cores, 5000, seed, progress),
    )


def reproduce(trials: experiments.Trials, core_trials: experiments.Trials) -> Reproduction:
    """A core is trained for each matrix and SNR, so it has fewer trials and its own table."""
    tables = {
        "results": experiments.accuracy(trials),
        "parameters": experiments.parameters(trials),
        "convergence": experiments.convergence(trials),
        "cost": experiments.cost(trials),
        "radar": experiments.radar(trials),
        "penalties": experiments.penalties(trials),
        "core": core_accuracy(core_trials),
    }
    tables["claims"] = judge(tables)
    budget = (
        f"Each point is the mean over {trials.matrices} Gaussian matrices with {trials.samples:,} "
        "samples each (the radar scene has 5,000), and in the core's table over "
        f"{core_trials.matrices} with {core_trials.samples:,}. Correlation is the mean over "
        "sources. The paper's equations are reconstructed from its prose. `ubssann` updates one "
        "source at a time, and `ubssann-*` are the other readings. `mmse` knows the noise and the "
        "sparsity, and `host` estimates them. Times are processor time."
    )
    return Reproduction(budget, tables, draw(tables, trials.seed))
