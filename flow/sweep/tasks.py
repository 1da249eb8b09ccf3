"""What a worker does. Everything comes in its arguments, so workers share no folder."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sparserx.flow.export import verilog
from sparserx.flow.export.hardware import typical_cycles
from sparserx.flow.steps.design import requantise, train
from sparserx.flow.sweep.points import Point
from sparserx.flow.synth import synth
from sparserx.hdl.options import HardwareOptions
from sparserx.hdl.plan import Plan
from sparserx.model.design import Design
from sparserx.model.goal import Trial
from sparserx.model.scores import error_db
from sparserx.model.status import Status

__all__ = ["score_point", "train_point"]

NOMINAL_CLOCK_MHZ = 100.0
"""Gives the frame rate of a point that has neither a clock in its spec nor a routed one."""

_TURN = threading.Lock()


@contextmanager
def _one_thread() -> Iterator[None]:
    """The thread count changes how floats are summed, so it is the same wherever a point runs."""
    import torch

    with _TURN, threadpool_limits(1):
        torch.set_num_threads(1)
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
        row = {"bits_per_frame": design.bits_per_frame} | _errors(trial)
        return design, row | _costs(design, point.spec.hardware, target)


def _errors(trial: Trial) -> dict[str, Any]:
    names = ["core", "float", "host"] if trial.design.core else ["host"]
    decoded = {name: trial.decode(name) for name in names}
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
        with TemporaryDirectory() as folder:
            verilog(design, folder, options)
            routed = synth(Path(folder), target=target)
        row |= {name: getattr(routed, name) for name in ["luts", "flip_flops", "dsps", "brams"]}
        if routed.failure:
            return row | {"failure": routed.failure}
        clock_mhz = routed.fmax_mhz or clock_mhz
    return row | {"clock_mhz": clock_mhz, "frames_per_second": round(clock_mhz * 1e6 / cycles)}
