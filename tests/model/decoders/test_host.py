import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from sparserx.model.cases import CASES, noisy
from sparserx.model.design import Prior, Problem, Signal
from sparserx.model.errors import InputError
from sparserx.model.recovery.host import HostDecoder
from sparserx.model.scores import Score, error_db

AMPLITUDES = ["positive", "signed", "complex"]


def random_signal(outputs, positions, echoes, amplitudes, snr_db=80, seed=0):
    parts = np.random.default_rng(seed).standard_normal((2, outputs, positions))
    matrix = parts[0] + 1j * parts[1] if amplitudes == "complex" else parts[0]
    prior = Prior(amplitudes=amplitudes, echoes=echoes, rms=100)
    return noisy(Signal(samples=outputs, matrix=matrix, prior=prior, noise_rms=0), snr_db)


def decoder_for(signal, **options):
    return HostDecoder(Problem.of(signal, None), **options)


def on_true_positions(matrix, z, truth):
    found = np.zeros_like(truth)
    for row, words, true in zip(found, z, truth, strict=True):
        row[true != 0] = np.linalg.lstsq(matrix[:, true != 0], words)[0]
    return found


@pytest.mark.parametrize("amplitudes", AMPLITUDES)
@pytest.mark.parametrize("size", [(24, 100, 5), (220, 500, 20)], ids=["few outputs", "large"])
def test_matches_least_squares_on_the_true_positions(amplitudes, size):
    signal = random_signal(*size, amplitudes)
    z, truth = signal.draw(200, np.random.default_rng(1))
    result = decoder_for(signal).solve(z)
    oracle = error_db(truth, on_true_positions(signal.matrix, z, truth))
    assert error_db(truth, result.echoes) < oracle + 0.5
    assert result.converged.all()
    assert result.echoes.dtype == (np.complex64 if amplitudes == "complex" else np.float32)


@pytest.mark.parametrize("echoes", [1, 12])
def test_frames_may_hold_fewer_or_more_echoes_than_expected(echoes):
    signal = random_signal(47, 100, 6, "signed")
    other = signal.replace(prior=signal.prior.replace(echoes=echoes))
    z, truth = other.draw(200, np.random.default_rng(2))
    result = decoder_for(signal).solve(z)
    assert Score.of(truth, result.echoes).succeeds
    assert result.converged.all()


@pytest.mark.parametrize("amplitudes", AMPLITUDES)
@pytest.mark.parametrize("size", [(47, 100, 6), (160, 300, 8)], ids=["small", "large"])
def test_a_frame_that_is_not_sparse_is_bounded_and_flagged(amplitudes, size):
    signal = random_signal(*size, amplitudes)
    dense = signal.replace(prior=signal.prior.replace(echoes=signal.positions))
    z, truth = dense.draw(10, np.random.default_rng(3))
    result = decoder_for(signal).solve(z)
    assert not result.converged.any()
    assert (error_db(truth, result.echoes, axis=1) < 1).all()


def test_silence_gives_zeros_and_no_frames_give_none():
    decoder = decoder_for(random_signal(24, 100, 5, "positive"))
    result = decoder.solve(np.zeros((3, 24)))
    assert not result.echoes.any()
    assert result.converged.all()
    assert decoder.decode(np.zeros((0, 24))).shape == (0, 100)


def test_frames_noisier_than_the_design_are_flagged_but_still_decoded():
    signal = random_signal(47, 100, 6, "signed")
    z, truth = noisy(signal, 35).draw(100, np.random.default_rng(4))
    result = decoder_for(signal).solve(z)
    assert not result.converged.any()
    oracle = error_db(truth, on_true_positions(signal.matrix, z, truth))
    assert error_db(truth, result.echoes) < oracle + 2


def test_close_echoes_of_a_smooth_pulse_in_noise_beat_nnls():
    signal = noisy(CASES["smooth"].signal(), 30)
    z, truth = signal.draw(400, np.random.default_rng(5))
    peer = np.array([nnls(signal.dictionary, frame)[0] for frame in z])
    assert error_db(truth, decoder_for(signal).decode(z)) < error_db(truth, peer) - 3


def test_a_weak_echo_beside_a_strong_one_survives_averaging():
    signal = CASES["smooth"].signal().replace(noise_rms=0.3)
    truth = np.zeros((200, 100))
    truth[:, [40, 44, 79]] = [6000, 18000, 18000]
    truth[np.arange(200), np.arange(200) % 100] += 5
    result = decoder_for(signal).decode(np.rint(truth @ signal.dictionary.T))
    assert Score.of(truth, result).succeeds


@pytest.mark.parametrize("amplitudes", ["positive", "signed"])
def test_threads_and_chunks_do_not_change_the_echoes(amplitudes):
    signal = random_signal(20, 100, 5, amplitudes, snr_db=25)
    z, _ = signal.draw(300, np.random.default_rng(6))
    whole = decoder_for(signal, threads=1).decode(z)
    chunks = [decoder_for(signal, threads=3).decode(chunk) for chunk in np.split(z, [7, 250])]
    assert error_db(whole, np.concatenate(chunks)) < -100


@given(
    outputs=st.integers(1, 12),
    positions=st.integers(1, 30),
    echoes=st.integers(1, 30),
    amplitudes=st.sampled_from(AMPLITUDES),
    snr_db=st.sampled_from([None, -10, 20, 200]),
    twins=st.booleans(),
)
def test_any_shape_gives_bounded_echoes(outputs, positions, echoes, amplitudes, snr_db, twins):
    signal = random_signal(outputs, positions, echoes, amplitudes, snr_db)
    if twins and positions > 2:
        matrix = signal.matrix.copy()
        matrix[:, 1], matrix[:, 2] = matrix[:, 0], 0
        signal = signal.replace(matrix=matrix)
    z, truth = signal.draw(5, np.random.default_rng(7))
    found = decoder_for(signal).decode(z)
    assert abs(found).max() < 10 * max(abs(truth).max(), signal.prior.rms)
    assert amplitudes != "positive" or found.min() >= 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (np.zeros((2, 23)), r"needs \(frames, 24\)"),
        (np.zeros((2, 24), complex), "complex"),
        (np.where(np.arange(48).reshape(2, 24) == 27, np.nan, 0), "output 3 of frame 1"),
    ],
)
def test_unusable_words_are_refused(words, message):
    with pytest.raises(InputError, match=message):
        decoder_for(random_signal(24, 100, 5, "signed")).decode(words)


def test_decoding_does_not_import_torch():
    script = (
        "import sys, sparserx.model.recovery.host, sparserx.model.decoders.search.solver;"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
