"""Writes results. Each appears whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import dtype_to_descr, write_array_header_1_0
from numpy.typing import DTypeLike, NDArray

from sparserx.model.atomic import check_output, replacing

__all__ = ["array_writer", "check_output", "csv_text", "replacing", "write_text"]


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
