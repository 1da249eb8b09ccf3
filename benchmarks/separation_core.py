"""The bit-true core and the host decoder, against the UBSSANN paper's methods and the MMSE."""

from benchmarks.page import publish, table
from sparserx.flow.reproduce.results import select
from sparserx.flow.reproduce.ubssann.experiments import Trials, core_accuracy

TRIALS = Trials(matrices=6, samples=5000, seed=1000)


def summary(rows, size, snr_db):
    scores = {row["method"]: row["correlation"] for row in select(rows, size=size, snr_db=snr_db)}
    scores["ubssann"] = max(score for name, score in scores.items() if name.startswith("ubssann"))
    shown = "sl0", "sl0-tuned", "csann", "rasr", "ubssann", "core", "host", "mmse"
    closed = (scores["core"] - scores["sl0-tuned"]) / (scores["mmse"] - scores["sl0-tuned"])
    return (
        {"Size": size, "SNR, dB": snr_db}
        | {f"`{name}`": f"{scores[name]:.3f}" for name in shown}
        | {
            "Host less MMSE": f"{scores['host'] - scores['mmse']:+.4f}",
            "Gap closed": f"{closed:.0%}",
        }
    )


def main():
    rows = core_accuracy(TRIALS)
    points = dict.fromkeys((row["size"], row["snr_db"]) for row in rows)
    publish(
        "separation_core",
        f"""## Separating sparse sources in the core

`python -m benchmarks.separation_core`. Mean correlation with each source at p = 0.8, over
{TRIALS.matrices} Gaussian matrices (seeds from {TRIALS.seeds[0]}) with {TRIALS.samples:,} unseen
samples each. `core` is bit-true, from `design` with its defaults. `host` estimates the noise and
the sparsity, and `mmse` knows them. `sl0` stops at the paper's sigma of 0.001, and `sl0-tuned`
at the best for each scene of 0.01, 2, 3 and 4 times the noise. `ubssann` is its best reading.

*Gap closed* is how far `core` gets from `sl0-tuned` towards `mmse`.

{table([summary(rows, *point) for point in points])}
""",
    )


if __name__ == "__main__":
    main()
