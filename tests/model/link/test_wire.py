import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from sparserx.model.design.arithmetic import limits
from sparserx.model.link.wire import StreamFormat

formats = st.builds(
    StreamFormat,
    beats=st.sampled_from([1, 2, 7, 300]),
    bits=st.integers(2, 48),
    parts=st.integers(1, 2),
    channels=st.integers(1, 3),
    indexed=st.booleans(),
)


@given(formats, st.integers(1, 4), st.data())
def test_unpacking_inverts_packing(wire, count, data):
    shape, words = (count, wire.beats, wire.channels, wire.parts), st.integers(*limits(wire.bits))
    frames = data.draw(arrays(np.int64, shape, elements=words, fill=st.just(0) | words))
    packed = [wire.pack_frame(frame) for frame in frames]
    beats = np.concatenate(packed)
    assert 8 * beats.shape[1] == wire.width
    assert_array_equal(wire.frame_edges(beats), np.cumsum([0, *map(len, packed)]))
    assert_array_equal(wire.unpack_frames(beats), frames)


def test_an_indexed_frame_sends_its_non_zeros_and_its_last_position():
    wire = StreamFormat(beats=300, bits=12, parts=1, channels=1, indexed=True)
    frame = np.zeros((300, 1, 1), np.int64)
    frame[2] = -2
    assert wire.pack_frame(frame).tobytes().hex(" ") == "fe ff 02 00 00 00 2b 01"
