from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation
from sparserx.model.separation.solvers import make_solver

scene = Scene.random((3, 5), sparsity=0.8, snr_db=30, samples=2000, seed=0)
solver = make_solver("mmse", scene.matrix, scene.mixtures)
sources = solver(scene.mixtures)  # (samples, sources) from (samples, antennas)
assert correlation(scene.sources, sources) > 0.9
