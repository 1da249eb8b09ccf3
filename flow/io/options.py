"""The spec's `[capture]` section, and the traces that it selects for training and scoring."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from sparserx.flow.io.contents import Contents, listing
from sparserx.model.arrays import IntArray
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError

__all__ = ["CaptureOptions", "Selection", "data_folder", "locate", "split_traces"]

LEAST_TRAINING = 4
_DEFAULT_SHARE = 0.2
Selection = list[int] | str | dict[str, Literal["even", "odd"] | list[float]]
"""Trace numbers, a slice of them such as "1::2", or a condition on each of some variables."""


class CaptureOptions(Layout):
    """A capture, how to read it, and which of its traces to score on."""

    path: Path
    gate: tuple[int, int] | None = None
    adc_bits: int | None = Field(default=None, ge=2, le=24)
    scale: float | None = Field(default=None, gt=0)
    """One ADC step, in the file's units."""
    offset: float | tuple[float, float] | None = None
    """The baseline, in the file's units: one value, or I and Q."""
    zero: float | None = None
    """The file's value where the hardware receives code 0."""
    sample_rate: float | None = Field(default=None, gt=0)
    train: Selection | None = None
    held_out: Annotated[float, Field(gt=0, lt=1)] | Selection | None = None
    """A number is a share of the traces, taken from the end."""
    held_out_path: Path | None = None
    """A second capture to score on."""

    @field_validator("gate")
    @classmethod
    def _is_a_range(cls, gate: tuple[int, int] | None) -> tuple[int, int] | None:
        if gate and not 0 <= gate[0] < gate[1]:
            raise ValueError("must be [first, one past the last], counted in samples from 0")
        return gate

    @property
    def layout(self) -> Layout:
        return Layout(**{name: getattr(self, name) for name in Layout.model_fields})


def data_folder() -> Path | None:
    """The folder that `SPARSERX_DATA` names."""
    name = os.environ.get("SPARSERX_DATA")
    return Path(name).resolve() if name and Path(name).is_dir() else None


def locate(path: Path, folder: Path = Path()) -> Path:
    """A capture's `path`, from `folder`.

    A bare file name that is not there is looked for in `SPARSERX_DATA` and its subfolders, so that
    the examples run unedited. A path with a folder in it means that very file.
    """
    data = data_folder()
    if data is None or len(path.parts) != 1 or (folder / path).exists():
        return folder / path
    found = [place / path for place in (data, *sorted(data.iterdir())) if (place / path).is_file()]
    if len(found) > 1:
        raise InputError(
            f"{folder / path} does not exist, and SPARSERX_DATA holds {len(found)} files of that "
            f"name ({', '.join(str(file.relative_to(data)) for file in found)}); give one's path"
        )
    return found[0] if found else folder / path


def split_traces(
    count: int, contents: Contents, options: CaptureOptions
) -> tuple[IntArray, IntArray]:
    """Sorted training and held-out trace numbers. Either defaults to what the other leaves."""
    every, rule = np.arange(count), options.held_out
    train = None if options.train is None else _selected("train", options.train, count, contents)
    if options.held_out_path is not None:
        if rule is not None:
            raise InputError("give capture.held_out or capture.held_out_path, not both")
        held_out = every[:0]
    elif rule is None and train is not None:
        held_out = np.setdiff1d(every, train)
    elif rule is None or isinstance(rule, float):
        # Neighbouring traces are alike, so a block says more about new data than every fifth.
        held_out = every[count - max(round(count * (rule or _DEFAULT_SHARE)), 1) :]
    else:
        held_out = _selected("held_out", rule, count, contents)
    train = np.setdiff1d(every, held_out) if train is None else train
    if len(both := np.intersect1d(train, held_out)):
        raise InputError(
            f"capture.train and capture.held_out share {len(both)} traces, the first being "
            f"{both[0]}; a score needs traces that training did not see"
        )
    if not len(held_out) and options.held_out_path is None:
        raise InputError("capture.train takes every trace; leave some out to score on")
    if len(train) < LEAST_TRAINING:
        raise InputError(
            f"only {len(train)} of the {count} traces in {options.path} are left to train on, and "
            f"it takes {LEAST_TRAINING}; check time_axis, or set period for a continuous recording"
        )
    return train, held_out


def _selected(key: str, rule: Selection, count: int, contents: Contents) -> IntArray:
    chosen = np.zeros(count, bool)
    if isinstance(rule, dict):
        chosen[:] = True
        for name, wanted in rule.items():
            labels = _labels(key, name, count, contents)
            is_parity = isinstance(wanted, str)
            chosen &= labels % 2 == (wanted == "odd") if is_parity else np.isin(labels, wanted)
    elif isinstance(rule, list):
        if beyond := [number for number in rule if not 0 <= number < count]:
            raise InputError(f"capture.{key} names trace {beyond[0]}; they are 0 to {count - 1}")
        chosen[rule] = True
    elif rule in ("even", "odd"):
        chosen[rule == "odd" :: 2] = True
    elif re.fullmatch(r"(-?\d+)?:(-?\d+)?(:[1-9]\d*)?", rule):
        chosen[slice(*(int(part) if part else None for part in rule.split(":")))] = True
    else:
        raise InputError(
            f'capture.{key} is "{rule}"; give "even", "odd", a range such as "800:1000", a list of '
            'trace numbers, or conditions such as {tx = "odd", rx = "odd"}'
        )
    if not chosen.any():
        raise InputError(f"capture.{key} selects none of the {count} traces")
    return np.flatnonzero(chosen)


def _labels(key: str, name: str, count: int, contents: Contents) -> IntArray:
    """A variable with a value for each trace, by its full name or the end of it."""
    usable = {n: values for n, values in contents.variables.items() if values.size == count}
    matches = (
        [name] if name in usable else [n for n in usable if n.endswith((f".{name}", f"/{name}"))]
    )
    if len(matches) != 1:
        raise InputError(
            f'capture.{key} needs one variable "{name}" with a value for each of the {count} '
            f"traces; the file has {listing(usable) or 'none of that length'}"
        )
    return np.ravel(usable[matches[0]])
