"""The LS-MBD paper's experiments, beside our own design on the same frames."""

from dataclasses import replace
from pathlib import Path

from sparserx.flow.reproduce.ls_mbd.report import claims, figures
from sparserx.flow.reproduce.ls_mbd.results import (
    cost_rows,
    evaluate,
    generalisation_row,
    stage_one_rows,
)
from sparserx.flow.reproduce.ls_mbd.study import WARM_START, Budget, Study
from sparserx.flow.reproduce.results import Reproduction
from sparserx.model.lsmbd.settings import filter_training
from sparserx.model.progress import Progress, silent

__all__ = ["FULL", "QUICK", "Budget", "budgets_for", "run_budgets"]

_QUICK = Budget(
    outputs=(WARM_START,),
    lista_epochs=20,
    pulse_epochs=20,
    printed_pulse_epochs=0,
    our_outputs=(WARM_START,),
)
QUICK = {
    # Even a random filter succeeds on the sharp pulse, so the time goes to the other.
    "sharp": replace(_QUICK, training=filter_training(2)),
    "smooth": replace(_QUICK, training=filter_training(8)),
}
FULL = {"sharp": Budget(), "smooth": Budget()}


def budgets_for(quick: bool, epochs: int | None) -> dict[str, Budget]:
    """All sizes at the paper's budget, or a `quick` run at 47 outputs. `epochs` is stage two's."""
    budgets = QUICK if quick else FULL
    if epochs is None:
        return budgets
    return {
        name: replace(budget, training=filter_training(epochs), lista_epochs=epochs)
        for name, budget in budgets.items()
    }


def run_budgets(
    folder: Path, budgets: dict[str, Budget], *, seed: int = 0, progress: Progress = silent
) -> Reproduction:
    """The experiments for each named pulse. Every budget must include 47 among both its sizes.

    A run resumes from the checkpoints that `folder` holds.

        result = run_budgets(Path("out"), {"smooth": Budget(outputs=(62, 47), test_sets=5)})
    """
    studies = [Study(name, budget, folder, seed, progress) for name, budget in budgets.items()]
    outcomes = [evaluate(study) for study in studies]
    tables = {
        "results": [row for outcome in outcomes for row in outcome.results],
        "stage_one": [row for study in studies for row in stage_one_rows(study)],
        "generalisation": list(map(generalisation_row, studies)),
        "run_time": [row for outcome in outcomes for row in outcome.run_times],
        "costs": [row for study in studies for row in cost_rows(study)],
    }
    tables["claims"] = [row for name in budgets for row in claims(tables, name)]
    return Reproduction(" ".join(map(_spent, studies)), tables, figures(studies, outcomes))


def _spent(study: Study) -> str:
    budget, history = study.budget, study.filters[WARM_START].history
    optimiser = "our short-run" if budget.training.unit_gradient else "the paper's"
    return (
        f"On {study.name}, seed {study.seed}: LS-MBD had {len(history.losses)} epochs of "
        f"{budget.training.frames:,} frames with {optimiser} optimiser settings, on "
        f"{history.device}, and LS-MBD-L had {len(study.lista[1].losses)}; the paper has 1,000. "
        f"Errors are means over {budget.test_sets} unseen sets of 100 frames, which "
        f"{budget.trials} random matrices share for G-MBD and GS-MBD."
    )
