"""The tap quantiser that training sees."""

import torch
from torch import Tensor

from sparserx.model.design.arithmetic import limits

__all__ = ["on_grid"]


def on_grid(taps: Tensor, bits: int) -> Tensor:
    """Taps rounded to this many bits, through which gradients pass unchanged."""
    parts = torch.view_as_real(taps) if taps.is_complex() else taps
    if bits == 1:
        scaled = parts / parts.abs().mean()
        rounded = torch.where(scaled < 0, -1.0, 1.0)
    else:
        scaled = parts * limits(bits)[1] / parts.abs().max()
        rounded = scaled.round()
    parts = rounded + (scaled - scaled.detach())
    return torch.view_as_complex(parts) if taps.is_complex() else parts
