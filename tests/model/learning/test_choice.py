from functools import cache

import numpy as np
import pytest

from benchmarks.captures import fourier_db
from benchmarks.instruments import INSTRUMENTS
from sparserx import CheckError, InputError
from sparserx.model.dataset import Dataset, to_codes
from sparserx.model.design import Adc
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.learning.choice import choose_design, rebuild
from sparserx.model.learning.decimation import design_decimation
from sparserx.model.learning.designer import Request
from sparserx.model.learning.pulse import SignalOptions, learn_signal
from sparserx.model.levels import baseline
from sparserx.model.scores import error_db

ZERO = np.zeros(1, int)


@cache
def captured(name):
    frames = INSTRUMENTS[name](130, np.random.default_rng(8))[
        :, : 128 if name == "speckle" else 512
    ]
    frames = frames - np.rint(baseline(frames * 1.0))
    return learn_signal(frames[:100], SignalOptions()), frames[:100], frames[100:]


def choose(name, held_out=None, **keys):
    learned, frames, unseen = captured(name)
    codes = to_codes(unseen if held_out is None else held_out, ZERO)
    data = Dataset(learned.signal, Adc(bits=16), ZERO, frames, learned.signal.measured, codes)
    return choose_design(data, Request(name, CompressionOptions(**keys), effort=0))


@pytest.mark.parametrize(
    ("name", "outputs", "sparse", "chosen"),
    [
        ("immersion", 48, True, "sparse"),
        ("lidar", 40, True, "sparse"),
        ("oversampled", 128, True, None),
        ("speckle", 32, False, "decimation"),
    ],
)
def test_no_instrument_is_a_decibel_behind_fourier_bins(name, outputs, sparse, chosen):
    design, verdict = choose(name, outputs=outputs)
    _, frames, held_out = captured(name)
    assert verdict.sparse == sparse
    assert chosen in (None, verdict.chosen)
    assert {row.bits_per_frame for row in verdict.rows} == {16 * outputs}
    assert (
        error_db(held_out, rebuild(design, held_out))
        < fourier_db(frames, held_out, outputs, 16) + 1
    )


def test_held_out_traces_have_no_say_in_the_design():
    noise = np.rint(np.random.default_rng(0).normal(0, 50, (12, 256)))
    assert choose("lidar", noise, outputs=40)[0] == choose("lidar", outputs=40)[0]


@pytest.mark.parametrize(("name", "method"), [("lidar", "decimation"), ("speckle", "sparse")])
def test_the_spec_can_overrule_the_choice(name, method):
    design, verdict = choose(name, method=method)
    assert design.kind == method
    assert verdict.summary.endswith("as the spec asks.")


def test_the_fewest_outputs_may_be_decimations():
    design, verdict = choose("speckle", outputs="auto", error_db=-20, method="decimation")
    assert -24 < verdict.rows[2].waveform_db < -19
    assert design.outputs < 45
    with pytest.raises(CheckError, match="no number of outputs"):
        choose("speckle", outputs="auto", error_db=-150, method="decimation")


@pytest.mark.parametrize(("name", "kind"), [("lidar", "sparse"), ("speckle", "decimation")])
def test_the_kind_that_needs_the_fewest_outputs_is_chosen(name, kind):
    design, verdict = choose(name, outputs="auto", error_db=-12)
    assert design.kind == verdict.chosen == kind
    assert design.outputs == choose(name, outputs="auto", error_db=-12, method=kind)[0].outputs
    assert {row.bits_per_frame for row in verdict.rows} == {design.bits_per_frame}


def test_with_no_error_to_reach_no_kind_can_be_sized():
    with pytest.raises(InputError, match=r"set compression\.error_db"):
        choose("lidar", outputs="auto")


@pytest.mark.parametrize("outputs", [16, 21, 37, 50])
@pytest.mark.parametrize("kind", [float, complex])
def test_decimation_keeps_any_band_that_fits(outputs, kind):
    rng, signal = np.random.default_rng(outputs), captured("speckle")[0].signal
    spectra = np.zeros((60, 128), complex)
    width = outputs if kind is complex else outputs // 2
    spectra[:, 23 : 23 + width] = rng.normal(0, 2e4, (60, 2 * width)).view(complex)
    frames = np.fft.ifft(spectra)
    frames = np.rint(frames if kind is complex else frames.real)
    if kind is complex:
        signal = signal.replace(prior=signal.prior.replace(amplitudes="complex"))
    data = Dataset(signal, Adc(bits=16), np.zeros(signal.parts, int), frames[:40])
    design = design_decimation(data, Request("band", CompressionOptions(outputs=outputs)))
    assert error_db(frames[40:], rebuild(design, frames[40:])) < -50


@pytest.mark.parametrize("outputs", [1, 24, 25])
def test_decimation_takes_no_more_tones_than_its_outputs_determine(outputs):
    design, _ = choose("lidar", outputs=outputs, method="decimation")
    gains = abs(np.fft.fft(design.front_end.filter.taps))
    assert outputs - 1 <= (gains > 1e-9 * gains.max()).sum() <= outputs
