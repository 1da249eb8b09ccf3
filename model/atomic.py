"""Replaces a file in one step, so that a failure or Ctrl-C leaves the earlier one whole."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir

from sparserx.model.errors import InputError

__all__ = ["check_output", "check_space", "replacing", "scratch_folder", "watching_space"]

_SCRATCH, _LOCK, _IN_USE = ".sparserx-", ".lock", ".in-use"
_NO_SPACE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_PROBE_BYTES = 1 << 16
_HDF5 = b"\x89HDF\r\n"


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse, before any long work, a file that cannot be written or that is one of the inputs."""
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path} is a folder or a device; name a file to write")
        parts = (part for other in inputs for part in _parts(other) if os.access(part, os.F_OK))
        if any(map(path.samefile, parts)):
            raise InputError(f"{path} is also an input; name another file to write")
        # No command writes HDF5, and a capture may link to other such files.
        with path.open("rb") as file:
            if file.read(len(_HDF5)) == _HDF5:
                raise InputError(f"{path} holds HDF5 data, which would be lost; name another file")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"cannot write {path}, because {folder} is not a folder")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"there is no permission to write {path}; name another place")


def _parts(path: Path) -> list[Path]:
    """A SigMF recording is two files, and either name stands for both."""
    if path.suffix.lower() in (endings := (".sigmf-meta", ".sigmf-data")):
        return [path, *map(path.with_suffix, endings)]
    return [path]


class _DiskFull(OSError):
    """It already names the right place, so an outer block leaves it alone."""


def check_space(folder: Path) -> None:
    """Raise the system's own `OSError` if the folder's disk takes no more."""
    try:
        with TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(_PROBE_BYTES))
    except OSError as error:
        if error.errno in _NO_SPACE:
            raise


@contextmanager
def watching_space(folder: Path, name: Path) -> Iterator[None]:
    """If the block fails and `folder` is full, raise an `OSError` that says so and gives `name`.

    Libraries and tools each fail in their own way on a full disk, and few name the cause.
    """
    try:
        try:
            yield
        except Exception as error:
            if not isinstance(error, _DiskFull):
                check_space(folder)
            raise
    except OSError as error:
        if error.errno in _NO_SPACE and not isinstance(error, _DiskFull):
            raise _DiskFull(error.errno, os.strerror(error.errno), str(name)) from None
        raise


@contextmanager
def scratch_folder(beside: Path | None = None) -> Iterator[Path]:
    """An empty folder that lasts for the block, `beside` a file or in the system's usual place.

    It first clears away those that killed runs left there. A live run holds a lock on its own.
    """
    from filelock import FileLock

    parent = beside.parent if beside else Path(gettempdir())
    for mark in list(parent.glob(f"{_SCRATCH}*/{_IN_USE}")):
        with suppress(OSError), FileLock(mark.with_name(_LOCK), timeout=0):
            shutil.rmtree(mark.parent)
    with (
        watching_space(parent, beside or parent),
        TemporaryDirectory(dir=parent, prefix=_SCRATCH, ignore_cleanup_errors=True) as name,
        FileLock(Path(name, _LOCK)),
    ):
        # The mark follows the lock, so that no other run takes a new folder for an old one.
        Path(name, _IN_USE).touch()
        (folder := Path(name, "files")).mkdir()
        # The space is checked again here, before the files that filled it are removed.
        with watching_space(folder, beside or parent):
            yield folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch file of the same name, which replaces `path` if the block succeeds."""
    check_output(path)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(beside=target) as folder:
        scratch = folder / path.name
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
