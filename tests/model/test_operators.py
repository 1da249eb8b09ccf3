import numpy as np
import pytest

from sparserx.model.design import Prior, Problem, Signal
from sparserx.model.operators import Convolution, Dense


def noise(rng, kind, *shape):
    values = rng.standard_normal((2, *shape))
    return values[0] + 1j * values[1] if kind is complex else values[0]


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("samples", [20, 700], ids=["by product", "by FFT"])
@pytest.mark.parametrize(("edges", "mode"), [("cut", "valid"), ("inside", "full")])
def test_a_convolution_equals_numpys_and_its_own_matrix(edges, mode, samples, kind):
    rng = np.random.default_rng(0)
    pulse = noise(rng, kind, 7)
    operator = Convolution(pulse, samples, edges)
    x, y = noise(rng, kind, 3, operator.shape[1]), noise(rng, kind, 3, samples)
    assert np.allclose(operator.apply(x), [np.convolve(row, pulse, mode) for row in x])
    assert np.vdot(y, operator.apply(x)) == pytest.approx(np.vdot(operator.adjoint(y), x))
    written_out = Dense(operator.dense)
    assert written_out.shape == operator.shape
    assert np.allclose(written_out.apply(x), operator.apply(x))
    assert np.allclose(written_out.adjoint(y), operator.adjoint(y))


def test_a_long_frames_matrix_is_never_written_out():
    rng, prior = np.random.default_rng(0), Prior(amplitudes="signed", echoes=3, rms=1)
    signal = Signal(samples=4096, pulse=np.ones(9), prior=prior, noise_rms=1)
    assert signal.draw(2, rng)[1].shape == (2, signal.positions)
    assert Problem.of(signal, noise(rng, float, 8, 4096)).matrix.shape == (8, 4104)
    assert "dense" not in vars(signal.operator)


@pytest.mark.parametrize("kind", [float, complex])
def test_whitening_leaves_white_noise_and_orthogonal_rows(kind):
    rng = np.random.default_rng(0)
    matrix, colour = noise(rng, kind, 5, 9), noise(rng, kind, 5, 5)
    problem = Problem(matrix, colour @ colour.conj().T, Prior(amplitudes="signed", echoes=1, rms=1))
    transform, white, powers = problem.whitened()
    assert np.allclose(transform @ problem.noise @ transform.conj().T, np.eye(5))
    assert np.allclose(transform @ matrix, white)
    assert np.allclose(white @ white.conj().T, np.diag(np.sort(powers)))
