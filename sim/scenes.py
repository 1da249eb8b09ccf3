"""A scene is frames to play, the gaps and stalls to play them with, and what must come back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from sparserx.model.arrays import IntArray
from sparserx.model.link.packets import ENTRY_BYTES, Source
from sparserx.model.link.wire import Bytes
from sparserx.model.status import TUSER_BITS, Status

__all__ = ["Beats", "Packing", "Scene", "differences", "hex_lines", "mark_bytes"]

Frame = tuple[bytes, int]
"""The `tdata` of every beat up to a `tlast`, and `tuser`."""


def hex_lines(rows: Bytes) -> str:
    """A line of hexadecimal for each row of little-endian bytes."""
    return rows[:, ::-1].tobytes().hex("\n", rows.shape[1]) + "\n"


def mark_bytes(marks: list[int], bits: int) -> Bytes:
    """(marks, bytes) from numbers of this many bits, which may be more than 64."""
    size = -(-bits // 8)
    octets = b"".join(mark.to_bytes(size, "little") for mark in marks)
    return np.frombuffer(octets, np.uint8).reshape(-1, size)


class Packing(NamedTuple):
    """How a build puts a scene's frames into packets."""

    source: Source
    limit: int
    stamped: bool
    reloaded: Source | None = None


@dataclass(frozen=True)
class Scene:
    name: str
    stimulus: Bytes
    """(beats, bytes): `tdata`, then bytes with `tlast` in bit 0, `trigger` in bit 1 and `tuser`."""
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
    packing: Packing | None = None
    """If the build sends packets. The frames above are then what goes into them."""
    first_pulse: int | None = None
    """If the build takes packets, and so their numbers: that of the first."""
    places: list[int] = field(default_factory=list)
    """If some packets are damaged: which of the frames that were played do come."""

    @property
    def _packet_bytes(self) -> int:
        """Those of all the packets, without their headers and CRCs. It may not be known."""
        if self.packing is None or self.reloaded:
            return 2**32 - 1
        own = TUSER_BITS * (self.packing.source.channels > self.lasts)
        flagged = sum(len(f"{user >> own:x}".replace("0", "")) for _, user in self.expected)
        stamps = 4 * self.packing.stamped * len(self.expected) // self.lasts
        return sum(len(data) for data, _ in self.expected) + ENTRY_BYTES * flagged + stamps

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
            "packet_bytes": self._packet_bytes,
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
    def read(cls, text: str, width: int, starts: str, user_bits: int = TUSER_BITS) -> Self:
        """From the bench's records of a `tdata` this many bits wide, and of the frames' starts."""
        low = 8 + user_bits // 8
        rows = np.frombuffer(bytes.fromhex(text), np.uint8).reshape(-1, low + 1 + width // 8)
        ends = np.flatnonzero(rows[:, low] & 1)
        tdata = np.split(rows[:, :low:-1], ends + 1)
        users = [int.from_bytes(rows[end, 8 : low + 1].tobytes(), "big") >> 1 for end in ends]
        frames = [(tdata[n].tobytes(), user) for n, user in enumerate(users)]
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
