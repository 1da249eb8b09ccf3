"""Follows nextpnr's log, to show its progress and to tell when it makes none.

Neither its placer nor its router ever gives up. Progress is judged by their own counts and never
by the clock, so a slow or busy machine gets the same result as a fast one.
"""

import re

from sparserx.model.progress import Progress

PLACER_STOPPED = "the placer was stopped"
_PLACER_PATIENCE = 1000
"""Steps in which the worst overlap is no less. A whole placement takes under 1,000."""
_ROUTER_PATIENCE, _LEAST_ROUTER_PATIENCE = 3, 200_000
"""Tries without fewer connections left: times the design's connections, and at least."""

_OVERLAP = re.compile(r"Info: overlap: (.*)")
_CONNECTIONS = re.compile(r"Info: Routing (\d+) arcs")
_ROUTER_ROW = re.compile(r"Info: +(\d+) \|[ \d]+\|[ \d]+\| +(\d+)\|")


class Watch:
    """Call it with each line. It gives `None`, or the reason to stop."""

    def __init__(self, progress: Progress, suffix: str = "") -> None:
        self._progress = progress
        self._placing, self._routing = f"Placing{suffix}", f"Routing{suffix}"
        self._least_overlap = 100.0
        self._idle_steps = self._connections = self._fewest_left = self._fewest_at = 0
        progress(self._placing, 0, 100)

    def __call__(self, line: str) -> str | None:
        if found := _OVERLAP.match(line):
            return self._placed(found[1])
        if found := _CONNECTIONS.match(line):
            self._connections = self._fewest_left = int(found[1])
            self._progress(self._placing, 100, 100)
        elif found := _ROUTER_ROW.match(line):
            return self._routed(int(found[1]), int(found[2]))
        return None

    def finish(self) -> None:
        """For a run that was kept from before, and so gave no lines."""
        if not self._connections:
            self._progress(self._placing, 100, 100)

    def _placed(self, overlaps: str) -> str | None:
        self._idle_steps += 1
        worst = max(map(float, re.findall(r"=([\d.]+)%", overlaps)), default=100)
        if worst < self._least_overlap:
            self._least_overlap, self._idle_steps = worst, 0
        self._progress(self._placing, min(round(100 - self._least_overlap), 99), 100)
        if self._idle_steps < _PLACER_PATIENCE:
            return None
        return f"{PLACER_STOPPED} after {self._idle_steps:,} steps without progress"

    def _routed(self, tries: int, left: int) -> str | None:
        if left < self._fewest_left:
            self._fewest_left, self._fewest_at = left, tries
        self._progress(self._routing, self._connections - self._fewest_left, self._connections)
        idle = tries - self._fewest_at
        if idle < max(_ROUTER_PATIENCE * self._connections, _LEAST_ROUTER_PATIENCE):
            return None
        return (
            f"the router was stopped after {idle:,} tries without progress, with "
            f"{self._fewest_left:,} of {self._connections:,} connections left at best"
        )
