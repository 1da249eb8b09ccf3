"""Training coded designs, briefly, on made-up instruments."""

from functools import cache

import numpy as np
import pytest

from benchmarks.instruments import echo_train, lidar_pulse, tone_burst
from sparserx.model import conventional, link
from sparserx.model.dataset import Dataset, to_codes
from sparserx.model.decoders import make_decoder
from sparserx.model.design import Adc, Prior, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.errors import CheckError, InputError
from sparserx.model.learning.coded import at_step, design_coded
from sparserx.model.learning.designer import Request
from sparserx.model.scores import signal_power, waveform_db

SAMPLES, NOISE = 120, 1.5
BURST = tone_burst(2.5, 5.3)


def probe(count, rng):
    echoes = rng.uniform(0, SAMPLES, (count, 3)), rng.laplace(0, 60, (count, 3))
    return np.rint(echo_train(BURST, *echoes, SAMPLES) + rng.normal(0, NOISE, (count, SAMPLES)))


def radar(count, rng):
    heights = rng.normal(0, 80, (count, 4)).view(complex)
    frames = echo_train(lambda t: np.exp(-(t**2) / 8), rng.uniform(0, 40, (count, 2)), heights, 40)
    return np.round(frames + rng.normal(0, NOISE / 2**0.5, (count, 80)).view(complex))


def histograms(count, rng):
    """Each has its own ambient level, and ends in six empty bins."""
    frames = echo_train(lidar_pulse, rng.uniform(0, 58, (count, 1)), np.full((count, 1), 200), 64)
    frames += rng.uniform(20, 250, (count, 1)) + rng.normal(0, NOISE, frames.shape)
    return np.rint(frames) * (np.arange(64) < 58)


@cache
def dataset(instrument):
    frames = instrument(300, np.random.default_rng(0))
    iq = np.iscomplexobj(frames)
    prior = Prior(amplitudes="complex" if iq else "signed", echoes=3, rms=100)
    pulse = np.ones(1, frames.dtype)
    signal = Signal(samples=frames.shape[1], pulse=pulse, prior=prior, noise_rms=NOISE)
    return Dataset(signal, Adc(bits=10), np.zeros(1 + iq, int), frames, measured=True)


@cache
def trained(instrument, effort=0.15, **keys):
    return design_coded(
        dataset(instrument), Request("a", CompressionOptions(**keys)), effort=effort
    )


def through(design, frames):
    """Each frame's bits on the link, and its rebuilt waveform."""
    sent = link.send(design, to_codes(frames, design.offset), "bytes")
    rows = link.receive(design, sent).values
    return 8 * np.array(list(map(len, sent.values))), make_decoder(design).rebuild(rows)


def unseen(instrument):
    return instrument(300, np.random.default_rng(41))


@pytest.mark.parametrize("instrument", [probe, radar])
def test_it_reaches_the_error_in_fewer_bits_than_any_conventional_codec(instrument):
    frames = unseen(instrument)
    bits, rebuilt = through(trained(instrument, error_db=-18), frames)
    reached = waveform_db(frames, rebuilt)
    others = conventional.curves(dataset(instrument).frames, frames, np.array([reached]))
    # A few hundred frames' power varies, so the error is judged against the training frames'.
    share = signal_power(frames) / signal_power(dataset(instrument).frames)
    assert -18.8 < reached + 10 * np.log10(share) < -17.9
    assert bits.mean() < min(others.values())


def test_with_no_request_it_loses_only_the_noise():
    frames = unseen(histograms)
    design = trained(histograms)
    bits, rebuilt = through(design, frames)
    assert 0.85 * NOISE < (frames - rebuilt).std() < 1.05 * NOISE
    assert (design.codec.bank.padding, design.codec.bank.baseline is None) == (6, False)
    others = conventional.curves(frames, frames, np.array([waveform_db(frames, rebuilt)]))
    assert 1.5 * bits.mean() < min(others.values())


def test_an_echo_in_the_padding_is_coded():
    frames = unseen(histograms)[:20]
    frames[:, 60] = 90
    assert np.allclose(through(trained(histograms), frames)[1][:, 60], 90, atol=15)


def test_any_input_fits_the_budget_and_frames_use_most_of_it():
    design, rng = trained(probe, bits=203), np.random.default_rng(1)
    loud = rng.integers(-512, 512, (40, SAMPLES)) >> np.arange(40)[:, None] % 8
    bits, rebuilt = through(design, np.r_[unseen(probe), loud])
    assert bits.max() <= 200
    assert bits[:300].mean() > 180
    assert waveform_db(unseen(probe), rebuilt[:300]) < -18
    # Even noise that fills the ADC is not sent as silence.
    assert waveform_db(loud, rebuilt[300:]) < -0.3


def test_an_echo_far_outside_the_trained_band_is_coded():
    times = np.full((20, 1), 60) + np.linspace(0, 4, 20)[:, None]
    for period in 2.05, 2.6, 12, 200:
        frames = np.rint(echo_train(tone_burst(5, period), times, np.full((20, 1), 150), SAMPLES))
        assert waveform_db(frames, through(trained(probe, error_db=-18), frames)[1]) < -12


def test_the_decoder_invents_no_echo():
    design, rng = trained(probe, error_db=-18), np.random.default_rng(2)
    _, rebuilt = through(design, np.rint(rng.normal(0, NOISE, (200, SAMPLES))))
    assert abs(rebuilt).max() < 4 * NOISE
    lone = np.rint(echo_train(BURST, np.full((1, 1), 30.3), np.full((1, 1), 400), SAMPLES))
    assert abs(through(design, lone)[1][0, 60:]).max() < NOISE


def test_a_finer_step_takes_more_bits_for_less_error():
    design, frames = trained(probe, bits=203), unseen(probe)
    trips = [through(at_step(design, dataset(probe), factor), frames) for factor in (0.3, 1, 3)]
    assert np.all(np.diff([bits.mean() for bits, _ in trips]) < -20)
    assert np.all(np.diff([waveform_db(frames, rebuilt) for _, rebuilt in trips]) > 2)


def test_the_same_seed_gives_the_same_design():
    assert trained.__wrapped__(probe, 0.01) == trained.__wrapped__(probe, 0.01)


@pytest.mark.parametrize(
    ("keys", "error", "words"),
    [
        ({"bits": 9}, CheckError, "needs at least"),
        ({"tap_bits": 3}, InputError, "tap_bits of 6"),
        ({"stride": 50}, InputError, "stride up to 32"),
    ],
)
def test_what_cannot_be_built_is_refused(keys, error, words):
    with pytest.raises(error, match=words):
        trained(probe, 0.01, **keys)
