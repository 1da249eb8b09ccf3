"""The flags that travel with every frame."""

from enum import IntFlag

__all__ = ["TUSER_BITS", "Status"]

TUSER_BITS = 4
"""The hardware sends this many of the flags, from bit 0. The host sets the others."""


class Status(IntFlag):
    """A frame's flags. The first are the bits of `m_axis_tuser`, valid with `tlast`."""

    SATURATED = 1
    BAD_LENGTH = 2
    NOT_CONVERGED = 4
    """A misfit: echoes of the design's pulse, in its noise, do not explain the frame."""
    DROPPED = 8
    LOST = 16
    """The frame's bytes were damaged. It keeps its row, as zeros."""
    CLIPPED = 32
    """The rebuilt waveform reaches the ADC's limit."""
