"""The mixing matrix: what makes one usable, and how to estimate it from the mixtures alone.

Wherever one source is active, the mixture points along that source's column. So the columns are
the directions around which the samples, or the bins of a short-time spectrum, crowd.
"""

from collections.abc import Iterable

import numpy as np

from sparserx.model.arrays import FloatArray
from sparserx.model.decoders.gaussians import pair_products, unpack_products
from sparserx.model.errors import InputError
from sparserx.model.separation.stft import Stft, smooth

CLOSE_DEGREES = 5.0
_RANK_TOLERANCE = 1e-4
"""A dependent row that was saved with a few decimals is still dependent."""
_POINTS = 4000
_CANDIDATES = 1000
_TIGHT = 1e-3
"""No point is trusted to have less than this share of its energy off its source's column."""
_SILENT = 0.03
"""The quietest samples, up to this share, are taken to be noise."""
_TINY = np.finfo(float).tiny


def rank(matrix: FloatArray) -> int:
    """The number of independent rows, whatever gain each row has."""
    rows = matrix[matrix.any(axis=1)]
    if not len(rows):
        return 0
    return int(np.linalg.matrix_rank(unit_columns(rows.T), rtol=_RANK_TOLERANCE))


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
    found = rank(unit_columns(matrix))
    if found < min(matrix.shape):
        raise InputError(
            f"the {len(matrix)} x {matrix.shape[1]} mixing matrix is rank-deficient (rank {found}, "
            f"not {min(matrix.shape)}): a row or column is a combination of the others; check the "
            "matrix, or leave out the channel that repeats the others"
        )


def angles_between(first: FloatArray, second: FloatArray) -> FloatArray:
    """Degrees from each column of one matrix to each of another, ignoring gain, sign and phase."""
    return np.degrees(
        np.arccos(abs(unit_columns(first).conj().T @ unit_columns(second)).clip(0, 1))
    )


def close_columns(matrix: FloatArray) -> list[str]:
    """A warning for each pair of sources that arrive from nearly the same direction."""
    angles = angles_between(matrix, matrix)
    return [
        f"columns {i + 1} and {j + 1} of the mixing matrix are close ({angles[i, j]:.1f} degrees "
        "apart), so these two sources will leak into each other"
        for i, j in np.argwhere(np.triu(angles < CLOSE_DEGREES, 1))
    ]


def unit_columns(matrix: FloatArray) -> FloatArray:
    """The same directions, each of length 1."""
    matrix = matrix / abs(matrix).max(axis=0)
    return matrix / np.linalg.norm(matrix, axis=0)


def estimate_matrix(chunks: Iterable[FloatArray], sources: int, stft: Stft | None) -> FloatArray:
    """Unit columns, from (samples, antennas) chunks that are sparse in time or under `stft`.

    Each column's largest entry is real and positive. They are ordered by their angle between the
    first two antennas, which for stereo is from left to right.

        matrix = estimate_matrix([mixtures], 3, Stft(1024, iq=False))  # (antennas, 3)
    """
    points, spreads = _draw_points(chunks, stft)
    columns = _move_to_modes(points, spreads, _pick(points, spreads, sources))
    largest = columns[abs(columns).argmax(axis=0), np.arange(sources)]
    columns = columns * (abs(largest) / largest)
    return columns[:, np.argsort(np.arctan2(columns[1].real, columns[0].real))]


def _draw_points(chunks: Iterable[FloatArray], stft: Stft | None) -> tuple[FloatArray, FloatArray]:
    """(points, antennas) unit vectors, and the squared angle by which each may miss its column.

    They are drawn from the whole input in bounded memory. The draw favours sharp points, and not
    loud ones, so that a quiet source is found as surely as the others.
    """
    rng = np.random.default_rng(0)
    kept: list[FloatArray] = []
    seen = 0
    for chunk in chunks:
        if (chunk == chunk[0]).all():
            continue
        products, spreads = _bins(chunk, stft) if stft else _samples(chunk)
        spreads += _TIGHT
        keys = rng.exponential(size=len(spreads)) * spreads**2
        best = _least(keys, _POINTS)
        pool = np.hstack([*kept, np.vstack([keys[best], spreads[best], products[:, best]])])
        kept, seen, antennas = [pool[:, _least(pool[0], _POINTS)]], seen + len(keys), chunk.shape[1]
    # A short input fits whole, and its blunter half would only blur the directions.
    pool = kept[0][:, np.argsort(kept[0][0])[: (seen + 1) // 2]]
    return np.linalg.eigh(unpack_products(pool[2:], antennas))[1][..., -1], pool[1]


def _least(keys: FloatArray, count: int) -> FloatArray:
    return np.argpartition(keys, min(count, len(keys)) - 1)[:count]


def _samples(chunk: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The products of each sample that is not zero, and the noise's share of its energy."""
    chunk = chunk[chunk.any(axis=1)]
    energies = (abs(chunk) ** 2).sum(axis=1) + _TINY
    return pair_products(chunk, imaginary=True), np.quantile(energies, _SILENT) / energies


def _bins(chunk: FloatArray, stft: Stft) -> tuple[FloatArray, FloatArray]:
    """The local covariances that are not zero, and the share of each off its main direction."""
    # An offset would look like one more source. Differences drop it, and keep silence at zero.
    spectra = stft.forward(np.diff(chunk.T))
    products = smooth(pair_products(np.moveaxis(spectra, 0, -1), imaginary=stft.iq))
    products = products.reshape(len(products), -1)
    diagonal = np.flatnonzero(np.equal(*np.triu_indices(chunk.shape[1])))
    energies = products[diagonal].sum(axis=0)
    products = np.compress(energies > 0, products, axis=1) / energies[energies > 0]
    squares = 2 * (products**2).sum(axis=0) - (products[diagonal] ** 2).sum(axis=0)
    return products, (1 - squares).clip(0) / 2


def _squared_sines(points: FloatArray, columns: FloatArray) -> FloatArray:
    """(columns, points): the squared sine of each angle."""
    return (1 - abs(columns.conj().T @ points.T) ** 2).clip(0)


def _pick(points: FloatArray, spreads: FloatArray, sources: int) -> FloatArray:
    """Elect columns one by one. Each point votes for the directions near it, until one wins."""
    candidates = points[:_CANDIDATES].T
    votes = np.exp(-np.minimum(_squared_sines(points, candidates) / (2 * spreads), 30))
    weights = np.ones(len(points))
    columns = []
    for _ in range(sources):
        columns.append(
            _move_to_modes(points, spreads, candidates[:, [(votes @ weights).argmax()]], rounds=5)
        )
        misses = _squared_sines(points, columns[-1])[0]
        weights *= (misses / (misses + 4 * spreads)) ** 2
    return np.hstack(columns)


def _move_to_modes(
    points: FloatArray, spreads: FloatArray, columns: FloatArray, rounds: int = 20
) -> FloatArray:
    """Move each column to the mode of the points that are nearest to it."""
    for _ in range(rounds):
        misses = _squared_sines(points, columns)
        weights = (misses == misses.min(axis=0)) * spreads / (misses + spreads) ** 2
        scatters = np.array([(points.T * weight) @ points.conj() for weight in weights])
        columns = np.where(weights.any(axis=1), np.linalg.eigh(scatters)[1][..., -1].T, columns)
    return columns
