"""SZ3 and zfp, the usual lossy compressors for scientific arrays, as bits against error."""

import io

import h5py
import hdf5plugin
import numpy as np

from benchmarks.kept import kept
from sparserx.model.arrays import split_parts
from sparserx.model.conventional import bits_at
from sparserx.model.levels import spread_out

MODES = {
    "SZ3": [lambda values, k: hdf5plugin.SZ3(absolute=float(values.std()) * 2 ** (k / 2 - 10))],
    "zfp": [
        lambda values, k: hdf5plugin.Zfp(accuracy=float(values.std()) * 2.0 ** (k - 12)),
        lambda values, k: hdf5plugin.Zfp(precision=max(24 - k, 1)),
    ],
}
"""Each library's modes, from the values and a setting `k` that runs from fine to coarse."""
SETTINGS, MOST_FRAMES = 26, 150


def _coded(values, chunks, options):
    """The stored bits and the squared error, each for one value."""
    with h5py.File(store := io.BytesIO(), "w") as file:
        file.create_dataset("values", data=values, chunks=chunks, **options)
    with h5py.File(store) as file:
        lost = ((file["values"][:] - values) ** 2).mean()
        return 8 * file["values"].id.get_storage_size() / values.size, lost


@kept
def _curves(library, traces, whole):
    """(bits a frame, errors in dB) for each mode, and for each way to lay the traces out."""
    parts = split_parts(traces).astype(np.float32)
    rows = np.moveaxis(parts - np.median(parts, axis=(0, 1)), 2, 1).reshape(len(traces), -1)
    some = spread_out(rows, MOST_FRAMES).ravel()
    layouts = [(rows, rows.shape), (rows.ravel(), (rows.size,))]
    curves = []
    for values, chunks in layouts if whole else [(some, rows.shape[1:])]:
        for mode in MODES[library]:
            points = [_coded(values, chunks, mode(values, k)) for k in range(SETTINGS)]
            bits, lost = np.transpose(points)
            curves.append((bits * rows.shape[1], 10 * np.log10(lost / (rows**2).mean() + 1e-30)))
    return curves


def library_bits(traces, errors_db, *, whole):
    """Each library's fewest bits a frame: for each frame alone, or for all as one array."""
    return {
        name: np.min([bits_at(*curve, errors_db) for curve in _curves(name, traces, whole)], axis=0)
        for name in MODES
    }
