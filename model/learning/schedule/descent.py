"""Adam on the scalars of a schedule's steps, and on whatever is learned with them."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from sparserx.model.decoders.sl0 import SCALARS
from sparserx.model.design.schedule import Step
from sparserx.model.progress import Progress

_LOGARITHMIC = [name in ("width", "floor") for name in SCALARS]


class Scalars:
    """Those of `count` steps, from each one's start, least and most.

    `width` and `floor` are given and learned as natural logarithms.
    """

    def __init__(
        self, ranges: Mapping[str, tuple[float, float, float]], count: int, device: torch.device
    ) -> None:
        columns = torch.tensor([ranges[name] for name in SCALARS], dtype=torch.float32).T
        self.raw, self.low, self.high = (c.repeat(count, 1).to(device) for c in columns)
        """Each is (steps, scalars)."""
        self._logarithmic = torch.tensor(_LOGARITHMIC, device=device)

    def values(self) -> Tensor:
        """(steps, scalars), as `Network.advance` takes them."""
        return torch.where(self._logarithmic, self.raw.exp(), self.raw)

    def clamp(self) -> None:
        self.raw.data.clamp_(self.low, self.high)

    def steps(self) -> list[Step]:
        return [Step(**dict(zip(SCALARS, row, strict=True))) for row in self.values().tolist()]


def descend(
    loss: Callable[[], Tensor],
    parameters: list[Tensor],
    rates: list[float],
    batches: int,
    clamp: Callable[[], None],
    progress: Progress,
) -> None:
    """Lower the `loss` of one batch after another. `clamp` puts the parameters back in range."""
    # The large epsilon keeps a value that hardly matters from drifting.
    optimiser = torch.optim.Adam([{"params": [parameter]} for parameter in parameters], eps=1e-3)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, batches, pct_start=0.1)
    for done in range(1, batches + 1):
        optimiser.zero_grad()
        loss().backward()
        if torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            optimiser.step()
            cycle.step()
        clamp()
        progress("Training the schedule", done, batches)
    for parameter in parameters:
        parameter.requires_grad_(False)
