import json

from sparserx.flow.reproduce import ubssann
from sparserx.flow.reproduce.results import select
from sparserx.flow.reproduce.ubssann import experiments as ubssann_experiments
from sparserx.flow.reproduce.ubssann.experiments import Trials
from sparserx.flow.reproduce.ubssann.report import judge


def correlations(rows, **point):
    return {row["method"]: row["correlation"] for row in select(rows, **point)}


def test_a_small_run_gives_every_table_and_figure(tmp_path, monkeypatch):
    monkeypatch.setattr(ubssann_experiments, "CORE_POINTS", [((3, 5), 20)])
    monkeypatch.setattr(ubssann_experiments, "SNRS_DB", (10, 20, 30))
    monkeypatch.setattr(ubssann_experiments, "SPARSITIES", (0.5, 0.8))
    result = ubssann.run_trials(Trials(1, 200, seed=1), Trials(1, 4000, seed=1))
    result.save(tmp_path)
    saved = json.loads((tmp_path / "results.json").read_text())
    assert all((tmp_path / name).stat().st_size > 10_000 for name in saved["figures"])

    scores = correlations(saved["results"], size="6x10", sparsity=0.8, snr_db=20)
    assert max(scores[name] for name in ("sl0", "csann", "rasr", "ubssann")) < scores["mmse"] <= 1
    scores = correlations(saved["radar"], snr_db=30)
    assert scores["host"] == max(scores.values()) > 0.98

    scores = correlations(saved["core"])
    assert scores["core"] > max(scores[name] for name in ("sl0", "csann", "rasr", "ubssann"))
    assert scores["core"] > 0.4 * scores["sl0-tuned"] + 0.6 * scores["mmse"]

    def held(tables):
        (row,) = (row for row in judge(tables) if "best correlation at every SNR" in row["claim"])
        return row["held"]

    assert not held(saved)
    for row in select(saved["results"], method="ubssann-row"):
        row["correlation"] = 1
    assert held(saved), "any reading of the update may uphold a claim"
