from dataclasses import replace

import numpy as np
import pytest

from sparserx.model.arrays import join_parts, split_parts
from sparserx.model.cases import CASES, digitise
from sparserx.model.design import Problem
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.errors import InputError
from sparserx.model.learning.filter import choose_filter
from sparserx.model.learning.filter.tones import best_stride, choose_tones
from sparserx.model.link.front_end import quantise_front_end, run_front_end
from sparserx.model.recovery.host import HostDecoder
from sparserx.model.scores import Score


def seen_by_adc(case):
    signal = case.signal()
    return signal.replace(noise_rms=np.sqrt(signal.noise_rms**2 + signal.parts / 12))


def small(name, **changes):
    pulse = CASES[name].pulse[40:59] if name != "radar" else CASES[name].pulse[::4] * 2
    return seen_by_adc(replace(CASES[name], pulse=pulse, positions=30, echoes=2, **changes))


def front_end_for(case, options):
    signal = seen_by_adc(case)
    return quantise_front_end(
        choose_filter(signal, options),
        signal.draw(100, np.random.default_rng(1))[0],
        offset=np.zeros(signal.parts, int),
        input_bits=case.adc_bits,
        tap_bits=options.tap_bits,
        output_bits=options.output_bits,
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sharp", {"outputs": 14}),
        ("smooth", {"outputs": 23}),
        ("smooth", {"outputs": 47, "stride": 1, "tap_bits": 1}),
    ],
)
def test_the_host_decoder_succeeds(name, options):
    case = CASES[name]
    front_end = front_end_for(case, CompressionOptions(**options))
    codes, truth = digitise(case.signal(), 2000, case.adc_bits, np.random.default_rng(2))
    z = join_parts(run_front_end(front_end, codes)[0])
    found = HostDecoder(Problem.of(seen_by_adc(case), front_end.matrix)).decode(z)
    assert Score.of(truth, found).succeeds


def test_every_output_of_a_band_limited_pulse_is_quiet_enough_for_the_core():
    case = CASES["smooth"]
    signal = seen_by_adc(case)
    problem = Problem.of(signal, front_end_for(case, CompressionOptions(outputs=47)).matrix)
    inverse = np.linalg.pinv(problem.matrix)
    noise = np.trace(inverse @ problem.noise @ inverse.T) / 47
    assert 10 * np.log10(noise / signal.prior.rms**2) < -66


@pytest.mark.parametrize(("name", "tap_bits"), [("sharp", 1), ("ultrasound", 3), ("radar", 1)])
def test_taps_are_words_of_the_stated_length(name, tap_bits):
    options = CompressionOptions(outputs=12, stride=3, period=37, tap_bits=tap_bits)
    chosen = choose_filter(small(name), options)
    assert (chosen.stride, len(chosen.taps), chosen.outputs) == (3, 37, 12)
    assert np.iscomplexobj(chosen.taps) == (name == "radar")
    words = {-1, 1} if tap_bits == 1 else set(range(-3, 4))
    assert set(split_parts(chosen.taps).ravel()) <= words


def test_the_seed_alone_decides_the_taps():
    signal, options = small("smooth"), CompressionOptions(outputs=10, stride=1, period="none")
    first, again, other = (choose_filter(signal, options, seed=seed) for seed in (5, 5, 6))
    assert first == again != other
    assert len(first.taps) == signal.samples + 9


def test_a_filter_for_measured_traces_follows_the_pulse():
    signal = seen_by_adc(CASES["ultrasound"]).replace(clutter_rms=100, edges="cut")
    taps = choose_filter(signal, CompressionOptions(outputs=40)).taps
    power = abs(np.fft.rfft(taps)) ** 2
    in_band = abs(np.fft.rfftfreq(len(taps)) - 0.2) < 0.12
    assert power[in_band].sum() > 0.9 * power.sum()


def test_a_period_that_repeats_outputs_is_refused():
    with pytest.raises(InputError, match="do not give 12 different outputs"):
        choose_filter(small("sharp"), CompressionOptions(outputs=12, stride=4, period=32))


def test_tones_avoid_the_noise_and_their_stride_tells_them_apart():
    distance = np.minimum(np.arange(101), 101 - np.arange(101))
    tones = choose_tones(seen_by_adc(CASES["smooth"]), distance / 20, 23, np.random.default_rng(0))
    assert tones.sum() == 23
    assert tones[0]
    assert distance[tones].max() < 20
    steps = best_stride(tones, 198) * np.arange(23)
    assert np.linalg.cond(np.exp(2j * np.pi * np.outer(steps, np.flatnonzero(tones)) / 101)) < 30
