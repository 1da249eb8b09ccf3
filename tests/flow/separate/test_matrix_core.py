import numpy as np

from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation
from sparserx.model.separation.solvers import PAPER_METHODS, make_solver


def test_an_iq_core_beats_the_papers_methods_and_the_host_is_the_ceiling(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    scene = Scene.random((3, 5), 0.8, 20, samples=3000, seed=21, iq=True)
    np.save("A.npy", scene.matrix)
    np.save("mix.npy", scene.mixtures)
    (tmp_path / "iq.toml").write_text('[matrix]\npath = "A.npy"\nsparsity = 0.8\nsnr_db = 20\n')
    cli("design", "iq.toml", "-o", "design.json")
    cli("compress", "design.json", "mix.npy", "-o", "words.npy")
    for decoder in "core", "host":
        cli("recover", "design.json", "words.npy", "-o", f"{decoder}.npy", "--decoder", decoder)

    rivals = [method(scene.matrix, scene.mixtures)[0] for method in PAPER_METHODS.values()]
    best = max(correlation(scene.sources, found) for found in rivals)
    assert correlation(scene.sources, np.load("core.npy")) > best + 0.02
    ceiling = make_solver("mmse", scene.matrix, scene.mixtures)(scene.mixtures)
    assert np.linalg.norm(np.load("host.npy") - ceiling) < 0.03 * np.linalg.norm(ceiling)
