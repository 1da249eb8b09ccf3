import numpy as np
import pytest

from benchmarks.instruments import echo_train, tone_burst
from sparserx.flow.io import CaptureOptions, read_capture


@pytest.fixture(scope="session")
def codes():
    """40 traces of 96 eight-bit codes, on a baseline of -3."""
    rng = np.random.default_rng(3)
    times, heights = rng.uniform(0, 96, (40, 2)), rng.uniform(-55, 55, (40, 2))
    frames = echo_train(tone_burst(2.5, 6), times, heights, 96) + rng.normal(-3, 0.6, (40, 96))
    return np.rint(frames).astype(np.int16)


@pytest.fixture
def save(tmp_path):
    def write(values, name="capture.npy"):
        np.save(tmp_path / name, values)
        return tmp_path / name

    return write


@pytest.fixture
def read():
    """A capture, and all its codes in the file's order."""

    def both(path, **keys):
        capture = read_capture(CaptureOptions(path=path, **keys))
        return capture, np.concatenate([capture.train, capture.held_out]).squeeze()

    return both
