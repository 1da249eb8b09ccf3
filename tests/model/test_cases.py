from dataclasses import replace

import numpy as np
import pytest

from sparserx.model.cases import CASES, digitise


@pytest.mark.parametrize("name", CASES)
def test_unseen_frames_use_the_adcs_top_bit_and_do_not_clip(name):
    case = CASES[name]
    codes, echoes = digitise(case.signal(), 4000, case.adc_bits, np.random.default_rng(1))
    assert codes.shape[1:] == ((319, 2) if name == "radar" else (198, 1))
    assert (np.count_nonzero(echoes, axis=1) == case.echoes).all()
    assert 0.5 < abs(codes).max() / (2 ** (case.adc_bits - 1) - 1) < 1


@pytest.mark.parametrize("name", ["sharp", "radar"])
def test_the_snr_is_that_of_the_mean_sample(name):
    signal = replace(CASES[name], snr_db=20).signal()
    frames, echoes = signal.draw(2000, np.random.default_rng(2))
    clean = echoes @ signal.dictionary.T
    snr_db = 20 * np.log10(np.linalg.norm(clean) / np.linalg.norm(frames - clean))
    assert snr_db == pytest.approx(20, abs=0.15)
