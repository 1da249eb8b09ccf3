"""The tied encoder in torch: unfolded FISTA, with a gradient through its last iterations."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sparserx.model.lsmbd.kernel import iterate
from sparserx.model.lsmbd.settings import Unfolding

__all__ = ["Encoder", "shrink", "stable_step"]


def shrink(sums: Tensor, threshold: Tensor, *, positive: bool) -> Tensor:
    """The soft threshold: a ReLU, or two-sided."""
    above = torch.relu(sums - threshold)
    return above if positive else above - torch.relu(-threshold - sums)


@torch.no_grad()
def stable_step(gram: Tensor, step: float) -> Tensor:
    """(runs, 1, 1): `step`, or less where FISTA would diverge on a (runs, n, n) Gram matrix."""
    # Repeated squaring bounds the largest eigenvalue closely, and never waits for the device.
    bound: Tensor | float = 1.0
    for squarings in range(9):
        norm = torch.linalg.matrix_norm(gram, keepdim=True)
        bound = bound * norm ** (0.5**squarings)
        gram = (gram / norm) @ (gram / norm)
    return torch.reciprocal(torch.as_tensor(bound)).clamp(max=step)


class Encoder:
    """Several runs side by side, on real data. Their unfoldings differ only in the thresholds."""

    def __init__(self, unfoldings: Sequence[Unfolding], like: Tensor) -> None:
        self._unfolding = first = unfoldings[0]
        self._settled = max(first.iterations - first.traced, 0)
        self._penalties = like.new_tensor(np.array([each.penalties for each in unfoldings]))
        self._momenta = like.new_tensor(first.momenta)

    def __call__(self, matrix: Tensor, z: Tensor) -> Tensor:
        """(runs, frames, positions) from (runs, outputs, positions) and (runs, frames, outputs)."""
        layer = self.layer(matrix, z)
        return self.trace(*layer, *self.settle(*layer))

    def layer(self, matrix: Tensor, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The transition, drive and thresholds of `new = shrink(point @ transition + drive)`."""
        gram = matrix.mT @ matrix
        step = stable_step(gram, self._unfolding.step)
        identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
        return identity - step * gram, step * (z @ matrix), step[:, 0] * self._penalties

    @torch.no_grad()
    def settle(
        self, transition: Tensor, drive: Tensor, thresholds: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`x` and the next `point` after the iterations that the gradient takes as constant."""
        thresholds, momenta = thresholds[:, : self._settled], self._momenta[: self._settled]
        amplitudes = self._unfolding.amplitudes
        if drive.is_cuda:
            from sparserx.model.lsmbd.kernel_cuda import iterate_on_cuda

            return iterate_on_cuda(transition, drive, thresholds, momenta, amplitudes)
        runs = [
            iterate(matrix.numpy(), frames.numpy(), levels.numpy(), momenta.numpy(), amplitudes)
            for matrix, frames, levels in zip(
                transition.detach(), drive.detach(), thresholds, strict=True
            )
        ]
        x, point = torch.from_numpy(np.stack(runs, axis=1))
        return x, point

    def trace(
        self, transition: Tensor, drive: Tensor, thresholds: Tensor, x: Tensor, point: Tensor
    ) -> Tensor:
        """The last iterations, which autograd records."""
        positive = self._unfolding.amplitudes == "positive"
        last = thresholds.T[self._settled :, :, None, None]
        for threshold, momentum in zip(last, self._unfolding.momenta[self._settled :], strict=True):
            new = shrink(torch.baddbmm(drive, point, transition), threshold, positive=positive)
            x, point = new, torch.lerp(new, x, -float(momentum))
        return x
