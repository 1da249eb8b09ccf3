"""A bank of Gaussian hypotheses about the sources, weighed against each other for every sample.

Under hypothesis k the sources have variances `v[k]`, so a mixture `x` has covariance
`C[k] = A diag(v[k]) A' + noise I`. Its energy `x' inv(C[k]) x` is linear in the products of pairs
of antennas, so one matrix product scores every sample against every hypothesis.
"""

import numpy as np

from sparserx.model.arrays import FloatArray

CACHED_WORDS = 1 << 17
"""This many weights stay in the processor's cache."""


class Gaussians:
    """Weights and scores are (hypotheses, samples), which is the fast way round for NumPy."""

    def __init__(self, matrix: FloatArray, variances: FloatArray, noise: float) -> None:
        antennas, sources = matrix.shape
        variances, identity = variances[:, np.newaxis], np.eye(antennas)
        covariance = (matrix * variances) @ matrix.conj().T + noise * identity
        self.log_determinant = np.linalg.slogdet(covariance)[1]
        self.probes = np.hstack([matrix, identity])
        # With little noise, a product with the inverse, or one triangle of it, loses every digit.
        self.solved = np.linalg.solve(covariance, self.probes[np.newaxis])
        """`inv(C[k]) @ probes`: each source's column, and then each antenna alone."""
        self._gains = (self.solved[..., :sources] * variances).conj().swapaxes(1, 2)
        inverse = np.moveaxis(self.solved[..., sources:], 0, -1)
        doubled = inverse + inverse.conj().swapaxes(0, 1)
        self._forms = _pack(doubled * (1 - identity / 2)[..., np.newaxis])

    def __len__(self) -> int:
        return len(self.solved)

    def energies(self, products: FloatArray) -> FloatArray:
        """`x' inv(C[k]) x`, from `pair_products` or from their local means."""
        return self._forms.T.astype(products.dtype) @ products

    def estimate(self, weights: FloatArray, mixtures: FloatArray) -> FloatArray:
        """(samples, sources): the weighted mean of every hypothesis's Wiener estimate."""
        table = self._gains.reshape(len(self), -1).T
        gains = table.real.astype(weights.dtype) @ weights
        if np.iscomplexobj(table):
            gains = gains + 1j * (table.imag.astype(weights.dtype) @ weights)
        return (gains.reshape(*self._gains.shape[1:], -1) * mixtures.T).sum(axis=1).T


def pair_products(mixtures: FloatArray, *, imaginary: bool) -> FloatArray:
    """The distinct real numbers in `x x'`, on a new first axis, from (..., antennas) mixtures.

    A real mixing matrix has no use for the `imaginary` parts, even of complex mixtures.
    """
    x = np.moveaxis(mixtures, -1, 0)
    outer = x[:, np.newaxis] * x.conj()
    return _pack(outer if imaginary else outer.real)


def unpack_products(products: FloatArray, antennas: int) -> FloatArray:
    """(count, antennas, antennas) Hermitian matrices, from (products, count) means or sums."""
    rows, columns = np.triu_indices(antennas)
    values = products[: len(rows)]
    if len(products) > len(rows):
        values = values.astype(np.complex128)
        values[rows < columns] += 1j * products[len(rows) :]
    matrices = np.empty((products.shape[1], antennas, antennas), values.dtype)
    matrices[:, columns, rows], matrices[:, rows, columns] = values.T.conj(), values.T
    return matrices


def _pack(matrices: FloatArray) -> FloatArray:
    rows, columns = np.triu_indices(len(matrices))
    upper = matrices[rows, columns]
    if np.iscomplexobj(upper):
        return np.concatenate([upper.real, upper[rows < columns].imag])
    return upper


def normalise(scores: FloatArray) -> FloatArray:
    """Turn log weights into weights that sum to 1, in place. Returns the log of each sum."""
    peak = scores.max(axis=0)
    scores -= peak
    # The floor changes no result, and keeps what follows clear of slow underflow.
    np.exp(np.maximum(scores, -60, out=scores), out=scores)
    total = scores.sum(axis=0)
    scores /= total
    return peak + np.log(total)


def blocks(samples: int, hypotheses: int, words: int = CACHED_WORDS) -> list[slice]:
    """Runs of samples with about this many weights."""
    step = max(words // hypotheses, 64)
    return [slice(start, start + step) for start in range(0, samples, step)]
