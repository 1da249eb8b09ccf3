"""The wire format: how words become the bytes of AXI4-Stream `tdata`, and back.

A beat is one transfer of the stream. It holds one word for each channel and part, sign-extended to
whole bytes and little-endian: I before Q, and channel 0 lowest. An indexed (sparse) stream leaves
out the beats that are all zero, and puts each beat's position in two more bytes on top.
"""

import numpy as np
from numpy.typing import NDArray

from sparserx.model.arrays import IntArray
from sparserx.model.design.base import Record
from sparserx.model.errors import InputError
from sparserx.model.link import Stage, Stream

Bytes = NDArray[np.uint8]


class StreamFormat(Record):
    """The layout of one stream.

    >>> wire = StreamFormat(beats=2, bits=12, parts=1, channels=1)
    >>> sent = wire.pack_frame(np.array([[[-2]], [[5]]]))
    >>> sent.tobytes().hex(" ")
    'fe ff 05 00'
    >>> wire.unpack_frames(sent).ravel().tolist()
    [-2, 5]
    """

    beats: int
    """In a whole frame."""
    bits: int
    """In a word."""
    parts: int
    """1 for real words, 2 for I and Q."""
    channels: int
    indexed: bool = False

    @property
    def word_bytes(self) -> int:
        return -(-self.bits // 8)

    @property
    def data_bytes(self) -> int:
        """Those of a beat's words, below any index."""
        return self.channels * self.parts * self.word_bytes

    @property
    def index_bytes(self) -> int:
        return 2 if self.indexed else 0

    @property
    def beat_bytes(self) -> int:
        return self.data_bytes + self.index_bytes

    @property
    def width(self) -> int:
        """Of `tdata`, in bits."""
        return 8 * self.beat_bytes

    def pack(self, words: IntArray) -> Bytes:
        """(beats, bytes) from (beats, channels, parts) words, with no index."""
        whole = np.ascontiguousarray(words, "<i8")[..., np.newaxis].view(np.uint8)
        return whole[..., : self.word_bytes].reshape(len(words), self.data_bytes)

    def pack_frame(self, frame: IntArray) -> Bytes:
        """The (beats, bytes) that carry one (beats, channels, parts) frame."""
        if not self.indexed:
            return self.pack(frame)
        # The last position always goes, so that even an empty frame has a `tlast`.
        sent = np.append(np.flatnonzero(frame[:-1].any(axis=(1, 2))), len(frame) - 1)
        index = sent.astype("<u2")[:, np.newaxis].view(np.uint8)
        return np.hstack([self.pack(frame[sent]), index])

    def positions(self, beats: Bytes) -> IntArray:
        """Of an indexed stream's (beats, bytes)."""
        return _unsigned(beats[:, self.data_bytes :])

    def frame_edges(self, beats: Bytes) -> range | IntArray:
        """The beat at which each whole frame in (beats, bytes) starts, then the last one's end."""
        if not self.indexed:
            return range(0, len(beats) + 1, self.beats)
        position = self.positions(beats)
        last = position == self.beats - 1
        falls = (np.diff(position, prepend=-1) <= 0) & ~np.roll(last, 1)
        if (wrong := falls | (position >= self.beats)).any():
            raise InputError(
                f"beat {wrong.argmax()} of the stream has position {position[wrong.argmax()]}, but "
                f"positions rise to {self.beats - 1} in each frame; the stream has lost a frame's "
                "end, or is not sparse output from this design"
            )
        return np.append(0, np.flatnonzero(last) + 1)

    def unpack_frames(self, beats: Bytes, first: int = 0) -> IntArray:
        """(frames, beats, channels, parts) words from the (beats, bytes) of whole frames.

        Above a word may lie copies of its sign, or zeros where a logger masked them. Anything else
        is refused, in a message that counts the frames from `first`.
        """
        if self.indexed:
            beats = self._with_zeros(beats)
        raw = _unsigned(beats.reshape(-1, self.beats, self.channels, self.parts, self.word_bytes))
        above, negative = raw >> self.bits, (raw >> (self.bits - 1)) & 1
        sign_copies = (1 << (8 * self.word_bytes - self.bits)) - 1
        if (wrong := (above != 0) & (above != negative * sign_copies)).any():
            frame, word, *_ = place = tuple(np.argwhere(wrong)[0])
            raise InputError(
                f"word {word} of frame {first + frame} is {raw[place]:#x}, which is no "
                f"{self.bits}-bit word; the stream is not little-endian, or not from this design"
            )
        return (raw & ((1 << self.bits) - 1)) - (negative << self.bits)

    def _with_zeros(self, beats: Bytes) -> Bytes:
        """(frames, beats, data bytes), with the beats that an indexed stream left out."""
        lengths = np.diff(self.frame_edges(beats))
        frame = np.arange(len(lengths)).repeat(lengths)
        dense = np.zeros((len(lengths), self.beats, self.data_bytes), np.uint8)
        dense[frame, self.positions(beats)] = beats[:, : self.data_bytes]
        return dense


class WireStage(Stage):
    """Gives the bytes of each frame's words of fixed length, for one channel."""

    block = "sparserx.hdl.top:Top"
    gives = "bytes"

    def encode(self, stream: Stream) -> Stream:
        wire = self._wire
        beats = wire.pack(stream.values.reshape(-1, 1, wire.parts))
        frames = beats.reshape(len(stream.values), wire.beats * wire.beat_bytes)
        whole = np.ascontiguousarray(frames).view(f"V{frames.shape[1]}")
        return Stream(whole[:, 0].tolist(), stream.status)

    def decode(self, stream: Stream) -> Stream:
        wire = self._wire
        beats = np.frombuffer(b"".join(stream.values), np.uint8).reshape(-1, wire.beat_bytes)
        return Stream(wire.unpack_frames(beats)[:, :, 0], stream.status)

    @property
    def _wire(self) -> StreamFormat:
        design = self.design
        return StreamFormat(
            beats=design.outputs, bits=design.output_bits, parts=design.signal.parts, channels=1
        )


def _unsigned(octets: Bytes) -> IntArray:
    """The little-endian numbers whose bytes lie along the last axis."""
    return octets @ (256 ** np.arange(octets.shape[-1]))
