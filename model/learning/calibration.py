"""Measures what a finished design does to its training frames, for the list and the flags."""

from sparserx.model.dataset import Dataset
from sparserx.model.decoders import make_decoder
from sparserx.model.design import Design
from sparserx.model.echoes.scores import echoes_db
from sparserx.model.goal import Trial
from sparserx.model.learning.pulse.background import notes
from sparserx.model.learning.pulse.profile import measure_profile, rebuilt_profile

_SAMPLES, _LEAST_FRAMES = 300_000, 100


def calibrated(design: Design, data: Dataset) -> Design:
    """With the profile of its rebuilt frames, so that its own errors pass for no echo or misfit.

    A `sparse` design of exact echoes needs none, since it decodes down to the noise.
    """
    signal = design.signal
    if design.kind == "matrix" or (design.kind == "sparse" and not signal.measured):
        return design
    trial = Trial(design, data.training_traces(max(_SAMPLES // signal.samples, _LEAST_FRAMES)))
    rebuilt = make_decoder(design).rebuild(trial.sent.values)
    signal = signal.replace(profile=signal.profile or measure_profile(signal, trial.traces))
    profile = rebuilt_profile(signal, trial.traces, rebuilt)
    if design.kind == "coded":
        # Every band is sent, so a faint frame is just that.
        profile = profile.replace(faintest=0)
        if design.core:
            cores = trial.decode("core").waveforms(signal)
            signal = signal.replace(core_profile=rebuilt_profile(signal, trial.traces, cores))
    return design.replace(signal=signal.replace(rebuilt_profile=profile))


def echoes_alone(design: Design, data: Dataset) -> dict[str, str]:
    """An estimate of the error without the background, which would flatter the pooled one."""
    background = design.signal.background
    if background is None or not notes(background):
        return {}
    trial = Trial(design, data.test_frames(_LEAST_FRAMES))
    error = echoes_db(design.signal, trial.traces, make_decoder(design).rebuild(trial.sent.values))
    where = f"on {len(trial.traces)} held-out traces, without baselines, padding or bang"
    return {"error of the echoes alone": f"{error:.1f} dB {where}"}
