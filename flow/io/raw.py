"""Raw binary files, which say nothing of themselves, and signs that one is being misread."""

from pathlib import Path

import numpy as np

from sparserx.flow.io.contents import Contents
from sparserx.model.design.adc import Layout
from sparserx.model.errors import InputError
from sparserx.model.link.wire import Bytes

__all__ = ["float_type", "read_raw"]

_SAMPLE_BYTES = 1 << 18


def read_raw(path: Path, layout: Layout) -> Contents:
    dtype, parts = np.dtype(layout.dtype), 2 if layout.iq else 1
    if not (layout.frame_length or layout.period):
        raise InputError(f"{path} is read as raw binary, so give frame_length (or period) too")
    row = (layout.frame_length or 1) * (1 if dtype.kind == "c" else parts)
    rows, spare = divmod(path.stat().st_size - layout.header_bytes, row * dtype.itemsize)
    if rows < 1 or spare:
        raise InputError(
            f"after {layout.header_bytes} header bytes, {path} holds {max(rows, 0)} rows of {row} "
            f"{layout.dtype} values and {spare} bytes more; check dtype, frame_length and "
            "header_bytes"
        )
    values = np.memmap(path, dtype, "r", layout.header_bytes, (rows, row))
    flat, notes = values.reshape(-1), {}
    if dtype.kind in "iu":
        if floats := float_type(flat.view(np.uint8)):
            raise InputError(
                f'{path} is read as {layout.dtype}, but its bytes look like floats; set dtype to "'
                f'{floats}"'
            )
        if _is_swapped(flat[: _SAMPLE_BYTES // dtype.itemsize]):
            other = dtype.newbyteorder().str
            notes["byte order"] = f'the samples look like noise, and far less so as "{other}"'
    return Contents(
        {"data": values if layout.frame_length else flat},
        int(bool(layout.frame_length)),
        notes=notes,
    )


def float_type(octets: Bytes) -> str | None:
    """The type of float that these bytes hold, if they clearly do.

    The top of a float is an exponent, nearly always of an everyday size. The bottom is blank or
    random, where the neighbours of an integer sample would be much like it.
    """
    for name in "<f8", "<f4", ">f8", ">f4":
        size = np.dtype(name).itemsize
        sample = np.array(octets[: min(len(octets), _SAMPLE_BYTES) // size * size])
        with np.errstate(all="ignore"):
            sizes = abs(sample.view(name))
            everyday = (sizes > 1e-12) & (sizes < 1e10)
        used = sample.reshape(-1, size).any(axis=1) & (sizes != 0)
        if used.sum() < 32 or everyday[used].mean() < 0.99 or len(np.unique(sizes)) < 8:
            continue
        halves = sample.view(f"{name[0]}u2").reshape(-1, size // 2)[used]
        bottom = halves[:, 0 if name[0] == "<" else -1]
        blank = (bottom % 256 == 0).mean() > 0.9
        if blank or len(np.unique(bottom >> 12)) >= 12:
            return {"<f8": "float64", "<f4": "float32"}.get(name, name)
    return None


def _is_swapped(values: np.ndarray) -> bool:
    """Whether neighbouring samples would lie far closer with their bytes the other way round."""
    if values.itemsize == 1 or len(values) < 64 or not np.ptp(values % 256):
        return False
    as_read, swapped = (abs(np.diff(v.astype(float))).mean() for v in (values, values.byteswap()))
    return bool(as_read > 8 * swapped)
