"""LS-MBD and its baselines beside our design. It resumes from its checkpoints in the cache."""

from dataclasses import replace

from benchmarks.page import CACHE, publish, table
from sparserx.flow.reproduce.ls_mbd import QUICK, Budget, run_budgets
from sparserx.flow.reproduce.ls_mbd.results import scores
from sparserx.flow.reproduce.ls_mbd.study import WARM_START, Study
from sparserx.flow.reproduce.results import select
from sparserx.model.lsmbd.baselines import toeplitz_gaussian
from sparserx.model.lsmbd.settings import filter_training

FOLDER = CACHE / "ls-mbd"
SEED, QUICK_SEEDS = 1, (1,)

_BASE = Budget(lista_epochs=10, pulse_epochs=QUICK["smooth"].pulse_epochs, our_outputs=(47, 23))
LONG = {
    "sharp": replace(
        _BASE, training=filter_training(1), validation_sets=1, test_sets=5, printed_pulse_epochs=600
    ),
    "smooth": replace(_BASE, training=filter_training(4), validation_sets=3),
}
LONGEST = replace(_BASE, outputs=(WARM_START,), training=filter_training(30), validation_sets=10)


def lead(label, budget, seed):
    """LS-MBD against GS-MBD on `smooth` at 47 outputs."""
    study = Study("smooth", budget, FOLDER, seed)
    frames, echoes = study.test
    receivers = study.learned(WARM_START), study.random(toeplitz_gaussian, WARM_START)
    learned, random = (scores(echoes, receiver.recover(frames)) for receiver in receivers)
    history = study.filters[WARM_START].history
    return {
        "Run": label,
        "Seed": seed,
        "Epochs": len(history.losses),
        "Trained on": history.device,
        "LS-MBD, dB": learned["error_db"],
        "GS-MBD, dB": random["error_db"],
        "Lead, dB": round(random["error_db"] - learned["error_db"], 1),
        "LS-MBD pooled, dB": learned["pooled_db"],
        "GS-MBD pooled, dB": random["pooled_db"],
        "LS-MBD frames at -50 dB": f"{learned['frames_passed']:.1%}",
    }


def measure():
    reproduction = run_budgets(FOLDER, LONG, seed=SEED)
    reproduction.save(FOLDER)
    runs = [("`--quick`", QUICK["smooth"], seed) for seed in QUICK_SEEDS]
    runs.append(("longer", LONGEST, SEED))
    return reproduction.summary() | {"leads": [lead(*run) for run in runs]}


def error_table(results, pulse):
    rows = []
    for method in dict.fromkeys(row["method"] for row in results):
        cells = {
            str(row["outputs"]): f"{row['error_db']:.0f} ({row['pooled_db']:.0f})"
            for row in select(results, pulse=pulse, method=method)
        }
        rows.append({f"`{pulse}`, outputs:": method} | cells)
    return table(rows)


def claim_table(claims):
    rows = {}
    for row in claims:
        verdict = {True: "held", False: "**not held**", None: "untested"}[row["held"]]
        line = rows.setdefault(row["claim"], {"Claim": row["claim"]})
        line[f"`{row['pulse']}`"] = f"{verdict}: {row['measured']}"
    return table(list(rows.values()))


def report(figures):
    return f"""
## LS-MBD and its baselines

`python -m benchmarks.ls_mbd`, which is estimated to take an hour of one core.
{figures["budget"]}

Each cell is the paper's error in dB for a set of 100 frames, averaged over the sets, and in
brackets the error pooled over all sets. The paper's success is -50 dB. Its methods run in double
precision with no ADC, each at its own best lambda and c. `sparserx` is the default design and host
decoder on the same frames, through a 16-bit ADC, taps and outputs. Every pulse is learned blindly.

{error_table(figures["results"], "smooth")}

{error_table(figures["results"], "sharp")}

The paper's claims. Leads are the least and the most over its eight sizes, and stage one holds if
its pulse error is under 1e-3.

{claim_table(figures["claims"])}

Training budgets on `smooth` at 47 outputs. Settings
were chosen on other seeds, and all runs have our short-run optimiser settings.

{table(figures["leads"])}
"""


if __name__ == "__main__":
    publish("ls_mbd", report(measure()))
