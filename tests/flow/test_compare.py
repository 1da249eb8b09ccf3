import numpy as np
import pytest

import sparserx
from sparserx.flow.frames import unseen_frames
from sparserx.flow.steps.design import gather, requantise


def losses(comparison):
    return {stage.stage: stage.loss_db for stage in comparison.stages}


def test_sharp_meets_its_targets_from_its_file_alone(cli, design_file):
    result = cli("compare", design_file("sharp"), "--seed", 31, "--json").json
    core = result["decoders"][0]
    assert (result["frames"], core["decoder"], core["succeeds"]) == (2000, "core", True)
    assert core["pooled_db"] <= -70
    assert core["mean_iterations"] <= 12
    assert result["saturated_frames"] == {"adc": 0, "front_end": 0, "core": 0}


def test_smooth_succeeds_with_the_host_decoder(designed):
    assert sparserx.compare(designed("smooth").replace(core=None), seed=31)["host"].succeeds


def test_test_frames_are_not_the_training_frames(designed):
    design, training = designed("sharp"), gather(sparserx.load_spec("sharp")).frames
    for seed in range(3):
        frames = design.offset_free(unseen_frames(design, len(training), seed).codes)
        assert not (frames[:, np.newaxis] == training).all(axis=2).any()


@pytest.mark.parametrize(
    ("setting", "stage"),
    [("compression.output_bits=12", "output words"), ("core.table_bits=8", "core arithmetic")],
)
def test_a_short_word_is_blamed_on_its_own_stage(designed, setting, stage):
    spec = sparserx.load_spec("sharp", [setting])
    design = requantise(designed("sharp"), spec, gather(spec))
    if stage == "output words":
        design = design.replace(core=None)
    found = losses(sparserx.compare(design, frames=40))
    assert found.pop(stage) > 20
    assert found.pop("ADC") is None
    assert max(found.values()) < 10


def test_saturations_are_counted(designed, tmp_path):
    design = designed("sharp")
    loudest = np.where(design.front_end.table[0, :, 0] > 0, 32767, -32768)
    np.save(tmp_path / "loud.npy", np.stack([loudest, loudest // 1000, loudest - loudest // 2]))
    comparison = sparserx.compare(design.replace(core=None), capture=tmp_path / "loud.npy")
    assert comparison.saturated_frames == {"adc": 1, "front_end": 2}
    assert comparison.error_of == "waveform"
