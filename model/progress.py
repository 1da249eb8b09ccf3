"""How long jobs report their progress without printing."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Progress = Callable[[str, int, int], None]
"""Called with a task's name, the steps done and the steps in all."""

T = TypeVar("T")


def silent(task: str, done: int, total: int) -> None:
    """The default `Progress`: it reports nothing."""


def tracked(progress: Progress, task: str, steps: Collection[T]) -> Iterator[T]:
    """Go through the steps, and report how many are done."""
    for done, step in enumerate(steps):
        progress(task, done, len(steps))
        yield step
    progress(task, len(steps), len(steps))
