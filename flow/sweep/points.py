"""The points of a sweep, and what each needs before it can be trained."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from sparserx import __version__
from sparserx.flow.spec import KEYS, Spec
from sparserx.flow.spec.errors import unknown_key
from sparserx.flow.spec.text import parse_value
from sparserx.flow.steps.design import compression_of, gather
from sparserx.model.dataset import Dataset, fingerprint
from sparserx.model.errors import InputError
from sparserx.model.progress import Progress
from sparserx.sim.cache import digest

__all__ = ["Axes", "Planner", "Point", "default_axes", "grid", "parse_axis"]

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


@dataclass(frozen=True)
class Point:
    settings: dict[str, Any]
    spec: Spec
    training: Spec
    """Points that differ only in what is decided after training share this."""
    data: Dataset

    def key(self, spec: Spec, *more: object) -> str:
        """Changes with the release, the spec and the data, so that no stale result is reused."""
        data = self.data
        held_out = "" if data.held_out is None else fingerprint(data.held_out)
        spec_text = spec.model_dump_json(exclude={"sweep"})
        signal = data.signal.model_dump_json()
        return digest(__version__, spec_text, signal, data.frames.tobytes(), held_out, repr(more))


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
