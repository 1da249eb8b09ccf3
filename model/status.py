"""The flags that travel with every frame."""

from enum import IntFlag

__all__ = ["Status"]


class Status(IntFlag):
    """The bits of `m_axis_tuser`, valid with `tlast`."""

    SATURATED = 1
    BAD_LENGTH = 2
    NOT_CONVERGED = 4
    DROPPED = 8
