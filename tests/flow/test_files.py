import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparserx import InputError
from sparserx.flow.io.files import (
    array_writer,
    check_output,
    chunk_slices,
    csv_text,
    replacing,
    write_text,
)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ValueError])
def test_a_stopped_write_leaves_the_earlier_file_and_nothing_else(tmp_path, stop):
    path = tmp_path / "z.npy"
    path.write_text("earlier")

    def write():
        with array_writer(path, (3,), np.int32) as append:
            append(np.ones((2, 3)))
            raise stop

    with pytest.raises(stop):
        write()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_rows_written_in_chunks_load_as_one_array(tmp_path):
    rows = np.arange(3 * 100_001).reshape(-1, 3) * (1 + 2j)
    with array_writer(tmp_path / "new folder" / "x.npy", (3,), np.complex64) as append:
        for chunk in np.array_split(rows, 7):
            append(chunk)
    loaded = np.load(tmp_path / "new folder" / "x.npy")
    assert loaded.dtype == np.complex64
    assert np.array_equal(loaded, rows)


def test_replacing_keeps_a_link_and_the_files_permissions(tmp_path):
    target, link = tmp_path / "private.json", tmp_path / "link.json"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_places_that_cannot_take_a_file_are_refused(tmp_path):
    capture = tmp_path / "capture.npy"
    capture.touch()
    with pytest.raises(InputError, match="is a folder"), replacing(tmp_path):
        pass
    with pytest.raises(InputError, match="is not a folder"):
        check_output(capture / "z.npy")
    with pytest.raises(InputError, match="also an input"):
        check_output(tmp_path / "." / "capture.npy", capture)


def test_a_formula_stays_text():
    assert [csv_text(text) for text in ["=cmd", " @x", "G"]] == ["'=cmd", "' @x", "G"]


@given(st.integers(0, 500), st.integers(1, 50), st.integers(1, 400), st.integers(1, 8))
def test_chunks_take_every_row_once_within_their_budget(rows, size, budget, multiple):
    chunks = [range(rows)[part] for part in chunk_slices(rows, size, budget, multiple=multiple)]
    assert [row for chunk in chunks for row in chunk] == list(range(rows))
    assert all(len(chunk) * size <= max(budget, multiple * size) for chunk in chunks)
    assert all(len(chunk) % multiple == 0 for chunk in chunks[:-1])
