"""Which traces train a design, and which are kept back to score it."""

import re

import numpy as np

from sparserx.flow.io.formats import Contents
from sparserx.flow.io.options import CaptureOptions, Selection
from sparserx.flow.io.traces import listing
from sparserx.model.arrays import IntArray
from sparserx.model.errors import InputError

__all__ = ["split_traces"]

LEAST_TRAINING = 4
_DEFAULT_SHARE = 0.2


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
