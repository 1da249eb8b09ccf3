"""What makes a mixing matrix usable."""

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.errors import InputError

__all__ = ["CLOSE_DEGREES", "angles_between", "check_matrix", "close_columns", "rank"]

CLOSE_DEGREES = 5.0
_RANK_TOLERANCE = 1e-4
"""A dependent row that was saved with a few decimals is still dependent."""


def rank(matrix: FloatArray) -> int:
    """The number of independent rows, whatever gain each row has."""
    rows = matrix[matrix.any(axis=1)]
    if not len(rows):
        return 0
    return int(np.linalg.matrix_rank(_unit(rows.T), rtol=_RANK_TOLERANCE))


def check_matrix(matrix: FloatArray) -> None:
    """Refuse an (antennas, sources) matrix with an unheard source, or too low a rank."""
    if not np.isfinite(matrix).all():
        raise InputError("the mixing matrix holds a NaN or an infinity; replace it with a number")
    unheard = np.flatnonzero(~matrix.any(axis=0))
    if len(unheard):
        raise InputError(
            f"column {unheard[0] + 1} of the mixing matrix is all zero, so no channel receives "
            "that source; remove the column"
        )
    found = rank(_unit(matrix))
    if found < min(matrix.shape):
        raise InputError(
            f"the {len(matrix)} x {matrix.shape[1]} mixing matrix is rank-deficient (rank {found}, "
            f"not {min(matrix.shape)}): a row or column is a combination of the others; check the "
            "matrix, or leave out the channel that repeats the others"
        )


def angles_between(first: FloatArray, second: FloatArray) -> FloatArray:
    """Degrees from each column of one matrix to each of another, ignoring gain, sign and phase."""
    return np.degrees(np.arccos(abs(_unit(first).conj().T @ _unit(second)).clip(0, 1)))


def close_columns(matrix: FloatArray) -> list[str]:
    """A warning for each pair of sources that arrive from nearly the same direction."""
    angles = angles_between(matrix, matrix)
    return [
        f"columns {i + 1} and {j + 1} of the mixing matrix are close ({angles[i, j]:.1f} degrees "
        "apart), so these two sources will leak into each other"
        for i, j in np.argwhere(np.triu(angles < CLOSE_DEGREES, 1))
    ]


def _unit(matrix: FloatArray) -> FloatArray:
    matrix = matrix / abs(matrix).max(axis=0)
    return matrix / np.linalg.norm(matrix, axis=0)
