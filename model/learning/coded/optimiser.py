"""Adam in the eigenbasis of each matrix's gradients (SOAP: Vyas and others, 2024).

Neighbouring samples are strongly correlated, so plain Adam crawls along the weak directions.
"""

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.9, 0.98
_REFRESH = 25
"""Steps between new eigenbases, after the first few."""


class Soap:
    """Updates one parameter. With `rotate=False` it is Adam."""

    def __init__(self, parameter: Tensor, rate: float, *, rotate: bool = True) -> None:
        self.parameter, self._rate, self._steps = parameter, rate, 0
        self._mean, self._square = torch.zeros_like(parameter), torch.zeros_like(parameter)
        self._spreads = [torch.zeros(size, size) for size in parameter.shape] if rotate else []
        self._bases: list[Tensor] = []

    @torch.no_grad()
    def step(self, share: float) -> None:
        """Follow the parameter's gradient at this share of the full rate, and clear it."""
        gradient, self.parameter.grad = self.parameter.grad, None
        if gradient is None:
            return
        self._steps += 1
        mean = self._mean.lerp_(gradient, 1 - _MOMENTUM)
        if self._spreads:
            for spread, side in zip(self._spreads, [gradient, gradient.T], strict=True):
                spread.addmm_(side, side.T, beta=_MEMORY, alpha=1 - _MEMORY)
            if self._steps < 5 or self._steps % _REFRESH == 0:
                self._bases = [torch.linalg.eigh(s.double())[1].float() for s in self._spreads]
            left, right = self._bases
            gradient, mean = left.T @ torch.stack([gradient, mean]) @ right
        size = self._square.lerp_(gradient.square(), 1 - _MEMORY).sqrt()
        move = mean / (size + 1e-9)
        if self._spreads:
            move = left @ move @ right.T
        unbias = (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        self.parameter.add_(move, alpha=-share * self._rate * unbias)
