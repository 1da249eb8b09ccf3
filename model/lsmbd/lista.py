"""LS-MBD-L: a learned filter with a shallow encoder that has weights of its own (LISTA)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sparserx.model.design import Filter
from sparserx.model.lsmbd.compression import FilterTask
from sparserx.model.lsmbd.encoder import shrink, stable_step
from sparserx.model.lsmbd.examples import Examples
from sparserx.model.lsmbd.settings import UNFOLDING, Unfolding

__all__ = ["LAYERS", "Lista"]

LAYERS = 20


class Lista(FilterTask):
    """Layers of `x = shrink(x S + z W, threshold)`, which start as ISTA at its longest step.

    lista = Lista([random_filter(198, 47, rng)], examples)
    train(lista, FILTER_TRAINING, Job())
    echoes = lista.recover(frames)  # (runs, frames, positions) from (frames, samples)
    """

    name = "LS-MBD-L"

    def __init__(
        self, starts: Sequence[Filter], examples: Examples, unfolding: Unfolding = UNFOLDING
    ) -> None:
        super().__init__(starts, examples)
        self._positive = unfolding.amplitudes == "positive"
        matrix = self.compress(self.atoms).mT
        gram = matrix.mT @ matrix
        step = stable_step(gram, torch.inf)
        transition = torch.eye(len(self.atoms), device=gram.device) - step * gram
        log_thresholds = (step * unfolding.penalty).log().repeat(1, LAYERS, 1)
        self.weights += [(step * matrix).contiguous(), transition, log_thresholds]

    def encode(self, z: Tensor) -> Tensor:
        _, matched, transition, log_thresholds = self.weights
        drive = z @ matched
        x = torch.zeros_like(drive)
        for threshold in log_thresholds.exp().split(1, dim=1):
            x = shrink(torch.baddbmm(drive, x, transition), threshold, positive=self._positive)
        return x
