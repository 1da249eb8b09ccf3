"""The `sweep` step: trains and scores every point, and keeps each one as it finishes."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sparserx.flow.io.files import check_output
from sparserx.flow.plain import plain
from sparserx.flow.spec import Overrides, SpecLike, load_spec, spec_files
from sparserx.flow.sweep.points import (
    Axes,
    Planner,
    Point,
    default_axes,
    grid,
    score_point,
    train_point,
)
from sparserx.flow.sweep.pool import Submit, workers
from sparserx.flow.sweep.store import Store
from sparserx.flow.sweep.table import Row, mark_front, write_tables
from sparserx.flow.synth.targets import TARGETS, choose
from sparserx.model.design import Design
from sparserx.model.errors import CheckError, InputError
from sparserx.model.progress import Progress, silent


@dataclass(frozen=True)
class SweepResult:
    """What `sweep` gives: a row for each point, and the files that list them."""

    points: list[Row]
    reused: int
    """Points that an earlier run had finished."""
    failed: int
    table: Path
    page: Path


def sweep(
    spec: SpecLike,
    folder: Path | str,
    axes: Axes | None = None,
    *,
    overrides: Overrides = (),
    frames: int = 2000,
    synth_target: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> SweepResult:
    """Design and score every combination of values, and write `sweep.csv` and `sweep.html`.

    Finished points stay in `folder`, so the same call resumes an interrupted sweep. A point that
    fails has the cause in its row.

    For example, `sweep("smooth", "out", {"compression.outputs": [23, 47]}).points` has two rows.

    Args:
        axes: the values to try for each spec key, besides those in the spec's `[sweep]` section.
        frames: how many unseen frames score each point.
        synth_target: place and route each point for this part.
        jobs: local processes; by default, one a core.
        scheduler: the address of a Dask scheduler, whose workers run the points instead.
    """
    base, folder = load_spec(spec, overrides), Path(folder)
    _check_outputs(folder, spec_files(spec, base))
    if frames < 1 or (jobs is not None and jobs < 1):
        raise InputError("a sweep needs at least one frame and one job")
    if synth_target is not None:
        choose("target", synth_target, TARGETS)
    planner = Planner(base, progress)
    settings = grid(base.sweep | dict(axes or {}) or default_axes(base, planner.dataset({})))
    work = _Work(Store(folder, frames, synth_target, progress), frames, synth_target)
    with workers(jobs, scheduler) as (submit, width):
        for number, values in enumerate(settings):
            try:
                work.add(number, planner.point(values))
            except InputError as error:
                work.fail([number], error)
        if not work.points:
            raise InputError(work.rows[0]["failure"])
        for point in work.points.values():
            _check_outputs(folder, point.spec.files)
        reused = len(work.rows) - work.failed
        for _ in work.run(submit, width):
            progress("Sweeping", len(work.rows), len(settings))
    rows = [{"point": n + 1} | plain(values) | work.rows[n] for n, values in enumerate(settings)]
    rows = mark_front(rows)
    return SweepResult(rows, reused, work.failed, *write_tables(folder, base.name, rows))


def _check_outputs(folder: Path, inputs: list[Path]) -> None:
    for name in "sweep.csv", "sweep.html":
        check_output(folder / name, *inputs)


@dataclass
class _Task:
    call: tuple[Any, ...]
    numbers: list[int]
    """The points that wait for it."""
    finish: Callable[[Any], None]
    alone: bool = False
    """A worker died while this ran, so it runs again by itself to show whether it is the cause."""


class _Work:
    """The queue of tasks, and the rows so far."""

    def __init__(self, store: Store, frames: int, target: str | None) -> None:
        self._store, self._frames, self._target = store, frames, target
        self._queue: deque[_Task] = deque()
        self._training: dict[Path, _Task] = {}
        self.points: dict[int, Point] = {}
        self.rows: dict[int, Row] = {}

    @property
    def failed(self) -> int:
        return sum("failure" in row for row in self.rows.values())

    def add(self, number: int, point: Point) -> None:
        self.points[number] = point
        if (row := self._store.row(point)) is not None:
            self.rows[number] = row
            return
        path = self._store.training_file(point)
        if path not in self._training:
            numbers: list[int] = []
            finish = partial(self._trained, path, numbers)
            self._training[path] = _Task((train_point, point), numbers, finish)
        self._training[path].numbers.append(number)

    def fail(self, numbers: list[int], error: BaseException) -> None:
        expected = isinstance(error, InputError | CheckError)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        self.rows |= {number: {"failure": cause} for number in numbers}

    def run(self, submit: Submit, width: int) -> Iterator[None]:
        """Yields whenever rows may have been added."""
        for path, task in self._training.items():
            try:
                task.finish(Design.load(path))
            except InputError:
                self._queue.append(task)
        running: dict[Future[Any], _Task] = {}
        while self._queue or running:
            yield
            while self._queue and len(running) < width:
                if running and any(task.alone for task in [self._queue[0], *running.values()]):
                    break
                task = self._queue.popleft()
                running[submit(*task.call)] = task
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                self._collect(running.pop(future), future)
        yield

    def _collect(self, task: _Task, future: "Future[Any]") -> None:
        try:
            result = future.result()
        except Exception as error:
            if isinstance(error, BrokenExecutor) and not task.alone:
                task.alone = True
                self._queue.appendleft(task)
            else:
                self.fail(task.numbers, error)
        else:
            task.finish(result)

    def _trained(self, path: Path, numbers: list[int], trained: Design) -> None:
        trained.save(path)
        # Scoring goes first, so that an interruption loses as few points as it can.
        for number in reversed(numbers):
            call = score_point, self.points[number], trained, self._frames, self._target
            self._queue.appendleft(_Task(call, [number], partial(self._scored, number)))

    def _scored(self, number: int, result: tuple[Design, Row]) -> None:
        design, row = result
        self.rows[number] = self._store.keep(self.points[number], design, plain(row))
