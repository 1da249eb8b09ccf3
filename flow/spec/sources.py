"""The true signals behind `[simulate]` and `[matrix]` specs."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from sparserx.flow.io import Capture, read_array, read_pulse
from sparserx.flow.io.files import naming
from sparserx.model import plate
from sparserx.model.arrays import FloatArray
from sparserx.model.cases import CASES, Case, full_scale, in_codes, noisy
from sparserx.model.design import Adc, Prior, Signal
from sparserx.model.design.arithmetic import limits
from sparserx.model.design.base import Record
from sparserx.model.design.compression import MAX_OUTPUTS, MAX_SAMPLES
from sparserx.model.errors import InputError
from sparserx.model.learning.pulse import SignalOptions
from sparserx.model.separation.mixing import check_matrix

CaseName = Literal["sharp", "smooth", "ultrasound", "radar", "plate"]
CASE_NAMES = get_args(CaseName)

_PEAK_RATIOS = 0.5, 4
"""Unit sources suit an `input_peak` within these multiples of their own."""


class SimulateOptions(Record):
    """The spec's `[simulate]` section. A key that is left out takes the case's value."""

    case: CaseName = "sharp"
    pulse: Path | None = None
    """Simulate this pulse. It is still learned blindly, unless `signal.pulse` gives it."""
    positions: int | None = Field(default=None, ge=2, le=MAX_SAMPLES)
    adc_bits: int | None = Field(default=None, ge=2, le=24)
    snr_db: float | None = Field(default=None, ge=-20, le=200)
    frames: int = Field(default=100, ge=10, le=10_000)
    """How many the pulse is learned from."""
    sample_rate: float | None = Field(default=None, gt=0)

    @property
    def is_scan(self) -> bool:
        """Whether it is treated as a capture: no true echoes, and held-out traces for scoring."""
        return self.case == "plate"

    @model_validator(mode="after")
    def _check(self) -> Self:
        fixed = self.model_dump(exclude={"case", "adc_bits", "frames"}, exclude_none=True)
        if self.is_scan and fixed:
            raise ValueError(f"the plate case takes only adc_bits and frames, not {min(fixed)}")
        return self


class MatrixOptions(Record):
    """The spec's `[matrix]` section."""

    path: Path
    variable: str | None = None
    input_peak: float | None = Field(default=None, gt=0)
    """The largest measurement, which becomes the largest input word."""
    input_bits: int = Field(default=16, ge=2, le=24)
    snr_db: float | None = Field(default=None, ge=-20, le=200)
    sparsity: float | None = Field(default=None, ge=0, lt=1)
    """The chance that a source is silent."""
    source_rms: float | None = Field(default=None, gt=0)


def simulated_case(options: SimulateOptions, signal: SignalOptions) -> Case:
    """The standard case, changed by the spec. `[signal]` describes the truth too."""
    changes = options.model_dump(include={"positions", "adc_bits", "snr_db"}, exclude_none=True)
    given = signal.model_fields_set & {"echoes", "amplitudes", "edges"}
    case = replace(
        CASES[options.case], **changes | signal.model_dump(include=given, exclude_none=True)
    )
    if path := options.pulse or signal.pulse:
        pulse = read_pulse(path)
        case = replace(case, pulse=pulse / np.linalg.norm(pulse))
        if np.iscomplexobj(pulse) and signal.amplitudes is None:
            case = replace(case, amplitudes="complex")
    if np.iscomplexobj(case.pulse) and case.amplitudes != "complex":
        raise InputError('the pulse is complex, so set signal.amplitudes = "complex"')
    if not len(case.pulse) <= case.samples <= MAX_SAMPLES:
        raise InputError(
            f"these positions and this pulse make frames of {case.samples} samples, and a frame "
            f"takes {len(case.pulse)} to {MAX_SAMPLES}; change simulate.positions"
        )
    _check_echoes(case.echoes, case.positions)
    return case


def simulated_capture(options: SimulateOptions, seed: int) -> Capture:
    """The plate case, as if it had been read from a file."""
    adc = Adc(bits=options.adc_bits or plate.ADC_BITS, sample_rate=plate.SAMPLE_RATE)
    traces = options.frames if "frames" in options.model_fields_set else plate.TRAINING_TRACES
    train = plate.training_scan(seed, adc.bits, traces)
    held_out = plate.held_out_scan(seed, adc.bits)
    offset = np.rint(np.median(train, axis=(0, 1))).astype(np.int64)
    note = f"{traces} to train on; {len(held_out)} held out, of a second simulated plate"
    return Capture(adc, offset, train, held_out, {"traces": note})


def matrix_signal(options: MatrixOptions, signal: SignalOptions) -> tuple[Signal, Adc]:
    """The true signal in input words, without their rounding, and the size of a word's step."""
    matrix = _read_matrix(options)
    rows, columns = matrix.shape
    amplitudes = signal.amplitudes or ("complex" if np.iscomplexobj(matrix) else "signed")
    if np.iscomplexobj(matrix) and amplitudes != "complex":
        raise InputError(f'{options.path} is complex, so set signal.amplitudes = "complex"')
    if (signal.echoes is None) == (options.sparsity is None):
        raise InputError("a [matrix] spec needs either signal.echoes or matrix.sparsity")
    echoes = signal.echoes or _most_active(columns, options.sparsity or 0, rows)
    _check_echoes(echoes, columns)
    prior = Prior(
        amplitudes=amplitudes, echoes=echoes, sparsity=options.sparsity, rms=options.source_rms or 1
    )
    truth = noisy(Signal(samples=rows, matrix=matrix, prior=prior, noise_rms=0), options.snr_db)
    natural = full_scale(truth)
    peak = options.input_peak or natural
    if options.source_rms is None and not _PEAK_RATIOS[0] <= peak / natural <= _PEAK_RATIOS[1]:
        # Unit sources would clip or vanish, so the user's cannot be unit ones.
        truth = in_codes(truth, natural / peak)
    adc = Adc(bits=options.input_bits, step=peak / limits(options.input_bits)[1])
    return in_codes(truth, adc.step), adc


def _read_matrix(options: MatrixOptions) -> FloatArray:
    path, matrix = options.path, read_array(options.path, options.variable)
    if matrix.ndim != 2 or min(matrix.shape) < 2:
        raise InputError(f"{path} has shape {matrix.shape}; a matrix is (measurements, sources)")
    rows, columns = matrix.shape
    if rows > columns:
        raise InputError(
            f"{path} has {rows} measurements of {columns} sources, which needs no sparse solver; "
            "if its rows are the sources, transpose it"
        )
    if rows > MAX_OUTPUTS or columns > MAX_SAMPLES:
        raise InputError(
            f"{path} is {rows} x {columns}; the limit is {MAX_OUTPUTS} x {MAX_SAMPLES}"
        )
    with naming(path):
        check_matrix(matrix)
    return matrix


def _most_active(sources: int, sparsity: float, measurements: int) -> int:
    """Two standard deviations above the mean count, as far as the measurements can tell."""
    mean = sources * (1 - sparsity)
    return min(int(np.ceil(mean + 2 * np.sqrt(mean * sparsity))), measurements)


def _check_echoes(echoes: int, positions: int) -> None:
    if echoes >= positions:
        raise InputError(f"signal.echoes is {echoes}, but there are only {positions} positions")
