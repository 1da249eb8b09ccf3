"""The experiments of the UBSSANN paper (Fu, Nong, Zhou, Liu, Li 2018)."""

from sparserx.flow.reproduce.results import Reproduction
from sparserx.flow.reproduce.ubssann.experiments import Trials, measure
from sparserx.flow.reproduce.ubssann.report import draw, judge
from sparserx.model.progress import Progress, silent

__all__ = ["run", "run_trials"]


def run(*, quick: bool = False, seed: int = 0, progress: Progress = silent) -> Reproduction:
    """Every experiment, and each of the paper's claims beside it."""
    matrices, cores = (20, 3) if quick else (200, 16)
    return run_trials(Trials(matrices, 1000, seed, progress), Trials(cores, 5000, seed, progress))


def run_trials(trials: Trials, core_trials: Trials) -> Reproduction:
    """The same at any size, such as `run_trials(Trials(5, 1000), Trials(1, 5000))`."""
    tables = measure(trials, core_trials)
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
