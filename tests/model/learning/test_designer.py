from dataclasses import replace

import numpy as np
import pytest

from sparserx.model.arrays import join_parts
from sparserx.model.cases import CASES, digitise
from sparserx.model.design import Adc
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.design.core import CoreOptions
from sparserx.model.errors import CheckError, InputError
from sparserx.model.learning import filter as filter_module
from sparserx.model.learning.designer import Learned, build_design, quantise_design
from sparserx.model.link.front_end import run_front_end
from sparserx.model.recovery.host import HostDecoder
from sparserx.model.scores import Score

CASE = replace(CASES["sharp"], pulse=CASES["sharp"].pulse[47:52], positions=24, echoes=2)
ZERO = np.zeros(1, np.int64)


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(filter_module, "_STEPS", 20)


def build(case=CASE, *, frames=100, measured=False, **options):
    truth = case.signal()
    codes, _ = digitise(truth, frames, case.adc_bits, np.random.default_rng(0))
    return build_design(
        "small",
        truth.replace(noise_rms=np.hypot(truth.noise_rms, 12**-0.5)),
        Adc(bits=case.adc_bits),
        offset=ZERO,
        frames=join_parts(codes),
        measured=measured,
        compression=CompressionOptions(**options),
        core=None,
    )


def trial(design, case=CASE):
    codes, truth = digitise(case.signal(), 2000, case.adc_bits, np.random.default_rng(9))
    words, status = run_front_end(design.front_end, codes)
    return Score.of(truth, HostDecoder(design.problem).decode(join_parts(words))), status


def test_auto_outputs_succeed_with_few():
    design = build(outputs="auto")
    assert design.outputs <= 6
    assert trial(design)[0].succeeds


def test_auto_outputs_reach_a_stated_error_in_noise():
    case = replace(CASE, snr_db=30)
    loose, tight = (build(case, outputs="auto", error_db=error) for error in (-25, -36))
    assert loose.outputs < tight.outputs
    assert trial(loose, case)[0].pooled_db < -24
    assert trial(tight, case)[0].pooled_db < -36


def test_an_error_out_of_reach_is_reported():
    with pytest.raises(CheckError, match=r"no number of outputs reaches -50 dB.*error_db"):
        build(replace(CASE, snr_db=10), outputs="auto")


def test_auto_outputs_on_measured_traces_need_an_error():
    with pytest.raises(InputError, match=r"set compression\.error_db"):
        build(outputs="auto", measured=True)


def test_a_single_training_frame_does_not_make_others_saturate():
    assert not trial(build(frames=1, outputs=10))[1].any()


def test_requantising_changes_word_lengths_and_keeps_the_schedule(designed):
    design = designed("sharp")
    frames, _ = design.signal.draw(100, np.random.default_rng(0))
    short = quantise_design(
        design.name,
        design.signal,
        design.adc,
        Learned.of(design),
        offset=ZERO,
        frames=frames,
        compression=CompressionOptions(tap_bits=6, output_bits=12),
        core=CoreOptions(word_bits=16),
    )
    assert (short.front_end.tap_bits, short.output_bits, short.core.word_bits) == (6, 12, 16)
    assert short.core.schedule == design.core.schedule
    assert np.corrcoef(short.front_end.taps[:, 0], design.front_end.taps[:, 0])[0, 1] > 0.99
