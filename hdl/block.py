"""What the plan, the top module and the co-simulation need to know about any block."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sparserx.hdl.options import HardwareOptions
from sparserx.model.arrays import IntArray
from sparserx.model.design import Design
from sparserx.model.link.wire import StreamFormat

__all__ = ["BlockPlan", "Modelled"]


class Modelled(NamedTuple):
    """What the bit-true model gives: (frames, beats, parts) words, and each frame's status."""

    words: Any
    """From a block that sends codes, each frame's `bytes`."""
    status: IntArray
    effort: Any = 0
    """Each frame's share of the worst case's time, where that depends on the frame."""


class BlockPlan(ABC):
    """One block of a build, sized for a design. To add one, subclass this and list it in `CHAINS`.

    Methods take a `design` because a reloadable build runs others than the one it was sized for.
    """

    name: ClassVar[str]
    """Also that of the design's field which holds the block's integers."""
    input: StreamFormat
    output: StreamFormat
    multipliers: int
    nominal_cycles: int
    """Clocks from frame to frame, as estimated without running any."""
    worst_case_cycles: int
    delay: int
    """The most clocks from a lone frame's last input to its last output."""
    slots: int = 0
    """For a block whose time depends on the frames, how many it holds. They leave in bunches."""
    fold: int | None = None
    codes: int = 0
    """How many codes it sends for a frame, each with its own `tlast`. For words, none."""
    layout: object = None
    """Anything but `sizes` that decides where the words of `regions` go."""

    def __init__(self, design: Design, options: HardwareOptions) -> None:
        self.design, self.options = design, options

    @classmethod
    def is_in(cls, design: Design) -> bool:
        return getattr(design, cls.name) is not None

    @abstractmethod
    def fit(self, budget: int | None, later_cycles: Callable[[int], int]) -> None:
        """Set the attributes, within `budget` multipliers.

        `later_cycles(n)` is the `nominal_cycles` of the later blocks if they are left `n`.
        """

    @abstractmethod
    def components(self) -> dict[str, Any]:
        """Stream components, `i` to `o`, in order. The one called `name` gets any `load` port."""

    @abstractmethod
    def model(self, design: Design, words: IntArray, status: IntArray) -> Modelled:
        """What the block must send for these (frames, beats, parts) words of one channel."""

    @abstractmethod
    def table(self, design: Design) -> IntArray:
        """The (rows, beats, parts) weights that its input meets first, for tests to saturate."""

    @abstractmethod
    def sizes(self, design: Design) -> dict[str, object]:
        """What a reloaded design must share with the one that was built."""

    @abstractmethod
    def regions(self, design: Design) -> dict[str, list[int]]:
        """The 32-bit words that make the block run `design`, by region, in order."""

    def baseline(self, design: Design) -> IntArray:
        """The (parts,) input word that stands for silence."""
        return np.zeros(design.signal.parts, np.int64)

    def typical_cycles(self, words: Callable[[], IntArray]) -> float:
        """Clocks from frame to frame. `words()` gives the design's words for typical frames."""
        return self.nominal_cycles

    def _format(self, beats: int, bits: int, indexed: bool = False) -> StreamFormat:
        parts, channels = self.design.signal.parts, self.options.channels
        return StreamFormat(beats=beats, bits=bits, parts=parts, channels=channels, indexed=indexed)
