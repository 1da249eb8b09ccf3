import numpy as np
import pytest

from benchmarks.instruments import INSTRUMENTS
from sparserx.model import conventional
from sparserx.model.conventional import CONTEXT, HOPS, STOCK, curves, mdct

ERRORS_DB = np.array([-20.0, -35.0])


@pytest.mark.parametrize("hop", HOPS)
def test_the_mdct_is_orthonormal(hop):
    matrix = mdct(np.eye(128), hop).reshape(128, 128)
    assert np.allclose(matrix @ matrix.T, np.eye(128))


@pytest.mark.parametrize("kind", [float, complex])
def test_white_noise_takes_a_little_more_than_shannons_bound(kind):
    frames = np.random.default_rng(0).normal(40, 100, (2, 200, 64)).view(kind)
    bound = 64 * -ERRORS_DB / 6.0206
    found = curves(*frames, ERRORS_DB)
    excess = {codec: (bits - bound) / 64 for codec, bits in found.items()}
    assert list(found) == [*STOCK, CONTEXT]
    # Rounding each value alone costs 0.25 bits, and the codes themselves some more.
    assert all(((bits > 0.24) & (bits < 1.2)).all() for bits in excess.values())
    assert (excess[CONTEXT] < 0.5).all()
    assert (excess["Rice"] < 0.55).all()


def test_rare_echoes_get_the_coarse_steps_that_suit_them():
    frames = np.zeros((50, 512))
    frames[:, 100] = np.random.default_rng(0).uniform(500, 1000, 50)
    coarse, fine = curves(frames, frames, ERRORS_DB, ["Rice"])["Rice"]
    assert coarse + 8 < fine < 80


def test_dropping_poor_settings_early_weakens_no_codec(monkeypatch):
    train, test = np.split(
        INSTRUMENTS["immersion"](260, np.random.default_rng(1))[:, :512] * 1.0, 2
    )
    quick = curves(train, test, ERRORS_DB)
    monkeypatch.setattr(conventional, "_promising", lambda settings, *_: settings)
    for codec, bits in curves(train, test, ERRORS_DB).items():
        assert quick[codec] == pytest.approx(bits, rel=0.02)
