import numpy as np
import pytest

from sparserx.model.errors import InputError
from sparserx.model.separation.mixing import (
    angles_between,
    check_matrix,
    close_columns,
    estimate_matrix,
)
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.stft import Stft


def worst_angle(truth, estimate):
    return angles_between(truth, estimate).min(axis=1).max()


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2, 3], [2, 4, 6]], r"rank-deficient \(rank 1, not 2\)"),
        ([[1, 2, 3], [0.33333, 0.66667, 1]], "rank-deficient"),
        ([[1, 2, 3], [0, 0, 0]], "rank-deficient"),
        ([[1, 0, 3], [2, 0, 5]], "column 2 .* all zero"),
        ([[1, np.nan, 3], [2, 1, 5]], "NaN"),
    ],
)
def test_unusable_matrices_are_named(matrix, message):
    with pytest.raises(InputError, match=message):
        check_matrix(np.array(matrix))


def test_gains_do_not_change_the_rank_or_the_angles():
    matrix = np.array([[1, 0, -1, 1], [0, 1, -0.05, 1]])
    check_matrix(matrix * [[1e6], [1]])
    (warning,) = close_columns(matrix * [1e-9, 1, 1j, 1e9])
    assert "columns 1 and 3" in warning
    assert "2.9 degrees" in warning


@pytest.mark.parametrize(("size", "iq"), [((2, 3), False), ((3, 5), False), ((3, 5), True)])
def test_columns_are_found_from_sparse_samples(size, iq):
    scene = Scene.random(size, 0.8, 35, samples=4000, seed=12, iq=iq)
    found = estimate_matrix(np.split(scene.mixtures, 4), size[1], None)
    assert worst_angle(scene.matrix, found) < 1
    assert np.linalg.norm(found, axis=0) == pytest.approx(1)


def test_a_quiet_brief_source_is_found_beside_silence_and_an_offset():
    angles = np.radians([15, 45, 75])
    matrix = np.array([np.cos(angles), np.sin(angles)])
    sources = np.cos(np.outer(np.arange(40_000), [0.5, 1.5, 2.5])) * [1, 0.1, 1]
    sources[:36_000, 1] = 0
    mixtures = Scene.mix(matrix, sources, 60, np.random.default_rng(0)).mixtures
    mixtures += [0.3, -0.3]
    found = estimate_matrix(
        [np.zeros((999, 2)), np.pad(mixtures, [(0, 400_000), (0, 0)])], 3, Stft(256, False)
    )
    assert found == pytest.approx(matrix, abs=0.01)
