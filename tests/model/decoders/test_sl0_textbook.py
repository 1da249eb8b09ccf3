import numpy as np
import pytest

from sparserx.model.decoders.textbook import textbook_iterations, textbook_sl0
from sparserx.model.design import Prior
from sparserx.model.scores import error_db


def scene(amplitudes, frames):
    rng = np.random.default_rng(1)
    echoes = Prior(amplitudes=amplitudes, echoes=3, rms=1).draw(frames, 40, rng)
    matrix = rng.standard_normal((20, 40 * (echoes.itemsize // 8))).view(echoes.dtype)
    return matrix, echoes


@pytest.mark.parametrize("amplitudes", ["signed", "complex"])
def test_sparse_frames_are_recovered(amplitudes):
    matrix, echoes = scene(amplitudes, 1000)
    found = textbook_sl0(matrix, echoes @ matrix.T, 1e-6)
    assert np.mean(error_db(echoes, found, axis=1) < -80) > 0.98


def test_a_batch_equals_the_plain_loop_on_each_frame():
    matrix, echoes = scene("signed", 5)
    z = echoes @ matrix.T * np.logspace(-4, 2, 5)[:, np.newaxis]
    inverse = np.linalg.pinv(matrix)
    batch = zip(z, textbook_sl0(matrix, z, 1e-3), textbook_iterations(matrix, z, 1e-3), strict=True)
    for frame, found, iterations in batch:
        s, steps = inverse @ frame, 0
        sigma = 2 * abs(s).max()
        while sigma > 1e-3:
            for _ in range(3):
                s = s - 2 * s * np.exp(-(s**2) / sigma**2)
                s = s - inverse @ (matrix @ s - frame)
            sigma, steps = sigma / 2, steps + 3
        assert found == pytest.approx(s, abs=1e-9)
        assert iterations == steps


@pytest.mark.filterwarnings("error")
def test_silence_no_frames_and_no_noise_all_end():
    matrix, echoes = scene("signed", 2)
    echoes[0] = 0
    assert textbook_sl0(matrix, echoes @ matrix.T, 0) == pytest.approx(echoes, abs=1e-9)
    assert textbook_sl0(matrix, np.zeros((0, 20)), 1e-3).shape == (0, 40)
