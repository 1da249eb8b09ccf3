"""An interrupted benchmark resumes, but never from the results of other code."""

from benchmarks import kept


def test_a_measurement_runs_once_for_each_input_and_each_version_of_the_code(tmp_path, monkeypatch):
    monkeypatch.setattr(kept, "CACHE", tmp_path)
    runs = []

    def square(value):
        runs.append(value)
        return value**2

    for code, value in ("old", 2), ("old", 2), ("old", 3), ("new", 2), ("new", 2):
        monkeypatch.setattr(kept, "code_digest", code.__str__)
        kept.results_folder.cache_clear()
        assert kept.kept(square)(value) == value**2
    kept.results_folder.cache_clear()
    assert runs == [2, 3, 2]
