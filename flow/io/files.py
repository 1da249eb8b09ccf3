"""What every reader and writer shares: messages that name the file, chunks, and safe writing.

A result appears whole or not at all.
"""

import mmap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import dtype_to_descr, write_array_header_1_0
from numpy.typing import DTypeLike, NDArray

from sparserx.model.atomic import check_output, replacing
from sparserx.model.errors import InputError

__all__ = [
    "array_writer",
    "check_output",
    "chunk_slices",
    "csv_text",
    "naming",
    "reading",
    "replacing",
    "write_text",
]


def chunk_slices(
    rows: int, row_size: int, budget: int, *, multiple: int = 1, least: int = 1, source: Any = None
) -> Iterator[slice]:
    """Cut rows of `row_size` values into chunks of about `budget` values, so memory stays flat.

    A chunk's length is a `multiple`, and at `least` so many rows. If the array `source` maps a
    file, the pages that have been read are let go after each chunk.

    >>> list(chunk_slices(5, row_size=100, budget=300))
    [slice(0, 3, None), slice(3, 5, None)]
    """
    # A caller's own writable map may hold changes that are not in its file.
    while isinstance(source, np.ndarray) and not source.flags.writeable:
        source = source.base
    step = max(budget // row_size // multiple * multiple, multiple, least)
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))
        if isinstance(source, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            source.madvise(mmap.MADV_DONTNEED)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's failure on a file into one message."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # Each library has its own ways of failing on a damaged file.
        reason = str(error).split(". ")[0].splitlines()[:1] or [type(error).__name__]
        raise InputError(f"{path} cannot be read as {kind}: {reason[0]}") from None


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put a file's name before the message of a check that knows only its values."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_text(path: Path, text: str) -> None:
    """The same bytes on every system: UTF-8, with line feeds."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def csv_text(text: str) -> str:
    """Text for a CSV cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@contextmanager
def array_writer(
    path: Path, row_shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[Callable[[NDArray[Any]], None]]:
    """Give a function that appends rows to a `.npy` file, so that none stay in memory."""
    header = {"descr": dtype_to_descr(np.dtype(dtype)), "fortran_order": False}
    rows = 0
    with replacing(path) as scratch, scratch.open("wb") as file:

        def append(chunk: NDArray[Any]) -> None:
            nonlocal rows
            rows += len(chunk)
            file.write(np.ascontiguousarray(chunk, dtype).data)

        # NumPy pads the header so that the row count can grow in place.
        write_array_header_1_0(file, header | {"shape": (0, *row_shape)})
        yield append
        file.seek(0)
        write_array_header_1_0(file, header | {"shape": (rows, *row_shape)})
