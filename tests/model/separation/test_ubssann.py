import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation
from sparserx.model.separation.ubssann import READINGS, steepest_descent, ubssann


def cost(matrix, s, x, sigma):
    """The paper's `E`, for each sample."""
    error = (abs(s @ matrix.T - x) ** 2).sum(axis=1, keepdims=True)
    return error + (1 - np.exp(-(abs(s) ** 2) / (2 * sigma**2))).sum(axis=1, keepdims=True)


def point(iq, sigma):
    scene = Scene.random((3, 5), 0.5, 20, samples=8, seed=3, iq=iq)
    start = scene.mixtures @ np.linalg.pinv(scene.matrix).T + 0.1
    return scene.matrix, start, scene.mixtures, np.full((8, 1), sigma)


@pytest.mark.parametrize("iq", [False, True])
@pytest.mark.parametrize("sigma", [2, 0.3, 0.05])
def test_the_gradient_matches_finite_differences(iq, sigma):
    matrix, s, x, sigma = point(iq, sigma)
    gradient, _ = steepest_descent(matrix, s, x, sigma)
    for nudge in [*np.eye(5), *(1j * np.eye(5) if iq else [])]:
        above, below = (cost(matrix, s + step * nudge, x, sigma) for step in (1e-6, -1e-6))
        slope = (above - below)[:, 0] / 2e-6
        assert slope == pytest.approx((gradient @ nudge.conj()).real, abs=1e-6)


@pytest.mark.parametrize("iq", [False, True])
@pytest.mark.parametrize("sigma", [2, 0.3, 0.05])
def test_the_learning_factor_makes_gradients_orthogonal_and_lowers_the_cost(iq, sigma):
    matrix, s, x, sigma = point(iq, sigma)
    gradient, factor = steepest_descent(matrix, s, x, sigma)
    after = s - factor * gradient
    weights = np.exp(-(abs(s) ** 2) / (2 * sigma**2)) / sigma**2
    following = 2 * (after @ matrix.T - x) @ matrix.conj() + weights * after
    assert (gradient.conj() * following).real.sum(axis=1) == pytest.approx(0, abs=1e-9)
    assert (cost(matrix, after, x, sigma) < cost(matrix, s, x, sigma)).all()


def test_the_learning_factor_is_the_line_search_where_the_cost_is_smooth():
    matrix, s, x, sigma = point(False, 5)
    gradient, factor = steepest_descent(matrix, s, x, sigma)
    for row in range(len(s)):
        best = minimize_scalar(lambda f, r=row: cost(matrix, s - f * gradient, x, sigma)[r, 0])
        assert factor[row, 0] == pytest.approx(best.x, rel=0.02)


def test_sigma_falls_by_its_factor_from_twice_the_peak():
    matrix, x = np.eye(2), np.array([[1.0, 0], [0, 0]])
    # 2 * 0.6^14 = 0.0016 is the last sigma above 0.001.
    assert ubssann(matrix, x)[1].tolist() == [15, 0]
    assert ubssann(matrix, x, most=4)[1].tolist() == [4, 0]


def test_the_default_reading_is_the_best_and_beats_its_start():
    scenes = [Scene.random((6, 10), 0.8, 20, samples=200, seed=seed) for seed in range(6)]

    def score(**options):
        found = [ubssann(s.matrix, s.mixtures, **options)[0] for s in scenes]
        return np.mean([correlation(s.sources, f) for s, f in zip(scenes, found, strict=True)])

    assert score() == max(score(reading=reading) for reading in READINGS)
    assert score() > score(most=0) + 0.05
