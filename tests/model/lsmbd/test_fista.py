import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LassoLars

from sparserx.model.cases import CASES
from sparserx.model.design import Problem
from sparserx.model.lsmbd.fista import FistaSolver, fista
from sparserx.model.lsmbd.settings import UNFOLDING, Unfolding
from sparserx.model.scores import error_db


def plain_fista(matrix, z, unfolding):
    """The paper's recursion with nothing skipped and no Gram matrix."""
    step = min(unfolding.step, np.linalg.norm(matrix, 2) ** -2)
    x = previous = np.zeros((len(z), matrix.shape[1]), z.dtype)
    s_before = s = 1
    for t in range(unfolding.iterations):
        point = x + (s_before - 1) / s * (x - previous)
        sums = point + step * (z - point @ matrix.T) @ matrix.conj()
        size = sums if unfolding.amplitudes == "positive" else abs(sums)
        threshold = step * unfolding.penalty * unfolding.decay**t
        previous, x = x, np.sign(sums) * np.maximum(size - threshold, 0)
        s_before, s = s, (1 + np.sqrt(1 + 4 * s**2)) / 2
    return x


def test_the_papers_forward_pass_equals_the_plain_loop():
    rng = np.random.default_rng(0)
    signal = CASES["smooth"].signal()
    matrix = rng.standard_normal((47, 198)) / 198**0.5 @ signal.dictionary
    z = signal.prior.replace(rms=3**-0.5).draw(4, 100, rng) @ matrix.T
    assert fista(matrix, z, UNFOLDING) == pytest.approx(plain_fista(matrix, z, UNFOLDING), abs=1e-9)


@given(
    positions=st.sampled_from([1, 7, 56, 57, 112, 113, 230]),
    outputs=st.integers(1, 30),
    frames=st.integers(0, 3),
    iterations=st.integers(0, 40),
    amplitudes=st.sampled_from(["positive", "signed", "complex"]),
)
def test_any_size_equals_the_plain_loop(positions, outputs, frames, iterations, amplitudes):
    rng = np.random.default_rng(positions)
    parts = [1, 1j] if amplitudes == "complex" else [1, 0]
    matrix = rng.standard_normal((outputs, positions, 2)) @ parts
    z = rng.standard_normal((frames, outputs, 2)) @ parts
    unfolding = Unfolding(iterations, penalty=2, decay=0.9, amplitudes=amplitudes)
    np.testing.assert_allclose(
        fista(matrix, z, unfolding), plain_fista(matrix, z, unfolding), atol=1e-11
    )


@pytest.mark.parametrize("amplitudes", ["positive", "signed"])
def test_a_steady_threshold_solves_the_lasso(amplitudes):
    rng = np.random.default_rng(1)
    matrix, z = rng.standard_normal((47, 100)) / 47**0.5, rng.standard_normal((3, 47))
    lasso = LassoLars(0.4 / 47, fit_intercept=False, positive=amplitudes == "positive")
    expected = lasso.fit(matrix, z.T).coef_
    assert 5 < np.count_nonzero(expected[0]) < 47
    found = fista(matrix, z, Unfolding(penalty=0.4, decay=1, amplitudes=amplitudes))
    assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("case", "limit_db"), [("sharp", -70), ("ultrasound", -50), ("radar", -25)]
)
def test_the_decoder_answers_in_adc_codes(case, limit_db):
    rng = np.random.default_rng(2)
    signal = CASES[case].signal()
    compression = 1e-2 * rng.standard_normal((64, signal.samples))
    frames, echoes = signal.draw(4, rng)
    decoder = FistaSolver(Problem.of(signal, compression, rounded=False))
    assert error_db(echoes, decoder.decode(frames @ compression.T)) < limit_db
    assert not decoder.decode(0 * frames @ compression.T).any()


def test_decoding_imports_no_torch():
    check = "import sys, sparserx.model.lsmbd.fista; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
