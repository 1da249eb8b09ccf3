"""FISTA's iterations on a CUDA device: one Triton program a frame, the matrix in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from sparserx.model.design.signal import Amplitudes

__all__ = ["iterate_on_cuda"]


def iterate_on_cuda(
    transition: Tensor, drive: Tensor, thresholds: Tensor, momenta: Tensor, amplitudes: Amplitudes
) -> tuple[Tensor, Tensor]:
    """`kernel.iterate` for real amplitudes, with a leading axis of runs on all but `momenta`."""
    runs, frames, positions = drive.shape
    tables = (table.contiguous() for table in (transition, drive, thresholds, momenta))
    x, point = drive.new_empty(drive.shape), drive.new_empty(drive.shape)
    width, positive = triton.next_power_of_2(positions), amplitudes == "positive"
    with torch.cuda.device_of(drive):
        _iterate[frames, runs](*tables, x, point, len(momenta), positions, width, positive)
    return x, point


@triton.jit
def _iterate(
    transitions: tl.tensor,
    drives: tl.tensor,
    thresholds: tl.tensor,
    momenta: tl.tensor,
    xs: tl.tensor,
    points: tl.tensor,
    iterations: tl.constexpr,
    positions: tl.constexpr,
    width: tl.constexpr,
    positive: tl.constexpr,
) -> None:
    run, lanes = tl.program_id(1), tl.arange(0, width)
    used = lanes < positions
    entries = (run * positions + lanes[:, None]) * positions + lanes[None, :]
    transition = tl.load(transitions + entries, used[:, None] & used[None, :], 0.0)
    row = (run * tl.num_programs(0) + tl.program_id(0)) * positions + lanes
    drive = tl.load(drives + row, used, 0.0)
    x, point = tl.zeros_like(drive), tl.zeros_like(drive)
    for t in range(iterations):
        threshold, momentum = tl.load(thresholds + run * iterations + t), tl.load(momenta + t)
        sums = tl.sum(point[:, None] * transition, axis=0) + drive
        new = tl.maximum(sums - threshold, 0.0)
        if not positive:
            new += tl.minimum(sums + threshold, 0.0)
        point = new + momentum * (new - x)
        x = new
    tl.store(xs + row, x, used)
    tl.store(points + row, point, used)
