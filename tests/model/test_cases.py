from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import hilbert

from sparserx.model import plate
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


def test_the_plate_has_its_walls_and_a_pulse_that_dulls_with_depth():
    scan = plate.held_out_scan()[..., 0]
    assert np.array_equal(scan, plate.held_out_scan()[..., 0])
    assert not np.array_equal(scan, plate.training_scan(0, plate.ADC_BITS, len(scan))[..., 0])
    front, back, second = np.split(scan - np.median(scan), [150, 350], axis=1)
    delays = 150 + abs(hilbert(back)).argmax(axis=1) - abs(hilbert(front)).argmax(axis=1)
    assert np.median(delays) / plate.SAMPLE_RATE * 5.9e6 / 2 == pytest.approx(15, abs=0.1)
    spectra = [(abs(np.fft.rfft(echo, 512)) ** 2).mean(axis=0) for echo in (front, back, second)]
    assert spectra[0].argmax() > spectra[1].argmax() > spectra[2].argmax()
