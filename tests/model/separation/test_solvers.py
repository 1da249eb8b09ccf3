import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparserx.model.errors import InputError
from sparserx.model.scores import error_db
from sparserx.model.separation.scenes import Scene
from sparserx.model.separation.scores import correlation, sir_db
from sparserx.model.separation.solvers import METHODS, PAPER_METHODS, make_solver
from sparserx.model.separation.stft import Stft
from sparserx.model.separation.wiener import wiener

pytestmark = pytest.mark.filterwarnings("error")


def test_scores():
    truth = np.array([[1.0, 0], [0, 3], [0, 4]])
    estimate = np.array([[-2.0, 0], [0, 3], [0, 0]])
    assert correlation(truth, estimate) == pytest.approx((1 + 0.6) / 2)
    assert correlation(truth, estimate, pooled=True) == pytest.approx(7 / np.sqrt(26 * 13))
    assert correlation(truth, 0 * truth) == 0
    assert sir_db(truth, 0.9 * truth) == pytest.approx(20)


@pytest.mark.parametrize("iq", [False, True])
@pytest.mark.parametrize("method", ["mmse", *PAPER_METHODS])
def test_each_method_beats_the_pseudo_inverse_in_any_units(method, iq):
    scene = Scene.random((6, 10), 0.85, 30, samples=400, seed=1, iq=iq)
    found = make_solver(method, scene.matrix, scene.mixtures)(scene.mixtures)
    plain = scene.mixtures @ np.linalg.pinv(scene.matrix).T
    assert correlation(scene.sources, found) > correlation(scene.sources, plain) + 0.05
    tiny = 1e-9 * scene.mixtures
    assert error_db(found, 1e12 * make_solver(method, 1e3 * scene.matrix, tiny)(tiny)) < -60


def tones(iq, antennas, sources):
    rng = np.random.default_rng(6)
    waves = np.exp(1j * np.outer(np.arange(2000), np.linspace(0.3, 2.8, sources)))
    matrix = rng.standard_normal((antennas, sources * (1 + iq))).view(complex if iq else float)
    return Scene.mix(matrix, waves if iq else waves.real, 60, rng)


@pytest.mark.parametrize("iq", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_works_on_bins(method, iq):
    scene = tones(iq, 5, 6)
    found = make_solver(method, scene.matrix, scene.mixtures, Stft(128, iq))(scene.mixtures)
    assert np.iscomplexobj(found) == iq
    assert correlation(scene.sources, found) > (0.99 if method in ("mmse", "wiener") else 0.85)


@pytest.mark.parametrize("size", [(2, 3), (4, 9), (3, 3), (4, 2)])
def test_wiener_sources_mix_back_to_the_recording(size):
    scene = tones(False, *size)
    found = wiener(scene.matrix, scene.mixtures, Stft(128, False))
    assert error_db(scene.mixtures, found @ scene.matrix.T) < -55
    assert sir_db(scene.sources, found) > 15


@given(st.integers(1, 200), st.integers(1, 20), st.floats(0, 0.99), st.booleans())
def test_the_stft_keeps_energy_and_inverts(samples, hop, fraction, iq):
    stft, shift = Stft(2 * hop, iq), int(fraction * hop)
    signals = np.random.default_rng(0).standard_normal((2, samples * (1 + iq)))
    signals = signals.view(complex) if iq else signals
    spectra = stft.forward(signals, shift)
    assert stft.inverse(spectra, samples, shift) == pytest.approx(signals)
    if iq:
        assert np.linalg.norm(spectra) == pytest.approx(np.linalg.norm(signals))


@pytest.mark.parametrize(
    ("method", "level", "message"),
    [("ica", 1, "choose from mmse"), ("sl0", 0, "silent"), ("wiener", 1, "stft domain")],
)
def test_what_cannot_be_solved_is_named(method, level, message):
    with pytest.raises(InputError, match=message):
        make_solver(method, np.array([[1, 0, 1], [0, 1, 1]]), np.full((9, 2), level))
