"""Array types, and the one convention for real and I/Q integers.

Floating-point arrays are real or complex, and (frames, samples). Integer words carry one more
axis, `parts`, of length 1 for real data and 2 for I and Q, so no float ever holds a word.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[Any]
"""Real or complex floating point."""
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]


def split_parts(values: FloatArray) -> FloatArray:
    """Add the `parts` axis: length 2 for complex values, and 1 for real ones."""
    if np.iscomplexobj(values):
        return np.stack([values.real, values.imag], axis=-1)
    return values[..., np.newaxis]


def join_parts(words: NDArray[Any]) -> FloatArray:
    """Remove the `parts` axis, giving float64 or complex128."""
    if words.shape[-1] == 2:
        return words[..., 0] + 1j * words[..., 1]
    return words[..., 0].astype(np.float64)


def exact_carrier(bound: int) -> type[np.number[Any]]:
    """The fastest type for an exact matrix product whose sums stay below `bound`.

    BLAS is many times faster than an integer product, and exact while every sum fits a mantissa.
    """
    return np.float32 if bound < 2**24 else np.float64 if bound < 2**53 else np.int64


def real_matrix(table: NDArray[Any]) -> NDArray[Any]:
    """A (rows, columns, parts) table as the real matrix that acts on interleaved I and Q.

    Two parts are a complex number, and four are a 2 x 2 matrix by rows.
    """
    if table.shape[-1] == 1:
        return table[..., 0]
    if table.shape[-1] == 2:
        table = table[..., [0, 1, 1, 0]] * np.array([1, -1, 1, 1], table.dtype)
    rows, columns = table.shape[:2]
    return table.reshape(rows, columns, 2, 2).swapaxes(1, 2).reshape(2 * rows, 2 * columns)


def multiply_parts(table: IntArray, words: IntArray) -> IntArray:
    """Exact products of a (rows, columns, parts) table with (frames, columns, parts) words.

    The caller's word lengths keep every sum within int64.
    """
    peak = max(int(words.max(initial=0)), -int(words.min(initial=0)))
    matrix = real_matrix(table)
    carrier = exact_carrier(int(np.abs(matrix).sum(axis=1).max()) * peak)
    sums = words.reshape(len(words), matrix.shape[1]).astype(carrier) @ matrix.T.astype(carrier)
    return sums.astype(np.int64).reshape(len(words), len(table), words.shape[-1])
