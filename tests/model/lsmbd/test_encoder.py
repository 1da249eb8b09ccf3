from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparserx.model.lsmbd import encoder as layers
from sparserx.model.lsmbd.compression import random_filter
from sparserx.model.lsmbd.encoder import Encoder, stable_step
from sparserx.model.lsmbd.fista import fista
from sparserx.model.lsmbd.settings import Unfolding

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_CUDA)]


def normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).standard_normal(shape))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("amplitudes", ["positive", "signed"])
def test_each_run_equals_fista(amplitudes, device):
    matrices, z = normal(2, 12, 30) / 4, normal(2, 5, 12, seed=1)
    first = Unfolding(iterations=301, decay=0.99, amplitudes=amplitudes)
    unfoldings = [first, replace(first, penalty=0.5, decay=1)]
    encoder = Encoder(unfoldings, z.to(device))
    found = encoder(matrices.to(device), z.to(device)).cpu().numpy()
    expected = np.array(list(map(fista, matrices.numpy(), z.numpy(), unfoldings)))
    assert found == pytest.approx(expected, abs=1e-10)


def layer_inputs(pulse, taps):
    """The tied autoencoder's matrix and outputs, for frames that neither weight changes."""
    frames = normal(2, 14, seed=3)
    atoms = layers.convolve(pulse, torch.eye(10, dtype=pulse.dtype))
    return layers.compress(taps, atoms).mT, layers.compress(taps, frames)


@pytest.mark.parametrize("amplitudes", ["positive", "signed"])
@pytest.mark.parametrize("iterations", [100, 15_000])
def test_the_gradient_equals_finite_differences(amplitudes, iterations):
    """With 100 iterations it is the whole gradient. With more, the earlier ones are held still."""
    weights = (normal(1, 5) / 3).requires_grad_(), (normal(1, 19, seed=2) / 5).requires_grad_()
    encoder = Encoder([Unfolding(iterations, decay=0.9999, amplitudes=amplitudes)], weights[0])
    held = encoder.settle(*encoder.layer(*layer_inputs(*weights)))

    def loss(echoes):
        return (echoes - 1).square().sum()

    def nudged(which, index, amount):
        moved = [weight.detach().clone() for weight in weights]
        moved[which][0, index] += amount
        return loss(encoder.trace(*encoder.layer(*layer_inputs(*moved)), *held)).item()

    gradients = torch.autograd.grad(loss(encoder(*layer_inputs(*weights))), weights)
    for which, gradient in enumerate(gradients):
        slopes = [
            (nudged(which, index, 1e-7) - nudged(which, index, -1e-7)) / 2e-7
            for index in range(gradient.shape[1])
        ]
        assert gradient.norm() > 0.1
        assert gradient[0].tolist() == pytest.approx(slopes, rel=1e-4, abs=1e-5)


@given(gain=st.sampled_from([1e-3, 1, 30, 1e6]), outputs=st.integers(1, 40))
def test_the_step_is_the_papers_unless_that_is_unstable(gain, outputs):
    matrix = gain * normal(1, outputs, 30).float()
    longest = torch.linalg.matrix_norm(matrix, 2).item() ** -2
    step = stable_step(matrix.mT @ matrix, 0.05).item()
    assert 0.99 <= step / min(0.05, longest) <= 1.00001


@given(samples=st.integers(1, 40), outputs=st.integers(1, 20), stride=st.integers(1, 5))
def test_both_ways_of_compressing_equal_the_filters_matrix(samples, outputs, stride):
    filter_ = random_filter(samples, outputs, np.random.default_rng(0), stride)
    frames = normal(3, samples)
    for compress in layers.compress, layers.compress_directly, layers.compress_by_fft:
        z = compress(torch.tensor(filter_.taps), frames, stride).numpy()
        assert z == pytest.approx(frames.numpy() @ filter_.matrix.T, abs=1e-12)


def test_convolve_equals_numpys():
    pulse, echoes = normal(9), normal(2, 20, seed=1)
    expected = np.array([np.convolve(pulse.numpy(), row) for row in echoes.numpy()])
    assert layers.convolve(pulse, echoes).numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("samples", "outputs", "unused"),
    [(198, 47, "compress_by_fft"), (4096, 1024, "compress_directly")],
)
def test_the_size_decides_the_way(monkeypatch, samples, outputs, unused):
    monkeypatch.delattr(layers, unused)
    z = layers.compress(normal(samples + outputs - 1), normal(100, samples))
    assert z.shape == (100, outputs)
