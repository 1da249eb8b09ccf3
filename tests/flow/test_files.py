import resource
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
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


def test_both_halves_of_a_sigmf_recording_and_any_hdf5_file_are_kept(tmp_path):
    (tmp_path / "a.sigmf-data").touch()
    with pytest.raises(InputError, match="also an input"):
        check_output(tmp_path / "a.sigmf-data", tmp_path / "a.sigmf-meta")
    h5py.File(tmp_path / "linked", "w").close()
    with pytest.raises(InputError, match="holds HDF5 data"):
        write_text(tmp_path / "linked", "a report")


WRITER = """
import sys
from pathlib import Path
from sparserx.model.atomic import replacing
with replacing(Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    print(scratch, flush=True)
    input()
"""


def test_a_killed_runs_scratch_is_cleared_and_a_live_ones_is_not(tmp_path):
    (tmp_path / ".sparserx-notes").mkdir()
    command = [sys.executable, "-c", WRITER, tmp_path / "z.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        scratch = Path(other.stdout.readline().decode().strip())
        write_text(tmp_path / "a", "")
        assert scratch.read_text() == "half"
        other.kill()
    write_text(tmp_path / "a", "")
    assert {path.name for path in tmp_path.iterdir()} == {"a", ".sparserx-notes"}


@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.save(path, np.ones(9000)),
        lambda path: soundfile.write(path, np.ones(9000), 8000, format="WAV"),
    ],
)
def test_a_write_with_no_room_names_the_file_however_the_library_fails(tmp_path, write):
    path = tmp_path / "z.npy"
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as raised, replacing(path) as scratch:
            write(scratch)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.filename == str(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_a_full_standard_output_gets_a_message():
    command = [sys.executable, "-m", "sparserx.flow.cli", "compare", "none.json", "--json"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
