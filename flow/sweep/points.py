"""The points of a sweep, and how a worker trains and scores one.

A point carries all that it needs, so workers share no folder.
"""

import json
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from sparserx.flow.code_digest import code_digest
from sparserx.flow.export import verilog
from sparserx.flow.export.hardware import typical_cycles
from sparserx.flow.spec import KEYS, Spec
from sparserx.flow.spec.text import parse_value
from sparserx.flow.steps.design import compression_of, gather, requantise, request_of, train
from sparserx.flow.synth import synth
from sparserx.hdl.options import HardwareOptions
from sparserx.hdl.plan import Plan
from sparserx.model.atomic import scratch_folder
from sparserx.model.dataset import Dataset
from sparserx.model.design import Design
from sparserx.model.design.base import Record
from sparserx.model.design.faults import unknown_key
from sparserx.model.errors import InputError
from sparserx.model.goal import Trial
from sparserx.model.progress import Progress
from sparserx.model.scores import error_db, signal_power
from sparserx.model.status import Status
from sparserx.sim.cache import digest

Axes = Mapping[str, Sequence[Any]]
"""The values to try for each spec key."""

MAX_POINTS = 10_000
_DATA_SECTIONS = ("capture.", "simulate.", "matrix.", "signal.", "seed")
_SAME_PULSE = ("capture.adc_bits", "simulate.adc_bits", "simulate.snr_db", "signal.echoes", "seed")
_AFTER_TRAINING = (
    "core.word_bits",
    "core.table_bits",
    "core.transform_bits",
    "core.form",
    "hardware.",
)
NOMINAL_CLOCK_MHZ = 100.0
"""Gives the frame rate of a point that has neither a clock in its spec nor a routed one."""

_TURN = threading.Lock()


@dataclass(frozen=True)
class Point:
    settings: dict[str, Any]
    spec: Spec
    training: Spec
    """Points that differ only in what is decided after training share this."""
    data: Dataset

    def key(self, spec: Spec, *more: object) -> str:
        """Changes with the code, the spec and the data, so that no stale result is reused.

        The spec's files count by what they hold, and not by where they are.
        """
        # A key that is set to its default leaves the designer less to choose.
        settings = spec.model_dump(exclude={"sweep"}, exclude_unset=True)
        text = json.dumps(settings, sort_keys=True, default=lambda path: path.name)
        return digest(code_digest(), text, self._data_digest, repr(more))

    @cached_property
    def _data_digest(self) -> str:
        def contents(value: Any) -> str | bytes:
            if isinstance(value, np.ndarray):
                return digest(repr((value.shape, value.dtype)), value.tobytes())
            return value.model_dump_json() if isinstance(value, Record) else repr(value)

        return digest(*(contents(getattr(self.data, field.name)) for field in fields(self.data)))


def parse_axis(text: str) -> tuple[str, list[Any]]:
    key, _, values = text.partition("=")
    if not values.strip():
        raise InputError(f"cannot read {text!r}; write it as section.key=value,value,...")
    listed = parse_value(values if values.lstrip().startswith("[") else f"[{values}]")
    if not isinstance(listed, list):
        listed = [parse_value(value) for value in values.strip("[] ").split(",")]
    return key.strip(), listed


def default_axes(spec: Spec, data: Dataset) -> Axes:
    """The choices that matter most to a design's cost."""
    if spec.matrix is not None:
        return {"core.word_bits": [12, 18], "core.table_bits": [8, 10, 12, 18]}
    if bits := spec.compression.bits:
        return {"compression.bits": sorted({max(bits // share, 1) for share in (4, 2, 1)})}
    if request_of(spec).is_open:
        noise_db = 10 * math.log10(data.signal.noise_rms**2 / signal_power(data.frames) + 1e-12)
        finest = spec.compression.error_db or min(math.floor(noise_db), -3)
        return {"compression.error_db": [round(finest * share, 1) for share in (0.5, 0.75, 1)]}
    outputs = compression_of(spec).outputs_for(data.signal.samples)
    counts = sorted({max(round(outputs * share), 1) for share in (0.5, 0.75, 1)})
    return {"compression.outputs": counts, "core.table_bits": [10, 18]}


def grid(axes: Axes) -> list[dict[str, Any]]:
    """Every combination of values."""
    for key, values in axes.items():
        if key not in KEYS:
            raise InputError(f"cannot sweep an {unknown_key(key, KEYS)}")
        if not values:
            raise InputError(f"the sweep has no values for {key}")
    count = math.prod(map(len, axes.values()))
    if count > MAX_POINTS:
        raise InputError(f"the sweep has {count} points, and the limit is {MAX_POINTS}")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


class Planner:
    """Makes points. It learns the pulse once, unless the sweep changes what it is learned from."""

    def __init__(self, base: Spec, progress: Progress) -> None:
        self._base, self._progress = base, progress
        self._datasets: dict[str, Dataset] = {}

    def point(self, settings: dict[str, Any]) -> Point:
        spec = self._base.override(settings)
        training = self._base.override(_without(settings, _AFTER_TRAINING))
        if spec.core_keys and request_of(training).is_open:
            # The keys that wait until after training must still get a core that can honour them.
            kind = {"core.form": spec.core.form, "hardware.reloadable": spec.hardware.reloadable}
            training = training.override({"hardware.block": "receiver"} | kind)
        keys = {key: value for key, value in settings.items() if key.startswith(_DATA_SECTIONS)}
        return Point(settings, spec, training, self.dataset(keys))

    def dataset(self, keys: dict[str, Any]) -> Dataset:
        name = repr(keys)
        if name not in self._datasets:
            source = _without(keys, _SAME_PULSE)
            pulse = None if source == keys else self.dataset(source).signal.pulse
            spec = self._base.override(keys)
            self._datasets[name] = gather(spec, pulse=pulse, progress=self._progress)
        return self._datasets[name]


def _without(settings: dict[str, Any], prefixes: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not key.startswith(prefixes)}


@contextmanager
def _one_thread() -> Iterator[None]:
    """The thread count changes how floats are summed, so it is the same wherever a point runs."""
    from sparserx.model.learning.threads import one_thread

    with _TURN, one_thread():
        yield


def train_point(point: Point) -> Design:
    with _one_thread():
        return train(point.training, point.data)


def score_point(
    point: Point, trained: Design, frames: int, target: str | None
) -> tuple[Design, dict[str, Any]]:
    """The point's design, and its row of the table."""
    with _one_thread():
        design = requantise(trained, point.spec, point.data)
        trial = Trial(design, point.data.test_frames(frames))
        return design, _bits(trial) | _errors(trial) | _costs(design, point.spec.hardware, target)


def _bits(trial: Trial) -> dict[str, Any]:
    design, sent = trial.design, trial.wire_bits()
    mean = round(float(sent.mean()), 1) if design.kind == "coded" else design.bits_per_frame
    return {"kind": design.kind, "bits_per_frame": mean, "longest_bits": int(sent.max())}


def _errors(trial: Trial) -> dict[str, Any]:
    decoded = {name: trial.decode(name) for name in trial.decoders}
    scores = {name: trial.score(name, answer) for name, answer in decoded.items()}
    row: dict[str, Any] = {
        f"{name}_db": round(score.pooled_db, 2) for name, score in scores.items()
    }
    row |= {f"{name}_success": score.success_share for name, score in scores.items()}
    status = trial.sent.status
    if trial.design.core is not None:
        gap = error_db(decoded["float"].echoes, decoded["core"].echoes)
        row["fixed_against_float_db"] = round(float(gap), 2)
        row["mean_iterations"] = round(scores["core"].mean_iterations or 0, 2)
        status = status | decoded["core"].status
    return row | {"saturated_frames": int(np.count_nonzero(status & Status.SATURATED))}


def _costs(design: Design, options: HardwareOptions, target: str | None) -> dict[str, Any]:
    plan = Plan(design, options)
    cycles, clock_mhz = typical_cycles(plan), options.clock_mhz or NOMINAL_CLOCK_MHZ
    row: dict[str, Any] = {
        "block": plan.block,
        "stored_bits": design.stored_bits,
        "multipliers": plan.multipliers,
        "cycles_per_frame": cycles,
    }
    if target is not None:
        with scratch_folder() as folder:
            verilog(design, folder, options)
            routed = synth(folder, target=target)
        row |= {name: getattr(routed, name) for name in ["luts", "flip_flops", "dsps", "brams"]}
        if routed.failure:
            return row | {"failure": routed.failure.partition("; see ")[0]}
        clock_mhz = routed.fmax_mhz or clock_mhz
    return row | {"clock_mhz": clock_mhz, "frames_per_second": round(clock_mhz * 1e6 / cycles)}
