"""The `design` step: from a spec, through its training frames, to a Design."""

from dataclasses import replace

from sparserx import __version__
from sparserx.flow.io import Capture, read_capture, read_pulse
from sparserx.flow.spec import Overrides, Spec, SpecLike, load_spec
from sparserx.flow.spec.sources import (
    MatrixOptions,
    SimulateOptions,
    matrix_signal,
    simulated_capture,
    simulated_case,
)
from sparserx.hdl.options import block_of
from sparserx.model.arrays import FloatArray, join_parts
from sparserx.model.cases import CASES
from sparserx.model.dataset import Dataset, Provenance, fingerprint
from sparserx.model.design import Adc, Design
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.learning.core_check import core_failure
from sparserx.model.learning.designer import Learned, Request, design_sparse, quantise
from sparserx.model.learning.pulse import learn_signal
from sparserx.model.progress import Progress, silent
from sparserx.model.separation.mixing import close_columns
from sparserx.model.verdict import Verdict

_MATRIX_FRAMES = 2000


def design(
    spec: SpecLike = "sharp", overrides: Overrides = (), *, progress: Progress = silent
) -> Design:
    """Learn the pulse, the filter and the core's schedule, and quantise them.

    On one machine, the same spec and seed give the same design. For example,
    `design("smooth", {"compression.outputs": 23})` turns (frames, samples) into (frames, 23) words.
    """
    spec = load_spec(spec, overrides)
    return train(spec, gather(spec, progress=progress), progress=progress)


def gather(spec: Spec, *, pulse: FloatArray | None = None, progress: Progress = silent) -> Dataset:
    """Read or simulate the frames, and learn their signal. A `pulse` is taken as already known."""
    if spec.matrix is not None:
        return _from_matrix(spec, spec.matrix)
    if pulse is None and spec.signal.pulse is not None:
        pulse = read_pulse(spec.signal.pulse)
    if spec.capture is not None:
        return _from_capture(spec, read_capture(spec.capture), pulse, progress)
    if spec.simulate is not None and spec.simulate.is_scan:
        return _from_capture(spec, simulated_capture(spec.simulate, spec.seed), pulse, progress)
    return _from_simulation(spec, spec.simulate or SimulateOptions(), pulse, progress)


def train(spec: Spec, data: Dataset, *, progress: Progress = silent) -> Design:
    """The slow part of `design`. It reads no files."""
    request, note = request_of(spec, progress), None
    built, verdict = _chosen(data, request)
    options = request.compression
    # A size that was not given is chosen for the host, which needs fewer outputs than a core.
    for_host = (request.is_open or options.outputs == "auto") and options.decoder != "core"
    if for_host and built.kind == "sparse" and (failure := core_failure(built, data, request)):
        note = f"at {built.outputs} outputs the core {failure}"
        if not request.needs_core:
            built = built.replace(core=None)
            note += ', so it is left out; compression.decoder = "core" keeps enough outputs for it'
        elif options.bits is None and options.decoder == "auto":
            built, verdict = _chosen(data, request.changed(decoder="core"))
            note += f", so the design keeps {built.outputs}"
    return _finished(built, spec, data, request, verdict, note)


def _chosen(data: Dataset, request: Request) -> tuple[Design, Verdict | None]:
    if data.held_out is not None:
        from sparserx.model.learning.choice import choose_design

        return choose_design(data, request)
    if not request.is_open:
        return design_sparse(data, request), None
    from sparserx.model.learning.target import design_for_target

    return design_for_target(data, request), None


def _finished(
    built: Design,
    spec: Spec,
    data: Dataset,
    request: Request,
    verdict: Verdict | None,
    note: str | None,
) -> Design:
    """With a schedule that keeps any pulse rate, and with its provenance. `note` is on the core."""
    if spec.hardware.pulse_rate and built.core and block_of(built, spec.hardware) != "front-end":
        from sparserx.flow.steps.pulse_rate import within_pulse_rate

        built, note = within_pulse_rate(built, data, request, spec.hardware)
    if data.held_out is not None:
        from sparserx.model.learning.calibration import calibrated, echoes_alone

        built = calibrated(built, data)
        data = replace(data, estimates=data.estimates | echoes_alone(built, data))
    if note:
        data = replace(data, estimates=data.estimates | {"core": note})
    return _provenance(spec, data, verdict).stamp(built)


def requantise(trained: Design, spec: Spec, data: Dataset) -> Design:
    """The same filter and schedule at this spec's word lengths, without training again.

    Of a coded design, only the core changes. A pulse rate may shorten the schedule.
    """
    request, built = request_of(spec), trained
    if trained.kind != "coded":
        if request.is_open and request.compression.given("output_bits") is None:
            request = request.changed(output_bits=trained.output_bits)
        built = quantise(replace(data, signal=trained.signal), request, Learned.of(trained))
    elif trained.core:
        from sparserx.model.learning.banded import requantise_band

        built = requantise_band(trained, trained.core.schedule, data, spec.core)
    earlier = Provenance.of(trained)
    note = None if built.core else earlier.estimates.get("core")
    return _finished(built, spec, data, request, earlier.verdict, note)


def request_of(spec: Spec, progress: Progress = silent) -> Request:
    """What the spec asks of a designer."""
    asked = spec.name, compression_of(spec), spec.core, spec.seed, progress
    return Request(*asked, needs_core=bool(spec.core_keys), may_band=not spec.dense_core_keys)


def compression_of(spec: Spec) -> CompressionOptions:
    """The spec's `[compression]`. Only a capture is compressed down to its noise by default."""
    options = spec.compression
    if spec.matrix is not None:
        return options.replace(error_db=None, method="sparse")
    if spec.simulate is None or spec.simulate.is_scan:
        return options
    if options.has_target or options.method == "coded":
        return options
    if spec.simulate.positions is None and options.outputs is None:
        options = options.replace(outputs=CASES[spec.simulate.case].outputs)
    return options.replace(method="sparse")


def _provenance(spec: Spec, data: Dataset, verdict: Verdict | None = None) -> Provenance:
    return Provenance(
        version=__version__,
        spec=spec.model_dump(mode="json", exclude_unset=True, exclude={"sweep"}),
        estimates=data.estimates,
        truth=data.truth,
        held_out_sha256=None if data.held_out is None else fingerprint(data.held_out),
        verdict=verdict,
    )


def _from_capture(
    spec: Spec, capture: Capture, pulse: FloatArray | None, progress: Progress
) -> Dataset:
    frames = join_parts(capture.train - capture.offset)
    spec.compression.check(frames.shape[1])
    learned = learn_signal(frames, spec.signal, pulse=pulse, progress=progress)
    return Dataset(
        learned.signal,
        capture.adc,
        capture.offset,
        frames,
        measured=learned.signal.measured,
        held_out=capture.held_out,
        estimates=capture.estimates | learned.estimates,
    )


def _from_simulation(
    spec: Spec, source: SimulateOptions, pulse: FloatArray | None, progress: Progress
) -> Dataset:
    case = simulated_case(source, spec.signal)
    compression_of(spec).check(case.samples)
    adc = Adc(bits=case.adc_bits, sample_rate=source.sample_rate)
    data = Dataset.simulate(case.signal(), adc, source.frames, spec.seed)
    options = spec.signal.replace(
        pulse_length=spec.signal.pulse_length or len(case.pulse if pulse is None else pulse),
        echoes=case.echoes,
        amplitudes=case.amplitudes,
        edges=case.edges,
    )
    learned = learn_signal(data.frames, options, pulse=pulse, progress=progress)
    return replace(data, signal=learned.signal, estimates=learned.estimates)


def _from_matrix(spec: Spec, source: MatrixOptions) -> Dataset:
    truth, adc = matrix_signal(source, spec.signal)
    estimates = {
        "input_peak": f"{adc.step * (2 ** (adc.bits - 1) - 1):.4g}",
        "source_rms": f"{adc.step * truth.prior.rms:.4g}",
    }
    if warnings := close_columns(truth.dictionary):
        estimates["warning"] = f"{warnings[0]} (close pairs in all: {len(warnings)})"
    return replace(Dataset.simulate(truth, adc, _MATRIX_FRAMES, spec.seed), estimates=estimates)
