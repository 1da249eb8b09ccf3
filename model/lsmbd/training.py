"""The paper's training loop, shared by both stages and by LS-MBD-L. It resumes where it stopped."""

import hashlib
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sparserx.model.arrays import FloatArray
from sparserx.model.atomic import replacing
from sparserx.model.lsmbd.settings import Training
from sparserx.model.progress import Progress, silent

__all__ = ["PLAIN_JOB", "History", "Job", "Task", "to_device", "train", "unit"]

_CHECKPOINT_SECONDS = 5


@dataclass(frozen=True)
class Job:
    """What surrounds a training run. Other data needs another folder for `checkpoints`."""

    seed: int = 0
    progress: Progress = silent
    checkpoints: Path | None = None


PLAIN_JOB = Job()


class Task(ABC):
    """Several runs that train side by side, one to a row of every weight."""

    name: str
    weights: list[Tensor]
    """The first is the (runs, taps) pulse or filter, which is kept at unit norm."""
    settings: object
    """Whatever else tells this task's checkpoint from another's."""

    @abstractmethod
    def loss(self, epoch: int, frames: Tensor) -> Tensor:
        """(runs,) losses on the training frames of these indices."""

    def review(self, epoch: int) -> list[float]:
        """Called after each epoch, for figures to keep in the history."""
        return []


@dataclass
class History:
    """Each list has an entry for every epoch."""

    taps: list[Tensor] = field(default_factory=list)
    losses: list[list[float]] = field(default_factory=list)
    reviews: list[list[float]] = field(default_factory=list)
    seconds: float = 0
    device: str = "the CPU"


def to_device(values: FloatArray) -> Tensor:
    """Single precision, on a CUDA device if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.tensor(values, dtype=torch.float32, device=device)


def unit(taps: Tensor) -> Tensor:
    return torch.nn.functional.normalize(taps, dim=-1, eps=1e-30)


def train(task: Task, training: Training, job: Job) -> History:
    """Train `task.weights` in place until they have had `training.epochs` epochs.

    A checkpoint that has had more is left as it is, and its history says how many.
    """
    for weight in task.weights:
        weight.requires_grad_()
    optimiser = torch.optim.Adam(task.weights, eps=training.epsilon)
    key = repr((task.settings, replace(training, epochs=0), job.seed)).encode()
    name = f"{task.name}-{hashlib.sha256(key).hexdigest()[:12]}.pt"
    file = job.checkpoints / name if job.checkpoints else None
    history = _restore(task, optimiser, file) if file and file.exists() else History()
    saved_at = history.seconds
    for epoch in range(len(history.losses), training.epochs):
        start = time.perf_counter()
        history.losses.append(_train_epoch(task, optimiser, training, job, epoch))
        with torch.no_grad():
            history.reviews.append(task.review(epoch))
        taps = task.weights[0].detach()
        history.taps.append(taps.to("cpu", copy=True))
        history.seconds += time.perf_counter() - start
        if taps.is_cuda:
            history.device = torch.cuda.get_device_name(taps.device)
        due = history.seconds >= saved_at + _CHECKPOINT_SECONDS or epoch == training.epochs - 1
        if file and due:
            state = {"weights": task.weights, "adam": optimiser.state_dict(), **vars(history)}
            with replacing(file) as scratch:
                torch.save(state, scratch)
            saved_at = history.seconds
    return history


def _restore(task: Task, optimiser: torch.optim.Adam, file: Path) -> History:
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
    except Exception:  # A damaged file can raise anything. That part is trained again.
        return History()
    for weight, saved in zip(task.weights, state["weights"], strict=True):
        weight.detach().copy_(saved.detach())
    optimiser.load_state_dict(state["adam"])
    return History(**{name: state[name] for name in vars(History())})


def _train_epoch(
    task: Task, optimiser: torch.optim.Adam, training: Training, job: Job, epoch: int
) -> list[float]:
    taps, losses = task.weights[0], []
    optimiser.param_groups[0]["lr"] = training.rate_at(epoch)
    order = np.random.default_rng([job.seed, epoch]).permutation(training.frames)
    batches = torch.tensor(order, device=taps.device).split(training.batch)
    for step, batch in enumerate(batches, start=epoch * len(batches) + 1):
        optimiser.zero_grad()
        loss = task.loss(epoch, batch)
        loss.sum().backward()
        if training.unit_gradient and taps.grad is not None:
            taps.grad = unit(taps.grad)
        optimiser.step()
        taps.detach().copy_(unit(taps.detach()))
        losses.append(loss.detach())
        job.progress(f"Training {task.name}", step, training.epochs * len(batches))
    return torch.stack(losses).mean(dim=0).tolist()
