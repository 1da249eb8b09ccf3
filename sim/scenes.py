"""A scene is frames to play, the gaps and stalls to play them with, and what must come back."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from sparserx.model.arrays import IntArray
from sparserx.model.link.wire import Bytes
from sparserx.model.status import Status

__all__ = ["Beats", "Scene", "differences", "hex_lines"]

Frame = tuple[bytes, int]
"""The `tdata` of every beat up to a `tlast`, and the status."""


def hex_lines(rows: Bytes) -> str:
    """A line of hexadecimal for each row of little-endian bytes."""
    return rows[:, ::-1].tobytes().hex("\n", rows.shape[1]) + "\n"


@dataclass(frozen=True)
class Scene:
    name: str
    stimulus: Bytes
    """(beats, bytes): `tdata`, then a byte with `tlast` in bit 0 and `trigger` in bit 1."""
    expected: list[Frame]
    lasts: int = 1
    """How many of those each frame that is played gives: more for the codes of several channels."""
    idle: float = 0
    """The chance that the source skips a clock."""
    stall: float = 0
    """The chance that the sink refuses a clock."""
    burst: int = 0
    """A power of two: the sink also refuses for this many clocks in every twice as many."""
    window: int = 0
    """The source waits while this many frames are inside."""
    reset_after: int = 0
    """Once `required` frames have come, a reset cuts the scene short after this many clocks."""
    after_drop: list[Frame] = field(default_factory=list)
    """If frames may be missing: what each gives instead when it must say so."""
    load: dict[str, Any] | None = None
    """What the bench writes over AXI4-Lite, and when."""
    reloaded: list[Frame] = field(default_factory=list)
    """What frames give instead, from the first one that follows the load."""

    @property
    def required(self) -> int:
        """How many frames must come. Even a scene that a reset cuts short must show some.

        There the first frame goes alone and unstalled. Where pulses may be dropped there is no such
        frame, but the first two always find the buffer free.
        """
        if not self.reset_after:
            return len(self.expected) // self.lasts
        return 2 if self.after_drop else 1

    def script(self, timeout: int) -> dict[str, Any]:
        """What the bench needs. It gives up after `timeout` clocks in which no beat moves."""
        settings = {
            "beats": len(self.stimulus),
            "frames": len(self.expected) // self.lasts,
            "lasts": self.lasts,
            "required": self.required,
            "alone": int(self.reset_after > 0 and not self.after_drop),
            "idle": int(256 * self.idle),
            "stall": int(256 * self.stall),
            "burst": self.burst,
            "window": self.window,
            "timeout": min(timeout + 2 * self.burst, 2**32 - 1),
        }
        return {"settings": settings, "reset_after": self.reset_after, "load": self.load}


@dataclass(frozen=True)
class Beats:
    """What a build sent in one scene."""

    frames: list[Frame]
    clocks: IntArray
    """When each frame ended. The scene's first beat entered in clock 1."""
    unfinished: bool
    """Beats followed the last `tlast`."""
    starts: tuple[int, ...] = ()
    """When the input was free for each frame."""

    @classmethod
    def read(cls, text: str, width: int, starts: str) -> Self:
        """From the bench's records of a `tdata` this many bits wide, and of the frames' starts."""
        rows = np.frombuffer(bytes.fromhex(text), np.uint8).reshape(-1, 9 + width // 8)
        ends = np.flatnonzero(rows[:, 8] & 1)
        tdata = np.split(rows[:, :8:-1], ends + 1)
        frames = [(tdata[n].tobytes(), int(rows[end, 8]) >> 1) for n, end in enumerate(ends)]
        clocks = rows[ends, :8].copy().view(">i8")[:, 0].astype(np.int64)
        return cls(frames, clocks, len(tdata[-1]) > 0, tuple(map(int, starts.split())))


def _difference(found: Frame, expected: Frame, size: int) -> str:
    if len(found[0]) != len(expected[0]):
        return f"has {len(found[0]) // size} words, and the model's has {len(expected[0]) // size}"
    for start in range(0, len(found[0]), size):
        ours, models = (frame[0][start : start + size][::-1].hex() for frame in (found, expected))
        if ours != models:
            return f"has 0x{ours} in word {start // size}, where the model has 0x{models}"
    return f"has status {found[1]:#06b}, where the model has {expected[1]:#06b}"


def _less_dropped(found: list[Frame], scene: Scene) -> list[Frame]:
    """The expected frames without those that the found ones flag as dropped."""
    kept, position, size = [], 0, scene.lasts
    for start in range(0, len(found), size):
        sent, answers = found[start : start + size], scene.expected
        if sent[0][1] & Status.DROPPED:
            for later in range(position + size, len(answers), size):
                if scene.after_drop[later : later + len(sent)] == sent:
                    position, answers = later, scene.after_drop
                    break
        kept += answers[position : position + size]
        position += size
    return kept + scene.expected[position:]


def differences(scene: Scene, beats: Beats, width: int) -> list[str]:
    """A sentence for each frame that is wrong, missing or extra."""
    found, expected = beats.frames, scene.expected
    if scene.reloaded:
        before = next(
            (n for n, new in enumerate(found) if [new] != expected[n : n + 1]), len(found)
        )
        # Frames that are alike in both designs cannot show which one ran, but the last must.
        before = min(before, len(expected) - 1) // scene.lasts * scene.lasts
        expected = expected[:before] + scene.reloaded[before:]
    if scene.after_drop:
        expected = _less_dropped(found, scene)
    if scene.reset_after:
        expected = expected[: max(len(found), scene.required * scene.lasts)]
    faults = [
        f"frame {number} {_difference(*pair, width // 8)}"
        for number, pair in enumerate(zip(found, expected, strict=False))
        if pair[0] != pair[1]
    ]
    faults += [f"frame {number} never came" for number in range(len(found), len(expected))]
    if len(found) > len(expected) or (beats.unfinished and not scene.reset_after):
        faults.append("words came that belong to no frame")
    return [f"{fault} ({scene.name})" for fault in faults]
