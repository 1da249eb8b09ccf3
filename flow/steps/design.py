"""The `design` step: from a spec, through its training frames, to a Design."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparserx import __version__
from sparserx.flow.frames import Frames, training_rng, unseen_frames
from sparserx.flow.io import read_capture, read_pulse
from sparserx.flow.plain import plain
from sparserx.flow.provenance import Provenance, fingerprint
from sparserx.flow.spec import Overrides, Spec, SpecLike, load_spec
from sparserx.flow.spec.sources import matrix_signal, simulated_case
from sparserx.model.arrays import FloatArray, IntArray, join_parts
from sparserx.model.cases import CASES, digitise
from sparserx.model.design import Adc, Design, Signal
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.learning.designer import Learned, build_design, quantise_design
from sparserx.model.learning.pulse import LearnedSignal, learn_signal
from sparserx.model.progress import Progress, silent
from sparserx.model.separation.mixing import close_columns

__all__ = ["Material", "compression_of", "design", "gather", "requantise", "train"]

_MATRIX_FRAMES = 2000


@dataclass(frozen=True)
class Material:
    """All that training needs from the spec's files, so that it can run on another machine."""

    learned: LearnedSignal
    adc: Adc
    offset: IntArray
    frames: FloatArray
    """(frames, samples) offset-free training codes."""
    truth: Signal | None = None
    held_out: IntArray | None = None
    """A capture's (frames, samples, parts) codes for scoring."""
    estimates: dict[str, str] = field(default_factory=dict)

    def test_frames(self, design: Design, count: int, seed: int = 0) -> Frames:
        """What `unseen_frames` gives for a design made from this, without reading the capture."""
        if self.held_out is None:
            return unseen_frames(design, count, seed)
        return Frames.held_out(self.held_out, count)


def design(
    spec: SpecLike = "sharp", overrides: Overrides = (), *, progress: Progress = silent
) -> Design:
    """Learn the pulse, the filter and the core's schedule, and quantise them.

    On one machine, the same spec and seed give the same design.
    """
    spec = load_spec(spec, overrides)
    return train(spec, gather(spec, progress=progress), progress=progress)


def gather(spec: Spec, *, pulse: FloatArray | None = None, progress: Progress = silent) -> Material:
    """Read or simulate the frames, and learn their signal. A `pulse` is taken as already known."""
    if spec.matrix is not None:
        return _from_matrix(spec)
    if pulse is None and spec.signal.pulse is not None:
        pulse = read_pulse(spec.signal.pulse)
    return (_from_capture if spec.capture else _from_simulation)(spec, pulse, progress)


def train(spec: Spec, material: Material, *, progress: Progress = silent) -> Design:
    """The slow part of `design`. It reads no files."""
    shared: dict[str, Any] = _settings(spec, material) | {"seed": spec.seed, "progress": progress}
    if material.held_out is None:
        built = build_design(spec.name, material.learned.signal, material.adc, **shared)
        return _stamped(built, spec, material, None)
    from sparserx.model.learning.choice import choose_design

    held_out = join_parts(material.held_out - material.offset)
    built, verdict = choose_design(
        spec.name, material.learned, material.adc, held_out=held_out, **shared
    )
    return _stamped(built, spec, material, plain(verdict))


def requantise(trained: Design, spec: Spec, material: Material) -> Design:
    """The same filter and schedule at this spec's word lengths, without training again."""
    built = quantise_design(
        spec.name, trained.signal, trained.adc, Learned.of(trained), **_settings(spec, material)
    )
    return _stamped(built, spec, material, Provenance.of(trained).verdict)


def _settings(spec: Spec, material: Material) -> dict[str, Any]:
    return {
        "offset": material.offset,
        "frames": material.frames,
        "compression": compression_of(spec),
        "core": spec.core,
    }


def compression_of(spec: Spec) -> CompressionOptions:
    """The spec's `[compression]`, with a standard case's own number of outputs as the default."""
    if spec.simulate and spec.simulate.positions is None and spec.compression.outputs is None:
        return spec.compression.replace(outputs=CASES[spec.simulate.case].outputs)
    return spec.compression


def _stamped(
    built: Design, spec: Spec, material: Material, verdict: dict[str, Any] | None
) -> Design:
    provenance = Provenance(
        version=__version__,
        spec=spec.model_dump(mode="json", exclude_unset=True, exclude={"sweep"}),
        estimates=material.estimates | material.learned.estimates,
        truth=material.truth,
        held_out_sha256=None if material.held_out is None else fingerprint(material.held_out),
        verdict=verdict,
    )
    return built.replace(provenance=provenance.model_dump(exclude_none=True))


def _from_capture(spec: Spec, pulse: FloatArray | None, progress: Progress) -> Material:
    assert spec.capture is not None
    capture = read_capture(spec.capture)
    frames = join_parts(capture.train - capture.offset)
    spec.compression.check(frames.shape[1])
    learned = learn_signal(frames, spec.signal, pulse=pulse, progress=progress)
    return Material(
        learned, capture.adc, capture.offset, frames, None, capture.held_out, capture.estimates
    )


def _from_simulation(spec: Spec, pulse: FloatArray | None, progress: Progress) -> Material:
    assert spec.simulate is not None
    case = simulated_case(spec.simulate, spec.signal)
    compression_of(spec).check(case.samples)
    truth = case.signal()
    codes, _ = digitise(truth, spec.simulate.frames, case.adc_bits, training_rng(spec.seed))
    options = spec.signal.replace(
        pulse_length=spec.signal.pulse_length or len(case.pulse if pulse is None else pulse),
        echoes=case.echoes,
        amplitudes=case.amplitudes,
        edges=case.edges,
    )
    frames = join_parts(codes)
    learned = learn_signal(frames, options, pulse=pulse, progress=progress)
    adc = Adc(bits=case.adc_bits, sample_rate=spec.simulate.sample_rate)
    return Material(learned, adc, np.zeros(truth.parts, np.int64), frames, truth)


def _from_matrix(spec: Spec) -> Material:
    assert spec.matrix is not None
    truth, adc = matrix_signal(spec.matrix, spec.signal)
    codes, _ = digitise(truth, _MATRIX_FRAMES, adc.bits, training_rng(spec.seed))
    signal = truth.replace(noise_rms=(truth.noise_rms**2 + truth.parts / 12) ** 0.5)
    estimates = {
        "input_peak": f"{adc.step * (2 ** (adc.bits - 1) - 1):.4g}",
        "source_rms": f"{adc.step * truth.prior.rms:.4g}",
    }
    if warnings := close_columns(truth.dictionary):
        estimates["warning"] = f"{warnings[0]} (close pairs in all: {len(warnings)})"
    learned = LearnedSignal(signal, fit_db=0, estimates=estimates)
    return Material(learned, adc, np.zeros(truth.parts, np.int64), join_parts(codes), truth)
