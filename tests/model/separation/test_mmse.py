from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from sparserx.model.decoders.chain import smooth_chain
from sparserx.model.decoders.mmse import MmseSolver
from sparserx.model.decoders.posterior import Statistics, estimate_statistics, mmse
from sparserx.model.design import Prior, Problem
from sparserx.model.errors import InputError
from sparserx.model.scores import error_db
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation
from sparserx.model.separation.solvers import make_solver


def ceiling(scene):
    truth = Statistics.shared(scene.matrix.shape[1], 0.8, 1, scene.noise_rms)
    return mmse(scene.matrix, scene.mixtures, truth)


@pytest.mark.parametrize(("iq_matrix", "iq"), [(False, False), (False, True), (True, True)])
def test_it_equals_the_sum_over_supports(iq_matrix, iq):
    scene = Scene.random((2, 3), 0.5, 10, samples=4, seed=0, iq=iq)
    matrix = scene.matrix if iq_matrix else scene.matrix.real
    statistics = Statistics(np.array([0.5, 0.7, 0.9]), np.array([1, 2, 0.5]), 0.3)
    for x, found in zip(scene.mixtures, mmse(matrix, scene.mixtures, statistics), strict=True):
        weights, means = [], []
        for on in product([0, 1], repeat=3):
            variances = np.diag(on * statistics.rms**2)
            covariance = matrix @ variances @ matrix.conj().T + 0.09 * np.eye(2)
            solved = np.linalg.solve(covariance, x)
            density = np.exp(-np.vdot(x, solved).real) / np.linalg.det(covariance).real
            chance = np.prod(np.where(on, 1 - statistics.sparsity, statistics.sparsity))
            weights.append(chance * density ** (1 if iq else 0.5))
            means.append(variances @ matrix.conj().T @ solved)
        assert found == pytest.approx(np.average(means, axis=0, weights=weights))


def test_the_chain_equals_the_sum_over_paths():
    rng = np.random.default_rng(0)
    prior, likelihood = rng.dirichlet(np.ones(3)), rng.random((4, 3))
    moves = 0.7 * np.eye(3) + 0.3 * prior
    chances, stays = np.zeros((4, 3)), 0
    for path in map(np.array, product(range(3), repeat=4)):
        steps = moves[path[:-1], path[1:]]
        chance = prior[path[0]] * steps.prod() * likelihood[range(4), path].prod()
        chances[range(4), path] += chance
        stays += chance * (0.7 * (path[:-1] == path[1:]) / steps).sum()
    total, alone = chances[0].sum(), likelihood @ prior
    weights = likelihood * prior / alone[:, np.newaxis]
    assert smooth_chain(weights, prior, 0.7) == pytest.approx(
        (np.log(total / alone.prod()), stays / total)
    )
    assert weights == pytest.approx(chances / total)


@pytest.mark.parametrize("snr_db", [10, 20, 30])
@pytest.mark.parametrize("size", [(3, 5), (6, 10)])
def test_estimated_statistics_lose_under_half_a_percent(size, snr_db):
    scene = Scene.random(size, 0.8, snr_db, samples=1500, seed=11)
    solver = make_solver("mmse", scene.matrix, scene.mixtures)
    assert solver.statistics.sparsity == pytest.approx(0.8, abs=0.04)
    assert solver.statistics.noise_rms == pytest.approx(scene.noise_rms, rel=0.1)
    assert solver.statistics.persistence == 0
    found = correlation(scene.sources, solver(scene.mixtures))
    assert found > correlation(scene.sources, ceiling(scene)) - 0.005


def test_sources_that_differ_get_their_own_statistics():
    rng = np.random.default_rng(2)
    sparsity, rms = np.array([0.6, 0.9, 0.8, 0.95]), np.array([1, 5, 0.5, 2])
    sources = rms * rng.standard_normal((8000, 4)) * (rng.random((8000, 4)) > sparsity)
    scene = Scene.mix(rng.standard_normal((3, 4)), sources, 35, rng)
    found = estimate_statistics(scene.matrix, scene.mixtures)
    assert found.sparsity == pytest.approx(sparsity, abs=0.03)
    assert found.rms == pytest.approx(rms, rel=0.1)


def test_the_radar_scene_is_recovered_because_pulses_last():
    scenes = [Scene.radar(30, seed=seed) for seed in range(20, 26)]
    found = [
        correlation(s.sources, make_solver("mmse", s.matrix, s.mixtures)(s.mixtures))
        for s in scenes
    ]
    assert np.mean(found) > 0.99


def test_too_many_sources_are_refused():
    with pytest.raises(InputError, match="at most 16 sources, not 40"):
        make_solver("mmse", np.random.default_rng(0).standard_normal((3, 40)), np.ones((9, 3)))


def problem(scene, noise_rms, sparsity=0.8):
    amplitudes = "complex" if np.iscomplexobj(scene.sources) else "signed"
    prior = Prior(amplitudes=amplitudes, echoes=2, sparsity=sparsity, rms=1)
    return Problem(scene.matrix, noise_rms**2 * np.eye(len(scene.matrix)), prior)


@pytest.mark.parametrize("iq", [False, True])
def test_the_host_keeps_a_right_design_and_corrects_a_wrong_one(iq):
    scene = Scene.random((3, 5), 0.8, 15, samples=2000, seed=5, iq=iq)
    right = MmseSolver(problem(scene, scene.noise_rms))
    assert right.decode(scene.mixtures) == pytest.approx(ceiling(scene))
    assert right.decode(scene.mixtures[:3]) == pytest.approx(ceiling(scene)[:3])
    corrected = MmseSolver(problem(scene, 0, sparsity=0.5)).decode(scene.mixtures)
    assert error_db(ceiling(scene), corrected) < -25


def test_the_host_whitens_coloured_noise():
    scene = Scene.random((3, 5), 0.8, 15, samples=50, seed=5)
    colour = np.array([[1, 0, 0], [3, 0.1, 0], [1, 2, 9]])
    white = problem(scene, scene.noise_rms)
    coloured = replace(white, matrix=colour @ white.matrix, noise=colour @ white.noise @ colour.T)
    assert MmseSolver(coloured).decode(scene.mixtures @ colour.T) == pytest.approx(ceiling(scene))


@pytest.mark.filterwarnings("error")
def test_the_host_is_exact_without_noise_and_silent_on_silence():
    scene = Scene.random((6, 10), 0.9, 300, samples=300, seed=1)
    decoder = MmseSolver(problem(scene, 0, sparsity=None))
    assert decoder.decode(scene.mixtures) == pytest.approx(scene.sources, abs=1e-4)
    assert not decoder.decode(np.zeros((200, 6))).any()
    assert decoder.decode(np.zeros((0, 6))).shape == (0, 10)
