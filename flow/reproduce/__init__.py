"""Repeats the experiments of the LS-MBD and UBSSANN papers, beside our own methods."""

from pathlib import Path

from sparserx.flow.io.files import check_output
from sparserx.flow.reproduce.results import Reproduction
from sparserx.model.errors import InputError
from sparserx.model.progress import Progress, silent

__all__ = ["PAPERS", "Reproduction", "reproduce"]

PAPERS = ("ls-mbd", "ubssann")


def reproduce(
    paper: str,
    folder: str | Path,
    *,
    quick: bool = False,
    epochs: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Reproduction:
    """Run the experiments of "ls-mbd" or "ubssann", and save tables and figures in `folder`.

    A `quick` run takes minutes. `epochs` is for "ls-mbd" alone: the epochs for each filter, where
    the paper has 1,000. An interrupted "ls-mbd" run resumes from its checkpoints in `folder`.

        result = reproduce("ubssann", "out", quick=True)
        upheld = [row["claim"] for row in result.tables["claims"] if row["held"]]
    """
    if paper not in PAPERS:
        raise InputError(f"There is no paper {paper!r}; choose {' or '.join(PAPERS)}")
    if epochs is not None and paper != "ls-mbd":
        raise InputError(f"--epochs is for ls-mbd; leave it out for {paper}")
    if epochs is not None and epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {epochs}")
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {seed}")
    folder = Path(folder)
    check_output(folder / "results.json")
    # The experiments load torch and matplotlib, which take seconds.
    if paper == "ls-mbd":
        from sparserx.flow.reproduce.ls_mbd import budgets_for, run_budgets

        result = run_budgets(folder, budgets_for(quick, epochs), seed=seed, progress=progress)
    else:
        from sparserx.flow.reproduce.ubssann import run

        result = run(quick=quick, seed=seed, progress=progress)
    result.save(folder)
    return result
