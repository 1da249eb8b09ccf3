"""Raw dumps whose words or beats were widened on their way to the file, as a DMA engine does."""

from dataclasses import dataclass

import numpy as np

from sparserx.model.errors import InputError
from sparserx.model.link.wire import Bytes, StreamFormat

__all__ = ["Padding", "find_padding"]

_SAMPLE_BYTES = 1 << 18
_TELLING = 4
"""So many different words, beyond 0 and -1, rule out silence that only looks like padding."""


@dataclass(frozen=True)
class Padding:
    """A beat lies in `slots` equal slots. Each has `used` bytes, then zeros or copies of a sign."""

    slots: int
    slot: int
    used: int

    @property
    def stored(self) -> int:
        """The bytes that the file takes for a beat."""
        return self.slots * self.slot

    def remove(self, beats: Bytes) -> Bytes:
        """(beats, bytes) as they were sent."""
        if not self.fits(beats):
            raise InputError(
                f"beats of {self.stored} bytes hold more than this design's "
                f"{self.slots * self.used} and padding; check --beat-bytes and --channels"
            )
        return self._split(beats)[0].reshape(len(beats), -1)

    def fits(self, octets: Bytes) -> bool:
        used, above = self._split(octets)
        signs = (above == 255).all(axis=1) & (used[:, -1] >= 128)
        return bool((signs | ~above.any(axis=1)).all())

    def telling(self, octets: Bytes) -> tuple[int, int]:
        """How many different values, beyond 0 and -1, lie under any padding, and under signs."""
        used, above = self._split(octets)
        varied = used.any(axis=1) & (used != 255).any(axis=1)
        signed = varied & above.any(axis=1)
        return len(np.unique(used[varied], axis=0)), len(np.unique(used[signed], axis=0))

    def _split(self, octets: Bytes) -> tuple[Bytes, Bytes]:
        slots = octets.reshape(-1)[: octets.size // self.slot * self.slot].reshape(-1, self.slot)
        return slots[:, : self.used], slots[:, self.used :]


def find_padding(beats: Bytes, wire: StreamFormat, stored: int | None) -> Padding | None:
    """The padding that makes a beat `stored` bytes, or if that is not given, any that shows."""
    if stored == wire.beat_bytes:
        return None
    if stored is not None and stored < wire.beat_bytes:
        raise InputError(f"--beat-bytes is {stored}, but this design's take {wire.beat_bytes}")
    sample, lanes = np.array(beats.reshape(-1)[:_SAMPLE_BYTES]), wire.channels * wire.parts
    power = 1 << wire.beat_bytes.bit_length()
    slots = [8, 4, 2] if stored is None else [stored // lanes] * (stored % lanes == 0)
    choices = [
        *(
            Padding(lanes, n, wire.word_bytes)
            for n in slots
            if n > wire.word_bytes and not wire.indexed
        ),
        *(
            Padding(1, n, wire.beat_bytes)
            for n in ([stored] if stored else [4 * power, 2 * power, power])
        ),
    ]
    fitting = [padding for padding in choices if padding.fits(sample)]
    if stored is not None:
        return (fitting or choices)[0]
    for padding in fitting:
        varied, signed = padding.telling(sample[:4096])
        if signed >= _TELLING:
            return padding
        # Zeros alone could also be a silent channel, or positions with no echo.
        if varied >= _TELLING:
            raise InputError(
                f"each beat seems padded to {padding.stored} bytes; give --beat-bytes "
                f"{padding.stored} if so, or --beat-bytes {wire.beat_bytes} if the zeros are words"
            )
    return None
